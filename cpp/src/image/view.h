#pragma once

#include <vector>

#include "core/workshop.h"
#include "image/map.h"
#include "image/pinhole.h"

namespace wildsplat {

// The encoder's classes.
enum Class { kSkyClass, kGroundClass, kTransientClass, kStructureClass };
// What remains of them once passers-by are gone. Each layer is restyled on its own.
enum Layer : uint8_t { kSky, kGround, kStructure, kLayers };

inline constexpr int kPatch = 14;

// One photo on its way through the pipeline.
struct View {
  int input = 0;  // its place among the caller's photos
  int turns = 0;  // clockwise quarter turns that it was given
  Pinhole camera;
  Size size;             // the working size: one Gaussian a pixel
  Map image;             // [3, size]
  Array<float> tokens;   // [rows, columns, width]
  Array<float> summary;  // the class token
  Map classes;           // [4, size] probabilities
  Map masked;  // empty, or at half the working size: 1 where the caller wants the photo ignored

  // Set by estimate_depth, at half the working size.
  std::vector<int> neighbours;  // the views that overlap it most
  Map inverse_depth;
  Map slopes;      // [2, ...]: its change per pixel along x and y
  Map confidence;  // from 0 for a guess to 1 where three other views agree

  // Set by guess_depth, if it ran.
  Map guess;      // inverse depth at half the working size; 0 in the sky
  Map certainty;  // of that guess, for each token

  // Set by remove_transients, at the working size.
  Array<uint8_t> layers;
  Map presence;  // 1 where the image is the photo's, 0 where it is painted in

  Size token_grid() const { return {int(tokens.dim(1)), int(tokens.dim(0))}; }
  // In pixels of the working size.
  float focal() const {
    return std::sqrt(camera.focal_u * float(size.width) * camera.focal_v * float(size.height));
  }
  // Without a guess, depth came from a network that gives all of it.
  float certainty_at(float u, float v) const {
    return certainty.empty() ? confidence[(size / 2).index(u, v)]
                             : Bilinear(token_grid(), u, v)(certainty.data());
  }
  Layer layer_at(float u, float v) const { return Layer(layers[size.index(u, v)]); }
};

using Views = std::vector<View>;

// `image` is [3, height, width].
inline Vector3f colour_at(const Map& image, float u, float v) {
  const Size size = size_of(image);
  const Bilinear at(size, u, v);
  return {at(image.data()), at(image.data() + size.area()), at(image.data() + 2 * size.area())};
}

// How finely a photo is read.
struct Detail {
  double area;  // of the working size, in pixels
  int tokens;
};

// Fills in a view's size, image, tokens and classes.
View encode(const Workshop& shop, const Photo& photo, Detail detail);

// `layers` as [3, ...] flags.
Map layer_masks(const Array<uint8_t>& layers);

}  // namespace wildsplat
