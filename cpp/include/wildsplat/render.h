#pragma once

#include <array>
#include <string>
#include <vector>

#include "wildsplat/array.h"
#include "wildsplat/camera.h"
#include "wildsplat/depth_mode.h"
#include "wildsplat/gaussians.h"

namespace wildsplat {

inline constexpr int kMaxRenderSide = 16384;

struct RenderOptions {
  int threads = 0;  // 0: every core. The image is the same for any count.
  std::array<float, 3> background{};
  std::string instruction_set{};  // one of instruction_sets(); empty for the fastest
  DepthMode depth = DepthMode::kMedian;
};

struct Frame {
  Array<float> rgb;    // [H, W, 3], 0..1
  Array<float> depth;  // [H, W], z as DepthMode defines it; NaN where alpha is 0
  Array<float> alpha;  // [H, W], 0..1
};

// Draws what a standard 3DGS viewer draws. Gaussians with a non-finite value or a zero quaternion
// are left out. Any number of threads may call it at once; each keeps its working buffers.
Frame render(const Gaussians& gaussians, const Camera& camera, const RenderOptions& options = {});

// The kernels that this processor can run, fastest first: "avx512", "avx2", "baseline".
std::vector<std::string> instruction_sets();

}  // namespace wildsplat
