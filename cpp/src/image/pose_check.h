#pragma once

#include "image/pinhole.h"
#include "wildsplat/scene.h"

namespace wildsplat {

// What became of the caller's cameras. It is empty if there were none.
struct PoseCheck {
  std::vector<std::optional<PoseResidual>> residuals;  // for each photo
  std::vector<std::string> steps;
};

// A residual as one angle, in which the shift counts as seen from the scene.
inline float degrees_off(const PoseResidual& residual) {
  return float(std::hypot(residual.turn, std::atan(residual.relative_shift) / kDegree));
}

}  // namespace wildsplat
