#include "depth/cross_check.h"

#include <Eigen/Geometry>

#include "core/vectorised.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kLeastScore = 0.08f;
constexpr float kAgreement = 0.6f;                     // in pixels of the matches
constexpr float kTightest = 0.003f, kLoosest = 0.08f;  // bounds on the same, relative to depth
constexpr float kLeastParallax = 1.f;  // in those pixels: a view from the same spot proves nothing
// A match this good counts a little even if no other view finds it.
constexpr float kLoneScore = 0.4f, kLoneWeight = 0.15f;

constexpr float kBorrowedWeight = 0.2f;

// Removes specks, which are mostly chance agreements.
void keep_regions(Map& weight) {
  Map known(weight.shape());
  std::ranges::transform(weight, known.begin(), [](float w) { return float(w > 0); });
  const Map density = blurred(known, 2);
  for (int64_t i = 0; i < weight.size(); ++i) weight[i] *= float(density[i] > 0.4f);
}

// A view's usable matches, and what its neighbours have made of each so far.
struct Ballots {
  std::vector<int> pixels;
  std::vector<float> u, v, inverse_depth;
  std::vector<float> per_ray;  // one over the squared length of its ray of unit depth
  std::vector<float> votes, correction;
};

struct Voter {
  Projection project;
  Matrix3f sideways;  // takes (u, v, 1) to the baseline's cross product with that ray
  Size size;
  const float *inverse_depth, *score;
  float own_focal, focal;  // in pixels of the matches
};

// It has no branches, since whether a neighbour agrees cannot be predicted.
WILDSPLAT_VECTORISED void vote(const Voter& voter, Ballots& ballots) {
  const Voter own = voter;
  const float *us = ballots.u.data(), *vs = ballots.v.data(), *per_ray = ballots.per_ray.data();
  const float *depths = ballots.inverse_depth.data(), *p = own.project.linear.data();
  const float *shift = own.project.shift.data(), *s = own.sideways.data();
  float *votes = ballots.votes.data(), *correction = ballots.correction.data();
  const int count = int(ballots.u.size()), width = own.size.width, height = own.size.height;
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const float u = us[i], v = vs[i], here = depths[i];
    const auto row = [=](const float* matrix, int k) {
      return matrix[k] * u + matrix[3 + k] * v + matrix[6 + k];
    };
    const float z = row(p, 2) + shift[2] * here, scale = 1 / larger(z, 1e-6f);
    const float their_u = (row(p, 0) + shift[0] * here) * scale;
    const float their_v = (row(p, 1) + shift[1] * here) * scale, there = here * scale;
    const float x = smaller(larger(their_u * float(width) - 0.5f, 0), float(width) - 1.001f);
    const float y = smaller(larger(their_v * float(height) - 0.5f, 0), float(height) - 1.001f);
    const int corner = int(y) * width + int(x);
    const float across = x - float(int(x)), along = y - float(int(y));
    const auto at = [=](const float* plane) {
      const float top = plane[corner] + across * (plane[corner + 1] - plane[corner]);
      const float low = plane[corner + width];
      return top + along * (low + across * (plane[corner + width + 1] - low) - top);
    };
    const float error = at(own.inverse_depth) / there - 1, size = std::abs(error);
    const float angle =
        std::sqrt(row(s, 0) * row(s, 0) + row(s, 1) * row(s, 1) + row(s, 2) * row(s, 2)) *
        per_ray[i] * there;
    const float focal = smaller(own.focal * scale, own.own_focal), parallax = angle * focal;
    const bool agrees = (z > 1e-6f) & (smaller(their_u, their_v) > 0) &
                        (larger(their_u, their_v) < 1) & (at(own.score) >= kLeastScore) &
                        (size <= kLoosest) & (parallax >= kLeastParallax) &
                        ((size <= kTightest) | (size * parallax <= kAgreement));
    votes[i] += agrees ? 1.f : 0.f;
    // A view that sees the point at a coarser scale has less say in its depth.
    correction[i] += agrees ? error * focal * (1 / own.own_focal) : 0.f;
  }
}

}  // namespace

