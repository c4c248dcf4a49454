#pragma once

#include "io/ply_tables.h"

namespace wildsplat {

// SuperSplat's variant: four 32-bit words a Gaussian, scaled to the ranges of its chunk of 256.
Gaussians read_compressed_ply(const PlyTables& tables, const PlyElement& vertices);

}  // namespace wildsplat
