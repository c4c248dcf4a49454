#include "appearance/patches.h"

#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kLeastCoverage = 0.15f;
constexpr int kColourWidth = 1 + kLayers + Moments::SizeAtCompileTime + Standing::SizeAtCompileTime;

}  // namespace

std::vector<Patch> describe(const Workshop& shop, const View& view) {
  const Size grid = view.token_grid(), size{grid.width * kPatch, grid.height * kPatch};
  // Pixels on a boundary mix the colours of two layers, so they count for neither.
  Map layers = resized(blurred(layer_masks(view.layers), 1), size);
  const Map presence = resized(view.presence, size);
  auto member = Eigen::ArrayXXf::Map(layers.data(), size.area(), kLayers);
  member = (member > 0.95f).cast<float>().colwise() *
           Eigen::ArrayXf::Map(presence.data(), size.area()).max(0.2f);
  const Map described = shop.run("describe", {{"image", resized(view.image, size, Filter::kCubic)},
                                              {"layers", layers}})
                            .get("patches");

  const Map confidence = view.confidence.empty() ? Map() : resized(view.confidence, grid);
  std::vector<Patch> patches;
  const int64_t width = view.tokens.dim(2);
  for (const Layer layer : {kSky, kGround, kStructure}) {
    const Map sheet = described.slice(layer);
    for (int cell = 0; cell < grid.area(); ++cell) {
      if (sheet[cell] < kLeastCoverage) continue;
      Patch patch{
          layer, cell, sheet[cell], {}, Eigen::VectorXf::Map(&view.tokens[cell * width], width)};
      for (int k = 0; k < patch.moments.size(); ++k)
        patch.moments[k] = sheet[(k + 1) * grid.area() + cell];
      const float u = grid.u(cell % grid.width), v = grid.v(cell / grid.width);
      patch.standing[kHeight] = v;
      if (!confidence.empty() && layer != kSky) {
        patch.standing[kConfirmedShare] = confidence[cell];
        patch.standing[kDepthCertainty] = view.certainty_at(u, v);
      }
      patches.push_back(std::move(patch));
    }
  }
  return patches;
}

Patches packed(const std::vector<Patch>& patches) {
  const int64_t count = int64_t(patches.size()), width = count ? patches[0].token.size() : 0;
  Patches result{Array<float>({count, width}), Array<float>({count, kColourWidth}, 0)};
  for (int64_t i = 0; i < count; ++i) {
    std::ranges::copy(patches[i].token, &result.tokens[i * width]);
    float* colours = &result.colours[i * kColourWidth];
    colours[0] = patches[i].coverage;
    if (patches[i].layer < kLayers) colours[1 + patches[i].layer] = 1;
    std::ranges::copy(patches[i].standing,
                      std::ranges::copy(patches[i].moments, colours + 1 + kLayers).out);
  }
  return result;
}

}  // namespace wildsplat
