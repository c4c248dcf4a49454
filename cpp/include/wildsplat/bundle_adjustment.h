#pragma once

#include <cstdint>
#include <vector>

#include "wildsplat/array.h"
#include "wildsplat/camera.h"

namespace wildsplat {

// Where cameras saw points: one row for each sighting, sorted by point.
struct Observations {
  Array<int32_t> points;              // [O]
  Array<int32_t> cameras;             // [O]
  Array<double> pixels{Shape{0, 2}};  // [O, 2]
  Array<double> sigmas;               // [O], expected error in pixels
};

struct Bundle {
  std::vector<Camera> cameras;
  // [P, 4], homogeneous and of unit length, so that the far distance is an ordinary place.
  // A row of zeros is a point that has no position.
  Array<double> points{Shape{0, 4}};
};

// How a camera may change.
struct CameraPrior {
  bool fixed = false;
  int lens = 0;  // below the number of cameras; those of one lens zoom by one factor
  double focal = 1;
  double focal_sigma = 1;  // of the focal length's logarithm; a prior that is far off counts less
};

struct Adjustment {
  Bundle bundle;
  double cost = 0;  // comparable to a sum of squared errors in sigmas
};

// Minimises Cauchy-weighted reprojection error over poses, focal lengths and points, by
// Levenberg-Marquardt on the Schur complement. It stops after `max_iterations`, or when a step
// gains less than `tolerance` in cost. `each_step` may throw, to cancel.
Adjustment adjust_bundle(const Bundle& start, const Observations& observations,
                         const std::vector<CameraPrior>& priors, int max_iterations,
                         double tolerance, const std::function<void()>& each_step = {});

// Places each of `count` points where most of its observations agree to within `max_error` sigmas.
// A point on which no two agree gets a row of zeros.
Array<double> triangulate(const std::vector<Camera>& cameras, const Observations& observations,
                          int64_t count, double max_error);

// Each observation's error in sigmas: infinite for a point behind the camera or with no position.
Array<double> reprojection_errors(const Bundle& bundle, const Observations& observations);

}  // namespace wildsplat
