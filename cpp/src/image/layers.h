#pragma once

#include "image/view.h"

namespace wildsplat {

// One plane of layer_masks.
inline Map layer_mask(const View& view, Layer layer) {
  Map mask(view.layers.shape());
  std::ranges::transform(view.layers, mask.begin(),
                         [=](uint8_t own) { return float(own == layer); });
  return mask;
}

}  // namespace wildsplat
