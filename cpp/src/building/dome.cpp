#include "building/dome.h"

#include <numbers>

#include "image/resample.h"

namespace wildsplat {
namespace {

// The canvas has the zenith at its centre and the nadir on its rim.
constexpr float kTurn = 2 * std::numbers::pi_v<float>;
constexpr Size kCoarse{64, 64}, kMedium{256, 256}, kFine{512, 512};
constexpr float kLeastSky = 50;           // cells of the canvas
constexpr float kHighestHorizon = 0.25f;  // radians

Vector3f direction(const Layout& layout, Point2 at) {
  const Point2 offset = kTurn * (at - Point2(0.5f, 0.5f));
  const float angle = std::max(offset.norm(), 1e-6f), scale = std::sin(angle) / angle;
  return layout.axes * Vector3f(scale * offset.x(), scale * offset.y(), -std::cos(angle));
}

float elevation(float u, float v) { return kTurn * (0.25f - Point2(u - 0.5f, v - 0.5f).norm()); }

// The elevation that best parts sky from scenery. It is above the level in a town or under a hill,
// and a half turn where there is no sky.
float horizon_of(const Canvas& sky, const Canvas& scenery) {
  if (std::accumulate(sky.seen.begin(), sky.seen.end(), 0.f) < kLeastSky) return kTurn / 2;
  constexpr int kSteps = 25;
  std::array<float, kSteps> gain{};  // of putting the horizon above each step
  for_each_pixel(kFine, [&](int i, float u, float v) {
    const float height = elevation(u, v);
    const int step = std::max(0, int(height / kHighestHorizon * kSteps));
    if (step >= kSteps) return;
    gain[step] += float(height > 0) * scenery.seen[kMedium.index(u, v)] - 3 * sky.seen[i];
  });
  std::partial_sum(gain.begin(), gain.end(), gain.begin());
  const auto best = std::ranges::max_element(gain);
  return *best > 0 ? float(best - gain.begin() + 1) * kHighestHorizon / kSteps : 0;
}

}  // namespace

int dome_cell(const Layout& layout, const Vector3f& ray) {
  const Vector3f local = layout.axes.transpose() * ray;
  const Point2 offset =
      local.head<2>().normalized() * std::atan2(local.head<2>().norm(), -local.z()) / kTurn;
  return kCanvasSheet.index(0.5f + offset.x(), 0.5f + offset.y());
}

Surfels dome_surfels(const Workshop& shop, const Views& views, const Layout& layout, int typical) {
  Canvas sky, scenery;
  shop.for_each(2, [&](int part) {
    (part ? scenery : sky) =
        paint(shop, views, typical, part ? kStructure : kSky, true, part ? kMedium : kFine,
              [&](Point2 at) { return direction(layout, at); });
  });
  const float horizon = horizon_of(sky, scenery);
  const Map soft_sky = resized(sky.colour, kCoarse),
            soft_scenery = blurred(resized(scenery.colour, kCoarse), 1);

  Surfels surfels;
  // Renderers sort by centre, so each layer has a radius of its own.
  const auto add_layer = [&](Size grid, float radius, int sheet, const Map& colour, auto covers) {
    const Point2 step_u(0.5f / grid.width, 0), step_v(0, 0.5f / grid.height);
    for_each_pixel(grid, [&](int i, float u, float v) {
      const float cover = on_disc(u, v) ? float(covers(i, elevation(u, v))) : 0;
      if (cover == 0) return;
      const Point2 at(u, v);
      Surfel surfel{colour_at(colour, u, v), {Tap::at(sheet, u, v, 1)}, cover * kOpaque};
      surfel.shape << direction(layout, at),
          kSealingOverlap * (direction(layout, at + step_u) - direction(layout, at - step_u)),
          kSealingOverlap * (direction(layout, at + step_v) - direction(layout, at - step_v));
      surfel.shape *= radius * layout.radius;
      surfel.shape.col(0) += layout.centre;
      surfels.push_back(surfel);
    });
  };
  constexpr float kCoarseStep = kTurn / kCoarse.width;
  const float top = horizon - 0.03f;  // of the scenery, whose Gaussians reach that much higher
  add_layer(kCoarse, 2, kScenerySheet, soft_scenery,
            [&](int, float height) { return height < top; });
  if (horizon > kHighestHorizon + kCoarseStep) return surfels;
  const Map near_seen = blurred(sky.seen, 4);
  add_layer(kCoarse, 1.5f, kSkySheet, soft_sky,
            [&](int, float height) { return height > top - kCoarseStep; });
  add_layer(kFine, 1.2f, kSkySheet, sky.colour, [&](int i, float) { return near_seen[i] > 0; });
  // It also covers the low sky that a few views saw: from elsewhere, that would be a hole. How
  // high the scenery reaches depends on the viewpoint, so it fades upwards.
  add_layer(kMedium, 1, kScenerySheet, soft_scenery, [&](int, float height) {
    if (height >= top || height <= top - 3 * kCoarseStep) return 0.f;
    return height > 0 ? std::min(1.f, 2.5f * (1 - height / top)) : 1;
  });
  return surfels;
}

}  // namespace wildsplat
