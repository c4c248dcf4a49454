#pragma once

#include "building/surfels.h"

namespace wildsplat {

// Coarse surfels where no view can see them, for the pictures taken from elsewhere. Behind the
// confirmed surfaces they are dim, so that a gap between columns shows shade and not the sky. Past
// the border of each photo they continue its structure, so that a wall does not stop short.
Surfels lining_of(const Workshop& shop, const Views& views);

// Does nothing unless both fit in `room`: merged to meet a budget, the lining would swell through
// the surfaces.
inline void add_lining(Surfels& backdrop, const Surfels& lining, int64_t room) {
  if (std::ssize(backdrop) + std::ssize(lining) <= room) append(backdrop, lining);
}

}  // namespace wildsplat
