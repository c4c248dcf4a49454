#include "depth/layout.h"

#include <Eigen/Geometry>

#include "core/quantile.h"

namespace wildsplat {
namespace {

constexpr float kFarAway = 100;  // in distances of the scene

}  // namespace

Layout extent_of(const Workshop& shop, const Views& views, const std::vector<Evidence>& evidence) {
  std::vector<Eigen::MatrixX4f> points(views.size());  // x, y, z and depth
  parallel_for(int64_t(views.size()), shop.threads, [&](int64_t i) {
    const std::vector<Sight> known = known_points(evidence[i], 1);
    points[i].resize(known.size(), 4);
    for (size_t k = 0; k < known.size(); ++k)
      points[i].row(k) << views[i].camera.point(known[k]).transpose(), 1 / known[k].inverse_depth;
  });
  size_t count = 0;
  for (const auto& own : points) count += own.rows();
  Eigen::Vector4f medians;
  parallel_for(4, shop.threads, [&](int64_t axis) {
    std::vector<float> values;
    values.reserve(count);
    for (const auto& own : points)
      values.insert(values.end(), own.col(axis).begin(), own.col(axis).end());
    medians[axis] = quantile(std::move(values), 0.5f);
  });
  Layout layout{};
  layout.centre = medians.head<3>();
  layout.distance = medians[3];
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
