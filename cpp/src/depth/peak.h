#pragma once

#include "depth/volume.h"

namespace wildsplat {

// Each cell's best hypothesis. The score is 0 where there is none.
struct Matches {
  Map inverse_depth, score;
};

// Smooths a volume by passing truncated messages between neighbouring cells, coarse to fine, and
// finds its peaks. The volume covers the last rows of the sweep, and the result all of them.
// A sweep of one batch is taken to lie around a surface, to which cells with no evidence are drawn.
Matches find_peaks(Array<float> volume, const Sweep& sweep);

}  // namespace wildsplat
