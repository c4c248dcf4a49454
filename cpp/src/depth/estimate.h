#pragma once

#include "depth/layout.h"

namespace wildsplat {

// The optional passes of refinement.
struct Effort {
  int wide;   // early ones with longer steps, which let confirmed surfaces grow
  bool fine;  // a last one at full size
};

// Gives each view dense depth, and removes from `views` those that share no surface with another.

Layout estimate_depth(const Workshop& shop, Views& views, Effort effort);

}  // namespace wildsplat
