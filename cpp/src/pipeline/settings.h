// What each quality means.
#pragma once

#include "depth/estimate.h"
#include "wildsplat/reconstructor.h"

namespace wildsplat {

struct Settings {
  Detail detail;  // small photos, or very many, get a smaller area
  Effort effort;
};

inline Settings settings_for(Quality quality) {
  if (quality == Quality::kFast) return {{384 * 288, 18 * 14}, {64, 0}};
  if (quality == Quality::kBest) return {{640 * 480, 32 * 24}, {96, 3}};
  return {{640 * 480, 24 * 18}, {64, 1}};
}

}  // namespace wildsplat
