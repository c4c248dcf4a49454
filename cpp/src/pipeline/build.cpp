#include "pipeline/build.h"

#include "building/content.h"
#include "building/dome.h"
#include "building/finish.h"
#include "building/fusion.h"
#include "building/lining.h"
#include "image/resample.h"
#include "pipeline/local_frame.h"
#include "voxel_decoder/decode.h"
#include "wildsplat/refine.h"

namespace wildsplat {

void build_scene(const Workshop& shop, const Views& views, const Prediction& prediction,
                 const Light& light, const Layout& layout, const ReconstructOptions& options,
                 Scene& scene) {
  const int64_t budget = options.max_gaussians;
  const bool own_head = prediction.has_gaussians() && !has_voxel_decoder(shop.model);
  // A head's ground is not replaced by the apron, and a guessed plane might cover it.
  const bool guessed = own_head && layout.ground && !layout.ground->measured;
  const std::optional<Apron> apron = guessed ? std::nullopt : Apron::under(views, layout);
  Surfels surfaces, backdrop;
  // Parts of each run on one thread, so they go side by side, with the longest first.
  const std::function<void()> tasks[] = {
      [&] {
        if (!own_head)
          surfaces = fuse(shop.step(0, 3), views, apron ? layout.ground : std::nullopt);
      },
      [&] { scene.content = describe_content(shop.step(4, 12), views, layout, apron); },
      [&] {
        backdrop = dome_surfels(shop.step(5, 12), views, layout, light.typical);
        if (apron) append(backdrop, apron->surfels(shop.step(5, 12), light.typical));
      }};
  parallel_for(std::size(tasks), shop.threads, [&](int64_t i) { tasks[i](); });

  const Workshop rest = shop.part(1. / 3, 1);
  if (own_head)
    return build_from_head(rest, views, prediction, light, std::move(backdrop), layout, budget,
                           scene);
  const Surfels lining = lining_of(rest.part(0.25, 0.25), views);
  // Only training gives a model this engine.
  if (shop.model.has("draft"))
    shop.run("draft", packed({surfaces, backdrop, lining, views, layout}));
  if (has_voxel_decoder(shop.model) && !surfaces.empty()) {
    const Decoded decoded =
        decode_voxels(rest.part(0.25, 1),
                      {std::move(surfaces), std::move(backdrop), lining, views, layout}, budget);
    scene.gaussians = decoded.gaussians;
    scene.content.sources = decoded.sources;
    return;
  }
  add_lining(backdrop, lining, budget - std::ssize(surfaces));
  Surfels surfels =
      within_budget(rest.step(2, 8), std::move(surfaces), std::move(backdrop), budget, layout);
  keep_clear_of_cameras(rest.step(3, 8), surfels, views);
  scene.gaussians = to_gaussians(rest.step(3, 8), surfels);
  finish(rest.step(1, 2), scene.gaussians, surfels, views);
  scene.content.sources = sources_of(rest.part(1, 1), surfels);
}

Gaussians refined(const Workshop& shop, const Gaussians& gaussians, const Views& views) {
  RefineOptions options{.threads = shop.threads, .progress = shop.progress};
  std::vector<Photo> photos;
  std::vector<Camera> cameras;
  for (const View& view : views) {
    photos.push_back(interleaved(view.image));
    cameras.push_back(camera_of(view.camera, view.size));
    options.weights.push_back(view.presence);
  }
  return refine_gaussians(gaussians, photos, cameras, options);
}

}  // namespace wildsplat
