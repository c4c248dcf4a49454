#include "render/credit.h"

#include "render/cpu/splat_totals.h"

namespace wildsplat {

void give_credit(const Gaussians& gaussians, int64_t judged, const Camera& camera,
                 const Array<float>& brightness, const Array<float>& weight, int threads,
                 const std::function<void(int64_t, int64_t, const Credit*)>& use) {
  const cpu::ProjectedScene scene(gaussians, camera, {.threads = threads});
  const float* totals = cpu::splat_totals<sizeof(Credit) / sizeof(float)>(
      scene, [&](const cpu::Region& region, cpu::SplatSums* sums) {
        scene.kernels.credit(scene.view, region, judged, brightness.data(), weight.data(), sums);
      });
  scene.for_each_chunk([&](int, int64_t first, int64_t end) {
    use(std::min(first * cpu::kWord, judged), std::min(end * cpu::kWord, judged),
        reinterpret_cast<const Credit*>(totals));
  });
}

}  // namespace wildsplat
