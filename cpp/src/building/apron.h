// The apron continues the ground plane past what the photos saw, and backs the ground that they did
// see.
#pragma once

#include "building/canvas.h"
#include "building/surfels.h"
#include "depth/estimate.h"

namespace wildsplat {

class Apron {
 public:
  // Nothing, unless the views show ground and every camera is above its plane.
  static std::optional<Apron> under(const Views& views, const Layout& layout);

  const Plane& plane() const { return *layout_.ground; }
  // The cell of the apron's sheet that a ray meets, or -1.
  int cell(const Vector3f& from, const Vector3f& ray) const;
  Surfels surfels(const Workshop& shop, int typical) const;

 private:
  Apron(const Views& views, const Layout& layout) : views_(views), layout_(layout) {}

  // An offset is level, from the scene's centre. The canvas holds them at logarithmic distances.
  Vector3f point(Point2 offset) const;
  Point2 from_canvas(Point2 at) const;
  Point2 to_canvas(Point2 offset) const;
  void tile(Surfels& surfels, const Map& colour, Point2 offset, float side) const;
  // Beyond the cameras, what no view saw as ground is more likely the dome's scenery than a plain.
  void fade_out(Surfels& tiles, const Map& seen) const;

  const Views& views_;
  const Layout& layout_;
};

}  // namespace wildsplat
