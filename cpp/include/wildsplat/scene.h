#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wildsplat/camera.h"
#include "wildsplat/gaussians.h"
#include "wildsplat/look.h"

namespace wildsplat {

inline constexpr int kSourcesPerGaussian = 3;

// How the pixels of a network's S views went into a scene's first Gaussians.
struct Pooling {
  Array<int32_t> owners;   // [S, H, W]: each pixel's Gaussian, or -1
  Array<float> shares;     // [S, H, W]: its weight there
  Array<float> rotations;  // [S, 3, 3]: from the network's frame to the scene's
};

// What a model's own appearance branch needs to colour a scene again.
struct Branch {
  std::string model;      // its name
  Array<float> tokens;    // [S, taps, h, w, C]: the geometry engine's `content`
  Array<uint8_t> images;  // [S, H, W, 3]: the photos, as the network saw them
  Pooling pooling;
};

// What restyling needs. A sheet is a grid of patches: one layer of one photo, or of the backdrop.
struct Content {
  Patches patches;
  Array<int32_t> cells;     // [N, 2]: each patch's sheet, and its row-major cell in that sheet
  Array<int32_t> sheets;    // [sheets, 2]: rows, columns
  Array<uint16_t> sources;  // [G, 3, 4]: sheet, then u, v and weight in 65535ths
  Array<float> base_sh;     // the colours before any restyling
  std::optional<Branch> branch{};
};

// How far a supplied camera is from the one that its photo suggests.
struct PoseResidual {
  double turn;            // degrees
  double shift;           // world units
  double relative_shift;  // the same over the scene's typical depth
  double zoom;            // the suggested focal length over the supplied one
};

struct SceneView {
  std::string reason;              // why the photo was left out; empty if it was used
  Array<float> depth{};            // z in world units, at reduced size; NaN for sky
  Array<float> confidence{};       // 0 where depth is a guess, up to 1 where several views agree
  std::optional<Camera> camera{};  // if it was used: the one supplied, or one in the photo's pixels
  std::optional<PoseResidual> residual{};  // if a camera was supplied to a one-pass model
  bool wrong_camera = false;               // whether that is why it was left out
};

struct Scene {
  Gaussians gaussians;
  Content content;
  std::vector<SceneView> views;                         // one for each photo
  std::vector<std::pair<std::string, double>> timings;  // seconds by stage
  std::vector<std::string> pose_steps;  // what was done with supplied cameras, in order
};

}  // namespace wildsplat
