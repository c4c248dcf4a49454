// A one-pass network takes all views at one size. Each photo is scaled to fit that canvas and
// centred on white, as VGGT's were in training, so that nothing is cropped.
#pragma once

#include <vector>

#include "image/map.h"

namespace wildsplat {

// The pixels of the canvas that one photo covers.
struct Box {
  int left, top;
  Size size;

  // Where the box's own row-major pixel `index` lies in the canvas.
  int in(Size canvas, int index) const {
    return (top + index / size.width) * canvas.width + left + index % size.width;
  }
};

struct Framing {
  Size canvas;
  std::vector<Box> boxes;
};

// The canvas has about `area` pixels and the median shape, so most photos need no padding.
Framing frame_photos(const std::vector<Size>& sizes, double area);

Photo framed(const Photo& photo, const Box& box, Size canvas);

// The part of a [height, width] map of the canvas that shows the photo.
Map cut_out(const Map& map, const Box& box);

}  // namespace wildsplat
