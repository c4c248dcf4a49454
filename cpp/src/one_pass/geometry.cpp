#include "one_pass/geometry.h"

#include <Eigen/Geometry>
#include <atomic>

#include "core/quantile.h"
#include "depth/completion.h"
#include "image/resample.h"
#include "image/turns.h"
#include "one_pass/alignment.h"
#include "one_pass/support.h"

namespace wildsplat {
namespace {

constexpr float kUnposedDistance = 3;  // the scene's typical depth, where nothing sets a scale
constexpr float kFarthest = 50;        // in such distances: well inside the dome
constexpr int kFewestPoints = 8;
// A view is judged only where the others clearly bear each other out, and then by their standard.
constexpr float kClearSupport = 0.15f, kLeastShare = 0.35f, kAlwaysEnough = 0.12f;
constexpr float kSuspectError = 4,
                kSuspectShare = 0.6f;  // degrees; for a pose that is that far off
constexpr float kWildError = 10;       // degrees

// Nearby ground fills much of a photo, so the scene is what stands on it, if enough does.
bool enough_stands(size_t standing, size_t solid) { return standing > solid / 10; }

// The scene's median depth, in the network's units.
float typical_depth(const Views& views, const Prediction& prediction) {
  std::vector<float> standing, solid = {prediction.deepest};
  for (const View& view : views) {
    const Map depth = prediction.map("depth", view.input);
    const Map sky = view.classes.slice(kSkyClass), structure = view.classes.slice(kStructureClass);
    for_each_pixel({32, 32}, [&](int, float u, float v) {
      const float z = depth[size_of(depth).index(u, v)];
      if (z <= 0 || sky[view.size.index(u, v)] > 0.5f) return;
      solid.push_back(z);
      if (structure[view.size.index(u, v)] > 0.5f) standing.push_back(z);
    });
  }
  return quantile(enough_stands(standing.size(), solid.size()) ? standing : solid, 0.5f);
}

Layout standing_extent(const Workshop& shop, const Views& views,
                       const std::vector<Surface>& surfaces,
                       const std::vector<Evidence>& evidence) {
  std::vector<Evidence> upright(views.size());
  std::atomic<size_t> standing = 0, solid = 0;
  shop.for_each(views.size(), [&](int i) {
    Map weight = evidence[i].weight.clone();
    const auto known = [&] { return std::ranges::count_if(weight, [](float w) { return w > 0; }); };
    solid += known();
    for (int64_t k = 0; k < weight.size(); ++k)
      weight[k] *= float(surfaces[i].kinds[k] == Surface::kStanding);
    standing += known();
    upright[i] = {evidence[i].inverse_depth, weight, {}};
  });
  return extent_of(shop, views, enough_stands(standing, solid) ? upright : evidence);
}

std::vector<PoseResidual> align_to(const Views& views, double unit, Prediction& prediction) {
  std::vector<Pinhole> given;
  for (const View& view : views) given.push_back(view.camera);
  Alignment alignment = align(prediction.cameras, given, typical_depth(views, prediction));
  for (PoseResidual& residual : alignment.residuals) residual.shift *= unit;
  prediction.scale = alignment.scale;
  prediction.poses.residuals.assign(alignment.residuals.begin(), alignment.residuals.end());
  prediction.poses.steps.push_back("aligned");
  return alignment.residuals;
}

void take_cameras(Views& views, const Prediction& prediction) {
  for (View& view : views) {
    view.camera = prediction.cameras[view.input];
    view.camera.centre = prediction.scale * (view.camera.centre - prediction.cameras[0].centre);
  }
}

void choose_all_neighbours(const Workshop& shop, Views& views,
                           const std::vector<Surface>& surfaces) {
  shop.for_each(views.size(), [&](int i) {
    views[i].neighbours = choose_neighbours(views, i, surfaces[i].points(29));
  });
}

// Also sets the views' neighbours.
std::vector<Surface> surfaces_of(const Workshop& shop, Views& views, const Prediction& prediction) {
  const float farthest = kFarthest * prediction.scale * typical_depth(views, prediction);
  std::vector<Surface> surfaces(views.size());
  shop.step(0, 2).for_each(views.size(), [&](int i) {
    const int input = views[i].input;
    surfaces[i] =
        surface_of(views[i], prediction.map("depth", input), prediction.map("confidence", input),
                   prediction.depth_scale(views[i]), farthest);
  });
  choose_all_neighbours(shop.step(1, 2), views, surfaces);
  return surfaces;
}

float typical_error(const PoseCheck& poses) {
  std::vector<float> errors;
  for (const auto& residual : poses.residuals) errors.push_back(degrees_off(*residual));
  return errors.empty() ? 0 : median(errors);
}

// The cameras are at fault, and not the network, if its own hold together where they do not.
void check_supplied(const Workshop& shop, Views views, const Prediction& prediction,
                    float supplied_support, float error) {
  take_cameras(views, prediction);
  const std::vector<Surface> surfaces = surfaces_of(shop.step(0, 2), views, prediction);
  const float support = quantile(support_of(shop.step(1, 2), views, surfaces), 0.6f);
  if (support < kClearSupport || supplied_support > kSuspectShare * support) return;
  throw Error("The cameras differ from what the photos show by about ", std::lround(error),
              " degrees. They must be the photos' own, in the same order, world to camera, and in "
              "OpenCV axes.");
}

void drop_unsupported(const Workshop& shop, Views& views, std::vector<Surface>& surfaces,
                      const Prediction& prediction) {
  const auto& residuals = prediction.poses.residuals;
  const std::vector<float> support = support_of(shop.step(0, 3), views, surfaces);
  const float usual = quantile(support, 0.6f), usual_error = typical_error(prediction.poses);
  if (usual_error > kWildError)
    check_supplied(shop.step(1, 3), views, prediction, usual, usual_error);
  const size_t count = views.size();
  for (int i = int(count) - 1; i >= 0; --i) {
    const bool suspect =
        !residuals.empty() && degrees_off(*residuals[i]) > std::max(kSuspectError, 3 * usual_error);
    const float least =
        suspect ? kSuspectShare * usual : std::min(kLeastShare * usual, kAlwaysEnough);
    const bool supported = usual < kClearSupport || support[i] >= least;
    const auto solid = [](uint8_t kind) { return kind >= Surface::kLying; };
    if (supported && std::ranges::count_if(surfaces[i].kinds, solid) >= kFewestPoints) continue;
    views.erase(views.begin() + i);
    surfaces.erase(surfaces.begin() + i);
  }
  if (views.empty())
    throw Error("The photos show no solid surface, only sky or passers-by. Use other photos.");
  if (views.size() < count) choose_all_neighbours(shop.step(2, 3), views, surfaces);
}

// With no other photo to show what lies behind them, people and cars are the scene.
void keep_transients(View& view) {
  Map transient = view.classes.slice(kTransientClass);
  Map structure = view.classes.slice(kStructureClass);
  for (int64_t i = 0; i < transient.size(); ++i) structure[i] += std::exchange(transient[i], 0);
}

// Moves the world, so that y is down, z is the way the cameras face, and the scene is at zero.
void set_upright(Views& views, Layout& layout) {
  const Vector3f down = layout.axes.col(2);
  Vector3f forward = 1e-3f * down.unitOrthogonal();
  for (const View& view : views) forward += view.camera.rotation.row(2);
  const Vector3f right = down.cross(forward).normalized();
  Matrix3f turn;
  turn << right.transpose(), down.transpose(), right.cross(down).transpose();
  for (View& view : views) {
    const Pinhole& old = view.camera;
    view.camera = {old.intrinsics, old.rotation * turn.transpose(),
                   turn * (old.centre - layout.centre)};
  }
  if (std::optional<Plane>& ground = layout.ground)
    ground = {turn * ground->down, ground->height_of(layout.centre), ground->measured};
  layout.axes = turn * layout.axes;
  layout.centre.setZero();
}

}  // namespace

Prediction predict(const Workshop& shop, const std::vector<Photo>& photos) {
  const Workshop before = shop.step(0, 20), during = shop.step(1, 20);
  Prediction prediction = prepare_prediction(before, photos);
  prediction.accept(during, during.run_long("geometry", image_inputs(before, prediction)));
  return prediction;
}

void adopt_cameras(Views& views, Prediction& prediction) {
  prediction.scale = kUnposedDistance / typical_depth(views, prediction);
  take_cameras(views, prediction);
}

Prediction predict_posed(const Workshop& shop, const Views& views, const std::vector<Photo>& photos,
                         double unit, const Refit& refit) {
  const Workshop before = shop.step(0, 20), during = shop.step(1, 20);
  std::vector<Photo> upright(views.size());
  before.for_each(views.size(), [&](int i) { upright[i] = turned(photos[i], views[i].turns); });
  Prediction prediction = prepare_prediction(before, std::exchange(upright, {}));
  const Tensors images = image_inputs(before, prediction);
  Tensors posed = camera_inputs(prediction, views);
  posed.insert(images.begin(), images.end());
  const bool encoded = shop.model.one_pass()->takes_cameras;
  if (encoded) prediction.poses.steps.push_back("camera encoder");
  prediction.accept(during, during.run_long("geometry", encoded ? posed : images));
  const std::vector<PoseResidual> residuals = align_to(views, unit, prediction);
  if (std::optional<Tensors> better = refit ? refit(posed, residuals) : std::nullopt) {
    prediction.poses.steps.push_back("refitted");
    prediction.accept(during, std::move(*better));
    align_to(views, unit, prediction);
  }
  return prediction;
}

Layout adopt_depth(const Workshop& shop, Views& views, const Prediction& prediction) {
  if (views.size() == 1) keep_transients(views[0]);
  std::vector<Surface> surfaces = surfaces_of(shop.step(0, 4), views, prediction);
  drop_unsupported(shop.step(1, 4), views, surfaces, prediction);
  const std::vector<Evidence> evidence = reconcile(shop.step(2, 4), views, surfaces);

  const Workshop between = shop.part(0.75, 0.75);
  Layout layout = standing_extent(between, views, surfaces, evidence);
  layout.ground = fit_ground(between, views, evidence, layout.distance);
  finish_layout(layout, views);
  between.for_each(views.size(), [&](int i) { take_evidence(views[i], surfaces[i], evidence[i]); });
  complete(shop.step(3, 4), views, evidence, layout.ground);
  if (prediction.poses.residuals.empty()) set_upright(views, layout);
  return layout;
}

}  // namespace wildsplat
