#pragma once

#include "depth/cross_check.h"

namespace wildsplat {

inline constexpr int kHypotheses = 48;

// What the views have to say for and against a surface at each depth along a ray.
class Testimony {
 public:
  // Counts and sums are over the neighbours in whose frame the point lies.
  enum Cue {
    kSeenThrough,  // a confirmed surface lies behind the point
    kConfirmed,
    kHidden,
    kSeenAsSky,
    kSeenSolid,         // the next three are sums over these
    kSameToken,         // cosine
    kSameColour,        // once exposure and tint are evened out
    kOtherLayer,        // ground against structure
    kBestToken,         // the largest cosine
    kCameraRoom,        // the distance to the nearest camera, over that to the ray's own
    kKnownShare,        // of the token's pixels, at this depth
    kUnconfirmedShare,  // of its own matches, by their score
    kCues
  };

  Testimony(const Workshop& shop, const Views& views, const std::vector<Evidence>& evidence);

  // [places, kHypotheses, kCues] for rays of view `index`, at most one through each token.
  // `hypotheses` are rising inverse depths, and `known` has what its neighbours lend it.
  Array<float> on(int index, const std::vector<Eigen::Array2f>& places,
                  const Array<float>& hypotheses, const Evidence& known) const;

 private:
  struct Witness {
    Eigen::MatrixXf tokens;  // a unit column for each
    Map colour;              // its logarithm, less the mean over confirmed surfaces
    Map classes;
  };

  void hear(int index, int other, const Eigen::Array2f& place, const Array<float>& hypotheses,
            float* cues) const;

  const Views& views_;
  const std::vector<Evidence>& evidence_;
  std::vector<Witness> witnesses_;
};

}  // namespace wildsplat
