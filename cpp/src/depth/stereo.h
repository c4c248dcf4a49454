// Prepares and runs the cost-volume engines.
#pragma once

#include "depth/sources.h"

namespace wildsplat {

// A view as stereo reads it: [2, ...] of brightness and a mask, each level half the one before.
using StereoPyramid = std::vector<Map>;
StereoPyramid stereo_pyramid(const View& view);

// Hypothesis d puts each pixel at the inverse depth surface * scales[d] + offsets[d].
struct Sweep {
  std::string engine;
  Map surface;  // at the size to match at, which is the working size over a power of two
  Array<float> scales, offsets;
  float top = 0;  // rows above this are skipped
};

// `count` rising numbers from `low` to `high`, closest together where most of `values` lie.
Array<float> spread_over(const std::vector<float>& values, float low, float high, int count);

// Planes that face the camera, closest together where most of `points` lie. They come nearer by
// the factor `margin` than all but the share `outliers` of the points.
Sweep facing_planes(Size size, const std::vector<Sight>& points, float outliers, float margin);
// Copies of `surface`, `step` apart in inverse depth.
Sweep around(const Map& surface, float step);
// `floor` hinged where its inverse depth is `hinge`, so that the camera's height above it changes
// by up to the factor `range`.
Sweep hinged(const Map& floor, float hinge, float range);

// Each pixel's best hypothesis, at half the size of the sweep. The score is 0 where there is none.
struct Matches {
  Map inverse_depth, score;
};

Matches match(const Workshop& shop, const Views& views, const std::vector<StereoPyramid>& pyramids,
              int index, const std::vector<Source>& sources, const Sweep& sweep);

}  // namespace wildsplat
