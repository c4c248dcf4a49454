#include "wildsplat/render.h"

#include "render/cpu/buffers.h"
#include "render/cpu/projected_scene.h"

namespace wildsplat {
namespace {

cpu::SolidRoom borrow_room(const cpu::Region& region) {
  thread_local Array<cpu::DrawnWord> drawn;
  thread_local Array<cpu::LayerRoom> layers;
  if (!region.solids) return {};
  return {cpu::reuse(drawn, region.count / cpu::kWord + 1),
          cpu::reuse(layers, std::min(region.count, cpu::kMaxLayers))};
}

}  // namespace

Frame render(const Gaussians& gaussians, const Camera& camera, const RenderOptions& options) {
  const cpu::ProjectedScene scene(gaussians, camera, options);
  const Shape size{camera.height, camera.width};
  Frame frame{bulk_array({size[0], size[1], 3}), bulk_array(size), bulk_array(size)};
  const cpu::Planes planes{frame.rgb.data(), frame.depth.data(), frame.alpha.data()};
  scene.for_each_region([&](int, const cpu::Region& region) {
    scene.kernels.blend[int(options.depth)](scene.view, region, options.background.data(),
                                            borrow_room(region), planes);
  });
  return frame;
}

}  // namespace wildsplat
