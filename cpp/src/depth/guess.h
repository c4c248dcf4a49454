// Depth for what stereo could not confirm. The `guess` network weighs, for each token and each
// depth, what the other views would see there.
#pragma once

#include "depth/layout.h"

namespace wildsplat {

// Sets each view's `guess` and `certainty`.
void guess_depth(const Workshop& shop, Views& views, const std::vector<Evidence>& evidence,
                 const Layout& layout);

}  // namespace wildsplat
