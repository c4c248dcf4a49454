#include "building/blind_spots.h"

namespace wildsplat {
namespace {

// In a surfel's own widths: how far it keeps from any skyline, and from any other outline.
constexpr float kFromSky = 1.8f, kFromOutline = 1.25f;

bool shows(const View& view, const Map& sky, const Vector3f& point, float width) {
  const Sight there = view.camera.from_world()(point, 1);
  if (!there.inside()) return false;
  const Size size = size_of(view.inverse_depth);
  if (Bilinear(size, there.u, there.v).least(view.inverse_depth.data()) <
      1.01f * there.inverse_depth)
    return true;
  const float step_u = width * there.inverse_depth * view.camera.focal_u;
  const float step_v = width * there.inverse_depth * view.camera.focal_v;
  for (const float across : {-step_u, 0.f, step_u}) {
    for (const float down : {-step_v, 0.f, step_v}) {
      const Bilinear near(size_of(sky), there.u + kFromSky * across, there.v + kFromSky * down);
      const int rim = size.index(there.u + kFromOutline * across, there.v + kFromOutline * down);
      if (near.most(sky.data()) > 0 || view.inverse_depth[rim] < there.inverse_depth) return true;
    }
  }
  return false;
}

}  // namespace

BlindSpots::BlindSpots(const Workshop& shop, const Views& views)
    : views_(views), skies_(views.size()) {
  shop.for_each(views.size(), [&](int i) {
    skies_[i] = Map((views[i].size / 4).shape(), 0);
    for_each_pixel(views[i].size, [&](int pixel, float u, float v) {
      if (views[i].layers[pixel] == kSky) skies_[i][size_of(skies_[i]).index(u, v)] = 1;
    });
  });
}

bool BlindSpots::hide(const Vector3f& point, float width) const {
  for (size_t i = 0; i < views_.size(); ++i) {
    if (shows(views_[i], skies_[i], point, width)) return false;
  }
  return true;
}

}  // namespace wildsplat
