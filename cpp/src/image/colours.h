#pragma once

#include <vector>

#include "image/map.h"
#include "image/pinhole.h"

namespace wildsplat {

// An image that is sampled often. Each pixel is one vector, where planes would take three reads.
class Colours {
 public:
  Colours() = default;
  // `image` is [3, height, width].
  explicit Colours(const Map& image) : size_(size_of(image)), pixels_(size_.area()) {
    const int area = size_.area();
    for (int i = 0; i < area; ++i) pixels_[i] = {image[i], image[area + i], image[2 * area + i], 0};
  }

  Vector3f operator[](int pixel) const { return pixels_[pixel].head<3>(); }
  Vector3f operator()(const Bilinear& at) const { return at(pixels_.data()).head<3>(); }
  Vector3f operator()(float u, float v) const { return (*this)(Bilinear(size_, u, v)); }

 private:
  Size size_;
  std::vector<Eigen::Vector4f> pixels_;
};

}  // namespace wildsplat
