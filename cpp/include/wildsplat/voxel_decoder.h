// The parts of the voxel decoder that training calls. docs/voxel-decoder.md describes it.
#pragma once

#include "wildsplat/gaussians.h"
#include "wildsplat/model.h"

namespace wildsplat {

// The index tables that the `voxel_unet` engine takes, for `voxels` [V, 4]: x, y and z in units of
// the voxel's own side, and the base-2 logarithm of that side. They must not overlap, and must be
// in Morton order, with x the most significant.
Tensors voxel_tables(const Array<int32_t>& voxels);

struct Decoded {
  Gaussians gaussians;      // those of the voxels, and then the backdrop's
  Array<uint16_t> sources;  // as in Content
  Array<int32_t> voxels;    // as voxel_tables takes them
  Array<int32_t> owners;    // the voxel of each Gaussian that has one
};

// Runs a model's voxel decoder on the arrays that a reconstruction showed to its `draft` engine.
Decoded decode_draft(const Model& model, const Tensors& draft, int threads = 0);

}  // namespace wildsplat
