// Depth by stereo, from cameras that may be wrong.
#pragma once

#include "depth/estimate.h"
#include "image/pose_check.h"

namespace wildsplat {

// As estimate_depth, and then holds each photo's camera, even a left-out one's, to the surfaces
// that the others found. If a wrong one had a say in those, they are found again without it. `unit`
// is the caller's units in one of the views'.
Layout estimate_and_check(const Workshop& shop, Views& views, Effort effort, double unit,
                          PoseCheck& check);

}  // namespace wildsplat
