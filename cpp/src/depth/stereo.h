// Plans sweeps of depth hypotheses, and matches a view against its sources along them.
#pragma once

#include "depth/peak.h"
#include "depth/sources.h"

namespace wildsplat {

// A view as stereo reads it: [2, ...] of brightness and a mask, each level half the one before.
using StereoPyramid = std::vector<Map>;
StereoPyramid stereo_pyramid(const View& view);

// `count` rising numbers from `low` to `high`, closest together where most of `values` lie.
Array<float> spread_over(const std::vector<float>& values, float low, float high, int count);

// Planes that face the camera, closest together where most of `points` lie. They come nearer by
// the factor `margin` than all but the share `outliers` of the points.
Sweep facing_planes(Size size, const std::vector<Sight>& points, float outliers, float margin,
                    int count);
// A batch of copies of `surface`, `step` apart in inverse depth.
Sweep around(const Map& surface, float step);
// `floor` hinged where its inverse depth is `hinge`, so that the camera's height above it changes
// by up to the factor `range`.
Sweep hinged(const Map& floor, float hinge, float range, int count);

// At half the size of the sweep, which is the working size over a power of two.
Matches match(const Views& views, const std::vector<StereoPyramid>& pyramids, int index,
              const std::vector<Source>& sources, const Sweep& sweep);

}  // namespace wildsplat
