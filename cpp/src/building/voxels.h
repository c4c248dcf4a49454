// Groups points in voxels that grow with their distance from the scene.
#pragma once

#include <vector>

#include "image/pinhole.h"
#include "wildsplat/array.h"

namespace wildsplat {

struct Site {
  Vector3f position;
  int group = 0;  // from 0 to 3; sites of different groups never share a voxel
};

struct Voxels {
  Array<int64_t> of_site;
  std::vector<int64_t> leaders;  // the first site in each
};

// The finest voxels, to within a few percent, of which no more than `budget` are occupied.
Voxels voxels_within(const std::vector<Site>& sites, int64_t budget, const Vector3f& centre,
                     float distance);

}  // namespace wildsplat
