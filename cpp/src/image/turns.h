// Clockwise quarter turns.
#pragma once

#include "image/map.h"

namespace wildsplat {

inline Size photo_size(const Photo& photo) { return {int(photo.dim(1)), int(photo.dim(0))}; }

inline Size turned(Size size, int turns) {
  return turns % 2 ? Size{size.height, size.width} : size;
}

// Turns [height, width, ...].
template <typename T>
Array<T> turned(const Array<T>& image, int turns) {
  if (turns % 4 == 0) return image;
  const int64_t height = image.dim(0), width = image.dim(1),
                channels = image.size() / (height * width);
  Shape shape = image.shape();
  std::swap(shape[0], shape[1]);
  Array<T> result(shape);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      std::copy_n(&image[(y * width + x) * channels], channels,
                  &result[(x * height + height - 1 - y) * channels]);
    }
  }
  return turned(result, turns - 1);
}

}  // namespace wildsplat
