#pragma once

#include <array>

#include "wildsplat/array.h"

namespace wildsplat {

// The [bands, bands] matrix that turns spherical harmonics with their Gaussian: it takes the
// coefficients of f to those of d -> f(rotation^T d). Both are row-major.
Array<float> harmonics_rotation(const std::array<double, 9>& rotation, int bands);

}  // namespace wildsplat
