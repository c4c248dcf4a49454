// Cameras for image work: images span 0..1, and depth is held as its inverse, which is affine over
// a plane and zero for the sky.
#pragma once

#include <Eigen/Core>
#include <Eigen/LU>
#include <numbers>

namespace wildsplat {

using Eigen::Matrix3f;
using Eigen::Vector3f;

inline constexpr float kDegree = std::numbers::pi_v<float> / 180;

// A point as one camera sees it.
struct Sight {
  float u, v, inverse_depth;

  bool inside() const { return u > 0 && u < 1 && v > 0 && v < 1; }
};

// Takes a direction and an inverse distance along it to a camera's image.
struct Projection {
  Matrix3f linear;
  Vector3f shift;

  Sight operator()(const Vector3f& direction, float inverse_distance) const {
    const Vector3f q = linear * direction + shift * inverse_distance;
    if (!(q.z() > 1e-6f)) return {-1, -1, 0};
    const float scale = 1 / q.z();
    return {q.x() * scale, q.y() * scale, inverse_distance * scale};
  }
  Sight operator()(const Sight& seen) const {
    return (*this)({seen.u, seen.v, 1}, seen.inverse_depth);
  }
};

struct Pinhole {
  Matrix3f intrinsics;
  Matrix3f rotation;  // world to camera
  Matrix3f to_image;  // a world direction to (u z, v z, z)
  Matrix3f to_world;  // its inverse
  Vector3f centre;
  float focal_u = 0, focal_v = 0;

  Pinhole() = default;
  Pinhole(const Matrix3f& lens, const Matrix3f& world_to_camera, const Vector3f& position)
      : intrinsics(lens),
        rotation(world_to_camera),
        to_image(intrinsics * rotation),
        to_world(to_image.inverse()),
        centre(position),
        focal_u(intrinsics(0, 0)),
        focal_v(intrinsics(1, 1)) {}

  // How many times longer this lens is.
  float zoom_over(const Pinhole& other) const {
    return std::sqrt(focal_u / other.focal_u * focal_v / other.focal_v);
  }
  Vector3f ray(float u, float v) const { return to_world * Vector3f(u, v, 1); }  // of unit depth
  Vector3f point(const Sight& seen) const {
    return centre + ray(seen.u, seen.v) / seen.inverse_depth;
  }
  Projection from_world() const { return {to_image, -to_image * centre}; }
  Projection from(const Pinhole& other) const {
    return {to_image * other.to_world, to_image * (other.centre - centre)};
  }
};

}  // namespace wildsplat
