#pragma once

#include "depth/ground.h"
#include "image/colours.h"

namespace wildsplat {

inline constexpr float kSameSurface = 0.025f;  // relative depth

// What fusion knows of a view's cells, which are 2x2 pixels.
struct Cells {
  Size size;
  // From 0 for pixels as fine as most pictures', to 1 for those that a picture will enlarge.
  float coarseness = 0;
  Map solid;             // the share that is not sky
  Map squeezed;          // 1 on sky with something solid just above and below it
  Map clearance;         // how many pixels away the sky is
  Map slopes;            // of inverse depth, per pixel, and no steeper than a surface can be
  Map trust;             // in its colour; 0 where the cell is dropped
  Map merit;             // trust, and how sharply the view sees the surface
  Colours colour;        // blurred, to compare views of different sharpness
  Colours surroundings;  // the same over a far wider area, leaving out the sky
  Map confidence_nearby;
  Map balance;  // of the views' votes for it
  std::vector<bool> on_apron;
  // At the working size.
  Map sky;        // the share of sky around each pixel
  Colours crisp;  // the image, sharpened
};

// Drops the cells that other views see through more than they confirm them.
std::vector<Cells> rate_cells(const Workshop& shop, const Views& views,
                              const std::optional<Plane>& apron);

}  // namespace wildsplat
