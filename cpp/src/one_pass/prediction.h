// The `geometry` engine of a one-pass model: its inputs, and its outputs in this library's terms.
#pragma once

#include "image/pose_check.h"
#include "image/view.h"
#include "one_pass/framing.h"

namespace wildsplat {

// Everything is indexed by View::input.
struct Prediction {
  Framing framing;
  std::vector<Photo> canvases;
  Tensors outputs;
  std::vector<Pinhole> cameras;  // of the photos, not the canvases, in the network's frame
  float deepest = 0;             // of all the network's depths
  float scale = 1;               // the pipeline's units in one of the network's
  PoseCheck poses;

  bool has_gaussians() const { return outputs.contains("means"); }
  // The scale of a view's depth. A network that takes a lens to be too long puts the scene too far
  // away by as much.
  float depth_scale(const View& view) const {
    return scale * view.camera.zoom_over(cameras[view.input]);
  }
  // A view's part of `depth` or `confidence`.
  Map map(const std::string& name, int input) const {
    return cut_out(outputs.get(name).slice(input), framing.boxes[input]);
  }
  // Keeps the engine's outputs, and reads their cameras. Refuses what no network should give.
  void accept(const Workshop& shop, Tensors found);
};

// A prediction with its framing and canvases set, from photos that are the right way up.
Prediction prepare_prediction(const Workshop& shop, const std::vector<Photo>& photos);

Tensors image_inputs(const Workshop& shop, const Prediction& prediction);
// The views' own cameras, for a camera encoder.
Tensors camera_inputs(const Prediction& prediction, const Views& views);

// Throws unless `outputs` has a finite array `name` of this shape, in which -1 is any length.
Array<float> checked_output(const Tensors& outputs, const char* engine, const std::string& name,
                            const Shape& shape);

}  // namespace wildsplat
