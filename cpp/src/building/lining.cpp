#include "building/lining.h"

#include "building/blind_spots.h"
#include "core/quantile.h"
#include "image/layers.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr int kBlock = 12;  // pixels a side
constexpr float kOpacity = 0.55f;
constexpr float kGaps[] = {0.05f, 0.12f};  // relative depths behind the surface
constexpr float kLeastConfidence = 0.15f;
constexpr float kShade = 0.8f;

constexpr float kReach = 0.3f;    // past a photo's border, as a share of its side
constexpr float kNearest = 1.5f;  // times nearer than usual: more of that would block the view

// Lines one view, block by block.
class Liner {
 public:
  Liner(const Views& views, const BlindSpots& blind_spots, int index)
      : view_(views[index]),
        blind_spots_(blind_spots),
        sheet_(sheet_of(index, kStructure)),
        size_(view_.size / kBlock),
        colour_(resized(view_.image, size_)) {}

  void add_behind(Surfels& surfels) const {
    const Map confidence = resized(view_.confidence, size_);
    for_each_pixel(size_, [&](int i, float u, float v) {
      if (confidence[i] < kLeastConfidence || view_.layer_at(u, v) != kStructure) return;
      const float surface = view_.inverse_depth[size_of(view_.inverse_depth).index(u, v)];
      for (const float gap : kGaps)
        add(surfels, {u, v, surface / (1 + gap)}, kShade * colour_at(colour_, u, v), kOpacity);
    });
  }

  void add_beyond(Surfels& surfels) const {
    const Map solid = resized(layer_mask(view_, kStructure), size_);
    const Map inverse_depth = resized(view_.inverse_depth, size_);
    const float usual = quantile({inverse_depth.begin(), inverse_depth.end()}, 0.5f);
    const int reach = int(kReach * std::sqrt(float(size_.area())));
    for (int y = -reach; y < size_.height + reach; ++y) {
      for (int x = -reach; x < size_.width + reach; ++x) {
        const int column = std::clamp(x, 0, size_.width - 1);
        const int row = std::clamp(y, 0, size_.height - 1);
        const float out = std::hypot(float(x - column), float(y - row));
        if (out == 0 || out > float(reach)) continue;
        const Patch patch = around(column, row, int(out / 2), solid, inverse_depth);
        if (patch.share < 0.6f || patch.depth * usual * kNearest < 1) continue;
        add(surfels, {size_.u(x), size_.v(y), 1 / (patch.depth * (1 + kGaps[0]))}, patch.colour,
            kOpacity * (1 - out / float(reach + 1)));
      }
    }
  }

 private:
  // The structure near a block.
  struct Patch {
    float share = 0, depth = 0;
    Vector3f colour = Vector3f::Zero();
  };

  Patch around(int column, int row, int radius, const Map& solid, const Map& inverse_depth) const {
    Patch sums;
    float total = 0;
    const int area = size_.area();
    for (int y = std::max(0, row - radius); y <= std::min(size_.height - 1, row + radius); ++y) {
      for (int x = std::max(0, column - radius); x <= std::min(size_.width - 1, column + radius);
           ++x) {
        const int i = y * size_.width + x;
        const int distance = (x - column) * (x - column) + (y - row) * (y - row);
        const float weight = 1 / float(radius * radius + 1 + 4 * distance);
        total += weight;
        if (solid[i] < 0.9f) continue;
        sums.share += weight;
        sums.depth += weight / inverse_depth[i];
        sums.colour += weight * Vector3f(colour_[i], colour_[area + i], colour_[2 * area + i]);
      }
    }
    if (sums.share == 0) return {};
    return {sums.share / total, sums.depth / sums.share, sums.colour / sums.share};
  }

  void add(Surfels& surfels, const Sight& at, const Vector3f& colour, float opacity) const {
    const Vector3f point = view_.camera.point(at);
    const float width = kBlock / (at.inverse_depth * view_.focal());
    if (!blind_spots_.hide(point, width)) return;
    Surfel surfel{colour, {Tap::at(sheet_, at.u, at.v, 1)}, opacity};
    surfel.shape << point,
        kSealingOverlap * width * view_.camera.rotation.transpose().leftCols<2>();
    surfels.push_back(surfel);
  }

  const View& view_;
  const BlindSpots& blind_spots_;
  const int sheet_;
  const Size size_;
  const Map colour_;
};

}  // namespace

Surfels lining_of(const Workshop& shop, const Views& views) {
  const BlindSpots blind_spots(shop.step(0, 2), views);
  std::vector<Surfels> parts(views.size());
  shop.step(1, 2).for_each(views.size(), [&](int i) {
    const Liner liner(views, blind_spots, i);
    liner.add_behind(parts[i]);
    liner.add_beyond(parts[i]);
  });
  return joined(shop, std::move(parts));
}

}  // namespace wildsplat
