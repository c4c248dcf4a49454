#include "one_pass/head.h"

#include <cstring>

#include "image/resample.h"
#include "one_pass/blobs.h"
#include "one_pass/colour_branch.h"
#include "one_pass/pooling.h"

namespace wildsplat {
namespace {

constexpr float kDark = 0.05f;  // keeps the gain of black pixels bounded

Voxels voxels_of(const Workshop& shop, const Blobs& blobs, int64_t budget, const Layout& layout) {
  std::vector<Site> sites;
  for (const Blob& blob : blobs) sites.push_back({blob.mean});
  const int64_t count = int64_t(sites.size());
  shop.progress(0);
  if (count > budget) return voxels_within(sites, budget, layout.centre, layout.distance);
  Voxels alone{Array<int64_t>({count}), std::vector<int64_t>(count)};
  std::iota(alone.leaders.begin(), alone.leaders.end(), 0);
  std::ranges::copy(alone.leaders, alone.of_site.begin());
  return alone;
}

// `array`, after `count` rows that are left to be set.
template <typename T>
Array<T> after_rows(int64_t count, const Array<T>& array) {
  Shape shape = array.shape();
  shape[0] += count;
  Array<T> longer(shape);
  std::ranges::copy(array, longer.end() - array.size());
  return longer;
}

Pooling pooling_of(const Views& views, const Prediction& prediction, const Blobs& blobs,
                   const Voxels& voxels, const std::vector<float>& shares) {
  const Size canvas = prediction.framing.canvas;
  const int count = int(views.size());
  Pooling pooling{Array<int32_t>(canvas.shape(count), -1), Array<float>(canvas.shape(count), 0),
                  Array<float>({count, 3, 3})};
  for (size_t i = 0; i < blobs.size(); ++i) {
    const Box& box = prediction.framing.boxes[views[blobs[i].view].input];
    const int64_t at = int64_t(blobs[i].view) * canvas.area() + box.in(canvas, blobs[i].pixel);
    pooling.owners[at] = int32_t(voxels.of_site[i]);
    pooling.shares[at] = shares[i];
  }
  for (int i = 0; i < count; ++i)
    Matrix3f::Map(&pooling.rotations[9 * i]) = turn_to_scene(views[i], prediction).transpose();
  return pooling;
}

Taps taps_of(const Views& views, const Prediction& prediction, const Blob& blob) {
  const View& view = views[blob.view];
  const Size size = prediction.framing.boxes[view.input].size;
  const float u = size.u(blob.pixel % size.width), v = size.v(blob.pixel / size.width);
  return {Tap::at(sheet_of(blob.view, view.layer_at(u, v)), u, v, 1)};
}

// The head's colours for a view, changed as harmonising changed its image.
Array<float> relit(const View& view, const Map& original, const Prediction& prediction) {
  Array<float> sh = prediction.outputs.get("sh").slice(view.input).clone();
  const Box& box = prediction.framing.boxes[view.input];
  const Map before = resized(original, box.size), after = resized(view.image, box.size);
  const Map soft_before = blurred(before, 2), soft_after = blurred(after, 2);
  const int64_t bands = sh.dim(2), area = box.size.area();
  for (int64_t i = 0; i < 3 * area; ++i) {
    float* colour = &sh[box.in(prediction.framing.canvas, int(i % area)) * bands * 3 + i / area];
    const float gain =
        (std::max(soft_after[i], 0.f) + kDark) / (std::max(soft_before[i], 0.f) + kDark);
    for (int64_t band = 0; band < bands; ++band) colour[3 * band] *= gain;
    colour[0] += (after[i] - 0.5f - gain * (before[i] - 0.5f)) / kShC0;
  }
  return sh;
}

Branch branch_of(const Model& model, const Views& views, const Prediction& prediction,
                 const Pooling& pooling) {
  const auto stacked = [&](auto of_input) {
    Shape shape = of_input(0).shape();
    shape.insert(shape.begin(), int64_t(views.size()));
    decltype(of_input(0)) all(shape);
    auto* next = all.data();
    for (const View& view : views) next = std::ranges::copy(of_input(view.input), next).out;
    return all;
  };
  return {model.name(),
          stacked([&](int input) { return prediction.outputs.get("content").slice(input); }),
          stacked([&](int input) { return prediction.canvases[input]; }), pooling};
}

// The colours of all the Gaussians: `count` from the head, and then the backdrop's.
Array<float> colours_of(const Workshop& shop, const Views& views, const Prediction& prediction,
                        const Light& light, const Pooling& pooling,
                        const std::optional<Branch>& branch, int64_t count,
                        const Array<float>& backdrop) {
  const Array<float> reference = branch ? reference_tokens(shop, light.photo) : Array<float>();
  Array<float> sh;
  for (int i = 0; i < int(views.size()); ++i) {
    const Workshop step = shop.step(i, int(views.size()));
    step.progress(0);
    const Array<float> pixels = branch
                                    ? view_colours(step, *branch, i, reference, i ? sh.dim(1) : -1)
                                    : relit(views[i], light.before[i], prediction);
    if (i == 0) sh = Array<float>({count + backdrop.dim(0), pixels.dim(2), 3}, 0);
    add_view_colours(pooling, i, pixels, 1, sh);
  }
  for (int64_t g = 0; g < backdrop.dim(0); ++g)
    std::copy_n(&backdrop[3 * g], 3, &sh[(count + g) * sh.dim(1) * 3]);
  return sh;
}

}  // namespace

void build_from_head(const Workshop& shop, const Views& views, const Prediction& prediction,
                     const Light& light, Surfels backdrop, const Layout& layout, int64_t budget,
                     Scene& scene) {
  const Blobs blobs = blobs_of(shop.step(0, 4), views, prediction);
  backdrop =
      backdrop_within(shop.step(2, 8), std::move(backdrop), int64_t(blobs.size()), budget, layout);
  const Gaussians behind = to_gaussians(shop.step(3, 8), backdrop);
  const Voxels voxels = voxels_of(shop.step(2, 4), blobs, budget - behind.size(), layout);
  const int64_t count = int64_t(voxels.leaders.size());

  scene.gaussians = {after_rows(count, behind.means), after_rows(count, behind.quats),
                     after_rows(count, behind.scales), after_rows(count, behind.opacities)};
  const Pooling pooling =
      pooling_of(views, prediction, blobs, voxels, merge_blobs(blobs, voxels, scene.gaussians));
  Content& content = scene.content;
  if (prediction.outputs.contains("content"))
    content.branch = branch_of(shop.model, views, prediction, pooling);
  scene.gaussians.sh = colours_of(shop.step(3, 4), views, prediction, light, pooling,
                                  content.branch, count, behind.sh);
  content.sources = after_rows(count, sources_of(shop, backdrop));
  for (int64_t g = 0; g < count; ++g) {
    const Taps taps = taps_of(views, prediction, blobs[voxels.leaders[g]]);
    std::memcpy(&content.sources[g * kSourcesPerGaussian * 4], &taps, sizeof taps);
  }
}

}  // namespace wildsplat
