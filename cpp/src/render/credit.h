// What each Gaussian does for the brightness of one picture. It is what render() and
// render_backward() would tell, in half their time.
#pragma once

#include <span>

#include "wildsplat/render.h"

namespace wildsplat {

// Sums over the pixels, by their weights. The error is the render less the picture.
struct Credit {
  float pixels, error, absolute_error;  // each pixel counts by the Gaussian's share in it
  float opacity, size;  // the gradients of half the squared error, for their logarithms
};

// Draws all the Gaussians over grey, and judges the first `judged`. `brightness` and `weight` have
// the camera's shape. The result lives in the calling thread's buffers until its next call.
std::span<const Credit> give_credit(const Gaussians& gaussians, int64_t judged,
                                    const Camera& camera, const Array<float>& brightness,
                                    const Array<float>& weight, int threads);

}  // namespace wildsplat
