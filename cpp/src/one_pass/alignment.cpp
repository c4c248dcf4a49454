#include "one_pass/alignment.h"

#include <Eigen/Geometry>
#include <Eigen/SVD>

#include "core/quantile.h"
#include "wildsplat/error.h"

namespace wildsplat {
namespace {

constexpr float kLeastBaseline = 5e-4f;  // of the scene's distance: a third of a pixel of parallax
constexpr float kLeastDoubt = 0.002f;    // radians
// Of the same distance. A network misplaces cameras by about this much, so less gives no scale.
constexpr float kLeastSpan = 0.01f;
constexpr int kRounds = 8;

// The median ratio of the longer baselines.
float rough_scale(const std::vector<Pinhole>& found, const std::vector<Pinhole>& given,
                  float distance) {
  float longest = 0;
  for (const Pinhole& a : found) {
    for (const Pinhole& b : found) longest = std::max(longest, (a.centre - b.centre).norm());
  }
  std::vector<float> ratios;
  for (size_t i = 0; i < found.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      const float ours = (found[i].centre - found[j].centre).norm();
      const float theirs = (given[i].centre - given[j].centre).norm();
      if (ours > std::max(0.05f * longest, kLeastBaseline * distance) && theirs > 0)
        ratios.push_back(theirs / ours);
    }
  }
  if (ratios.empty() || longest < kLeastSpan * distance) {
    throw Error(
        "The photos were all taken from about one point, so they hold no depth in the cameras' "
        "units. "
        "Move between shots as well as turning, or leave the cameras out for an arbitrary scale.");
  }
  return median(ratios);
}

class Fit {
 public:
  // Starts from the similarity that matches camera `anchor` exactly.
  Fit(const std::vector<Pinhole>& found, const std::vector<Pinhole>& given, float distance,
      float scale, size_t anchor)
      : found_(found),
        given_(given),
        distance_(distance),
        scale_(scale),
        rotation_(turn_of(anchor)),
        from_(found[anchor].centre),
        to_(given[anchor].centre) {}

  float typical_error() const {
    std::vector<float> errors;
    for (size_t i = 0; i < found_.size(); ++i) errors.push_back(error(i));
    return median(errors);
  }

  // One round of reweighted least squares, in which a shift counts as the angle that it subtends.
  void improve() {
    const float doubt = std::max(kLeastDoubt, 2 * typical_error());
    Eigen::ArrayXf weights(found_.size());
    for (size_t i = 0; i < found_.size(); ++i)
      weights[i] = std::pow(1 + std::pow(error(i) / doubt, 2.f), -2.f);
    weights /= weights.sum();
    from_ = to_ = Vector3f::Zero();
    for (size_t i = 0; i < found_.size(); ++i) {
      from_ += weights[i] * found_[i].centre;
      to_ += weights[i] * given_[i].centre;
    }
    Matrix3f sum = Matrix3f::Zero();
    float our_spread = 0, their_spread = 0;
    for (size_t i = 0; i < found_.size(); ++i) {
      const Vector3f ours = (found_[i].centre - from_) / distance_;
      const Vector3f theirs = (given_[i].centre - to_) / (scale_ * distance_);
      sum += weights[i] * (turn_of(i) + theirs * ours.transpose());
      our_spread += weights[i] * ours.squaredNorm();
      their_spread += weights[i] * theirs.squaredNorm();
    }
    rotation_ = nearest_rotation(sum);
    // The cameras that agree best may all stand at one point.
    if (std::min(our_spread, their_spread) > kLeastBaseline * kLeastBaseline)
      scale_ *= std::sqrt(their_spread / our_spread);
  }

  Alignment result() const {
    Alignment alignment{scale_, {}};
    for (size_t i = 0; i < found_.size(); ++i) {
      alignment.residuals.push_back({turn(i) / kDegree, shift(i) * scale_ * distance_, shift(i),
                                     found_[i].zoom_over(given_[i])});
    }
    return alignment;
  }

 private:
  Matrix3f turn_of(size_t i) const { return given_[i].rotation.transpose() * found_[i].rotation; }
  float turn(size_t i) const {
    return Eigen::AngleAxisf(Matrix3f(turn_of(i) * rotation_.transpose())).angle();
  }
  float shift(size_t i) const {
    const Vector3f moved = to_ + scale_ * rotation_ * (found_[i].centre - from_);
    return (moved - given_[i].centre).norm() / (scale_ * distance_);
  }
  float error(size_t i) const { return std::hypot(turn(i), shift(i)); }

  const std::vector<Pinhole>&found_, &given_;
  float distance_, scale_;
  Matrix3f rotation_;
  Vector3f from_, to_;  // a point in each frame that the similarity pairs
};

}  // namespace

Matrix3f nearest_rotation(const Matrix3f& matrix) {
  const Eigen::JacobiSVD<Matrix3f> svd(matrix, Eigen::ComputeFullU | Eigen::ComputeFullV);
  const float sign = (svd.matrixU() * svd.matrixV().transpose()).determinant();
  return svd.matrixU() * Vector3f(1, 1, sign).asDiagonal() * svd.matrixV().transpose();
}

Alignment align(const std::vector<Pinhole>& found, const std::vector<Pinhole>& given,
                float distance) {
  const float scale = rough_scale(found, given, distance);
  std::vector<float> errors;
  for (size_t i = 0; i < found.size(); ++i)
    errors.push_back(Fit(found, given, distance, scale, i).typical_error());
  Fit fit(found, given, distance, scale, std::ranges::min_element(errors) - errors.begin());
  for (int round = 0; round < kRounds; ++round) fit.improve();
  return fit.result();
}

}  // namespace wildsplat
