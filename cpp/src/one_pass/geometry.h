// Cameras and depth from a one-pass model.
#pragma once

#include "depth/layout.h"
#include "one_pass/prediction.h"
#include "wildsplat/reconstructor.h"

namespace wildsplat {

// Runs the network. It needs no views, so a GPU can run it while they are encoded.
Prediction predict(const Workshop& shop, const std::vector<Photo>& photos);

// Sets the prediction's scale, and gives the views its cameras.
void adopt_cameras(Views& views, Prediction& prediction);

// Runs it for views that have the caller's cameras, to which the network's are aligned. `unit` is
// the caller's units in one of the views'.
Prediction predict_posed(const Workshop& shop, const Views& views, const std::vector<Photo>& photos,
                         double unit, const Refit& refit);

// Gives each view dense depth through its own camera, and removes from `views` those that the
// others do not bear out. Unless the cameras were the caller's, it sets the scene upright and
// centres it.
Layout adopt_depth(const Workshop& shop, Views& views, const Prediction& prediction);

}  // namespace wildsplat
