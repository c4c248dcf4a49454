#pragma once

#include "depth/layout.h"

namespace wildsplat {

struct Effort {
  int planes;  // of a search over all depths; a multiple of 16, from 32
  // Refinements at half size, before the one at full size. All but the last take longer steps,
  // which let confirmed surfaces grow.
  int refinements;
};

// Gives each view dense depth, and removes from `views` those that share no surface with another.
Layout estimate_depth(const Workshop& shop, Views& views, Effort effort);

}  // namespace wildsplat
