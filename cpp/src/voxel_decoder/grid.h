// Sorts surfels into the voxels of a sparse octree, and each voxel's into a few parts.
#pragma once

#include "building/surfels.h"

namespace wildsplat {

struct VoxelGrid {
  Array<int32_t> voxels;        // as voxel_tables takes them
  std::vector<int32_t> order;   // the surfels, part after part
  std::vector<int32_t> starts;  // of each part in `order`, and then its end
  std::vector<int32_t> owners;  // each part's voxel
};

// No more than `most_voxels`, which are smallest where colour and depth change most, with `splits`
// parts each, or one for each surfel if that is fewer. There must be a surfel.
VoxelGrid voxel_grid(const Surfels& surfels, const Layout& layout, int64_t most_voxels, int splits);

}  // namespace wildsplat
