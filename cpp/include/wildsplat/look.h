#pragma once

#include <string>
#include <vector>

#include "wildsplat/array.h"

namespace wildsplat {

// Patches of a picture, as the appearance engine reads them.
struct Patches {
  Array<float> tokens;   // [N, width of the encoder]
  Array<float> colours;  // [N, 10]: coverage, three layer flags, mean RGB, mean squared RGB
};

// The light of one reference photo, or a blend of several.
struct Look {
  struct Part {
    Patches patches;
    float weight = 1;
    // If a model with its own appearance branch made it: its name, and its `reference` tokens.
    std::string model{};
    Array<float> reference{};
  };
  std::vector<Part> parts;  // the weights sum to 1
};

}  // namespace wildsplat
