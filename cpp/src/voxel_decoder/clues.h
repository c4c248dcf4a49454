// What the decoder's networks are told about each Gaussian.
#pragma once

#include "voxel_decoder/grid.h"

namespace wildsplat {

// These follow the mean of its surfels' cues, and are stored in the same way.
enum Clue {
  kColour = kCues,
  kOpacity = kColour + 3,
  kMerged,        // how many surfels it stands for
  kColourSpread,  // among them
  kElongation,
  kAboveVoxel,  // how much brighter it is than its voxel
  // From the feedback that `finish` had.
  kSeen,
  kSeenInOneView,
  kSeenInViews,
  kMeanAbsoluteError,
  kHarmed,
  kHelped,
  // Gradients of the loss that refinement lowers.
  kPullAlongAxes,  // its two longer ones
  kPullAlongRay = kPullAlongAxes + 2,
  kPullOnSizes,
  kPullOnTurn = kPullOnSizes + 2,
  kPullOnOpacity,
  kPullOnColour,
  kAgreement = kPullOnColour + 3,  // of the views, on its brightness
  kClues
};

struct Clues {
  Array<uint8_t> values;  // [G, kClues]
  Array<float> moves;     // [G, 3, 3]: its two longer axes, and the ray from its camera
};

// For the first of `gaussians`, which were made from `parts`, the merged parts of `grid`.
Clues clues_for(const Workshop& shop, const Gaussians& gaussians, const Surfels& parts,
                const Surfels& surfels, const VoxelGrid& grid, const Views& views,
                const Array<float>& feedback);

}  // namespace wildsplat
