#pragma once

#include "building/surfels.h"
#include "building/voxels.h"

namespace wildsplat {

// One surfel for each voxel, with the mean and extent of those in it, and otherwise its leader's.
Surfels merged(const Workshop& shop, const Surfels& surfels, const Voxels& voxels);

}  // namespace wildsplat
