// A network gives every pixel a depth, sky and passers-by included. This sorts out which to keep.
#pragma once

#include "depth/cross_check.h"

namespace wildsplat {

// What one view's depth map claims, at half the working size.
struct Surface {
  enum Kind : uint8_t {
    kNothing,   // sky, or masked
    kDoubtful,  // low in confidence, beside the sky, or smeared across an edge
    kPasserBy,  // or a statue of one
    kLying,
    kStanding,
  };
  Map inverse_depth;
  Array<uint8_t> kinds;

  // Every `stride`-th pixel that is lying or standing.
  std::vector<Sight> points(int stride) const;
};

// `depth` and `confidence` are the network's, at any size. Depth is multiplied by `scale`, and then
// goes no further than `farthest`.
Surface surface_of(const View& view, const Map& depth, const Map& confidence, float scale,
                   float farthest);

// Moves each depth to the median of the views that agree on it. What is doubtful or looks like a
// passer-by keeps a weight only if another view confirms it.
std::vector<Evidence> reconcile(const Workshop& shop, const Views& views,
                                std::vector<Surface>& surfaces);

// Readies a view for completion, and classes as transient what turned out to be.
void take_evidence(View& view, const Surface& surface, const Evidence& evidence);

}  // namespace wildsplat
