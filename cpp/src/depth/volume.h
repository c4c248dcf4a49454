// The arithmetic of stereo. A volume is [rows, columns, hypotheses], with a cell for 2x2 pixels.
#pragma once

#include <array>

#include "image/map.h"

namespace wildsplat {

inline constexpr int kBatch = 16;  // the number of hypotheses is a multiple of this

// Hypothesis d puts each pixel at the inverse depth surface * scales[d] + offsets[d].
struct Sweep {
  Map surface;  // at the size to match at, which is even
  Array<float> scales, offsets;
  float top = 0;  // rows above this are skipped
};

// Fine detail at unit contrast, which is much the same in any light. `view` is [2, ...] of
// brightness and a mask.
Map contrast_features(const Map& view);

// A source view's features, to be read at the nearest texel, which is far cheaper than blending.
struct Texels {
  // `to_source` is 3x4 by rows, and takes the reference's (u, v, 1, inverse depth) to (u z, v z,
  // z).
  Texels(const Map& features, const std::array<float, 12>& to_source);

  Map values;  // at twice the size. The border is zero, for the points that fall outside.
  std::array<float, 12> projection;  // to texels
};

// Adds `weight` times the squared correlation of 6x6 windows of the reference's features and the
// source's. The volume covers the last rows of the reference.
void add_scores(const Map& reference, const Texels& source, const Sweep& sweep, float weight,
                Array<float>& volume);

}  // namespace wildsplat
