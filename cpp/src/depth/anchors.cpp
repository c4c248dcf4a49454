#include "depth/anchors.h"

namespace wildsplat {
namespace {

// `guess` learnt with this many tokens, and reads the anchors' total weight.
constexpr float kTrainedTokens = 768;
constexpr float kBorrowedPerToken = 0.7f;  // at most
constexpr float kBorrowedWeight = 0.7f, kHiddenWeight = 0.03f, kGroundWeight = 1e-4f;

}  // namespace

Anchors::Anchors(const Workshop& shop, const Views& views, const std::vector<Evidence>& evidence)
    : views_(views), anchors_(views.size()) {
  parallel_for(int64_t(views.size()), shop.threads,
               [&](int64_t i) { anchors_[i] = own(views[i], evidence[i]); });
}

std::vector<Anchors::Anchor> Anchors::own(const View& view, const Evidence& evidence) {
  const Size grid = view.token_grid(), size = size_of(evidence.weight);
  std::vector<std::vector<Sight>> known(grid.area());
  for (const Sight& seen : known_points(evidence, 1))
    known[grid.index(seen.u, seen.v)].push_back(seen);
  const Map ground = view.classes.slice(kGroundClass);
  std::vector<Anchor> anchors;
  for (int cell = 0; cell < grid.area(); ++cell) {
    std::vector<Sight>& points = known[cell];
    if (points.empty()) continue;
    const auto middle = points.begin() + points.size() / 2;
    std::ranges::nth_element(points, middle, {}, &Sight::inverse_depth);
    const float share = float(points.size() * grid.area()) / float(size.area());
    const bool lying = ground[view.size.index(middle->u, middle->v)] > 0.5f;
    anchors.push_back(
        {*middle, share * share * kTrainedTokens / float(grid.area()) * (lying ? kGroundWeight : 1),
         &view.tokens[cell * view.tokens.dim(2)]});
  }
  return anchors;
}

Tensors Anchors::seen_from(int index, const Evidence& known) const {
  std::vector<Anchor> borrowed;
  for (const int j : views_[index].neighbours) {
    const Projection project = views_[index].camera.from(views_[j].camera);
    for (const Anchor& anchor : anchors_[j]) {
      const Sight here = project(anchor.sight);
      if (here.inverse_depth <= 0 || Eigen::Vector2f(here.u - 0.5f, here.v - 0.5f).norm() > 1.2f)
        continue;
      const int pixel = size_of(known.weight).index(here.u, here.v);
      const bool hidden = here.inside() && known.weight[pixel] > 0 &&
                          known.inverse_depth[pixel] > 1.05f * here.inverse_depth;
      borrowed.push_back(
          {here, anchor.weight * (hidden ? kHiddenWeight : kBorrowedWeight), anchor.token});
    }
  }
  std::vector<Anchor> all = anchors_[index];
  const size_t count = std::min(
      borrowed.size(), size_t(kBorrowedPerToken * float(views_[index].token_grid().area())));
  for (size_t k = 0; k < count; ++k) all.push_back(borrowed[k * borrowed.size() / count]);
  if (all.empty()) return {};

  const int64_t rows = int64_t(all.size()), width = views_[index].tokens.dim(2);
  Array<float> places({rows, 4}), tokens({rows, width});
  for (int64_t k = 0; k < rows; ++k) {
    const auto& [sight, weight, token] = all[k];
    Eigen::Vector4f::Map(&places[4 * k]) << sight.u, sight.v, sight.inverse_depth, weight;
    std::copy_n(token, width, &tokens[k * width]);
  }
  return {{"anchors", places}, {"anchor_tokens", tokens}};
}

}  // namespace wildsplat
