#include "wildsplat/render.h"

#include "casters.h"
#include "wildsplat/gradients.h"
#include "wildsplat/refine.h"

using namespace wildsplat;
using Planes = std::array<Array<float>, 3>;  // rgb, depth, alpha

void bind_render(py::module_& module) {
  module.def("instruction_sets", &instruction_sets);
  module.def(
      "render",
      [](const Gaussians& gaussians, const Camera& camera, int threads,
         const std::array<float, 3>& background, const std::string& instruction_set, int depth) {
        const Frame frame =
            render(gaussians, camera, {threads, background, instruction_set, DepthMode(depth)});
        return Planes{frame.rgb, frame.depth, frame.alpha};
      },
      release_gil());
  module.def(
      "render_backward",
      [](const Gaussians& gaussians, const Camera& camera, const Planes& frame,
         const Planes& gradient, int threads, const std::string& instruction_set, int depth) {
        const auto [d, d_camera] =
            render_backward(gaussians, camera, {frame[0], frame[1], frame[2]},
                            {gradient[0], gradient[1], gradient[2]},
                            {threads, {}, instruction_set, DepthMode(depth)});
        const std::map<std::string, Array<float>> arrays{{"means", d.means},
                                                         {"quats", d.quats},
                                                         {"scales", d.scales},
                                                         {"opacities", d.opacities},
                                                         {"sh", d.sh}};
        return std::tuple(arrays, std::array{d_camera.fx, d_camera.fy, d_camera.cx, d_camera.cy},
                          d_camera.rotation, d_camera.translation);
      },
      release_gil());

  module.def(
      "polish_camera",
      [](const Gaussians& gaussians, const Photo& photo, const Camera& rough, bool focal,
         int threads) { return polish_camera(gaussians, photo, rough, {focal, threads}); },
      release_gil());
  module.def(
      "refine_gaussians",
      [](const Gaussians& gaussians, const std::vector<Photo>& photos,
         const std::vector<Camera>& cameras, const std::vector<Array<float>>& weights,
         std::optional<int> steps, int threads, const std::function<void(double)>& progress) {
        return refine_gaussians(gaussians, photos, cameras, {steps, weights, threads, progress});
      },
      release_gil());
}
