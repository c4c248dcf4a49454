#include "io/compressed_ply.h"

#include <cmath>
#include <cstring>
#include <numbers>

#include "wildsplat/error.h"

namespace wildsplat {
namespace {

constexpr int64_t kPerChunk = 256;
constexpr char kDamaged[] = "so it is a damaged compressed .ply. Export it again.";

// A chunk's lowest and highest x, y, z, logarithms of scale, and r, g, b.
using Ranges = std::array<std::array<float, 2>, 9>;

std::vector<Ranges> read_ranges(const PlyTables& tables, int64_t gaussians) {
  const PlyElement* chunks = tables.find("chunk");
  const int64_t count = gaussians / kPerChunk + (gaussians % kPerChunk != 0);
  if (!chunks || chunks->count != count) {
    throw Error("it does not have the ", count, " chunks that its vertices need, ", kDamaged);
  }
  std::vector<std::string> names;
  for (const std::string part : {"x", "y", "z", "scale_x", "scale_y", "scale_z", "r", "g", "b"}) {
    if (part == "r" && !chunks->find("min_r")) break;  // early files have colours from 0 to 1
    names.insert(names.end(), {"min_" + part, "max_" + part});
  }
  const std::vector<PlyProperty> columns = find_columns(*chunks, names, kDamaged);
  std::vector<Ranges> ranges(count);
  tables.for_each_row(*chunks, [&](int64_t index, const char* row) {
    ranges[index].fill({0, 1});
    for (size_t k = 0; k < columns.size(); ++k) ranges[index][k / 2][k % 2] = columns[k].in(row);
  });
  return ranges;
}

// Bits [shift, shift + bits) of `word`, from 0 to 1.
float share(uint32_t word, int shift, int bits) {
  const uint32_t most = (1u << bits) - 1;
  return float(word >> shift & most) / float(most);
}

// The top two bits say which component is the largest, and the rest hold the other three.
void unpack_rotation(uint32_t word, float* quat) {
  const int largest = int(word >> 30);
  float squares = 0;
  for (int k = 0, shift = 20; k < 4; ++k) {
    if (k == largest) continue;
    quat[k] = (share(word, shift, 10) - 0.5f) * std::numbers::sqrt2_v<float>;
    squares += quat[k] * quat[k];
    shift -= 10;
  }
  quat[largest] = std::sqrt(std::max(0.f, 1 - squares));
}

void unpack(const std::array<uint32_t, 4>& words, const Ranges& ranges, int64_t i, Gaussians& out) {
  const auto [position, rotation, scale, colour] = words;
  const auto within = [&](int range, float t) {
    return ranges[range][0] * (1 - t) + ranges[range][1] * t;
  };
  constexpr int kShifts[] = {21, 11, 0}, kBits[] = {11, 10, 11};
  for (int k = 0; k < 3; ++k) {
    out.means[3 * i + k] = within(k, share(position, kShifts[k], kBits[k]));
    out.scales[3 * i + k] = std::exp(within(3 + k, share(scale, kShifts[k], kBits[k])));
    out.sh[3 * out.sh.dim(1) * i + k] =
        (within(6 + k, share(colour, 24 - 8 * k, 8)) - 0.5f) / kShC0;
  }
  out.opacities[i] = share(colour, 0, 8);
  unpack_rotation(rotation, &out.quats[4 * i]);
}

// Each byte is one of 256 steps from -4 to 4.
void read_harmonics(const PlyTables& tables, const PlyElement& table, Array<float>& sh) {
  const int64_t rest = sh.dim(1) - 1;
  const auto columns = find_columns(table, numbered("f_rest_", int(3 * rest)), kDamaged);
  tables.for_each_row(table, [&](int64_t i, const char* row) {
    for (int64_t k = 0; k < 3 * rest; ++k) {
      sh[(i * (rest + 1) + 1 + k % rest) * 3 + k / rest] = (columns[k].in(row) + 0.5f) / 32 - 4;
    }
  });
}

}  // namespace

Gaussians read_compressed_ply(const PlyTables& tables, const PlyElement& vertices) {
  const auto columns = find_columns(
      vertices, {"packed_position", "packed_rotation", "packed_scale", "packed_color"}, kDamaged);
  const PlyElement* harmonics = tables.find("sh");
  if (std::ranges::any_of(columns, [](const PlyProperty& column) { return column.size != 4; }) ||
      (harmonics && harmonics->count != vertices.count)) {
    throw Error("its tables do not fit together, ", kDamaged);
  }
  Gaussians out = allocate_gaussians(vertices.count, harmonics ? count_bands(*harmonics) : 1);
  const std::vector<Ranges> ranges = read_ranges(tables, vertices.count);
  tables.for_each_row(vertices, [&](int64_t index, const char* row) {
    std::array<uint32_t, 4> words;
    for (int k = 0; k < 4; ++k) std::memcpy(&words[k], row + columns[k].offset, 4);
    unpack(words, ranges[index / kPerChunk], index, out);
  });
  if (harmonics) read_harmonics(tables, *harmonics, out.sh);
  return out;
}

}  // namespace wildsplat
