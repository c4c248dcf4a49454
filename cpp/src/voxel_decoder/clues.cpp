#include "voxel_decoder/clues.h"

#include <Eigen/Geometry>

#include "building/finish.h"
#include "image/resample.h"
#include "pipeline/local_frame.h"
#include "render/refine/images.h"
#include "render/refine/photo_loss.h"
#include "voxel_decoder/draft.h"
#include "wildsplat/gradients.h"

namespace wildsplat {
namespace {

constexpr int64_t kGaussiansPerTask = 16384;
constexpr float kDrawnShare = 0.5f;  // of a view's pixels, since there are fewer Gaussians too

float squashed(float value) { return value / (1 + std::abs(value)); }

void accumulate(Array<float>& sum, const Array<float>& more) {
  Eigen::ArrayXf::Map(sum.data(), sum.size()) += Eigen::ArrayXf::Map(more.data(), sum.size());
}

// Gradients, summed over the views.
struct Pull {
  Gaussians sum;
  std::vector<float> on_brightness;  // without its sign in each view
};

Pull pull_of(const Workshop& shop, const Gaussians& gaussians, int64_t count, const Views& views) {
  const auto zeros = [&](int64_t width) { return Array<float>({count, width}, 0); };
  Pull pull{{zeros(3), zeros(4), zeros(3), zeros(1), zeros(3)}, std::vector<float>(count)};
  const RenderOptions drawing{.threads = shop.threads};
  for (size_t index = 0; index < views.size(); ++index) {
    shop.progress(double(index) / double(views.size()));
    const View& view = views[index];
    const Size size = fitted(view.size, kDrawnShare * float(view.size.area()), 1);
    const Camera camera = camera_for(size, camera_of(view.camera, view.size));
    const Frame frame = render(gaussians, camera, drawing);
    const Map drawn = channels_first(frame.rgb);
    const PhotoLoss loss(resized(view.image, size), drawn, view.presence);
    const Frame slope{channels_last(loss.gradient(drawn)), {}, {}};
    const Gaussians found = render_backward(gaussians, camera, frame, slope, drawing).gaussians;
    for (const auto field : {&Gaussians::means, &Gaussians::quats, &Gaussians::scales,
                             &Gaussians::opacities, &Gaussians::sh})
      accumulate(pull.sum.*field, found.*field);
    for (int64_t g = 0; g < count; ++g)
      pull.on_brightness[g] += std::abs(Vector3f::Map(&found.sh[3 * g]).sum());
  }
  return pull;
}

}  // namespace

Clues clues_for(const Workshop& shop, const Gaussians& gaussians, const Surfels& parts,
                const Surfels& surfels, const VoxelGrid& grid, const Views& views,
                const Array<float>& feedback) {
  const int64_t count = int64_t(grid.owners.size());
  const Pull pulls = pull_of(shop.part(0, 0.9), gaussians, count, views);
  const Gaussians& pull = pulls.sum;
  std::vector<Eigen::Vector2f> brightness(grid.voxels.dim(0), Eigen::Vector2f::Zero());
  for (int64_t g = 0; g < count; ++g)
    brightness[grid.owners[g]] += Eigen::Vector2f(parts[g].colour.mean(), 1);

  Clues clues{Array<uint8_t>({count, kClues}), Array<float>({count, 3, 3})};
  const auto describe = [&](int64_t g) {
    const Surfel& part = parts[g];
    const Eigen::Vector4f quat = Eigen::Vector4f::Map(&gaussians.quats[4 * g]);
    const Vector3f scales = Vector3f::Map(&gaussians.scales[3 * g]);
    auto moves = Matrix3f::Map(&clues.moves[9 * g]);
    moves = Eigen::Quaternionf(quat[0], quat[1], quat[2], quat[3]).matrix() * scales.asDiagonal();
    moves.col(2) = part.shape.col(0) - views[view_of(part)].camera.centre;

    const int merged = grid.starts[g + 1] - grid.starts[g];
    float spread = 0;
    for (int i = grid.starts[g]; i < grid.starts[g + 1]; ++i)
      spread += (surfels[grid.order[i]].colour - part.colour).squaredNorm() / float(merged);
    const Eigen::Vector2f voxel = brightness[grid.owners[g]];
    const float* sums = &feedback[g * kFeedback];
    const float pixels = sums[kPixels], share = 1 / (pixels + 0.05f);

    Eigen::Array<float, kClues, 1> row;
    row.segment<3>(kColour) = 2 * kShC0 * Eigen::Array3f::Map(&gaussians.sh[3 * g]);
    row[kOpacity] = 2 * gaussians.opacities[g] - 1;
    row[kMerged] = std::log(float(merged)) / 4;
    row[kColourSpread] = squashed(10 * std::sqrt(spread));
    row[kElongation] = 1 - scales[1] / scales[0];
    row[kAboveVoxel] = squashed(8 * (part.colour.mean() - voxel[0] / voxel[1]));
    row[kSeen] = std::log(pixels + 0.02f) / 5;
    row[kSeenInOneView] = sums[kMostPixels] * share;
    row[kSeenInViews] = squashed(sums[kViews] / 2);
    row[kMeanAbsoluteError] = squashed(15 * share * sums[kAbsoluteError]);
    row[kHarmed] = squashed(150 * share * sums[kHarm]);
    row[kHelped] = squashed(150 * share * sums[kHelp]);
    const Vector3f shift = moves.transpose() * Vector3f::Map(&pull.means[3 * g]);
    for (int k = 0; k < 2; ++k) {
      row[kPullAlongAxes + k] = squashed(10 * share * shift[k]);
      row[kPullOnSizes + k] = squashed(10 * share * scales[k] * pull.scales[3 * g + k]);
    }
    row[kPullAlongRay] = squashed(0.05f * share * shift[2]);
    const Eigen::Vector4f turn(-quat[3], quat[2], -quat[1], quat[0]);  // about its normal
    row[kPullOnTurn] = squashed(10 * share * turn.dot(Eigen::Vector4f::Map(&pull.quats[4 * g])));
    row[kPullOnOpacity] = squashed(6 * share * gaussians.opacities[g] * pull.opacities[g]);
    const Vector3f on_colour = Vector3f::Map(&pull.sh[3 * g]);
    for (int c = 0; c < 3; ++c) row[kPullOnColour + c] = squashed(4 * share * on_colour[c]);
    row[kAgreement] = std::abs(on_colour.sum()) / (pulls.on_brightness[g] + 1e-3f);

    uint8_t* values = std::ranges::copy(part.cues, &clues.values[g * kClues]).out;
    for (int k = kCues; k < kClues; ++k)
      *values++ = uint8_t(128.5f + 127 * std::fmin(std::fmax(row[k], -1), 1));
  };
  shop.part(0.9, 1).for_runs(count, kGaussiansPerTask, [&](int64_t first, int64_t end) {
    for (int64_t g = first; g < end; ++g) describe(g);
  });
  return clues;
}

}  // namespace wildsplat
