#include "depth/estimate.h"

#include "core/quantile.h"
#include "depth/completion.h"
#include "depth/guess.h"
#include "depth/token_points.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr size_t kFewestPoints = 20;
constexpr float kLeastConfirmed = 0.002f;  // of a view's pixels
constexpr float kClearScore = 0.25f, kStrongScore = 0.3f;
// The share of its surfaces that a view must match strongly, relative to what the others manage.
constexpr float kLeastSupport = 0.33f;
constexpr float kAboveChance = 0.075f;  // with wrong cameras the best view confirms about 0.05

Error no_agreement() {
  return Error(
      "No two photos agree on any surface. They must show the same place from positions well "
      "apart. Any cameras given must be theirs, in the same order, world to camera, and in OpenCV "
      "axes.");
}

// The share of a view's solid pixels that another view confirms.
float confirmed_share(const View& view, const Evidence& evidence) {
  const Map sky = resized(view.classes.slice(kSkyClass), size_of(evidence.weight));
  float confirmed = 0, solid = 1;
  for (int64_t k = 0; k < sky.size(); ++k) {
    solid += sky[k] < 0.5f;
    confirmed += evidence.weight[k] >= kOneVote;
  }
  return confirmed / solid;
}

class Estimator {
 public:
  // `rounds` of matching will follow, which the progress report needs to know.
  Estimator(const Workshop& shop, Views& views, int rounds)
      : shop_(shop),
        views_(views),
        pyramids_(views.size()),
        points_(views.size()),
        rounds_(rounds) {
    parallel_for(int64_t(views.size()), shop.threads, [&](int64_t i) {
      pyramids_[i] = stereo_pyramid(views[i]);
      points_[i] = token_points(views, int(i));
    });
  }

  // Sweeps planes that face each camera, at the working size over `shrink`.
  void sweep_planes(int shrink, float outliers, float margin, int planes) {
    evidence_ = confirm([&](int i) {
      const Size size = views_[i].size / shrink;
      if (points_[i].empty()) return Plan{{}, around(Map(size.shape(), 0), 0)};
      views_[i].neighbours = choose_neighbours(views_, i, points_[i]);
      return Plan{choose_sources(views_, i, points_[i]),
                  facing_planes(size, points_[i], outliers, margin, planes)};
    });
    each_view([&](int i) {
      std::vector<Sight> known = known_points(with_neighbours(views_, evidence_, i), 1);
      if (known.size() >= kFewestPoints) points_[i] = std::move(known);
    });
  }

  void drop_unconfirmed_views() {
    // Weak matches agree by chance often enough that even a photo of another place has some.
    std::vector<float> support;
    for (size_t i = 0; i < views_.size(); ++i) {
      const Map& weight = evidence_[i].weight;
      float strong = 0;
      for (int64_t k = 0; k < weight.size(); ++k)
        strong += weight[k] >= kOneVote && evidence_[i].score[k] > kStrongScore;
      const bool enough = strong >= kLeastConfirmed * float(weight.size());
      support.push_back(enough ? strong / float(points_[i].size()) : 0);
    }
    const float least = kLeastSupport * quantile(support, 0.6f);
    for (int i = int(views_.size()) - 1; i >= 0; --i) {
      if (support[i] > least) continue;
      const auto drop = [i](auto&... lists) { (lists.erase(lists.begin() + i), ...); };
      drop(views_, pyramids_, points_, evidence_);
    }
    if (views_.size() < 2) throw no_agreement();
    for (size_t i = 0; i < views_.size(); ++i)
      views_[i].neighbours = choose_neighbours(views_, int(i), points_[i]);
    layout_ = extent_of(shop_, views_, evidence_);
    fit_plane();
  }

  // Sweeps planes near the ground's, which keeps windows on the ground in shape, and fits it again.
  void sweep_ground(float range, int planes) {
    if (!layout_.ground) return;
    const std::vector<Evidence> found = confirm([&](int i) {
      const View& view = views_[i];
      const Map floor = floor_map(view, layout_.ground, view.size / 2);
      const Map ground = view.classes.slice(kGroundClass);
      const float hinge = 1 / (view.camera.centre - layout_.centre).norm();
      std::vector<Sight> points;
      for_each_pixel(view.size / 8, [&](int, float u, float v) {
        const float inverse_depth = floor[size_of(floor).index(u, v)];
        if (inverse_depth > hinge && ground[view.size.index(u, v)] > 0.5f) {
          points.push_back({u, v, inverse_depth});
        }
      });
      Plan plan{choose_sources(views_, i, points), hinged(floor, hinge, range, planes)};
      plan.sweep.top = points.empty() ? 1 : points.front().v;
      return plan;
    });
    each_view([&](int i) {
      const Map ground = resized(views_[i].classes.slice(kGroundClass), size_of(found[i].weight));
      for (int64_t k = 0; k < ground.size(); ++k) {
        if (ground[k] < 0.5f || found[i].weight[k] == 0) continue;
        evidence_[i].inverse_depth[k] = found[i].inverse_depth[k];
        evidence_[i].weight[k] = found[i].weight[k];
        evidence_[i].score[k] = found[i].score[k];
      }
    });
    fit_plane();
  }

