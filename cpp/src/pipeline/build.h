// From views with depth, all in one light, to Gaussians.
#pragma once

#include "one_pass/head.h"
#include "wildsplat/reconstructor.h"

namespace wildsplat {

// Sets the scene's Gaussians and content. They come from the prediction's head if there is one, and
// otherwise from depth.
void build_scene(const Workshop& shop, const Views& views, const Prediction& prediction,
                 const Light& light, const Layout& layout, const ReconstructOptions& options,
                 Scene& scene);

// Fits the Gaussians to the harmonised views, except where those are painted in.
Gaussians refined(const Workshop& shop, const Gaussians& gaussians, const Views& views);

}  // namespace wildsplat
