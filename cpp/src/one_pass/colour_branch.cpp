#include "one_pass/colour_branch.h"

#include "image/resample.h"
#include "image/turns.h"
#include "one_pass/pooling.h"
#include "one_pass/prediction.h"

namespace wildsplat {
namespace {

// Scenes come from files, so no index in them is trusted.
void check(const Branch& branch, int64_t gaussians) {
  const auto& [owners, shares, rotations] = branch.pooling;
  const auto bounded = [](float value) { return std::abs(value) < 1.01f; };
  const bool sound =
      owners.shape().size() == 3 && !owners.empty() && shares.shape() == owners.shape() &&
      rotations.shape() == Shape{owners.dim(0), 3, 3} &&
      branch.images.shape() == Shape{owners.dim(0), owners.dim(1), owners.dim(2), 3} &&
      branch.tokens.shape().size() == 5 && branch.tokens.dim(0) == owners.dim(0) &&
      std::ranges::max(owners) < gaussians && std::ranges::all_of(shares, bounded) &&
      std::ranges::all_of(rotations, bounded);
  if (!sound) throw Error("The scene's appearance branch data is damaged. Reconstruct it again.");
}

}  // namespace

Array<float> reference_tokens(const Workshop& shop, const Photo& reference) {
  const Framing framing =
      frame_photos({photo_size(reference)}, double(shop.model.one_pass()->area));
  const auto [width, height] = framing.canvas;
  const Map image = planar(framed(reference, framing.boxes[0], framing.canvas));
  return checked_output(shop.run("reference", {{"image", image.reshaped({1, 3, height, width})}}),
                        "reference", "tokens", {-1, -1});
}

Array<float> view_colours(const Workshop& shop, const Branch& branch, int64_t view,
                          const Array<float>& reference, int64_t bands) {
  const Photo image = branch.images.slice(view);
  const Tensors found = shop.run_long(
      "colours",
      {{"content", branch.tokens.slice(view)}, {"image", planar(image)}, {"reference", reference}});
  return checked_output(found, "colours", "sh", {image.dim(0), image.dim(1), bands, 3});
}

void restyle_by_branch(const Workshop& shop, const Content& content, const Look& look,
                       float strength, Array<float>& sh) {
  const Branch& branch = *content.branch;
  check(branch, sh.dim(0));
  for (const Look::Part& part : look.parts) {
    if (part.model == branch.model) continue;
    throw Error("The scene restyles through the appearance branch of '", branch.model,
                "', and the look was made by another model. Make it again from its photo.");
  }
  const int64_t count = int64_t(std::ranges::max(branch.pooling.owners) + 1) * sh.dim(1) * 3;
  for (int64_t i = 0; i < count; ++i) sh[i] = (1 - strength) * content.base_sh[i];
  for (const Look::Part& part : look.parts) {
    for (int64_t view = 0; view < branch.images.dim(0); ++view) {
      add_view_colours(branch.pooling, view,
                       view_colours(shop, branch, view, part.reference, sh.dim(1)),
                       strength * part.weight, sh);
    }
  }
}

}  // namespace wildsplat
