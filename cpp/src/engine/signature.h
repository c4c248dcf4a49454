#pragma once

#include <vector>

#include "wildsplat/engine.h"

namespace wildsplat {

// The inputs that an engine takes.
struct Signature {
  struct Range {
    int64_t min, max, step;
  };
  // A fixed size, or the name of a range. Axes with one name have one size.
  using Axis = std::variant<int64_t, std::string>;
  struct Input {
    std::string type;
    std::vector<Axis> shape;
    bool optional = false;  // the graph has a default
  };

  std::map<std::string, Input> inputs;
  std::map<std::string, Range> axes;
};

// An engine that refuses what `signature` does not allow, and hands the rest to `backend`.
std::unique_ptr<Engine> with_signature(std::string name, Signature signature,
                                       std::shared_ptr<const Engine> backend);

}  // namespace wildsplat
