// A Gaussian head's shapes, in the scene's frame.
#pragma once

#include <Eigen/Geometry>

#include "building/voxels.h"
#include "one_pass/prediction.h"
#include "wildsplat/gaussians.h"

namespace wildsplat {

struct Blob {
  Vector3f mean, scales;
  Eigen::Quaternion<float, Eigen::DontAlign> turn;
  float opacity;
  float priority;   // the logarithm of its weight in a merge
  int view, pixel;  // in the view's box
};
using Blobs = std::vector<Blob>;

// The turn from the network's frame to the scene's, which supplied cameras make differ by view.
Matrix3f turn_to_scene(const View& view, const Prediction& prediction);

// The Gaussians of every view, but for sky, passers-by, and what other views see through.
Blobs blobs_of(const Workshop& shop, const Views& views, const Prediction& prediction);

// Sets the shapes of the first Gaussians, one for each voxel, and returns each blob's share in its
// voxel. A blob that is alone stays as it is.
std::vector<float> merge_blobs(const Blobs& blobs, const Voxels& voxels, Gaussians& gaussians);

}  // namespace wildsplat
