// The ground is seen at a grazing angle and is often plain, so windows that face the camera do not
// match on it. One plane, shared by all views, stands in wherever they fail.
#pragma once

#include <optional>

#include "depth/cross_check.h"

namespace wildsplat {

// The points x with down . x = level.
struct Plane {
  Vector3f down;
  float level;
  bool measured = false;  // by stereo on the ground itself, not just inferred from its edges

  float height_of(const Vector3f& point) const { return level - down.dot(point); }
};

// The direction of gravity, given that people hold cameras level.
Vector3f estimate_down(const Views& views);

// Fits the confirmed ground and the feet of what stands on it. `distance` is the scene's typical
// depth. Nothing, if the photos show no ground.
std::optional<Plane> fit_ground(const Workshop& shop, const Views& views,
                                const std::vector<Evidence>& evidence, float distance);

// Tilts a plane that is only inferred about the scene's `centre`, until every camera has room above
// it. Too low a ground is barely noticed, while too high a one fills the view.
Plane with_headroom(Plane plane, const Views& views, const Vector3f& centre, float distance);

// The plane's inverse depth in `view`. It is 0 above the horizon, and for a camera under the plane.
Map floor_map(const View& view, const std::optional<Plane>& plane, Size size);

}  // namespace wildsplat
