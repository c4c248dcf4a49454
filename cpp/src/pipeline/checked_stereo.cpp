#include "pipeline/checked_stereo.h"

#include <Eigen/Geometry>

#include "image/resample.h"
#include "one_pass/alignment.h"
#include "pipeline/local_frame.h"
#include "pipeline/token_fit.h"
#include "wildsplat/refine.h"

namespace wildsplat {
namespace {

constexpr size_t kReferences = 3;  // tried for each view
constexpr float kFits =
    0.4f;  // a score of tokens; a similar building elsewhere stays just under it
constexpr float kBetter = 1.1f, kMuchBetter = 1.5f;  // times the score of the supplied camera
constexpr float kUnnoticed = 0.3f * kDegree;         // about a pixel at the size below
constexpr double kPolishArea = 192 * 144;

// A view's confirmed surfaces as dots, enough for a picture of them from nearby.
Gaussians dots_of(const View& view) {
  const Size size = size_of(view.confidence);
  const Map image = resized(view.image, size), confirmed = blurred(view.confidence, 2);
  const int64_t count = size.area();
  Gaussians dots{Array<float>({count, 3}), Array<float>({count, 4}, 0.5f), Array<float>({count, 3}),
                 Array<float>({count}), Array<float>({count, 1, 3})};
  for_each_pixel(size, [&](int i, float u, float v) {
    const float inverse_depth = view.inverse_depth[i];
    Vector3f::Map(&dots.means[3 * i]) = view.camera.point({u, v, inverse_depth});
    Vector3f::Map(&dots.scales[3 * i]).fill(1.4f / (view.focal() * inverse_depth));
    dots.opacities[i] = confirmed[i] > 0.1f ? 0.3f : 0;
    for (int c = 0; c < 3; ++c) dots.sh[3 * i + c] = (image[c * count + i] - 0.5f) / kShC0;
  });
  return dots;
}

// A step to the side and a turn back change a picture so little that neither can be measured. So
// where a turn alone shows `points` as `found` does, that is the camera.
Pinhole simplest(const Pinhole& found, const Pinhole& given, const Pinhole& reference,
                 const std::vector<Sight>& points) {
  Matrix3f sum = Matrix3f::Zero();
  const auto towards = [&](const Pinhole& camera, const Sight& seen) -> Vector3f {
    return (reference.point(seen) - camera.centre).normalized();
  };
  for (const Sight& seen : points) sum += towards(found, seen) * towards(given, seen).transpose();
  const Matrix3f turn = nearest_rotation(sum);
  float error = 0;
  for (const Sight& seen : points)
    error += (turn * towards(given, seen) - towards(found, seen)).norm();
  if (error > kUnnoticed * float(points.size())) return found;
  return {given.intrinsics, found.rotation * turn, given.centre};
}

struct Verdict {
  std::optional<PoseResidual> residual;
  bool wrong = false;
};

// Tokens find a camera that is turned far, and the pixels then settle it.
Verdict judge(const View& view, const Views& used, float distance, double unit) {
  const View* reference = nullptr;
  std::optional<TokenFit> fit;
  Pinhole start;
  for (const View* other : lookalikes(view, used, kReferences)) {
    const TokenFit tried(*other, view);
    const Pinhole turned = tried.best_turn();
    if (tried.score(turned) < (fit ? fit->score(start) : kFits)) continue;
    reference = other, start = turned;
    fit.emplace(tried);
  }
  if (!fit) return {};
  const Pinhole& given = view.camera;
  const bool wrong = fit->score(start) > kMuchBetter * fit->score(given);
  if (fit->score(start) < kBetter * fit->score(given)) start = given;

  const Size size = fitted(view.size, kPolishArea, 1);
  const Pinhole polished = LocalFrame({}).pinhole(
      polish_camera(dots_of(*reference), interleaved(resized(view.image, size)),
                    camera_of(start, size), {.threads = 1}));
  if (fit->score(polished) < kFits) return {};
  const Pinhole found = simplest(polished, given, reference->camera, fit->points());
  const float turn =
      Eigen::AngleAxisf(Matrix3f(found.rotation * given.rotation.transpose())).angle();
  const float shift = (found.centre - given.centre).norm();
  return {PoseResidual{turn / kDegree, shift * unit, shift / distance, found.zoom_over(given)},
          wrong};
}

// Whether the cameras' rotations alone account for where things lie in the photos.
bool only_turned(const Views& views) {
  return std::ranges::all_of(views, [&](const View& view) {
    return TokenFit(*lookalikes(view, views, 1)[0], view).score(view.camera) > kFits;
  });
}

}  // namespace

Layout estimate_and_check(const Workshop& shop, Views& views, Effort effort, double unit,
                          PoseCheck& check) {
  const Views all = views;
  Layout layout;
  try {
    layout = estimate_depth(shop.part(0, 0.9), views, effort);
  } catch (const Error&) {
    if (!only_turned(all)) throw;
    throw Error(
        "The photos were taken from nearly one point, so they hold no depth. Move between shots, "
        "as well as turning.");
  }

  std::vector<Verdict> verdicts(all.size());
  shop.part(0.9, 1).for_each(
      all.size(), [&](int i) { verdicts[i] = judge(all[i], views, layout.distance, unit); });
  for (const Verdict& verdict : verdicts) check.residuals.push_back(verdict.residual);
  check.steps.push_back("checked against the photos");

  Views sound;
  for (const View& view : views) {
    if (!verdicts[view.input].wrong) sound.push_back(all[view.input]);
  }
  // Without a majority there is no telling which side is wrong.
  if (sound.size() == views.size() || 2 * sound.size() <= views.size()) return layout;
  views = std::move(sound);
  return estimate_depth(shop, views, effort);
}

}  // namespace wildsplat
