#include "voxel_decoder/grid.h"

#include <Eigen/Geometry>
#include <span>

#include "core/checkpoint.h"
#include "core/quantile.h"
#include "voxel_decoder/morton.h"

namespace wildsplat {
namespace {

using Eigen::Vector3d;

constexpr float kReach = 32;  // scene distances; space is squeezed to lie within them
// Lying one surfel's width from a voxel's centre costs as much as this squared difference in
// colour.
constexpr float kStiffness = 4e-3f;
constexpr float kBackingStiffness = 2, kBackingArea = 21;  // over the detail's
constexpr float kGuessWeight = 0.08f;  // of what stereo did not confirm, which is drawn soft anyway

// A surfel, as the grid weighs it.
struct Sample {
  uint64_t code;
  int32_t surfel;
  float weight;
  float stiffness;  // what a squared distance from its voxel's centre costs
  Vector3f position, colour;
};
using Samples = std::span<Sample>;

struct Moments {
  double weight = 0, stiffness = 0, colour_squares = 0, position_squares = 0;
  Vector3d colour = Vector3d::Zero(), position = Vector3d::Zero();

  Moments() = default;
  explicit Moments(const Sample& sample)
      : weight(sample.weight),
        stiffness(sample.stiffness),
        colour_squares(weight * sample.colour.cast<double>().squaredNorm()),
        position_squares(stiffness * sample.position.cast<double>().squaredNorm()),
        colour(weight * sample.colour.cast<double>()),
        position(stiffness * sample.position.cast<double>()) {}

