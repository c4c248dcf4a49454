#pragma once

#include "image/map.h"

namespace wildsplat {

// A part of an image, in (u, v).
struct Window {
  float left = 0, top = 0, right = 1, bottom = 1;

  bool operator==(const Window&) const = default;
};

enum class Filter { kLinear, kCubic };

// The size of about `area` pixels with the shape of `size`, whose sides are multiples of `unit`.
Size fitted(Size size, double area, int unit);

// [3, height, width] in 0..1.
Map planar(const Photo& photo);
Photo interleaved(const Map& image);
Map brightness(const Map& image);

// Resamples `window` of each plane, without aliasing.
Map resized(const Map& map, Size size, Filter filter = Filter::kLinear, const Window& window = {});

// The mean over a square of side 2 * radius + 1, in each plane.
Map blurred(const Map& map, int radius);
// A Gaussian blur of each plane.
Map smoothed(const Map& map, float deviation);

}  // namespace wildsplat
