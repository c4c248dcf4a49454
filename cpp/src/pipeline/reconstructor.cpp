#include "wildsplat/reconstructor.h"

#include "appearance/harmonise.h"
#include "appearance/restyle.h"
#include "appearance/transients.h"
#include "image/turns.h"
#include "one_pass/colour_branch.h"
#include "one_pass/geometry.h"
#include "pipeline/build.h"
#include "pipeline/checked_stereo.h"
#include "pipeline/input.h"
#include "pipeline/report.h"
#include "pipeline/settings.h"
#include "pipeline/stages.h"
#include "pipeline/upright.h"

namespace wildsplat {
namespace {

Light even_out(const Workshop& shop, Views& views, const std::vector<Photo>& photos,
               bool keep_before) {
  Light light;
  light.before.resize(keep_before ? views.size() : 0);
  shop.step(0, 2).for_each(views.size(), [&](int i) {
    if (keep_before) light.before[i] = views[i].image.clone();
    remove_transients(shop, views[i]);
    clean_skyline(views[i]);
  });
  light.typical = harmonise(shop.step(1, 2), views);
  light.photo = turned(photos[views[light.typical].input], views[light.typical].turns);
  return light;
}

}  // namespace

Reconstructor::Reconstructor(std::shared_ptr<const Model> model, int threads)
    : model_(std::move(model)), threads_(resolve_threads(threads)) {}

Scene Reconstructor::reconstruct(const std::vector<Photo>& photos,
                                 const std::vector<Camera>& cameras,
                                 const ReconstructOptions& options) const {
  check_input(*model_, photos, cameras, options);
  const LocalFrame frame(cameras);
  const Quality quality = options.quality;
  const Effort effort = settings_for(quality).effort;
  // Beside a one-pass network the encoder costs little.
  const int tokens = settings_for(model_->one_pass() ? Quality::kBest : quality).detail.tokens;
  Scene scene;
  const double area = working_area(photos, quality);
  const Stages stage({*model_, threads_}, options, area * double(photos.size()), scene);
  Views views;
  Prediction prediction;
  PoseCheck poses;
  Layout layout;
  Light light;

  std::future<Prediction> early;
  if (model_->one_pass() && model_->gpu() && cameras.empty())
    early = std::async(std::launch::async, [&] { return predict({*model_, threads_}, photos); });
  stage("encode", "encoding photos", [&](const Workshop& shop) {
    views = encode_upright(shop, photos, cameras, frame, {area, tokens});
  });
  if (model_->one_pass()) {
    stage("geometry", "running the network", [&](const Workshop& shop) {
      if (cameras.empty()) {
        prediction = early.valid() ? shop.awaited(early) : predict(shop, photos);
        adopt_cameras(views, prediction);
      } else {
        prediction = predict_posed(shop, views, photos, frame.unit(), options.refit);
      }
      poses = prediction.poses;
    });
    stage("depth", "checking depth",
          [&](const Workshop& shop) { layout = adopt_depth(shop, views, prediction); });
  } else {
    stage("depth", "estimating depth", [&](const Workshop& shop) {
      layout = options.check_cameras ? estimate_and_check(shop, views, effort, frame.unit(), poses)
                                     : estimate_depth(shop, views, effort);
    });
  }
  stage("harmonise", "evening out the light", [&](const Workshop& shop) {
    light = even_out(shop, views, photos, prediction.has_gaussians());
  });
  stage("build", "building the scene", [&](const Workshop& shop) {
    build_scene(shop, views, prediction, light, layout, options, scene);
  });
  if (quality == Quality::kBest) {
    stage("refine", "refining",
          [&](const Workshop& shop) { scene.gaussians = refined(shop, scene.gaussians, views); });
  }

  scene.gaussians = frame.to_world(scene.gaussians, layout.distance);
  scene.content.base_sh = scene.gaussians.sh;
  report({*model_, threads_}, views, photos, cameras, frame, poses, scene);
  return scene;
}

Look Reconstructor::look(const Photo& reference) const {
  check_photo(reference);
  const Workshop shop{*model_, threads_};
  Look look = make_look(shop, reference);
  if (model_->has("reference")) {
    look.parts[0].model = model_->name();
    look.parts[0].reference = reference_tokens(shop, reference);
  }
  return look;
}

Array<float> Reconstructor::restyle(const Content& content, const Look& look,
                                    float strength) const {
  const Workshop shop{*model_, threads_};
  Array<float> sh = wildsplat::restyle(shop, content, look, strength);
  if (strength > 0 && content.branch && content.branch->model == model_->name())
    restyle_by_branch(shop, content, look, strength, sh);
  return sh;
}

}  // namespace wildsplat
