#pragma once

#include <string>
#include <vector>

#include "wildsplat/array.h"

namespace wildsplat {

// Patches of a picture, as the appearance engine reads them.
struct Patches {
  Array<float> tokens;   // [N, width of the encoder]
  Array<float> colours;  // [N, 14]: coverage, layer, colour and standing; see docs/formats.md
};

// The light of one reference photo, or a blend of several.
struct Look {
  struct Part {
    Patches patches;  // the first stands for the whole photo
    float weight = 1;
    // If a model with its own appearance branch made it: its name, and its `reference` tokens.
    std::string model{};
    Array<float> reference{};
  };
  std::vector<Part> parts;  // the weights sum to 1
};

}  // namespace wildsplat
