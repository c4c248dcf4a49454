#include "core/shape_text.h"
#include "render/cpu/splat_totals.h"
#include "wildsplat/error.h"
#include "wildsplat/gradients.h"

namespace wildsplat {
namespace {

cpu::ConstPlanes planes_of(const Frame& frame, const Camera& camera, bool may_be_empty) {
  const auto plane = [&](const char* name, const Array<float>& array, const Shape& shape) {
    if (may_be_empty && array.empty()) return static_cast<const float*>(nullptr);
    if (array.shape() != shape) {
      throw Error("The frame's ", name, " and its gradient must have the camera's shape ",
                  shape_text(shape), ", not ", shape_text(array.shape()), ".");
    }
    return array.data();
  };
  const Shape size{camera.height, camera.width};
  return {plane("rgb", frame.rgb, {size[0], size[1], 3}), plane("depth", frame.depth, size),
          plane("alpha", frame.alpha, size)};
}

template <int Sums>
const float* blend_backward(const cpu::ProjectedScene& scene, const cpu::ConstPlanes& frame,
                            const cpu::ConstPlanes& gradient) {
  return cpu::splat_totals<Sums>(scene, [&](const cpu::Region& region, cpu::SplatSums* sums) {
    if constexpr (Sums == cpu::kSolidSums) {
      if (gradient.rgb || gradient.alpha) {
        scene.kernels.blend_backward(scene.view, region, frame,
                                     {gradient.rgb, nullptr, gradient.alpha}, sums);
      }
      scene.kernels.solid_backward(scene.view, region, frame, gradient.depth, sums);
    } else {
      scene.kernels.blend_backward(scene.view, region, frame, gradient, sums);
    }
  });
}

// Undoes make_view: position = -rotation' * translation, and the translation includes the origin.
void add_camera_gradient(const splat::ViewGradient<double>& d, const Camera& relative,
                         const std::array<double, 3>& origin, Camera& total) {
  const auto list = [](const splat::Vec3<double>& v) { return std::array{v.x, v.y, v.z}; };
  const std::array d_rows{list(d.right), list(d.down), list(d.forward)};
  const std::array d_position = list(d.position);
  for (int i = 0; i < 3; ++i) {
    double d_translation = list(d.translation)[i];
    for (int j = 0; j < 3; ++j) d_translation -= relative.rotation[3 * i + j] * d_position[j];
    total.translation[i] += d_translation;
    for (int j = 0; j < 3; ++j) {
      total.rotation[3 * i + j] +=
          d_rows[i][j] - relative.translation[i] * d_position[j] + d_translation * origin[j];
    }
  }
  total.fx += d.fx;
  total.fy += d.fy;
  total.cx += d.cx;
  total.cy += d.cy;
}

}  // namespace

Gradients render_backward(const Gaussians& gaussians, const Camera& camera, const Frame& frame,
                          const Frame& frame_gradient, const RenderOptions& options) {
  if (!frame_gradient.depth.empty() && options.depth == DepthMode::kMedian) {
    throw Error(
        "Median depth has no gradient. Ask for mean or solid depth, both here and when rendering.");
  }
  const cpu::ProjectedScene scene(gaussians, camera, options);
  const bool solid = options.depth == DepthMode::kSolid && !frame_gradient.depth.empty();
  const auto add_up = solid ? blend_backward<cpu::kSolidSums> : blend_backward<cpu::kSplatSums>;
  const float* sums =
      add_up(scene, planes_of(frame, camera, false), planes_of(frame_gradient, camera, true));
  const int stride = solid ? cpu::kSolidSums : cpu::kSplatSums;

  const auto like = [](const Array<float>& array) { return bulk_array(array.shape()); };
  Gaussians d{like(gaussians.means), like(gaussians.quats), like(gaussians.scales),
              like(gaussians.opacities), like(gaussians.sh)};
  const cpu::SceneGradients out{d.means.data(), d.quats.data(), d.scales.data(), d.opacities.data(),
                                d.sh.data()};
  std::vector<splat::ViewGradient<double>> d_views(scene.chunk_count());
  scene.for_each_chunk([&](int chunk, int64_t first, int64_t end) {
    scene.kernels.project_backward(scene.view, scene.data, first, end, sums, stride, out,
                                   d_views[chunk]);
  });

  Camera d_camera{.rotation = {}};
  for (const auto& d_view : d_views) {
    add_camera_gradient(d_view, camera.relative_to(gaussians.origin), gaussians.origin, d_camera);
  }
  return {d, d_camera};
}

}  // namespace wildsplat
