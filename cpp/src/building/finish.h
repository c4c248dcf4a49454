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
// It first learns how each helps or harms the views' pictures, and returns that as [G, kFeedback].
// The backdrop comes last, has no rows there, and stays as it is.
Array<float> finish(const Workshop& shop, Gaussians& gaussians, const Surfels& surfels,
                    const Views& views);

}  // namespace wildsplat
