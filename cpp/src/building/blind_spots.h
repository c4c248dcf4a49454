#pragma once

#include "image/view.h"

namespace wildsplat {

// Where something could be without contradicting any photo.
class BlindSpots {
 public:
  BlindSpots(const Workshop& shop, const Views& views);

  // Whether no view would see any part of a surfel this wide at `point`.
  bool hide(const Vector3f& point, float width) const;

 private:
  const Views& views_;
  std::vector<Map> skies_;  // 1 wherever a block holds any sky
};

}  // namespace wildsplat
