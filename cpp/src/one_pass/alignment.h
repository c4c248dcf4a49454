#pragma once

#include <vector>

#include "image/pinhole.h"
#include "wildsplat/scene.h"

namespace wildsplat {

Matrix3f nearest_rotation(const Matrix3f& matrix);

struct Alignment {
  float scale;                          // the given cameras' units in one of the found cameras'
  std::vector<PoseResidual> residuals;  // with shifts in the given cameras' units
};

// Fits the similarity that takes `found` cameras to `given` ones. Their rotations count as well as
// their centres, so two cameras or a line of them settle it, and a few wrong ones barely move it.
// `distance` is the scene's typical depth among the found cameras.
Alignment align(const std::vector<Pinhole>& found, const std::vector<Pinhole>& given,
                float distance);

}  // namespace wildsplat
