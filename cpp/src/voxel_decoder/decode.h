#pragma once

#include "voxel_decoder/draft.h"
#include "wildsplat/voxel_decoder.h"

namespace wildsplat {

inline bool has_voxel_decoder(const Model& model) { return model.has("voxel_heads"); }

// No more than `budget` Gaussians. The draft must have a surface.
Decoded decode_voxels(const Workshop& shop, Draft draft, int64_t budget);

}  // namespace wildsplat
