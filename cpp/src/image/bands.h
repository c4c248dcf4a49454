// Sharing one picture's pixels between threads.
#pragma once

#include "image/map.h"

namespace wildsplat {

inline constexpr int kBands = 8;

// As for_each_pixel, in one of kBands bands of rows.
template <typename Body>
void for_each_in_band(Size size, int64_t band, Body&& body) {
  const int end = size.height * int(band + 1) / kBands;
  for (int y = size.height * int(band) / kBands; y < end; ++y) {
    for (int x = 0; x < size.width; ++x) body(y * size.width + x, size.u(x), size.v(y));
  }
}

}  // namespace wildsplat
