#include "one_pass/pooling.h"

#include "wildsplat/error.h"
#include "wildsplat/harmonics.h"

namespace wildsplat {

void add_view_colours(const Pooling& pooling, int64_t view, const Array<float>& pixels,
                      float weight, Array<float>& sh) {
  const int bands = int(sh.dim(1)), degree = int(std::lround(std::sqrt(bands))) - 1;
  if (degree > kMaxShDegree || bands != (degree + 1) * (degree + 1)) {
    throw Error("The model's 'sh' has ", bands,
                " bands, and a Gaussian takes 1, 4, 9, 16 or 25. Export the model again.");
  }
  std::array<double, 9> rotation;
  std::ranges::copy(pooling.rotations.slice(view), rotation.begin());
  const Array<float> turn = harmonics_rotation(rotation, bands);
  const Array<int32_t> owners = pooling.owners.slice(view);
  const Array<float> shares = pooling.shares.slice(view);
  for (int64_t pixel = 0; pixel < owners.size(); ++pixel) {
    if (owners[pixel] < 0) continue;
    const auto from = Eigen::Matrix3Xf::Map(&pixels[pixel * bands * 3], 3, bands);
    auto to = Eigen::Matrix3Xf::Map(&sh[int64_t(owners[pixel]) * bands * 3], 3, bands);
    // A rotation mixes only the bands of one degree.
    for (int l = 0; l <= degree; ++l) {
      for (int row = l * l; row < (l + 1) * (l + 1); ++row) {
        Vector3f sum = Vector3f::Zero();
        for (int k = l * l; k < (l + 1) * (l + 1); ++k) sum += turn[row * bands + k] * from.col(k);
        to.col(row) += weight * shares[pixel] * sum;
      }
    }
  }
}

}  // namespace wildsplat
