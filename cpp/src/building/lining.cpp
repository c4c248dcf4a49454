#include "building/lining.h"

#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr int kBlock = 12;                 // pixels a side
constexpr float kGaps[] = {0.05f, 0.12f};  // relative depths behind the surface
constexpr float kLeastConfidence = 0.15f;
constexpr float kShade = 0.65f;
constexpr float kClearance = 1.8f;  // from any skyline, in its own widths

// Whether a view would see a surfel this wide at `point`, or see it against the sky.
bool shows(const View& view, const Map& sky, const Vector3f& point, float width) {
  const Sight there = view.camera.from_world()(point, 1);
  if (!there.inside()) return false;
  const Bilinear at(size_of(view.inverse_depth), there.u, there.v);
  if (at.least(view.inverse_depth.data()) < 1.01f * there.inverse_depth) return true;
  const float reach = kClearance * width * there.inverse_depth;
  for (const float across : {-reach, 0.f, reach}) {
    for (const float down : {-reach, 0.f, reach}) {
      const Bilinear near(size_of(sky), there.u + across * view.camera.focal_u,
                          there.v + down * view.camera.focal_v);
      if (near.most(sky.data()) > 0) return true;
    }
  }
  return false;
}

Surfels behind(const Views& views, const std::vector<Map>& skies, int index) {
  const View& view = views[index];
  const Size size = view.size / kBlock;
  const Map confidence = resized(view.confidence, size), colour = resized(view.image, size);
  Surfels surfels;
  for_each_pixel(size, [&](int i, float u, float v) {
    if (confidence[i] < kLeastConfidence || view.layer_at(u, v) != kStructure) return;
    const float surface = view.inverse_depth[size_of(view.inverse_depth).index(u, v)];
    for (const float gap : kGaps) {
      const float depth = (1 + gap) / surface, width = kBlock * depth / view.focal();
      const Vector3f point = view.camera.point({u, v, 1 / depth});
      bool hidden = true;
      for (size_t j = 0; hidden && j < views.size(); ++j)
        hidden = !shows(views[j], skies[j], point, width);
      if (!hidden) continue;
      Surfel surfel{kShade * colour_at(colour, u, v),
                    {Tap::at(sheet_of(index, kStructure), u, v, 1)}};
      surfel.shape << point,
          kSealingOverlap * width * view.camera.rotation.transpose().leftCols<2>();
      surfels.push_back(surfel);
    }
  });
  return surfels;
}

}  // namespace

Surfels lining_of(const Workshop& shop, const Views& views) {
  std::vector<Map> skies(views.size());
  shop.step(0, 2).for_each(views.size(), [&](int i) {
    skies[i] = Map((views[i].size / 4).shape(), 0);
    for_each_pixel(views[i].size, [&](int pixel, float u, float v) {
      if (views[i].layers[pixel] == kSky) skies[i][size_of(skies[i]).index(u, v)] = 1;
    });
  });
  if (std::ranges::all_of(skies, [](const Map& sky) { return std::ranges::max(sky) == 0; }))
    return {};
  std::vector<Surfels> parts(views.size());
  shop.step(1, 2).for_each(views.size(), [&](int i) { parts[i] = behind(views, skies, i); });
  return joined(shop, std::move(parts));
}

}  // namespace wildsplat
