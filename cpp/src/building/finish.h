#pragma once

#include "building/surfels.h"

namespace wildsplat {

// Sums over the views. Pixels count by the Gaussian's share in them, and errors are in brightness.
enum Feedback {
  kPixels,
  kMostPixels,  // in one view
  kError,
  kAbsoluteError,
  kHarm,  // the gradient for its log opacity, in views that want less of it
  kHelp,
  kSizeGradient,
  kViews,
  kFeedback
};

// Lets the `finish` network set the opacity, size and colour of the Gaussians made from `surfels`.
// Given the views' `cameras`, it first learns how each Gaussian helps or harms their pictures, and
// returns that as [G, kFeedback].
Array<float> finish(const Workshop& shop, Gaussians& gaussians, const Surfels& surfels,
                    const Views& views, const std::vector<Camera>& cameras);

}  // namespace wildsplat
