// Morton codes interleave x, y and z, so that each cube of an octree is a run of codes.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace wildsplat {

inline constexpr int kOctreeDepth = 20;
using Cell = std::array<int32_t, 3>;

inline uint64_t morton_code(const Cell& cell) {
  uint64_t code = 0;
  for (const int32_t coordinate : cell) {
    uint64_t bits = uint32_t(coordinate);
    bits = (bits | bits << 32) & 0x1f00000000ffff;
    bits = (bits | bits << 16) & 0x1f0000ff0000ff;
    bits = (bits | bits << 8) & 0x100f00f00f00f00f;
    bits = (bits | bits << 4) & 0x10c30c30c30c30c3;
    code = code << 1 | ((bits | bits << 2) & 0x1249249249249249);
  }
  return code;
}

// The level of the largest cubes that part two different codes.
inline int parting_level(uint64_t a, uint64_t b) { return (int(std::bit_width(a ^ b)) - 1) / 3; }

}  // namespace wildsplat
