#include "one_pass/surfaces.h"

#include "core/quantile.h"
#include "image/resample.h"
#include "one_pass/witnesses.h"

namespace wildsplat {
namespace {

constexpr float kEdge = 0.05f;            // relative depth between neighbouring pixels
constexpr float kSteepest = 12;           // tangent of the slant, beyond which a surface is a smear
constexpr float kLeastConfidence = 0.1f;  // of the view's median, both measured from 1
constexpr float kTightest = 0.01f, kLoosest = 0.1f;  // bounds on agreement, relative to depth
constexpr float kNetworksWord = 0.15f;               // the weight of depth that nothing confirms
constexpr int kRounds = 2;

// Whether pixel `i` lies part of the way down a step.
bool on_ramp(const Map& inverse_depth, int i, float step) {
  const auto [width, height] = size_of(inverse_depth);
  const auto along = [&](int stride) {
    const float back = inverse_depth[i] - inverse_depth[i - stride];
    const float forth = inverse_depth[i + stride] - inverse_depth[i];
    return back * forth > 0 && std::min(std::abs(back), std::abs(forth)) > step * inverse_depth[i];
  };
  const int x = i % width, y = i / width;
  return (x > 0 && x + 1 < width && along(1)) || (y > 0 && y + 1 < height && along(width));
}

float least_confidence(const Map& confidence, const Map& sky) {
  std::vector<float> solid = {std::ranges::max(confidence)};
  for_each_pixel(size_of(confidence), [&](int i, float u, float v) {
    if (sky[size_of(sky).index(u, v)] < 0.5f) solid.push_back(confidence[i]);
  });
  const float usual = quantile(solid, 0.5f);
  return std::min(usual, std::lerp(1.f, usual, kLeastConfidence));
}

// Networks differ a hundredfold in how well their views agree, so that is measured.
float tolerance_of(const Surface& surface, Witnesses& witnesses) {
  const std::vector<Sight> sample = surface.points(29);
  std::vector<float> gaps = {0};
  for (auto next = sample.begin(); next != sample.end();) {
    Witnesses::Points points;
    while (next != sample.end() && points.count < Witnesses::kBatch)
      points.add(*next++, Surface::kStanding);
    const Witnesses::Testimony& said = witnesses.ask(points, kLoosest);
    for (int lane = 0; lane < points.count; ++lane) {
      const auto own = std::ranges::find(said.gaps, 0.f, [&](auto& row) { return row[lane]; });
      for (auto row = said.gaps.begin(); row < said.gaps.begin() + said.confirmed[lane]; ++row) {
        if (row != own) gaps.push_back(std::abs((*row)[lane]));
      }
    }
  }
  return std::clamp(4 * quantile(gaps, 0.5f), kTightest, kLoosest);
}

// Also sets the view's `kinds` anew: what others see through, and none confirms, has moved on.
Evidence agreed(const Views& views, const std::vector<Surface>& surfaces, int index,
                Array<uint8_t>& kinds) {
  const Surface& own = surfaces[index];
  Witnesses witnesses(views, surfaces, index);
  const float tolerance = tolerance_of(own, witnesses);

  const Size size = size_of(own.kinds);
  kinds = own.kinds.clone();
  Evidence evidence{own.inverse_depth.clone(), Map(size.shape(), 0), {}};
  Witnesses::Points points;
  Witnesses::Lanes<int> pixels;
  const auto settle = [&] {
    const Witnesses::Testimony& said = witnesses.ask(points, tolerance);
    for (int lane = 0; lane < points.count; ++lane) {
      const int i = pixels[lane], votes = said.confirmed[lane] - 1;
      if (said.seen_through[lane] && votes == 0 && kinds[i] != Surface::kLying)
        kinds[i] = Surface::kPasserBy;
      const float alone = kinds[i] >= Surface::kLying ? kNetworksWord : 0;
      evidence.weight[i] = std::clamp(kOneVote * float(votes), alone, 1.f);
      evidence.inverse_depth[i] *= 1 + said.median_gap(lane);
    }
    points.count = 0;
  };
  for_each_pixel(size, [&](int i, float u, float v) {
    if (own.kinds[i] == Surface::kNothing) return;
    pixels[points.count] = i;
    points.add({u, v, own.inverse_depth[i]}, own.kinds[i]);
    if (points.count == Witnesses::kBatch) settle();
  });
  settle();
  evidence.score = evidence.weight;
  return evidence;
}

}  // namespace

std::vector<Sight> Surface::points(int stride) const {
  std::vector<Sight> found;
  for_each_pixel(size_of(kinds), [&](int i, float u, float v) {
    if (i % stride == 0 && kinds[i] >= kLying) found.push_back({u, v, inverse_depth[i]});
  });
  return found;
}

Surface surface_of(const View& view, const Map& depth, const Map& confidence, float scale,
                   float farthest) {
  const Size from = size_of(depth), size = view.size / 2;
  Map inverse(depth.shape());
  std::ranges::transform(depth, inverse.begin(), [&](float z) {
    return 1 / (z > 0 ? std::clamp(scale * z, 1e-7f * farthest, farthest) : farthest);
  });
  const Map classes = resized(view.classes, size), sky = classes.slice(kSkyClass);
  const Map ground = classes.slice(kGroundClass);
  // Networks fatten outlines, by about one of their own pixels.
  const int reach = (size.width + from.width - 1) / from.width;
  const Map sky_nearby = blurred(sky, reach);
  const Map people_nearby = blurred(classes.slice(kTransientClass), reach);
  const float least = least_confidence(confidence, sky);
  const float step = std::max(kEdge / 2, kSteepest / (view.camera.focal_u * float(from.width)));

  Surface surface{Map(size.shape()), Array<uint8_t>(size.shape())};
  for_each_pixel(size, [&](int i, float u, float v) {
    const Bilinear at(from, u, v);
    const int nearest = from.index(u, v);
    const bool lying = ground[i] > 0.5f;
    const bool edge = !lying && at.most(inverse.data()) > (1 + kEdge) * at.least(inverse.data());
    surface.inverse_depth[i] = edge ? inverse[nearest] : at(inverse.data());
    const bool nothing = sky[i] > 0.5f || (!view.masked.empty() && view.masked[i] > 0);
    const bool doubtful = confidence[nearest] < least || depth[nearest] <= 0 ||
                          sky_nearby[i] > 0.15f || (!lying && on_ramp(inverse, nearest, step));
    surface.kinds[i] = nothing                   ? Surface::kNothing
                       : people_nearby[i] > 0.2f ? Surface::kPasserBy
                       : doubtful                ? Surface::kDoubtful
                       : lying                   ? Surface::kLying
                                                 : Surface::kStanding;
  });
  return surface;
}

std::vector<Evidence> reconcile(const Workshop& shop, const Views& views,
                                std::vector<Surface>& surfaces) {
  std::vector<Evidence> evidence(views.size());
  for (int round = 0; round < kRounds; ++round) {
    std::vector<Surface> next(views.size());
    shop.step(round, kRounds).for_each(views.size(), [&](int i) {
      evidence[i] = agreed(views, surfaces, i, next[i].kinds);
      next[i].inverse_depth = evidence[i].inverse_depth;
    });
    surfaces = std::move(next);
  }
  return evidence;
}

void take_evidence(View& view, const Surface& surface, const Evidence& evidence) {
  const Size size = size_of(surface.kinds);
  Map gone(size.shape());
  for (int i = 0; i < size.area(); ++i)
    gone[i] = float(surface.kinds[i] == Surface::kPasserBy && evidence.weight[i] == 0);
  Map transient = view.classes.slice(kTransientClass);
  for_each_pixel(view.size, [&](int i, float u, float v) {
    transient[i] = std::max(transient[i], gone[size.index(u, v)]);
  });
  // Confidence around a thin one would save it from being painted over.
  const Map nearby = blurred(gone, 2);
  view.confidence = evidence.weight.clone();
  for (int i = 0; i < size.area(); ++i) view.confidence[i] *= float(nearby[i] < 0.15f);
  view.inverse_depth = evidence.inverse_depth;
  view.slopes = Map(size.shape(2), 0);
}

}  // namespace wildsplat
