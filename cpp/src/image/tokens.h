#pragma once

#include "image/view.h"

namespace wildsplat {

inline Eigen::Map<const Eigen::VectorXf> token_at(const View& view, const Sight& at) {
  const int64_t width = view.tokens.dim(2);
  return {&view.tokens[view.token_grid().index(at.u, at.v) * width], width};
}

// The cosine between the tokens at two places.
inline float likeness(const View& view, const Sight& here, const View& other, const Sight& there) {
  const auto ours = token_at(view, here), theirs = token_at(other, there);
  return ours.dot(theirs) / std::sqrt(ours.squaredNorm() * theirs.squaredNorm());
}

}  // namespace wildsplat
