#pragma once

#include "building/surfels.h"

namespace wildsplat {

// What the voxel decoder starts from.
struct Draft {
  Surfels surfaces, backdrop, lining;
  Views views;  // it reads their `input`, camera, size, image, presence and tokens
  Layout layout;
};

// The view whose colours a surfel of the surfaces follows most.
inline int view_of(const Surfel& surfel) {
  return (surfel.taps[0].sheet - sheet_of(0, kGround)) / 2;
}

// As plain arrays, which training keeps so that it reconstructs each place only once.
Tensors packed(const Draft& draft);
Draft unpacked(const Tensors& arrays);

}  // namespace wildsplat
