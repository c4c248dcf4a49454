#pragma once

#include <functional>

#include "core/checkpoint.h"
#include "render/cpu/kernels.h"
#include "wildsplat/render.h"

namespace wildsplat::cpu {

// The Gaussians as one camera sees them. It borrows its thread's buffers, so a thread may have
// only one at a time.
class ProjectedScene {
 public:
  ProjectedScene(const Gaussians& gaussians, const Camera& camera, const RenderOptions& options);

  int region_count() const { return projected.rows * projected.columns; }
  // Sorts each region's splats and calls body(region's index, region), on several threads.
  void for_each_region(const std::function<void(int, const Region&)>& body) const;

  int chunk_count() const;
  // Calls body(chunk's index, first word, end word) over all Gaussians, on several threads.
  void for_each_chunk(const std::function<void(int, int64_t, int64_t)>& body) const;

  const splat::View view;
  const Kernels& kernels;
  const SceneData data;
  const Projected projected;

 private:
  const int threads_;
  const Watch unwatched_{nullptr};  // a progress callback might render, and take the buffers
};

}  // namespace wildsplat::cpu
