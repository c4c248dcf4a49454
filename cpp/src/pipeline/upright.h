// Phones and robots hand over frames as the sensor lies, with cameras to match. The networks and
// the search for the ground need them upright.
#pragma once

#include "pipeline/local_frame.h"

namespace wildsplat {

// A view of each photo. With cameras it has its own, and is turned where its sky and ground clearly
// show that it lies sideways.
Views encode_upright(const Workshop& shop, const std::vector<Photo>& photos,
                     const std::vector<Camera>& cameras, const LocalFrame& frame, Detail detail);

}  // namespace wildsplat
