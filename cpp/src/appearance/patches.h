#pragma once

#include <array>

#include "image/view.h"
#include "wildsplat/look.h"

namespace wildsplat {

using Moments = Eigen::Array<float, 6, 1>;  // mean RGB, then mean squared RGB

// Where a patch lies in its photo, and how far its place in the scene can be trusted.
enum { kHeight, kConfirmedShare, kDepthCertainty, kOnBackdrop };
using Standing = Eigen::Array4f;

// The part of one token's square that lies in one layer.
struct Patch {
  Layer layer;
  int cell;  // in the view's token grid
  float coverage;
  Moments moments;
  Eigen::VectorXf token;
  Standing standing = Standing::Zero();
};

// The patches of a view whose layers are set. Painted-in pixels do not count.
std::vector<Patch> describe(const Workshop& shop, const View& view);

Patches packed(const std::vector<Patch>& patches);

}  // namespace wildsplat
