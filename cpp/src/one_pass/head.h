// The scene of a model with a Gaussian head: its own Gaussians, before the usual backdrop.
#pragma once

#include "building/surfels.h"
#include "one_pass/prediction.h"

namespace wildsplat {

// The one light that the views were given.
struct Light {
  int typical = 0;          // the view that it comes from
  Photo photo;              // that view's
  std::vector<Map> before;  // for a Gaussian head: each view's image in its own light
};

// Sets the scene's Gaussians, their sources and, if the model has one, its appearance branch.
void build_from_head(const Workshop& shop, const Views& views, const Prediction& prediction,
                     const Light& light, Surfels backdrop, const Layout& layout, int64_t budget,
                     Scene& scene);

}  // namespace wildsplat
