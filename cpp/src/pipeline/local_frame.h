#pragma once

#include <vector>

#include "image/view.h"
#include "wildsplat/camera.h"
#include "wildsplat/scene.h"

namespace wildsplat {

// The pipeline works in float32 around the cameras, at a scale set by their spread, so that metres
// at a UTM offset and arbitrary units behave alike.
class LocalFrame {
 public:
  // With no cameras it is the world's own frame.
  explicit LocalFrame(const std::vector<Camera>& cameras);

  Pinhole pinhole(const Camera& camera) const;
  double unit() const { return unit_; }  // in the world's units

  // `distance` is the scene's typical depth in this frame.
  Gaussians to_world(Gaussians gaussians, float distance) const;
  SceneView to_world(const View& view) const;

 private:
  Eigen::Vector3d centre_ = Eigen::Vector3d::Zero();
  double unit_ = 1;
};

// The same camera, for an image of this size.
Camera camera_of(const Pinhole& pinhole, Size size);

}  // namespace wildsplat
