#include "render/credit.h"

#include "render/cpu/splat_totals.h"

namespace wildsplat {

std::span<const Credit> give_credit(const Gaussians& gaussians, int64_t judged,
                                    const Camera& camera, const Array<float>& brightness,
                                    const Array<float>& weight, int threads) {
  const cpu::ProjectedScene scene(gaussians, camera, {.threads = threads});
  const float* totals = cpu::splat_totals<sizeof(Credit) / sizeof(float)>(
      scene, [&](const cpu::Region& region, cpu::SplatSums* sums) {
        scene.kernels.credit(scene.view, region, judged, brightness.data(), weight.data(), sums);
      });
  return {reinterpret_cast<const Credit*>(totals), size_t(judged)};
}

}  // namespace wildsplat
