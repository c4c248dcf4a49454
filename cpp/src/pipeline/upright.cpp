#include "pipeline/upright.h"

#include "image/resample.h"
#include "image/turns.h"

namespace wildsplat {
namespace {

constexpr float kLeastEvidence = 0.015f;  // about a band of sky over a thirtieth of each photo
constexpr float kMargin = 2;              // by which another direction must beat a view's own down

// How many clockwise quarter turns put each view's sky above its ground. 0 unless that is clear.
std::vector<int> turns_to_upright(const Views& views) {
  constexpr Size kGrid{16, 16};
  Vector3f down = Vector3f::Zero();
  for (const View& view : views) {
    const Map classes = resized(view.classes, kGrid);
    for_each_pixel(kGrid, [&](int i, float u, float v) {
      const float lowness =
          classes[kGroundClass * kGrid.area() + i] - classes[kSkyClass * kGrid.area() + i];
      down += view.camera.rotation.transpose() * Vector3f(u - 0.5f, v - 0.5f, 0) * lowness;
    });
  }
  down /= float(kGrid.area() * views.size());

  std::vector<int> turns;
  for (const View& view : views) {
    const Vector3f seen = view.camera.rotation * down;
    const std::array<float, 4> fit = {kMargin * seen.y(), seen.x(), -seen.y(), -seen.x()};
    const auto best = std::ranges::max_element(fit);
    turns.push_back(*best > kLeastEvidence ? int(best - fit.begin()) : 0);
  }
  return turns;
}

Camera turned(Camera camera, int turns) {
  for (int turn = 0; turn < turns; ++turn) {
    const auto& [fx, fy, cx, cy, r, t, width, height] = camera;
    camera = Camera{fy,
                    fx,
                    height - cy,
                    cx,
                    {-r[3], -r[4], -r[5], r[0], r[1], r[2], r[6], r[7], r[8]},
                    {-t[1], t[0], t[2]},
                    height,
                    width};
  }
  return camera;
}

}  // namespace

Views encode_upright(const Workshop& shop, const std::vector<Photo>& photos,
                     const std::vector<Camera>& cameras, const LocalFrame& frame, Detail detail) {
  Views views(photos.size());
  const auto read = [&](int i, int turns) {
    views[i] = encode(shop, turned(photos[i], turns), detail);
    views[i].input = i;
    views[i].turns = turns;
    if (!cameras.empty()) views[i].camera = frame.pinhole(turned(cameras[i], turns));
  };
  shop.step(0, cameras.empty() ? 1 : 2).for_each(views.size(), [&](int i) { read(i, 0); });
  if (cameras.empty()) return views;
  const std::vector<int> turns = turns_to_upright(views);
  shop.step(1, 2).for_each(views.size(), [&](int i) {
    if (turns[i] != 0) read(i, turns[i]);
  });
  return views;
}

}  // namespace wildsplat
