#include "depth/layout.h"

#include <Eigen/Geometry>

#include "core/quantile.h"

namespace wildsplat {
namespace {

constexpr float kFarAway = 100;  // in distances of the scene

}  // namespace

Layout extent_of(const Views& views, const std::vector<Evidence>& evidence) {
  std::vector<float> depths, coordinates[3];
  for (size_t i = 0; i < views.size(); ++i) {
    for (const Sight& seen : known_points(evidence[i], 1)) {
      depths.push_back(1 / seen.inverse_depth);
      const Vector3f point = views[i].camera.point(seen);
      for (int axis = 0; axis < 3; ++axis) coordinates[axis].push_back(point[axis]);
    }
  }
  Layout layout{};
  layout.distance = quantile(depths, 0.5f);
  for (int axis = 0; axis < 3; ++axis) layout.centre[axis] = quantile(coordinates[axis], 0.5f);
  return layout;
}

void finish_layout(Layout& layout, const Views& views) {
  if (layout.ground)
    layout.ground = with_headroom(*layout.ground, views, layout.centre, layout.distance);
  const Vector3f down = layout.ground ? layout.ground->down : estimate_down(views);
  layout.axes << down.unitOrthogonal(), down.cross(down.unitOrthogonal()), down;
  layout.radius = kFarAway * layout.distance;
  for (const View& view : views)
    layout.radius = std::max(layout.radius, 10 * (view.camera.centre - layout.centre).norm());
}

}  // namespace wildsplat
