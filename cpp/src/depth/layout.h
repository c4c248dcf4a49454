#pragma once

#include "depth/ground.h"

namespace wildsplat {

// The layout that the views turned out to share.
struct Layout {
  std::optional<Plane> ground;
  Matrix3f axes;    // columns: two level directions, then down
  Vector3f centre;  // of what the photos show
  float distance;   // its typical depth
  float radius;     // far beyond the scene and its cameras
};

// A layout with only its centre and distance set. Some of the evidence must have a weight.
Layout extent_of(const Workshop& shop, const Views& views, const std::vector<Evidence>& evidence);

// Once the ground is fitted: gives the cameras room above it, and sets the axes and the radius.
void finish_layout(Layout& layout, const Views& views);

}  // namespace wildsplat
