#include "appearance/transients.h"

#include "image/layers.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

Layer layer_of(float sky, float ground, float structure) {
  return sky > ground + structure ? kSky : ground > structure ? kGround : kStructure;
}

// Fills in the image and the layers where the view's presence is under 1, at the size of `weight`.
void paint_over(const Workshop& shop, View& view, const Map& weight) {
  const Size size = size_of(weight);
  const int area = view.size.area();
  const std::array planes = {view.image.slice(0),
                             view.image.slice(1),
                             view.image.slice(2),
                             view.classes.slice(kSkyClass),
                             view.classes.slice(kGroundClass),
                             view.classes.slice(kStructureClass)};
  Map coarse(size.shape(planes.size()));
  float* next = coarse.data();
  for (const Map& plane : planes) next = std::ranges::copy(resized(plane, size), next).out;
  coarse = shop.fill(coarse, weight);
  for_each_pixel(view.size, [&](int i, float u, float v) {
    const float own = view.presence[i];
    if (own > 0.9999f) return;
    const Bilinear at(size, u, v);
    const auto mixed = [&](int k) {
      return own * planes[k][i] + (1 - own) * at(&coarse[k * size.area()]);
    };
    for (int c = 0; c < 3; ++c) view.image[c * area + i] = mixed(c);
    view.layers[i] = layer_of(mixed(3), mixed(4), mixed(5));
  });
}

}  // namespace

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

  const int area = view.size.area();
  const float *sky = &view.classes[kSkyClass * area], *ground = &view.classes[kGroundClass * area],
              *structure = &view.classes[kStructureClass * area];
  view.layers = Array<uint8_t>(view.size.shape());
  for (int i = 0; i < area; ++i) view.layers[i] = layer_of(sky[i], ground[i], structure[i]);
  view.presence = resized(presence, view.size);
  if (std::ranges::min(presence) < 1) paint_over(shop, view, resized(presence, half / 2));
  view.classes = {};
}

void clean_skyline(View& view) {
  const auto [width, height] = view.size;
  const int area = view.size.area();
  const Map sky_nearby = blurred(layer_mask(view, kSky), 1);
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
