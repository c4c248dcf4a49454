#pragma once

#include "building/surfels.h"

namespace wildsplat {

// Lets the `finish` network set the opacity, size and colour of the Gaussians made from `surfels`.
// Given the views' `cameras`, it first learns how each Gaussian helps or harms their pictures.
void finish(const Workshop& shop, Gaussians& gaussians, const Surfels& surfels, const Views& views,
            const std::vector<Camera>& cameras);

}  // namespace wildsplat
