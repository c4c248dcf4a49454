// What the pipeline accepts, and how much work it takes on.
#pragma once

#include "wildsplat/reconstructor.h"

namespace wildsplat {

void check_photo(const Photo& photo);

// Also refuses, before anything is allocated, what memory cannot hold.
void check_input(const Model& model, const std::vector<Photo>& photos,
                 const std::vector<Camera>& cameras, const ReconstructOptions& options);

// Each view's share of pixels. Small photos are enlarged no further than stereo needs.
double working_area(const std::vector<Photo>& photos, Quality quality);

}  // namespace wildsplat
