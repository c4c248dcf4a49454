#include "render/view.h"

#include <cmath>
#include <limits>

#include "wildsplat/error.h"

namespace wildsplat {
namespace {

// As in gsplat, the projection is linearised no further than this share outside the image.
constexpr double kMargin = 0.15;

bool all_finite(const auto& values) {
  return std::all_of(values.begin(), values.end(), [](float v) { return std::isfinite(v); });
}

void check(const Camera& camera) {
  if (std::min(camera.width, camera.height) < 1 ||
      std::max(camera.width, camera.height) > kMaxRenderSide) {
    throw Error("Cannot render ", camera.width, "x", camera.height,
                " pixels: give the camera a width and height from 1 to ", kMaxRenderSide, ".");
  }
  if (!all_finite(std::array{camera.fx, camera.fy, camera.cx, camera.cy}) || camera.fx <= 0 ||
      camera.fy <= 0) {
    throw Error("The camera's intrinsics must be finite, with positive focal lengths.");
  }
  if (!all_finite(camera.rotation) || !all_finite(camera.translation)) {
    throw Error("The camera's pose and the Gaussians' origin must be finite.");
  }
}

}  // namespace

splat::View make_view(const Gaussians& gaussians, const Camera& camera,
                      const RenderOptions& options) {
  gaussians.check_shapes();
  if (constexpr int limit = std::numeric_limits<int32_t>::max(); gaussians.size() > limit) {
    throw Error("Cannot render more than ", limit, " Gaussians at once: split the scene.");
  }
  for (const float channel : options.background) {
    if (!(channel >= 0 && channel <= 1)) {
      throw Error("The background must be three numbers from 0 to 1, but holds ", channel, ".");
    }
  }
  if (options.depth < DepthMode::kMedian || options.depth > DepthMode::kSolid) {
    throw Error("The depth must be a DepthMode, but is ", int(options.depth), ".");
  }
  const Camera c = camera.relative_to(gaussians.origin);
  check(c);
  const auto& r = c.rotation;
  const auto& t = c.translation;
  const auto vec = [](double x, double y, double z) {
    return splat::Vec3<float>{float(x), float(y), float(z)};
  };
  const auto position = [&](int i) { return -(r[i] * t[0] + r[3 + i] * t[1] + r[6 + i] * t[2]); };
  return {.right = vec(r[0], r[1], r[2]),
          .down = vec(r[3], r[4], r[5]),
          .forward = vec(r[6], r[7], r[8]),
          .translation = vec(t[0], t[1], t[2]),
          .position = vec(position(0), position(1), position(2)),
          .fx = float(c.fx),
          .fy = float(c.fy),
          .cx = float(c.cx),
          .cy = float(c.cy),
          .min_x = float((-kMargin * c.width - c.cx) / c.fx),
          .max_x = float(((1 + kMargin) * c.width - c.cx) / c.fx),
          .min_y = float((-kMargin * c.height - c.cy) / c.fy),
          .max_y = float(((1 + kMargin) * c.height - c.cy) / c.fy),
          .width = c.width,
          .height = c.height};
}

}  // namespace wildsplat
