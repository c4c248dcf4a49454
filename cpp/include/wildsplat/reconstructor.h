#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "wildsplat/camera.h"
#include "wildsplat/model.h"
#include "wildsplat/scene.h"

namespace wildsplat {

inline constexpr int kMaxPhotos = 128;
inline constexpr int64_t kMinGaussians = 1000;

enum class Quality { kFast, kBalanced, kBest };

// A second chance for a one-pass model whose cameras disagree with the supplied ones. It is told
// the engine's `images`, the supplied cameras as `given_world_to_camera` and `given_intrinsics`,
// and each photo's residual. It returns new outputs of `geometry`, or nothing to keep the first.
using Refit =
    std::function<std::optional<Tensors>(const Tensors&, const std::vector<PoseResidual>&)>;

struct ReconstructOptions {
  Quality quality = Quality::kBalanced;
  // Neighbouring Gaussians are merged in voxels until no more than this many remain.
  int64_t max_gaussians = 1'500'000;
  // Told what is being done and the share of it that is done, on the calling thread. Throw to
  // cancel.
  std::function<void(const std::string&, double)> progress{};
  // Whether to measure each camera against the photos, which a solver's need not be. A one-pass
  // model does so anyway.
  bool check_cameras = true;
  Refit refit{};

  // Throws an Error for a value out of range, as reconstruct() would.
  void check() const;
};

// Holds no state between calls, so threads may share one.
class Reconstructor {
 public:
  explicit Reconstructor(std::shared_ptr<const Model> model, int threads = 0);

  // Builds the scene in the look of the most typical photo, and in the cameras' frame. A camera may
  // describe its photo at another size. A one-pass model needs no cameras, and without them its
  // scene is upright and centred.
  Scene reconstruct(const std::vector<Photo>& photos, const std::vector<Camera>& cameras = {},
                    const ReconstructOptions& options = {}) const;

  Look look(const Photo& reference) const;

  // The scene's spherical harmonics in `look`. At `strength` 0 they are `content.base_sh`.
  Array<float> restyle(const Content& content, const Look& look, float strength = 1) const;

 private:
  std::shared_ptr<const Model> model_;
  int threads_;
};

}  // namespace wildsplat
