#include "appearance/transients.h"

#include "image/resample.h"

namespace wildsplat {

void remove_transients(const Workshop& shop, View& view) {
  const Size half = view.size / 2;
  Map transient = resized(view.classes.slice(kTransientClass), half);
  if (!view.confidence.empty()) {
    const Map confirmed = blurred(view.confidence, 2);
    for (int i = 0; i < half.area(); ++i) transient[i] *= std::max(0.f, 1 - 2 * confirmed[i]);
  }
  for (int64_t i = 0; i < view.masked.size(); ++i) transient[i] += view.masked[i];
  Map presence = blurred(transient, 2);
  for (float& value : presence) value = std::clamp(1.5f - 5 * value, 0.f, 1.f);

  // Colour, then the three layers.
  const int area = view.size.area();
  Map planes(view.size.shape(3 + kLayers));
  float* next = std::ranges::copy(view.image, planes.begin()).out;
  for (const Class kept : {kSkyClass, kGroundClass, kStructureClass}) {
    next = std::ranges::copy(view.classes.slice(kept), next).out;
  }
  view.presence = resized(presence, view.size);
  if (std::ranges::min(presence) < 1) {
    const Map painted = resized(shop.fill(resized(planes, half), presence), view.size);
    for (int64_t i = 0; i < planes.size(); ++i) {
      planes[i] = std::lerp(painted[i], planes[i], view.presence[i % area]);
    }
  }

  std::copy_n(planes.begin(), view.image.size(), view.image.begin());
  view.layers = Array<uint8_t>(view.size.shape());
  const float *sky = &planes[3 * area], *ground = sky + area, *structure = ground + area;
  for (int i = 0; i < area; ++i) {
    view.layers[i] = sky[i] > ground[i] + structure[i] ? kSky
                     : ground[i] > structure[i]        ? kGround
                                                       : kStructure;
  }
  view.classes = {};
}

void clean_skyline(View& view) {
  const auto [width, height] = view.size;
  const int area = view.size.area();
  const Map sky_nearby = blurred(layer_masks(view.layers).slice(kSky), 1);
  constexpr int kReach = 2;
  for (int i = 0; i < area; ++i) {
    if (view.layers[i] == kSky || sky_nearby[i] == 0) continue;
    Vector3f total = Vector3f::Zero();
    int count = 0;
    for (int y = std::max(0, i / width - kReach); y <= std::min(height - 1, i / width + kReach);
         ++y) {
      for (int x = std::max(0, i % width - kReach); x <= std::min(width - 1, i % width + kReach);
           ++x) {
        const int k = y * width + x;
        if (sky_nearby[k] > 0) continue;
        total += Vector3f(view.image[k], view.image[area + k], view.image[2 * area + k]);
        ++count;
      }
    }
    for (int c = 0; c < 3 && count; ++c) view.image[c * area + i] = total[c] / float(count);
  }
}

}  // namespace wildsplat
