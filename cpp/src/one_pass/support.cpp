#include "one_pass/support.h"

#include "image/tokens.h"

namespace wildsplat {
namespace {

constexpr float kSameSurface = 0.15f;  // relative depth
constexpr float kAside = 3;            // tokens: beyond the error of a network's cameras
constexpr float kChance = 0.3f;        // that one of five tokens is the likest, with a margin
constexpr size_t kFewestTokens = 30;

// The tokens of what stands in a view, or failing that of its ground too, which is alike anywhere.
std::vector<Sight> telling_points(const View& view, const Surface& surface) {
  std::vector<Sight> points;
  for (const uint8_t kind : {Surface::kStanding, Surface::kLying}) {
    if (points.size() >= kFewestTokens) break;
    for_each_pixel(view.token_grid(), [&](int, float u, float v) {
      const int pixel = size_of(surface.kinds).index(u, v);
      if (surface.kinds[pixel] == kind) points.push_back({u, v, surface.inverse_depth[pixel]});
    });
  }
  return points;
}

// Counts, beyond chance, the points that look more like where they land than like what is beside.
float support_from(const View& view, const std::vector<Sight>& points, const View& other,
                   const Surface& theirs) {
  const Projection project = other.camera.from(view.camera);
  const Size grid = other.token_grid();
  const float du = kAside / float(grid.width), dv = kAside / float(grid.height);
  float total = 0;
  for (const Sight& here : points) {
    const Sight there = project(here);
    if (!there.inside()) continue;
    const int pixel = size_of(theirs.kinds).index(there.u, there.v);
    if (theirs.kinds[pixel] < Surface::kLying ||
        std::abs(theirs.inverse_depth[pixel] / there.inverse_depth - 1) > kSameSurface)
      continue;
    const auto like = [&](float right, float down) {
      return likeness(view, here, other, {there.u + right, there.v + down, 0});
    };
    const float beside = std::max({like(du, 0), like(-du, 0), like(0, dv), like(0, -dv)});
    total += float(like(0, 0) > beside) - kChance;
  }
  return total / (1 - kChance) / float(std::max(points.size(), kFewestTokens));
}

}  // namespace

std::vector<float> support_of(const Workshop& shop, const Views& views,
                              const std::vector<Surface>& surfaces) {
  Eigen::ArrayXXf pairs = Eigen::ArrayXXf::Zero(views.size(), views.size());
  shop.for_each(views.size(), [&](int i) {
    const std::vector<Sight> points = telling_points(views[i], surfaces[i]);
    for (const int j : views[i].neighbours)
      pairs(i, j) = support_from(views[i], points, views[j], surfaces[j]);
  });
  // Either way round, since a close-up bears out only a little of a wide view.
  const Eigen::ArrayXf best = pairs.max(pairs.transpose()).rowwise().maxCoeff();
  return {best.begin(), best.end()};
}

}  // namespace wildsplat
