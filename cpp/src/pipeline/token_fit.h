// Holds a camera to its photo, by how well other photos' tokens land on it.
#pragma once

#include "image/view.h"

namespace wildsplat {

// The views of `candidates`, other than `view` itself, that look most like it; best first.
std::vector<const View*> lookalikes(const View& view, const Views& candidates, size_t count);

class TokenFit {
 public:
  // Takes a sample of the reference's confirmed structure or, if it has no depth yet, puts its
  // structure at infinity. Both views must outlive this.
  TokenFit(const View& reference, const View& view);

  // For the view with this camera: near 0 by chance, and 1 if each token lands on its likest.
  float score(const Pinhole& camera) const;
  // The view's camera, turned where it stands by up to 30 degrees, so as to score best.
  Pinhole best_turn() const;
  // The sample, as the reference sees it.
  const std::vector<Sight>& points() const { return points_; }

 private:
  const View &reference_, &view_;
  std::vector<Sight> points_;
  Map likeness_;  // [points, the view's token grid], from 0 to 1
};

}  // namespace wildsplat
