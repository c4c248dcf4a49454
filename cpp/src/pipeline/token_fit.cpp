#include "pipeline/token_fit.h"

#include <Eigen/Geometry>

#include "core/quantile.h"
#include "image/tokens.h"

namespace wildsplat {
namespace {

constexpr size_t kMostPoints = 64, kFewestPoints = 24;
constexpr float kUnlike = 0.9f;  // the share of a photo's tokens that count as no match at all
constexpr float kFurthest = 30 * kDegree, kRollStep = 15 * kDegree;

bool on_structure(const View& view, float u, float v) {
  return view.classes[kStructureClass * view.size.area() + view.size.index(u, v)] > 0.5f;
}

Eigen::VectorXf summary(const View& view) {
  Eigen::VectorXf sum = Eigen::VectorXf::Zero(view.tokens.dim(2));
  for_each_pixel({8, 8}, [&](int, float u, float v) {
    if (on_structure(view, u, v)) sum += token_at(view, {u, v, 0});
  });
  return sum.normalized();
}

}  // namespace

std::vector<const View*> lookalikes(const View& view, const Views& candidates, size_t count) {
  const Eigen::VectorXf own = summary(view);
  std::vector<std::pair<float, const View*>> ranked;
  for (const View& other : candidates) {
    if (other.input != view.input) ranked.emplace_back(-own.dot(summary(other)), &other);
  }
  std::ranges::sort(ranked);
  std::vector<const View*> best;
  for (size_t k = 0; k < std::min(count, ranked.size()); ++k) best.push_back(ranked[k].second);
  return best;
}

TokenFit::TokenFit(const View& reference, const View& view) : reference_(reference), view_(view) {
  std::vector<Sight> all;
  for_each_pixel(reference.token_grid(), [&](int, float u, float v) {
    if (!on_structure(reference, u, v)) return;
    if (reference.confidence.empty()) return all.push_back({u, v, 0});
    const int cell = size_of(reference.confidence).index(u, v);
    if (reference.confidence[cell] > 0) all.push_back({u, v, reference.inverse_depth[cell]});
  });
  const Size grid = view.token_grid();
  const auto tokens = Eigen::MatrixXf::Map(view.tokens.data(), view.tokens.dim(2), grid.area());
  const Eigen::ArrayXf lengths = tokens.colwise().norm();
  const size_t count = std::min(all.size(), kMostPoints);
  likeness_ = Map(grid.shape(int(count)));
  for (size_t k = 0; k < count; ++k) {
    points_.push_back(all[k * all.size() / count]);
    auto like = Eigen::ArrayXf::Map(&likeness_[k * grid.area()], grid.area());
    like = (tokens.transpose() * token_at(reference, points_[k])).array() / lengths;
    like = (like - quantile({like.begin(), like.end()}, kUnlike)).max(0.f);
    like /= std::max(like.maxCoeff(), 1e-6f);
  }
}

float TokenFit::score(const Pinhole& camera) const {
  const Projection project = camera.from(reference_.camera);
  const Size grid = view_.token_grid();
  float total = 0;
  size_t inside = 0;
  for (size_t k = 0; k < points_.size(); ++k) {
    const Sight seen = project(points_[k]);
    if (!seen.inside()) continue;
    total += Bilinear(grid, seen.u, seen.v)(&likeness_[k * grid.area()]);
    ++inside;
  }
  return total / float(std::max(inside, kFewestPoints));
}

Pinhole TokenFit::best_turn() const {
  const Pinhole& given = view_.camera;
  const auto turned = [&](const Vector3f& turn) {
    const Matrix3f by(Eigen::AngleAxisf(turn.norm(), turn.normalized()));
    return Pinhole(given.intrinsics, by * given.rotation, given.centre);
  };
  Vector3f best = Vector3f::Zero();
  float highest = score(given);
  const auto search = [&](const Vector3f around, int reach, float step, int rolls, float roll) {
    for (int x = -reach; x <= reach; ++x) {
      for (int y = -reach; y <= reach; ++y) {
        for (int z = -rolls; z <= rolls; ++z) {
          const Vector3f turn =
              around + Vector3f(float(x) * step, float(y) * step, float(z) * roll);
          if (const float found = score(turned(turn)); found > highest)
            best = turn, highest = found;
        }
      }
    }
  };
  // A step of a token and a half lands within one of any turn.
  const float token = 1 / (given.focal_u * float(view_.token_grid().width));
  search(best, std::min(int(kFurthest / (1.5f * token)), 24), 1.5f * token, 1, kRollStep);
  for (const float share : {0.5f, 0.15f}) search(best, 2, share * token, 3, share * kRollStep / 2);
  return turned(best);
}

}  // namespace wildsplat
