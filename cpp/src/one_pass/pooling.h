#pragma once

#include "image/pinhole.h"
#include "wildsplat/scene.h"

namespace wildsplat {

// Adds the colours of one view's pixels, [height, width, bands, 3] in the network's frame, to those
// of the Gaussians that they went into, [G, bands, 3] in the scene's.
void add_view_colours(const Pooling& pooling, int64_t view, const Array<float>& pixels,
                      float weight, Array<float>& sh);

}  // namespace wildsplat
