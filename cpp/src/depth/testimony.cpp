#include "depth/testimony.h"

#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr size_t kMostNeighbours = 7;
constexpr int kShrink = 8;
constexpr float kDepthSlack = 0.015f, kColourSlack = 0.3f;

// The index of the hypothesis nearest to an inverse depth.
int nearest(const Array<float>& hypotheses, float value) {
  const int above = std::clamp(
      int(std::ranges::lower_bound(hypotheses, value) - hypotheses.begin()), 1, kHypotheses - 1);
  return above - (value - hypotheses[above - 1] < hypotheses[above] - value);
}

}  // namespace

Testimony::Testimony(const Workshop& shop, const Views& views,
                     const std::vector<Evidence>& evidence)
    : views_(views), evidence_(evidence), witnesses_(views.size()) {
  parallel_for(int64_t(views.size()), shop.threads, [&](int64_t i) {
    const View& view = views[i];
    const Size size = view.size / kShrink;
    Witness& witness = witnesses_[i];
    witness.tokens =
        Eigen::MatrixXf::Map(view.tokens.data(), view.tokens.dim(2), view.token_grid().area())
            .colwise()
            .normalized();
    witness.classes = resized(view.classes, size);
    witness.colour = blurred(resized(view.image, size), 1);
    const Map confirmed = resized(evidence[i].weight, size);
    const Eigen::VectorXf weight = Eigen::ArrayXf::Map(confirmed.data(), size.area()) + 1e-6f;
    auto colour = Eigen::ArrayXXf::Map(witness.colour.data(), size.area(), 3);
    colour = (colour.max(0.f) + 0.05f).log();
    colour.rowwise() -= (weight.transpose() * colour.matrix() / weight.sum()).array().eval();
  });
}

void Testimony::hear(int index, int other, const Eigen::Array2f& place,
                     const Array<float>& hypotheses, float* cues) const {
  const View &view = views_[index], &them = views_[other];
  const Witness &own = witnesses_[index], &theirs = witnesses_[other];
  const Evidence& known = evidence_[other];
  const Projection project = them.camera.from(view.camera);
  const Size size = size_of(theirs.colour), own_size = size_of(own.colour);
  const Vector3f ray = view.camera.ray(place.x(), place.y());
  const Vector3f colour = colour_at(own.colour, place.x(), place.y());
  const float ground =
      own.classes[kGroundClass * own_size.area() + own_size.index(place.x(), place.y())];
  const auto token = own.tokens.col(view.token_grid().index(place.x(), place.y()));

  // Successive hypotheses mostly fall among the same four tokens.
  std::array<std::pair<int, float>, 64> recent;
  recent.fill({-1, 0});
  const auto cosine = [&](int cell) {
    auto& [known_cell, value] = recent[(cell * 2654435761u) >> 26];
    if (known_cell != cell) known_cell = cell, value = token.dot(theirs.tokens.col(cell));
    return value;
  };

  for (int d = 0; d < kHypotheses; ++d, cues += kCues) {
    const float room =
        (ray + (view.camera.centre - them.camera.centre) * hypotheses[d]).norm() / ray.norm();
    cues[kCameraRoom] = std::min(cues[kCameraRoom], room);
    const Sight there = project({place.x(), place.y(), hypotheses[d]});
    if (!there.inside()) continue;
    if (const int pixel = size_of(known.weight).index(there.u, there.v); known.weight[pixel] > 0) {
      const float step = hypotheses[std::max(d, 1)] / hypotheses[std::max(d, 1) - 1] - 1;
      const float slack = kDepthSlack + step / 2 * there.inverse_depth / hypotheses[d];
      const float gap = known.inverse_depth[pixel] / there.inverse_depth - 1;
      cues[gap > slack ? kHidden : gap < -slack ? kSeenThrough : kConfirmed] += known.weight[pixel];
      if (std::abs(gap) > slack) continue;
    }
    const int pixel = size.index(there.u, there.v);
    const float sky = theirs.classes[kSkyClass * size.area() + pixel];
    const float solid = 1 - sky - theirs.classes[kTransientClass * size.area() + pixel];
    cues[kSeenAsSky] += sky * sky;
    if (solid < 0.2f) continue;
    const Bilinear at(them.token_grid(), there.u, there.v);
    const auto along_row = [&](int cell) {
      return std::lerp(cosine(cell), cosine(cell + at.right), at.across);
    };
    const float similarity =
        std::lerp(along_row(at.corner), along_row(at.corner + at.down), at.along);
    const float contrast = (colour - colour_at(theirs.colour, there.u, there.v)).squaredNorm();
    cues[kSeenSolid] += solid;
    cues[kSameToken] += solid * similarity;
    cues[kSameColour] += solid / (1 + contrast / (kColourSlack * kColourSlack));
    cues[kOtherLayer] +=
        solid * std::abs(ground - theirs.classes[kGroundClass * size.area() + pixel]);
    cues[kBestToken] = std::max(cues[kBestToken], similarity);
  }
}

Array<float> Testimony::on(int index, const std::vector<Eigen::Array2f>& places,
                           const Array<float>& hypotheses, const Evidence& known) const {
  const View& view = views_[index];
  const Size grid = view.token_grid(), size = size_of(known.weight);
  Array<float> cues({int64_t(places.size()), kHypotheses, kCues}, 0);
  for (int64_t i = kCameraRoom; i < cues.size(); i += kCues) cues[i] = 1;
  std::vector<float*> of_token(grid.area(), nullptr);
  for (size_t k = 0; k < places.size(); ++k) {
    float* own = of_token[grid.index(places[k].x(), places[k].y())] = cues.slice(int64_t(k)).data();
    for (size_t n = 0; n < std::min(view.neighbours.size(), kMostNeighbours); ++n)
      hear(index, view.neighbours[n], places[k], hypotheses, own);
  }

  const float share = float(grid.area()) / float(size.area());
  for_each_pixel(size, [&](int i, float u, float v) {
    float* own = of_token[grid.index(u, v)];
    if (!own) return;
    own += nearest(hypotheses, known.inverse_depth[i]) * kCues;
    if (known.weight[i] > 0) {
      own[kKnownShare] += share;
    } else {
      own[kUnconfirmedShare] += share * evidence_[index].score[i];
    }
  });
  return cues;
}

}  // namespace wildsplat
