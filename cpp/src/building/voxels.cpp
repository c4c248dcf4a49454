#include "building/voxels.h"

#include <bit>

#include "core/checkpoint.h"

namespace wildsplat {
namespace {

Voxels voxelise(const std::vector<Site>& sites, float side, const Vector3f& centre,
                float distance) {
  struct Slot {
    uint64_t key;
    int64_t voxel = -1;
  };
  std::vector<Slot> table(std::bit_ceil(sites.size() * 3 / 2));
  Voxels voxels{Array<int64_t>({int64_t(sites.size())}), {}};
  for (size_t i = 0; i < sites.size(); ++i) {
    if (i % kBetweenCheckpoints == 0) checkpoint();
    const Vector3f offset = sites[i].position - centre;
    const int level = std::ilogb(1 + offset.norm() / distance);
    const Eigen::Array3f cell = (offset.array() / std::ldexp(side, level)).floor();
    uint64_t key = uint64_t(level) << 2 | sites[i].group;
    for (const float coordinate : cell) key = key << 19 | (uint64_t(int64_t(coordinate)) & 0x7ffff);
    size_t slot = (key * 0x9e3779b97f4a7c15) >> 32 & (table.size() - 1);
    while (table[slot].voxel >= 0 && table[slot].key != key) slot = (slot + 1) & (table.size() - 1);
    if (table[slot].voxel < 0) {
      table[slot] = {key, int64_t(voxels.leaders.size())};
      voxels.leaders.push_back(int64_t(i));
    }
    voxels.of_site[int64_t(i)] = table[slot].voxel;
  }
  return voxels;
}

}  // namespace

Voxels voxels_within(const std::vector<Site>& sites, int64_t budget, const Vector3f& centre,
                     float distance) {
  float fine = distance * 2e-5f, coarse = distance * 2;
  Voxels best = voxelise(sites, coarse, centre, distance);
  while (coarse > 1.03f * fine && double(best.leaders.size()) < 0.95 * double(budget)) {
    const float side = std::sqrt(fine * coarse);
    Voxels tried = voxelise(sites, side, centre, distance);
    if (int64_t(tried.leaders.size()) > budget) {
      fine = side;
    } else {
      coarse = side;
      best = std::move(tried);
    }
  }
  return best;
}

}  // namespace wildsplat
