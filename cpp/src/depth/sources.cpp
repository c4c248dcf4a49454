#include "depth/sources.h"

#include <Eigen/Geometry>

#include "core/quantile.h"

namespace wildsplat {
namespace {

constexpr float kEnoughAngle = 5 * kDegree;  // for precise depth
constexpr float kWideAngle = 45 * kDegree;   // beyond which windows stop looking alike
constexpr size_t kMostPoints = 400;
constexpr size_t kNeighbours = 11;

struct Candidate {
  Source source;
  Eigen::ArrayXf likeness;   // for each point, 0 if the view does not see it
  Eigen::ArrayXf precision;  // for each point
};

std::vector<Candidate> candidates(const Views& views, int index, const std::vector<Sight>& points) {
  const View& view = views[index];
  const size_t count = std::min(points.size(), kMostPoints);
  std::vector<Candidate> found;
  for (int j = 0; j < int(views.size()); ++j) {
    if (j == index) continue;
    const View& other = views[j];
    const Projection project = other.camera.from(view.camera);
    const Map sky = other.classes.slice(kSkyClass),
              transient = other.classes.slice(kTransientClass);
    Candidate candidate{{}, Eigen::ArrayXf::Zero(count), Eigen::ArrayXf::Zero(count)};
    std::vector<float> coarseness, parallax;
    for (size_t k = 0; k < count; ++k) {
      const Sight& here = points[k * points.size() / count];
      const Sight there = project(here);
      if (!there.inside()) continue;
      const Vector3f a = view.camera.ray(here.u, here.v), b = other.camera.ray(there.u, there.v);
      const float angle = std::atan2(a.cross(b).norm(), a.dot(b));
      const float ratio = here.inverse_depth * view.focal() / (there.inverse_depth * other.focal());
      const int pixel = other.size.index(there.u, there.v);
      candidate.likeness[k] = std::max(0.05f, 1 - sky[pixel] - transient[pixel]) *
                              std::exp(-std::pow(angle / kWideAngle, 2.f)) *
                              std::min(1.f, 1.3f / ratio);
      candidate.precision[k] = std::min(1.f, angle / kEnoughAngle);
      coarseness.push_back(ratio);
      parallax.push_back(view.focal() * angle / (here.inverse_depth * std::max(1.f, ratio)));
    }
    if (coarseness.empty()) continue;
    candidate.source = {j, quantile(coarseness, 0.5f), quantile(parallax, 0.5f)};
    found.push_back(std::move(candidate));
  }
  return found;
}

// Picks greedily. A point counts for less with each chosen view that already sees it.
std::vector<Source> cover(std::vector<Candidate> open, size_t count, float discount) {
  std::vector<Source> chosen;
  if (open.empty()) return chosen;
  Eigen::ArrayXf need = Eigen::ArrayXf::Ones(open[0].likeness.size());
  while (chosen.size() < count && !open.empty()) {
    const auto gain = [&](const Candidate& candidate) { return (need * candidate.likeness).sum(); };
    const auto best = std::ranges::max_element(open, {}, gain);
    if (!(gain(*best) > 0)) break;
    need *= 1 - discount * best->likeness;
    chosen.push_back(best->source);
    open.erase(best);
  }
  return chosen;
}

}  // namespace

std::vector<Source> choose_sources(const Views& views, int index,
                                   const std::vector<Sight>& points) {
  std::vector<Candidate> open = candidates(views, index, points);
  for (Candidate& candidate : open) candidate.likeness *= candidate.precision;
  return cover(std::move(open), kSources, 0.5f);
}

std::vector<int> choose_neighbours(const Views& views, int index,
                                   const std::vector<Sight>& points) {
  std::vector<int> neighbours;
  for (const Source& source : choose_sources(views, index, points))
    neighbours.push_back(source.view);
  for (const Source& source : cover(candidates(views, index, points), kNeighbours, 0.3f)) {
    if (neighbours.size() < kNeighbours && !std::ranges::count(neighbours, source.view)) {
      neighbours.push_back(source.view);
    }
  }
  return neighbours;
}

}  // namespace wildsplat
