#include "building/cells.h"

#include "image/resample.h"

namespace wildsplat {
namespace {

// Tangents of the slant.
constexpr float kSteepestWall = 3, kSteepestGround = 25, kSmearedGround = 15;
constexpr float kGuessTrust = 0.15f;
constexpr float kSharpening = 1.2f;
constexpr float kSameColour = 0.12f, kColourVote = 0.1f;
constexpr float kInFront = 0.015f;  // relative depth
constexpr float kLeastBalance = -0.2f;

// Undoes beforehand some of the blur that resampling, splatting and the backing add.
Map sharpened(const Map& image, const Map& sky_nearby) {
  Map crisp = blurred(image, 1);
  const int64_t area = sky_nearby.size();
  for (int64_t i = 0; i < crisp.size(); ++i) {
    const float amount = sky_nearby[i % area] > 0 ? 0 : kSharpening;
    crisp[i] = image[i] + amount * (image[i] - crisp[i]);
  }
  return crisp;
}

// The city-block distance from each cell to the nearest that holds any sky, in pixels.
Map clearance(const Map& solid) {
  const auto [width, height] = size_of(solid);
  Map distance(solid.shape());
  for (int i = 0; i < width * height; ++i) {
    distance[i] = solid[i] < 1 ? 0 : 1e6f;
    if (i % width > 0) distance[i] = std::min(distance[i], distance[i - 1] + 2);
    if (i >= width) distance[i] = std::min(distance[i], distance[i - width] + 2);
  }
  for (int i = width * height - 1; i >= 0; --i) {
    if (i % width + 1 < width) distance[i] = std::min(distance[i], distance[i + 1] + 2);
    if (i + width < width * height) distance[i] = std::min(distance[i], distance[i + width] + 2);
  }
  return distance;
}

Map surroundings(const Cells& cells) {
  const Size size = cells.size / 4;
  Map lit = cells.colour.clone();
  for (int64_t i = 0; i < lit.size(); ++i) lit[i] *= cells.solid[i % cells.size.area()];
  lit = blurred(resized(lit, size), 2);
  const Map solid = blurred(resized(cells.solid, size), 2);
  for (int64_t i = 0; i < lit.size(); ++i) lit[i] /= std::max(solid[i % size.area()], 1e-6f);
  return lit;
}

Cells cells_of(const View& view, const std::optional<Plane>& apron) {
  Cells cells;
  const Size size = cells.size = view.size / 2;
  cells.solid = Map(size.shape(), 0);
  for_each_pixel(view.size, [&](int i, float u, float v) {
    cells.solid[size.index(u, v)] += 0.25f * float(view.layers[i] != kSky);
  });
  cells.clearance = clearance(cells.solid);
  cells.colour = resized(resized(view.image, size / 2), size);
  cells.sky = blurred(layer_masks(view.layers).slice(kSky), 1);
  cells.crisp = sharpened(view.image, blurred(cells.sky, 1));

  const Map confidence = blurred(view.confidence, 2), presence = resized(view.presence, size);

  cells.confidence_nearby = blurred(confidence, 6);
  cells.surroundings = surroundings(cells);

  const Map floor = floor_map(view, apron, size);
  const float focal = view.focal();
  Map slant(size.shape());
  cells.slopes = Map(size.shape(2));
  cells.trust = Map(size.shape());
  for_each_pixel(size, [&](int i, float u, float v) {
    const Eigen::Vector2f slope(view.slopes[i] / 2, view.slopes[size.area() + i] / 2);
    const float tangent = slope.norm() * focal / view.inverse_depth[i];
    const bool ground = view.layer_at(u, v) == kGround;
    const float limit = ground ? kSteepestGround : kSteepestWall;
    for (int k = 0; k < 2; ++k)
      cells.slopes[k * size.area() + i] = slope[k] * limit / std::max(limit, tangent);
    slant[i] = std::hypot(1.f, std::min(limit, tangent));
    // A guess that runs along the line of sight is a sheet draped between two surfaces.
    const bool draped = !ground && tangent > 2 * limit && view.confidence[i] == 0;
    // Ground at a grazing angle, or on a plane that is a guess, is a smear. The apron does better.
    cells.on_apron.push_back(ground && std::abs(floor[i] / view.inverse_depth[i] - 1) < 0.1f);
    const bool smeared = cells.on_apron[i] && (tangent > kSmearedGround || !apron->measured);

    const bool masked = !view.masked.empty() && view.masked[i] > 0;
    cells.trust[i] = cells.solid[i] == 0 || draped || smeared || masked
                         ? 0
                         : (kGuessTrust + confidence[i]) * (0.01f + presence[i]) * feather(u, v);
  });
  cells.merit = blurred(slant, 3);
  for (int i = 0; i < size.area(); ++i) {
    const float density = focal * view.inverse_depth[i];
    cells.merit[i] = std::sqrt(cells.trust[i]) * density * density / cells.merit[i];
  }
  return cells;
}

// The votes for each cell of view `index`, less those of views that see sky or a confirmed surface
// behind it.
Map balance_of(const Views& views, const std::vector<Cells>& cells, int index) {
  const View& view = views[index];
  Map balance = view.confidence.clone();
  for (const int j : view.neighbours) {
    const View& other = views[j];
    const Projection project = other.camera.from(view.camera);
    const Map solid_nearby = blurred(cells[j].solid, 1);
    for_each_pixel(cells[index].size, [&](int i, float u, float v) {
      if (cells[index].solid[i] == 0) return;
      const Sight there = project({u, v, view.inverse_depth[i]});
      if (!there.inside()) return;
      const Bilinear at(cells[j].size, there.u, there.v);
      const float* theirs = other.inverse_depth.data();
      // Where neither depth is confirmed, a point that both should see must at least look the same.
      if (view.confidence[i] == 0 && view.layer_at(u, v) == kStructure &&
          at.least(theirs) < there.inverse_depth * (1 + kSameSurface)) {
        const float distance =
            (colour_at(cells[index].colour, u, v) - colour_at(cells[j].colour, there.u, there.v))
                .norm();
        balance[i] += kColourVote * std::clamp(1 - distance / kSameColour, -1.f, 1.f);
      }
      if (at.most(solid_nearby.data()) == 0) {
        balance[i] -= 1;
      } else if (at.most(theirs) < there.inverse_depth * (1 - kInFront)) {
        balance[i] -= at.least(other.confidence.data());
      } else if (at.least(theirs) < there.inverse_depth * (1 + kInFront)) {
        balance[i] += at(other.confidence.data());
      }
    });
  }
  return balance;
}

}  // namespace

std::vector<Cells> rate_cells(const Workshop& shop, const Views& views,
                              const std::optional<Plane>& apron) {
  std::vector<Cells> cells(views.size());
  shop.step(0, 2).for_each(views.size(), [&](int i) { cells[i] = cells_of(views[i], apron); });
  shop.step(1, 2).for_each(views.size(), [&](int i) {
    const Map balance = cells[i].balance = balance_of(views, cells, i);
    for (int64_t k = 0; k < balance.size(); ++k) {
      if (balance[k] < kLeastBalance) cells[i].trust[k] = cells[i].merit[k] = 0;
    }
  });
  return cells;
}

}  // namespace wildsplat
