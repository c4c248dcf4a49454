#pragma once

namespace wildsplat {

// What a frame's depth holds. Colour and alpha are the same for all.
enum class DepthMode {
  // The z of the centre of the Gaussian at which alpha reaches a half, or else last grows.
  kMedian,
  // The weighted mean of the centres' z. It has a gradient, but 1% of a far sky showing through a
  // wall would double it.
  kMean,
  // The z at which half of the light is stopped, or else half of all that ever is, when each
  // Gaussian is a stochastic solid. It follows slanted Gaussians, and has a gradient.
  kSolid,
};

}  // namespace wildsplat
