#include <span>

#include "core/checkpoint.h"
#include "voxel_decoder/morton.h"
#include "wildsplat/voxel_decoder.h"

namespace wildsplat {
namespace {

constexpr int kGrids = 3, kMembers = 8, kNeighbours = 27;
constexpr uint64_t kAlongZ = 0x1249249249249249 >> 3;  // that axis's bits in a code

struct Cube {
  uint64_t first;  // of its codes
  int level;

  uint64_t end() const { return first + (uint64_t(1) << 3 * level); }
};
using Cubes = std::vector<Cube>;

Cubes cubes_of(const Array<int32_t>& voxels) {
  if (voxels.shape().size() != 2 || voxels.dim(1) != 4 || voxels.empty())
    throw Error("voxels must have the shape [V, 4], with at least one row.");
  Cubes cubes;
  for (int64_t i = 0; i < voxels.dim(0); ++i) {
    const int level = voxels[4 * i + 3];
    Cell corner;
    for (int axis = 0; axis < 3; ++axis) {
      const int32_t at = voxels[4 * i + axis];
      if (level < 0 || level > kOctreeDepth || at < 0 || at >= 1 << (kOctreeDepth - level))
        throw Error("Voxel ", i, " lies outside the grid, whose side is 2^", kOctreeDepth, ".");
      corner[axis] = at << level;
    }
    cubes.push_back({morton_code(corner), level});
    if (i > 0 && cubes[i].first < cubes[i - 1].end())
      throw Error("Voxel ", i, " overlaps the one before, or is out of Morton order. Sort them.");
  }
  return cubes;
}

// The first cube that ends after `code`. The answer is usually near `hint`.
int first_ending_after(const std::vector<uint64_t>& ends, uint64_t code, int hint) {
  int low = hint, high = hint;
  for (int step = 1; low > 0 && ends[low - 1] > code; step *= 4)
    high = std::exchange(low, std::max(0, low - step));
  for (int step = 1; high < int(ends.size()) && ends[high] <= code; step *= 4)
    low = std::exchange(high, std::min(int(ends.size()), high + step));
  return int(std::upper_bound(ends.begin() + low, ends.begin() + high, code) - ends.begin());
}

// For each place of a cube's own size around it, the first cube that overlaps it.
Array<int32_t> neighbours_of(const Cubes& cubes) {
  const int count = int(cubes.size());
  std::vector<uint64_t> ends;
  for (const Cube& cube : cubes) ends.push_back(cube.end());
  Array<int32_t> table({count, kNeighbours}, count);
  std::array<int, kNeighbours> hints{};
  for (int i = 0; i < count; ++i) {
    if (i % kBetweenCheckpoints == 0) checkpoint();
    const auto [first, level] = cubes[i];
    constexpr uint64_t kOutside = uint64_t(1) << 63;
    uint64_t moved[3][3];  // one axis's bits of the code, after a step of -1, 0 or 1
    for (int axis = 0; axis < 3; ++axis) {
      const uint64_t mask = kAlongZ << (2 - axis), step = uint64_t(4 >> axis) << 3 * level;
      const uint64_t own = first & mask, next = ((own | ~mask) + step) & mask;
      moved[axis][0] = own == 0 ? kOutside : (own - step) & mask;
      moved[axis][1] = own;
      moved[axis][2] = next <= own ? kOutside : next;
    }
    for (int k = 0; k < kNeighbours; ++k) {
      const Cube place{moved[0][k / 9] | moved[1][k / 3 % 3] | moved[2][k % 3], level};
      if (place.first >= kOutside) continue;
      const int found = hints[k] = first_ending_after(ends, place.first, hints[k]);
      if (found < count && cubes[found].first < place.end())
        table[int64_t(i) * kNeighbours + k] = found;
    }
  }
  return table;
}

// Appends the largest cubes within `whole` that hold no more than kMembers of `fine`.
void coarsen(std::span<const Cube> fine, Cube whole, Cubes& coarse, std::vector<int32_t>& parents) {
  if (fine.size() <= kMembers) {
    parents.insert(parents.end(), fine.size(), int32_t(coarse.size()));
    coarse.push_back(whole);
    return;
  }
  const int level = whole.level - 1;
  while (!fine.empty()) {
    const Cube part{fine[0].first >> 3 * level << 3 * level, level};
    const size_t count =
        std::ranges::lower_bound(fine, part.end(), {}, &Cube::first) - fine.begin();
    coarsen(fine.first(count), part, coarse, parents);
    fine = fine.subspan(count);
  }
}

}  // namespace

Tensors voxel_tables(const Array<int32_t>& voxels) {
  Tensors tables;
  Cubes cubes = cubes_of(voxels);
  for (int grid = 0;; ++grid) {
    const std::string suffix = std::to_string(grid);
    tables["neighbours" + suffix] = neighbours_of(cubes);
    if (grid + 1 == kGrids) return tables;
    Cubes coarse;
    std::vector<int32_t> found;
    coarsen(cubes, {0, kOctreeDepth}, coarse, found);
    const int count = int(cubes.size());
    Array<int32_t> parents({count}), members({int64_t(coarse.size()), kMembers}, count);
    for (int i = 0, slot = 0; i < count; ++i) {
      slot = i > 0 && found[i] == found[i - 1] ? slot + 1 : 0;
      parents[i] = found[i];
      members[int64_t(found[i]) * kMembers + slot] = i;
    }
    tables["parents" + suffix] = parents;
    tables["members" + suffix] = members;
    cubes = std::move(coarse);
  }
}

}  // namespace wildsplat
