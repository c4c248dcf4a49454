#pragma once

#include "one_pass/surfaces.h"

namespace wildsplat {

// How far the best of its neighbours bears out each view's camera and depth: 0 by chance, and 1 if
// all that it shows lies, and looks, as the neighbour has it. A network places even a photo of
// somewhere else, so depth alone proves little.
std::vector<float> support_of(const Workshop& shop, const Views& views,
                              const std::vector<Surface>& surfaces);

}  // namespace wildsplat
