#pragma once

#include "depth/cross_check.h"

namespace wildsplat {

// The tokens whose depth is known, from which that of tokens like them is guessed.
class Anchors {
 public:
  Anchors(const Workshop& shop, const Views& views, const std::vector<Evidence>& evidence);

  // The engine inputs `anchors` and `anchor_tokens`: those of a view and of its neighbours, as it
  // sees them, even outside its frame. Empty if there are none.
  Tensors seen_from(int index, const Evidence& known) const;

 private:
  struct Anchor {
    Sight sight;
    float weight;
    const float* token;
  };

  static std::vector<Anchor> own(const View& view, const Evidence& evidence);

  const Views& views_;
  std::vector<std::vector<Anchor>> anchors_;
};

}  // namespace wildsplat