  void guess() { guess_depth(shop_.step(round_++, rounds_), views_, evidence_, layout_); }

  // Searches near the completed surface, whose slant the windows then follow. `step` is in pixels.
  void refine(int shrink, float step) {
    complete(shop_, views_, evidence_, layout_.ground);
    evidence_ = confirm([&](int i) {
      const View& view = views_[i];
      const std::vector<Source> sources = choose_sources(views_, i, points_[i]);
      float parallax = 0;
      for (const Source& source : sources) parallax += source.parallax / float(sources.size());
      // With little parallax, a pixel's worth of depth would reach past the camera or the horizon.
      const float stride = std::min(step * float(shrink) / parallax, 0.03f / layout_.distance);
      return Plan{sources,
                  around(resized(blurred(view.inverse_depth, 1), view.size / shrink), stride)};
    });
    fit_plane();
  }

  Layout finish() {
    float best = 0;
    for (size_t i = 0; i < views_.size(); ++i)
      best = std::max(best, confirmed_share(views_[i], evidence_[i]));
    if (best < kAboveChance) throw no_agreement();
    finish_layout(layout_, views_);
    complete(shop_, views_, evidence_, layout_.ground);
    each_view([&](int i) {
      View& view = views_[i];
      const Size half = view.size / 2;
      view.confidence = resized(evidence_[i].weight, half);
      const float shrink = float(size_of(view.slopes).width) / float(half.width);
      view.inverse_depth = resized(view.inverse_depth, half);
      view.slopes = resized(view.slopes, half);
      for (float& slope : view.slopes) slope *= shrink;
    });
    return layout_;
  }

 private:
  struct Plan {
    std::vector<Source> sources;
    Sweep sweep;
  };

  void each_view(const std::function<void(int)>& body) {
    parallel_for(int64_t(views_.size()), shop_.threads, [&](int64_t i) { body(int(i)); });
  }

  std::vector<Evidence> confirm(const std::function<Plan(int)>& plan_for) {
    std::vector<Matches> matches(views_.size());
    shop_.step(round_++, rounds_).for_each(views_.size(), [&](int i) {
      const Plan plan = plan_for(i);
      matches[i] = match(views_, pyramids_, i, plan.sources, plan.sweep);
    });
    std::vector<Evidence> evidence(views_.size());
    each_view([&](int i) { evidence[i] = cross_check(views_, matches, i); });
    return evidence;
  }

  // Chance agreements near the plane would vouch for any plane, so only clear matches count.
  void fit_plane() {
    std::vector<Evidence> clear;
    for (size_t i = 0; i < views_.size(); ++i) {
      clear.push_back({evidence_[i].inverse_depth, evidence_[i].weight.clone(), {}});
      for (int64_t k = 0; k < clear[i].weight.size(); ++k)
        clear[i].weight[k] *= float(evidence_[i].score[k] > kClearScore);
    }
    layout_.ground = fit_ground(shop_, views_, clear, layout_.distance);
  }

  const Workshop& shop_;
  Views& views_;
  std::vector<StereoPyramid> pyramids_;
  std::vector<std::vector<Sight>> points_;  // the best account so far of what each view shows

  std::vector<Evidence> evidence_;
  Layout layout_{};
  const int rounds_;
  int round_ = 0;
};

}  // namespace

Layout estimate_depth(const Workshop& shop, Views& views, Effort effort) {
  Estimator estimator(shop, views, 6 + effort.refinements);
  estimator.sweep_planes(4, 0.05f, 1.6f, effort.planes);
  estimator.sweep_planes(2, 0.005f, 1.2f, effort.planes);
  estimator.drop_unconfirmed_views();
  estimator.sweep_ground(2.2f, effort.planes - kBatch);
  estimator.sweep_ground(1.07f, kBatch);
  estimator.guess();

  for (int left = effort.refinements; left > 0; --left) estimator.refine(2, left > 1 ? 1.2f : 0.8f);
  estimator.refine(1, 0.6f);
  return estimator.finish();
}

}  // namespace wildsplat
