// Included once per instruction set, with WILDSPLAT_ISA naming its namespace.
#pragma once

#include "render/cpu/blend-inl.h"
#include "render/cpu/blend_backward-inl.h"
#include "render/cpu/credit-inl.h"
#include "render/cpu/project-inl.h"
#include "render/cpu/project_backward-inl.h"
#include "render/cpu/solid_backward-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

const Kernels kKernels{project_words,
                       {blend_region<DepthMode::kMedian>, blend_region<DepthMode::kMean>,
                        blend_region<DepthMode::kSolid>},
                       blend_region_backward,
                       solid_region_backward,
                       project_words_backward,
                       credit_region};

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
