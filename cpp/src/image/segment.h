#pragma once

#include "image/map.h"

namespace wildsplat {

// Sharpens the encoder's `classes`, [4, rows, columns], to the pixels of `image`, whose sides are
// multiples of 8. It alternates between fitting each class a local colour model and reassigning
// the pixels. Sky is smooth, so its model is narrow, and even a white dome stands out from clouds.
Map segment(const Map& image, const Map& classes);

}  // namespace wildsplat
