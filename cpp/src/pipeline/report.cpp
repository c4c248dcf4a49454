#include "pipeline/report.h"

#include "image/turns.h"

namespace wildsplat {
namespace {

constexpr float kLeastFault = 2;  // degrees: less does not explain why a photo was left out

}  // namespace

void report(const Workshop& shop, const Views& views, const std::vector<Photo>& photos,
            const std::vector<Camera>& cameras, const LocalFrame& frame, const PoseCheck& check,
            Scene& scene) {
  scene.views.assign(photos.size(), {"no other photo confirms any surface in it"});
  shop.for_each(views.size(), [&](int i) {
    const View& view = views[i];
    SceneView& own = scene.views[view.input] = frame.to_world(view);
    own.camera = cameras.empty() ? camera_of(view.camera, photo_size(photos[view.input]))
                                 : cameras[view.input];
  });
  scene.pose_steps = check.steps;
  for (size_t i = 0; i < check.residuals.size(); ++i) {
    SceneView& own = scene.views[i];
    own.residual = check.residuals[i];
    own.wrong_camera = !own.camera && own.residual && degrees_off(*own.residual) > kLeastFault;
    if (!own.wrong_camera) continue;
    own.reason = "its camera is about " + std::to_string(std::lround(degrees_off(*own.residual))) +
                 " degrees from where the other photos put it";
  }
  if (std::ranges::any_of(scene.views, &SceneView::wrong_camera))
    scene.pose_steps.push_back("left out wrong cameras");
}

}  // namespace wildsplat
