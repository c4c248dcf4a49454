#include "pipeline/local_frame.h"

#include "core/quantile.h"
#include "image/turns.h"

namespace wildsplat {
namespace {

// Beyond this many scene distances from zero, float32 would misplace a Gaussian visibly.
constexpr double kFarFromOrigin = 1000;

Eigen::Matrix3d rotation_of(const Camera& camera) {
  return Eigen::Matrix3d::Map(camera.rotation.data()).transpose();
}

Eigen::Vector3d position_of(const Camera& camera) {
  return -(rotation_of(camera).inverse() * Eigen::Vector3d::Map(camera.translation.data()));
}

}  // namespace

LocalFrame::LocalFrame(const std::vector<Camera>& cameras) {
  if (cameras.empty()) return;
  if (cameras.size() == 1)
    throw Error(
        "One camera cannot give a scene its size. Add a photo from elsewhere, or leave the camera "
        "out.");
  // Medians, so that one wild pose does not cost the others their precision.
  for (int axis = 0; axis < 3; ++axis) {
    std::vector<double> coordinates;
    for (const Camera& camera : cameras) coordinates.push_back(position_of(camera)[axis]);
    centre_[axis] = median(coordinates);
  }
  std::vector<double> distances;
  for (const Camera& camera : cameras) {
    const double distance = (position_of(camera) - centre_).norm();
    if (distance > 1e-12 * centre_.norm()) distances.push_back(distance);
  }
  if (distances.empty()) {
    throw Error(
        "The cameras all stand at one point, so the photos hold no depth. Move between shots, "
        "as well as turning.");
  }
  unit_ = median(distances);
}

Pinhole LocalFrame::pinhole(const Camera& world) const {
  const Camera unit = world.resized(1, 1);
  Eigen::Matrix3d intrinsics;
  intrinsics << unit.fx, 0, unit.cx, 0, unit.fy, unit.cy, 0, 0, 1;
  return {intrinsics.cast<float>(), rotation_of(unit).cast<float>(),
          ((position_of(unit) - centre_) / unit_).cast<float>()};
}

Gaussians LocalFrame::to_world(Gaussians gaussians, float distance) const {
  Eigen::Vector3d origin = Eigen::Vector3d::Zero();
  if (centre_.norm() > kFarFromOrigin * distance * unit_) origin = centre_;
  gaussians.origin = {origin.x(), origin.y(), origin.z()};
  const Eigen::Vector3d shift = centre_ - origin;
  if (unit_ == 1 && shift.isZero(0)) return gaussians;
  for (int64_t i = 0; i < gaussians.means.size(); ++i) {
    gaussians.means[i] = float(gaussians.means[i] * unit_ + shift[i % 3]);
    gaussians.scales[i] *= float(unit_);
  }
  return gaussians;
}

SceneView LocalFrame::to_world(const View& view) const {
  Map depth(view.inverse_depth.shape());
  for_each_pixel(size_of(depth), [&](int i, float u, float v) {
    depth[i] = view.layer_at(u, v) == kSky ? NAN : float(unit_ / view.inverse_depth[i]);
  });
  return {"", turned(depth, 4 - view.turns), turned(view.confidence, 4 - view.turns)};
}

Camera camera_of(const Pinhole& pinhole, Size size) {
  const Matrix3f& k = pinhole.intrinsics;
  Camera camera{
      .fx = k(0, 0), .fy = k(1, 1), .cx = k(0, 2), .cy = k(1, 2), .width = 1, .height = 1};
  const Eigen::Matrix3d rotation = pinhole.rotation.cast<double>();
  Eigen::Matrix3d::Map(camera.rotation.data()) = rotation.transpose();
  Eigen::Vector3d::Map(camera.translation.data()) = -rotation * pinhole.centre.cast<double>();
  return camera.resized(size.width, size.height);
}

}  // namespace wildsplat
