#include "image/view.h"

#include "image/resample.h"
#include "image/segment.h"

namespace wildsplat {
namespace {

constexpr int kSizeUnit = 16;  // the coarsest stage works at a sixteenth of the size

// Everywhere in the pipeline, what is masked counts as a passer-by that nothing confirms.
void apply_mask(const Photo& photo, View& view) {
  Map hidden({photo.dim(0), photo.dim(1)});
  for (int64_t i = 0; i < hidden.size(); ++i) hidden[i] = float(photo[4 * i + 3] < 128);
  view.masked = resized(hidden, view.size / 2);
  for (float& share : view.masked) share = float(share > 0.01f);
  const Map shares = resized(hidden, size_of(view.classes));
  for (int64_t i = 0; i < view.classes.size(); ++i) {
    const bool transient = i / shares.size() == kTransientClass;
    view.classes[i] = std::lerp(view.classes[i], float(transient), shares[i % shares.size()]);
  }
}

}  // namespace

View encode(const Workshop& shop, const Photo& photo, Detail detail) {
  const Map original = planar(photo);
  View view;
  view.size = fitted(size_of(original), detail.area, kSizeUnit);
  view.image = resized(original, view.size, Filter::kCubic);

  const Size size = fitted(size_of(original), detail.tokens * kPatch * kPatch, kPatch);
  const Map image =
      resized(original, size, Filter::kCubic).reshaped({1, 3, size.height, size.width});
  const Tensors encoded = shop.run("encoder", {{"image", image}});
  view.tokens = encoded.get("tokens");
  view.summary = encoded.get("summary");
  view.classes = segment(view.image, encoded.get("classes"));
  if (photo.dim(2) == 4) apply_mask(photo, view);
  return view;
}

Map layer_masks(const Array<uint8_t>& layers) {
  Map masks(size_of(layers).shape(kLayers));
  float* next = masks.data();
  for (const Layer layer : {kSky, kGround, kStructure})
    next =
        std::ranges::transform(layers, next, [=](uint8_t own) { return float(own == layer); }).out;
  return masks;
}

}  // namespace wildsplat
