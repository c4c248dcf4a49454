#pragma once

#include <cstring>

#include "render/cpu/buffers.h"
#include "render/cpu/projected_scene.h"

namespace wildsplat::cpu {

// One region's part of the gradient of a splat that it shares with others.
template <int Sums>
struct Share {
  uint32_t index;
  float sums[Sums];
};

// Calls kernel(region, sums) for each region, and returns the first `Sums` sums of each Gaussian in
// a buffer of this thread's. Splats inside one region are written in place. The others' parts are
// added afterwards, in the regions' order, so that threads neither race nor change the rounding.
template <int Sums>
const float* splat_totals(const ProjectedScene& scene, const auto& kernel) {
  constexpr int kLookAhead = 32;
  thread_local Array<float> total_buffer;
  float* totals = reuse(total_buffer, scene.projected.words * kWord * Sums);
  scene.for_each_chunk([&](int, int64_t first, int64_t end) {
    std::fill(totals + first * kWord * Sums, totals + end * kWord * Sums, 0.f);
  });
  std::vector<std::vector<Share<Sums>>> shares(scene.region_count());
  scene.for_each_region([&](int index, const Region& region) {
    thread_local Array<SplatSums> sum_buffer;
    SplatSums* sums = reuse(sum_buffer, region.count);
    std::fill_n(sums, region.count, SplatSums{});
    kernel(region, sums);
    for (int64_t i = 0; i < region.count; ++i) {
      __builtin_prefetch(
          totals + int64_t{Sums} * region.order[std::min(i + kLookAhead, region.count - 1)], 1);
      const float* values = sums[i].values;
      if (std::min(region.first_x[i], region.first_y[i]) > 0 &&
          std::max(region.last_x[i], region.last_y[i]) < kRegion - 1) {
        std::memcpy(totals + int64_t{Sums} * region.order[i], values, Sums * sizeof(float));
      } else if (std::any_of(values, values + Sums, [](float sum) { return sum != 0; })) {
        std::copy_n(values, Sums,
                    shares[index].emplace_back(Share<Sums>{region.order[i], {}}).sums);
      }
    }
  });
  for (const auto& of_region : shares) {
    for (const auto& share : of_region) {
      for (int k = 0; k < Sums; ++k) totals[int64_t{Sums} * share.index + k] += share.sums[k];
    }
  }
  return totals;
}

}  // namespace wildsplat::cpu
