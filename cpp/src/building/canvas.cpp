#include "building/canvas.h"

#include "core/quantile.h"
#include "image/colours.h"
#include "image/layers.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr int kShrink = 4, kCellsPerTask = 4096;
constexpr float kTypicalWeight = 3;

// How much each pixel of the view, at the size of `image`, has to say about the layer.
Map relevance(const View& view, const Map& image, Layer layer) {
  const Size size = size_of(image);
  Map weight = resized(layer_mask(view, layer), size);
  for (float& share : weight) share = float(share > 0.99f);
  if (layer == kSky) {
    // Wires, birds and date stamps pass for sky, but are darker than what surrounds them.
    const Map grey = brightness(image), surround = blurred(grey, 4);
    for (int i = 0; i < size.area(); ++i)
      weight[i] *= std::clamp(2 + 40 * (grey[i] - surround[i]), 0.f, 1.f);
  } else if (layer == kStructure) {
    const Map confidence = blurred(resized(view.confidence, size), 2),
              inverse_depth = resized(view.inverse_depth, size);
    const float usual = quantile({inverse_depth.begin(), inverse_depth.end()}, 0.5f);
    for (int i = 0; i < size.area(); ++i) {
      weight[i] *=
          std::clamp(std::max(usual / inverse_depth[i] - 1.5f, 1 - 10 * confidence[i]), 1e-4f, 1.f);
    }
  }
  return weight;
}

}  // namespace

Canvas paint(const Workshop& shop, const Views& views, int typical, Layer layer, bool distant,
             Size size, const std::function<Vector3f(Point2)>& place) {
  std::vector<Colours> images(views.size());
  std::vector<Map> relevant(views.size());
  shop.for_each(views.size(), [&](int index) {
    const Map image = resized(views[index].image, views[index].size / kShrink);
    images[index] = Colours(image);
    relevant[index] = relevance(views[index], image, layer);
  });
  if (std::ranges::all_of(relevant, [](const Map& map) { return std::ranges::max(map) == 0; }))
    return {Map(size.shape(3), 0), Map(size.shape(), 0)};
  const int area = size.area();
  Map total(size.shape(3)), weight(size.shape());
  shop.for_runs(area, kCellsPerTask, [&](int first, int end) {
    std::vector<std::pair<int, Vector3f>> places;
    for (int i = first; i < end; ++i) {
      const float u = size.u(i % size.width), v = size.v(i / size.width);
      if (on_disc(u, v)) places.emplace_back(i, place({u, v}));
      weight[i] = total[i] = total[area + i] = total[2 * area + i] = 0;
    }
    for (int index = 0; index < int(views.size()); ++index) {
      const Size own = size_of(relevant[index]);
      const Projection project = views[index].camera.from_world();
      for (const auto& [i, point] : places) {
        const Sight seen = project(point, distant ? 0 : 1);
        if (!seen.inside()) continue;
        const Bilinear at(own, seen.u, seen.v);
        const float relevance = at.least(relevant[index].data());
        if (relevance == 0) continue;
        const float share =
            relevance * feather(seen.u, seen.v) * (index == typical ? kTypicalWeight : 1);
        const Vector3f colour = share * images[index](at);
        weight[i] += share;
        for (int c = 0; c < 3; ++c) total[c * area + i] += colour[c];
      }
    }
    for (int i = first; i < end; ++i) {
      for (int c = 0; c < 3; ++c) total[c * area + i] /= std::max(weight[i], 1e-9f);
      weight[i] = std::min(weight[i], 1.f);
    }
  });
  return {shop.fill(total, weight), weight};
}

}  // namespace wildsplat