Evidence cross_check(const Views& views, const std::vector<Matches>& matches, int index) {
  const View& view = views[index];
  const Matches& own = matches[index];
  const Size size = size_of(own.score);
  const float shrink = float(size.width) / float(view.size.width);
  Ballots ballots;
  for_each_pixel(size, [&](int i, float u, float v) {
    if (own.score[i] < kLeastScore || own.inverse_depth[i] <= 0) return;
    ballots.pixels.push_back(i);
    ballots.u.push_back(u);
    ballots.v.push_back(v);
    ballots.inverse_depth.push_back(own.inverse_depth[i]);
    ballots.per_ray.push_back(1 / view.camera.ray(u, v).squaredNorm());
  });
  ballots.votes = ballots.correction = std::vector<float>(ballots.pixels.size());
  for (const int j : view.neighbours) {
    const Vector3f baseline = views[j].camera.centre - view.camera.centre;
    vote({views[j].camera.from(view.camera), view.camera.to_world.colwise().cross(baseline),
          size_of(matches[j].score), matches[j].inverse_depth.data(), matches[j].score.data(),
          shrink * view.focal(), shrink * views[j].focal()},
         ballots);
  }
  Map votes(size.shape(), 0), correction(size.shape(), 0);
  for (size_t k = 0; k < ballots.pixels.size(); ++k) {
    votes[ballots.pixels[k]] = ballots.votes[k];
    correction[ballots.pixels[k]] = ballots.correction[k];
  }

  Evidence evidence{Map(size.shape()), Map(size.shape()), own.score};
  const Map sky = resized(view.classes.slice(kSkyClass), size),
            transient = resized(view.classes.slice(kTransientClass), size);
  for (int i = 0; i < size.area(); ++i) {
    evidence.inverse_depth[i] = own.inverse_depth[i] * (1 + correction[i] / (1 + votes[i]));
    // What looks like a person is a statue, or stood still, only if it matches well.
    const bool doubted = sky[i] > 0.9f || own.score[i] < 0.3f * transient[i];
    const bool unmistakable = own.score[i] > kLoneScore && own.inverse_depth[i] > 0;
    evidence.weight[i] =
        doubted ? 0 : std::min(1.f, kOneVote * votes[i] + kLoneWeight * float(unmistakable));
  }
  keep_regions(evidence.weight);
  return evidence;
}

Evidence with_neighbours(const Views& views, const std::vector<Evidence>& evidence, int index) {
  const View& view = views[index];
  const Size size = size_of(evidence[index].weight);
  Map nearest(size.shape(), 0);
  for (const int j : view.neighbours) {
    const Evidence& theirs = evidence[j];
    const Projection project = view.camera.from(views[j].camera);
    for_each_pixel(size_of(theirs.weight), [&](int i, float u, float v) {
      if (theirs.weight[i] < 0.5f) return;
      const Sight here = project({u, v, theirs.inverse_depth[i]});
      // From the far side, this view sees the back of that surface or something else.
      if (!here.inside() || view.camera.ray(here.u, here.v).dot(views[j].camera.ray(u, v)) < 0)
        return;
      float& slot = nearest[size.index(here.u, here.v)];
      slot = std::max(slot, here.inverse_depth);
    });
  }

  Evidence merged{evidence[index].inverse_depth.clone(), evidence[index].weight.clone(), {}};
  const Map sky = view.classes.slice(kSkyClass);
  for_each_pixel(size, [&](int i, float u, float v) {
    if (merged.weight[i] > 0 || nearest[i] == 0 || sky[view.size.index(u, v)] > 0.9f) return;
    merged.inverse_depth[i] = nearest[i];
    merged.weight[i] = kBorrowedWeight;
  });
  return merged;
}

std::vector<Sight> known_points(const Evidence& evidence, int stride) {
  std::vector<Sight> points;
  for_each_pixel(size_of(evidence.weight), [&](int i, float u, float v) {
    if (i % stride == 0 && evidence.weight[i] > 0)
      points.push_back({u, v, evidence.inverse_depth[i]});
  });
  return points;
}

}  // namespace wildsplat
