#pragma once

#include "building/surfels.h"

namespace wildsplat {

// Dark, coarse surfels behind the confirmed surfaces, where no view can see them. From elsewhere,
// a gap between columns then shows shade, not the sky. Empty if the views have no sky.
Surfels lining_of(const Workshop& shop, const Views& views);

}  // namespace wildsplat
