// The paper's appearance branch: `reference` reads a photo, and `colours` gives a view's pixels
// their spherical harmonics in its light.
#pragma once

#include "core/workshop.h"
#include "wildsplat/scene.h"

namespace wildsplat {

Array<float> reference_tokens(const Workshop& shop, const Photo& reference);

// [height, width, bands, 3], in the network's frame. `bands` may be -1, for any number.
Array<float> view_colours(const Workshop& shop, const Branch& branch, int64_t view,
                          const Array<float>& reference, int64_t bands);

// Sets the colours of the Gaussians that came from the network. Those of the backdrop stay.
void restyle_by_branch(const Workshop& shop, const Content& content, const Look& look,
                       float strength, Array<float>& sh);

}  // namespace wildsplat