  void add(const Moments& other, double sign = 1) {
    weight += sign * other.weight;
    stiffness += sign * other.stiffness;
    colour_squares += sign * other.colour_squares;
    position_squares += sign * other.position_squares;
    colour += sign * other.colour;
    position += sign * other.position;
  }
  // What is lost by drawing the samples as one Gaussian.
  double loss() const {
    return colour_squares - colour.squaredNorm() / weight + position_squares -
           position.squaredNorm() / stiffness;
  }
};

Moments moments_of(Samples samples) {
  Moments sum;
  for (const Sample& sample : samples) sum.add(Moments(sample));
  return sum;
}

float cue(const Surfel& surfel, Cue which) { return float(surfel.cues[which] - 128) / 127; }

// Lengths are in scene distances, so the grid is the same in any unit.
Vector3f position_of(const Surfel& surfel, const Layout& layout) {
  return layout.axes.transpose() * (surfel.shape.col(0) - layout.centre) / layout.distance;
}

// The backing lies in the other half of the octree, so that it shares no voxel with the detail.
Cell cell_of(const Surfel& surfel, const Layout& layout) {
  constexpr int kSide = 1 << (kOctreeDepth - 1);
  const Vector3f position = position_of(surfel, layout);
  Cell cell;
  for (int axis = 0; axis < 3; ++axis) {
    const float squeezed = position[axis] / (kReach + std::abs(position[axis]));
    cell[axis] = int(std::fmin(std::fmax((squeezed + 1) * (kSide / 2), 0), kSide - 1));
  }
  cell[0] += kSide * (cue(surfel, kIsBacking) > 0);
  return cell;
}

std::vector<Sample> sorted_samples(const Surfels& surfels, const Layout& layout) {
  const auto area_of = [&](const Surfel& surfel) {
    const float area = surfel.shape.col(1).cross(surfel.shape.col(2)).norm();
    return std::fmax(area / (layout.distance * layout.distance), 1e-14f);
  };
  std::vector<float> areas;
  std::vector<std::pair<uint64_t, int32_t>> codes;
  for (const Surfel& surfel : surfels) {
    if (codes.size() % 16 == 0) areas.push_back(area_of(surfel));
    codes.emplace_back(morton_code(cell_of(surfel, layout)), int32_t(codes.size()));
  }
  const float typical = quantile(areas, 0.5f);
  checkpoint();
  std::ranges::sort(codes);
  std::vector<Sample> samples;
  samples.reserve(codes.size());
  for (const auto& [code, index] : codes) {
    if (samples.size() % kBetweenCheckpoints == 0) checkpoint();
    const Surfel& surfel = surfels[index];
    const float area = area_of(surfel);
    const bool backing = cue(surfel, kIsBacking) > 0;
    // A long lens's pixels are too fine for most views to show, so they count somewhat less.
    const float fineness = std::min(1.f, area / typical / (backing ? kBackingArea : 1));
    const float weight =
        std::sqrt(std::sqrt(fineness)) * (kGuessWeight + cue(surfel, kConfidenceNearby));
    const float stiffness = weight * kStiffness * (backing ? kBackingStiffness : 1) / area;
    samples.push_back({code, index, weight, stiffness, position_of(surfel, layout), surfel.colour});
  }
  return samples;
}

// Sets `walls[i]`, between samples i - 1 and i, to the loss of the smallest cube that holds both.
Moments rate_walls(Samples samples, float* walls) {
  if (samples.front().code == samples.back().code) return moments_of(samples);
  if (samples.size() > kBetweenCheckpoints) checkpoint();
  const int shift = 3 * parting_level(samples.front().code, samples.back().code);
  Moments sum;
  std::array<size_t, 8> ends;
  int parts = 0;
  for (size_t first = 0; first < samples.size(); first = ends[parts++]) {
    const Samples rest = samples.subspan(first);
    const uint64_t next = ((rest[0].code >> shift) + 1) << shift;
    const size_t count = std::ranges::lower_bound(rest, next, {}, &Sample::code) - rest.begin();
    sum.add(rate_walls(rest.first(count), walls + first));
    ends[parts] = first + count;
  }
  // No wall may outrank those around it, as rounding could make it.
  const float loss =
      std::fmax(float(sum.loss()), *std::max_element(walls + 1, walls + samples.size()));
  for (int part = 0; part + 1 < parts; ++part) walls[ends[part]] = loss;
  return sum;
}

// Sorts samples along the way that their brightness changes, and returns the best place to cut.
size_t best_cut(Samples samples) {
  const Moments whole = moments_of(samples);
  const Vector3f centre = (whole.position / whole.stiffness).cast<float>();
  const float brightness = float(whole.colour.mean() / whole.weight);
  Vector3f slope = Vector3f::Zero(), farthest = Vector3f::Zero();
  for (const Sample& sample : samples) {
    const Vector3f offset = sample.position - centre;
    slope += sample.weight * (sample.colour.mean() - brightness) * offset;
    if (offset.squaredNorm() > farthest.squaredNorm()) farthest = offset;
  }
  const auto cut_along = [&](const Vector3f& direction) {
    std::ranges::sort(samples, {}, [&](const Sample& sample) {
      return std::pair(direction.dot(sample.position - centre), sample.surfel);
    });
    std::pair<double, size_t> best{std::numeric_limits<double>::max(), 1};
    Moments before, after = whole;
    for (size_t count = 1; count < samples.size(); ++count) {
      const Moments next(samples[count - 1]);
      before.add(next);
      after.add(next, -1);
      best = std::min(best, {before.loss() + after.loss(), count});
    }
    return best;
  };
  // Where the colour is flat, it is better to cut across the longest way.
  const auto across = cut_along(farthest), by_colour = cut_along(slope);
  return across.first < by_colour.first ? cut_along(farthest).second : by_colour.second;
}

// Cuts the part that loses most, until there are `splits`.
void split(Samples voxel, int splits, std::vector<Samples>& parts) {
  parts.assign(1, voxel);
  while (parts.size() < std::min(size_t(splits), voxel.size())) {
    const auto worst = std::ranges::max_element(parts, {}, [](Samples part) {
      return part.size() > 1 ? std::fmax(moments_of(part).loss(), 0) : -1;
    });
    const Samples whole = *worst;
    const size_t cut = whole.size() == 2 ? 1 : best_cut(whole);
    *worst = whole.subspan(cut);
    parts.insert(worst, whole.first(cut));
  }
}

}  // namespace

VoxelGrid voxel_grid(const Surfels& surfels, const Layout& layout, int64_t most_voxels,
                     int splits) {
  std::vector<Sample> samples = sorted_samples(surfels, layout);
  const int64_t count = int64_t(samples.size());
  std::vector<float> walls(count, 0);
  rate_walls(samples, walls.data());
  // The walls of one cube are equal, so they all stand or all fall.
  std::vector<float> ranked = walls;
  const auto first_to_fall = ranked.begin() + std::min(most_voxels, count) - 1;
  std::ranges::nth_element(ranked, first_to_fall, std::greater());

  VoxelGrid grid;
  std::vector<int32_t> voxels;
  std::vector<Samples> parts;
  int level_before = kOctreeDepth;
  for (int64_t first = 0, end = 1; first < count; ++end) {
    if (end % kBetweenCheckpoints == 0) checkpoint();
    if (end < count && !(walls[end] > *first_to_fall)) continue;
    const int level_after =
        end < count ? parting_level(samples[end - 1].code, samples[end].code) : kOctreeDepth;
    const int level = std::min(std::exchange(level_before, level_after), level_after);
    split(Samples(samples).subspan(first, end - first), splits, parts);
    for (const Samples part : parts) {
      grid.starts.push_back(int32_t(part.data() - samples.data()));
      grid.owners.push_back(int32_t(voxels.size() / 4));
    }
    for (const int32_t at : cell_of(surfels[samples[first].surfel], layout))
      voxels.push_back(at >> level);
    voxels.push_back(level);
    first = end;
  }
  grid.starts.push_back(int32_t(count));
  for (const Sample& sample : samples) grid.order.push_back(sample.surfel);
  grid.voxels = Array<int32_t>({int64_t(voxels.size() / 4), 4});
  std::ranges::copy(voxels, grid.voxels.begin());
  return grid;
}

}  // namespace wildsplat
