#include "one_pass/blobs.h"

#include <Eigen/Eigenvalues>

#include "building/cells.h"
#include "core/checkpoint.h"

namespace wildsplat {
namespace {

constexpr float kFaintest = 1.f / 255;  // renderers draw nothing fainter
constexpr float kSmallest = 1e-6f;      // of a blob's depth; a .ply holds logarithms of scales
constexpr float kSkyline = 4, kSkylineGap = 0.1f;  // pixels from the sky, and relative depth
// Gaussians close up when they deviate by 0.55 of their spacing, whose own variance is a twelfth.
constexpr float kSealing = 12 * 0.55f * 0.55f;

float area_of(const Vector3f& scales) { return scales.prod() / scales.minCoeff(); }

Blobs view_blobs(const View& view, int index, const Cells& cells, const Prediction& prediction) {
  const auto output = [&](const char* name) {
    return prediction.outputs.contains(name) ? prediction.outputs.get(name).slice(view.input)
                                             : Map();
  };
  const Map means = output("means"), quats = output("quats"), scales = output("scales");
  const Map opacities = output("opacities"), logits = output("merge_logits");
  const Box& box = prediction.framing.boxes[view.input];
  const Pinhole& predicted = prediction.cameras[view.input];
  const Matrix3f to_scene =
      prediction.depth_scale(view) * view.camera.to_world * predicted.to_image;
  const Eigen::Quaternionf turn(turn_to_scene(view, prediction));

  Blobs blobs;
  for_each_pixel(box.size, [&](int pixel, float u, float v) {
    const int at = box.in(prediction.framing.canvas, pixel), cell = cells.size.index(u, v);
    const Vector3f offset = to_scene * (Vector3f::Map(&means[3 * at]) - predicted.centre);
    const float depth = view.camera.rotation.row(2).dot(offset);
    const Eigen::Quaternionf own(quats[4 * at], quats[4 * at + 1], quats[4 * at + 2],
                                 quats[4 * at + 3]);
    if (view.layer_at(u, v) == kSky || view.presence[view.size.index(u, v)] < 0.5f ||
        cells.trust[cell] == 0 || opacities[at] < kFaintest || !(depth > 0 && own.norm() > 0))
      return;
    // Where the network's depth was not believed, the blob slides to the surface put in its place.
    const float off = view.inverse_depth[cell] * depth;
    const bool in_the_sky = cells.clearance[cell] <= kSkyline && std::abs(off - 1) > kSkylineGap;
    const float slide = view.confidence[cell] > 0 && !in_the_sky ? 1 : 1 / off;
    const Vector3f size =
        slide *
        (prediction.scale * Vector3f::Map(&scales[3 * at]).cwiseAbs()).cwiseMax(kSmallest * depth);
    const float opacity = std::min(opacities[at], 1.f);
    blobs.push_back({view.camera.centre + slide * offset, size, turn * own.normalized(), opacity,
                     logits.empty() ? std::log(opacity * area_of(size)) : logits[at], index,
                     pixel});
  });
  return blobs;
}

// The blobs of one voxel, measured from the first of them.
struct Sum {
  int count = 0;
  float priority = -std::numeric_limits<float>::infinity();  // the highest
  float weight = 0, cover = 0, clear = 1;
  Vector3f offset = Vector3f::Zero();
  Matrix3f moments = Matrix3f::Zero();
};

Blob merged(Blob first, const Sum& sum) {
  if (sum.count == 1) return first;
  Eigen::SelfAdjointEigenSolver<Matrix3f> solver;
  solver.computeDirect(sum.moments - kSealing * sum.offset * sum.offset.transpose());
  const Matrix3f axes = solver.eigenvectors();
  first.mean += sum.offset;
  first.scales =
      solver.eigenvalues().cwiseMax(0).cwiseSqrt().cwiseMax(1e-3f * first.scales.minCoeff());
  first.turn = Eigen::Quaternionf(Matrix3f(axes * axes.determinant())).normalized();
  first.opacity = std::min(1 - sum.clear, sum.cover / area_of(first.scales));
  return first;
}

}  // namespace

Matrix3f turn_to_scene(const View& view, const Prediction& prediction) {
  return view.camera.rotation.transpose() * prediction.cameras[view.input].rotation;
}

Blobs blobs_of(const Workshop& shop, const Views& views, const Prediction& prediction) {
  const std::vector<Cells> cells = rate_cells(shop.step(0, 2), views, std::nullopt);
  std::vector<Blobs> parts(views.size());
  shop.step(1, 2).for_each(
      views.size(), [&](int i) { parts[i] = view_blobs(views[i], i, cells[i], prediction); });
  Blobs blobs;
  for (Blobs& part : parts) std::ranges::copy(std::exchange(part, {}), std::back_inserter(blobs));
  return blobs;
}

std::vector<float> merge_blobs(const Blobs& blobs, const Voxels& voxels, Gaussians& gaussians) {
  std::vector<Sum> sums(voxels.leaders.size());
  const auto each_blob = [&](auto body) {
    for (size_t i = 0; i < blobs.size(); ++i) {
      if (i % kBetweenCheckpoints == 0) checkpoint();
      body(i, blobs[i], sums[voxels.of_site[i]]);
    }
  };
  std::vector<float> shares(blobs.size());
  each_blob([](size_t, const Blob& blob, Sum& sum) {
    sum.priority = std::max(sum.priority, blob.priority);
  });
  each_blob([&](size_t i, const Blob& blob, Sum& sum) {
    sum.weight += shares[i] = std::exp(blob.priority - sum.priority);
  });
  each_blob([&](size_t i, const Blob& blob, Sum& sum) {
    const float share = shares[i] /= sum.weight;
    const Vector3f offset = blob.mean - blobs[voxels.leaders[voxels.of_site[i]]].mean;
    const Matrix3f axes = blob.turn.toRotationMatrix() * blob.scales.asDiagonal();
    ++sum.count;
    sum.cover += blob.opacity * area_of(blob.scales);
    sum.clear *= 1 - blob.opacity;
    sum.offset += share * offset;
    sum.moments += share * (axes * axes.transpose() + kSealing * offset * offset.transpose());
  });
  for (size_t g = 0; g < sums.size(); ++g) {
    if (g % kBetweenCheckpoints == 0) checkpoint();
    const Blob blob = merged(blobs[voxels.leaders[g]], sums[g]);
    Vector3f::Map(&gaussians.means[3 * g]) = blob.mean;
    Vector3f::Map(&gaussians.scales[3 * g]) = blob.scales;
    Eigen::Vector4f::Map(&gaussians.quats[4 * g]) << blob.turn.w(), blob.turn.vec();
    gaussians.opacities[g] = blob.opacity;
  }
  return shares;
}

}  // namespace wildsplat
