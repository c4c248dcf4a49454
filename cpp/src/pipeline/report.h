// What the caller hears of each photo.
#pragma once

#include "image/pose_check.h"
#include "pipeline/local_frame.h"

namespace wildsplat {

// Sets the scene's `views` and `pose_steps`. `views` are those that were used.
void report(const Workshop& shop, const Views& views, const std::vector<Photo>& photos,
            const std::vector<Camera>& cameras, const LocalFrame& frame, const PoseCheck& check,
            Scene& scene);

}  // namespace wildsplat
