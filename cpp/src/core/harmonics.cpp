#include "wildsplat/harmonics.h"

#include <Eigen/Cholesky>

#include "render/splat_math.h"
#include "wildsplat/error.h"

namespace wildsplat {

// It is solved from the renderer's own basis, so the two cannot differ in convention.
Array<float> harmonics_rotation(const std::array<double, 9>& rotation, int bands) {
  if (bands < 1 || bands > splat::kMaxBands) {
    throw Error("A Gaussian has at most ", splat::kMaxBands, " bands, not ", bands, ".");
  }
  constexpr int kDirections = 64;
  constexpr float kGoldenAngle = 2.3999632f;
  const Eigen::Matrix3f turn = Eigen::Matrix3d::Map(rotation.data()).transpose().cast<float>();
  Eigen::MatrixXf after(splat::kMaxBands, kDirections), before(splat::kMaxBands, kDirections);
  for (int k = 0; k < kDirections; ++k) {
    const float z = (2 * float(k) + 1) / kDirections - 1, radius = std::sqrt(1 - z * z);
    const float angle = kGoldenAngle * float(k);
    const Eigen::Vector3f from(radius * std::cos(angle), radius * std::sin(angle), z);
    const Eigen::Vector3f to = turn * from;
    splat::sh_basis<float>({from.x(), from.y(), from.z()}, splat::kMaxBands, before.col(k).data());
    splat::sh_basis<float>({to.x(), to.y(), to.z()}, splat::kMaxBands, after.col(k).data());
  }
  const Eigen::MatrixXf normal = after.lazyProduct(after.transpose());
  const Eigen::MatrixXf solved = normal.llt().solve(after.lazyProduct(before.transpose()));
  // Only the bands of one degree mix, and the constant band stays as it is.
  Array<float> matrix({bands, bands}, 0);
  matrix[0] = 1;
  for (int row = 1; row < bands; ++row) {
    const int degree = int(std::sqrt(row)), end = std::min(bands, (degree + 1) * (degree + 1));
    for (int k = degree * degree; k < end; ++k) matrix[row * bands + k] = solved(row, k);
  }
  return matrix;
}

}  // namespace wildsplat
