#pragma once

#include "building/surfels.h"

namespace wildsplat {

// Dark, coarse surfels behind the confirmed surfaces, where no view can see them. From elsewhere,
// a gap between columns then shows shade, not the sky. Empty if the views have no sky.
Surfels lining_of(const Workshop& shop, const Views& views);

// Does nothing unless both fit in `room`: merged to meet a budget, the lining would swell through
// the surfaces.
inline void add_lining(Surfels& backdrop, const Surfels& lining, int64_t room) {
  if (std::ssize(backdrop) + std::ssize(lining) <= room) append(backdrop, lining);
}

}  // namespace wildsplat
