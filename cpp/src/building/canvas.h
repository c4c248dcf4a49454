// A canvas gathers what the views show of something that no single view owns, such as the sky.
#pragma once

#include "image/view.h"

namespace wildsplat {

using Point2 = Eigen::Vector2f;

// The sheet that restyles a canvas covers the same square.
inline constexpr Size kCanvasSheet{96, 96};

// Only the disc inscribed in a canvas is used.
inline bool on_disc(float u, float v) { return Point2(u - 0.5f, v - 0.5f).norm() < 0.5f; }

struct Canvas {
  Map colour;  // filled in everywhere
  Map seen;    // from 0 to 1
};

// Blends the views' pixels of one layer. `place` gives the point at (u, v) of the canvas or, with
// `distant`, a direction. Structure counts only where it is far or unconfirmed.
Canvas paint(const Workshop& shop, const Views& views, int typical, Layer layer, bool distant,
             Size size, const std::function<Vector3f(Point2)>& place);

}  // namespace wildsplat
