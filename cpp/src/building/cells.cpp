#include "building/cells.h"

#include "image/layers.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

// Tangents of the slant.
constexpr float kSteepestWall = 3, kSteepestGround = 25, kSmearedGround = 15;
constexpr float kGuessTrust = 0.15f;
constexpr float kFineSharpening = 1.2f, kCoarseSharpening = 1.7f;
constexpr float kSameColour = 0.12f, kColourVote = 0.1f;
constexpr float kInFront = 0.015f;  // relative depth
constexpr float kFineArea = 640 * 480;
constexpr float kLongestNeck = 0.05f;  // of a picture's side
constexpr float kLeastBalance = -0.2f;

// Undoes beforehand some of the blur that resampling, splatting and the backing add.
Map sharpened(const Map& image, const Map& sky_nearby, float strength) {
  Map crisp = blurred(image, 1);
  const int64_t area = sky_nearby.size();
  for (int64_t plane = 0; plane < crisp.size(); plane += area) {
    for (int64_t i = plane; i < plane + area; ++i) {
      const float amount = sky_nearby[i - plane] > 0 ? 0 : strength;
      crisp[i] = image[i] + amount * (image[i] - crisp[i]);
    }
  }
  return crisp;
}

// The city-block distance from each cell to the nearest that holds any sky, in pixels.
Map clearance(const Map& solid) {
  const auto [width, height] = size_of(solid);
  Map distance(solid.shape());
  std::ranges::transform(solid, distance.begin(), [](float share) { return share < 1 ? 0 : 1e6f; });
  for (const int step : {1, -1}) {
    for (int k = 0; k < height; ++k) {
      float* row = &distance[(step > 0 ? k : height - 1 - k) * width];
      for (int x = 0; k > 0 && x < width; ++x) row[x] = std::min(row[x], row[x - step * width] + 2);
      float* next = step > 0 ? row : row + width - 1;
      float last = *next;
      for (int x = 0; x < width; ++x, next += step) *next = last = std::min(*next, last + 2);
    }
  }
  return distance;
}

// A pale neck between a dome and its spire is easily taken for an overcast sky.
Map squeezed(const Map& solid) {
  const auto [width, height] = size_of(solid);
  const int longest = int(kLongestNeck * std::sqrt(float(solid.size())));
  Map marks(solid.shape(), 0);
  std::vector<int> last_solid(width, -longest - 2);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      if (solid[y * width + x] < 1) continue;
      if (y - last_solid[x] <= longest) {
        for (int row = last_solid[x] + 1; row < y; ++row) marks[row * width + x] = 1;
      }
      last_solid[x] = y;
    }
  }
  return marks;
}

// `colour` is at half the cells' size.
Map surroundings(const Cells& cells, const Map& colour) {
  const auto planes = [](Map& map) {
    return Eigen::ArrayXXf::Map(map.data(), size_of(map).area(), map.size() / size_of(map).area());
  };
  Map lit = colour.clone(), solid = resized(cells.solid, size_of(colour));
  planes(lit).colwise() *= planes(solid).col(0);
  lit = blurred(resized(lit, cells.size / 4), 2);
  solid = blurred(resized(solid, cells.size / 4), 2);
  planes(lit).colwise() /= planes(solid).col(0).max(1e-6f);
  return lit;
}

Cells cells_of(const View& view, const std::optional<Plane>& apron) {
  Cells cells;
  const Size size = cells.size = view.size / 2;
  const Map sky = layer_mask(view, kSky);
  cells.solid = Map(size.shape());
  for (int y = 0; y < size.height; ++y) {
    const float *top = &sky[2 * y * view.size.width], *low = top + view.size.width;
    for (int x = 0; x < size.width; ++x)
      cells.solid[y * size.width + x] =
          1 - 0.25f * (top[2 * x] + top[2 * x + 1] + low[2 * x] + low[2 * x + 1]);
  }
  cells.squeezed = squeezed(cells.solid);
  cells.clearance = clearance(cells.solid);
  const Map colour = resized(view.image, size / 2);
  cells.colour = Colours(resized(colour, size));
  cells.sky = blurred(sky, 1);
  cells.coarseness =
      std::clamp(2 * std::sqrt(kFineArea / float(view.size.area())) - 2.3f, 0.f, 1.f);
  cells.crisp = Colours(sharpened(view.image, blurred(cells.sky, 1),
                                  std::lerp(kFineSharpening, kCoarseSharpening, cells.coarseness)));

  const Map confidence = blurred(view.confidence, 2), presence = resized(view.presence, size);

  cells.confidence_nearby = blurred(confidence, 6);
  cells.surroundings = Colours(surroundings(cells, colour));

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
    slant[i] = std::sqrt(1 + std::min(limit * limit, tangent * tangent));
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
        const float distance = (cells[index].colour[i] - cells[j].colour(at)).norm();
        balance[i] += kColourVote * std::clamp(1 - distance / kSameColour, -1.f, 1.f);
      }
      if (at.most(solid_nearby.data()) == 0) {
        balance[i] -= 1 - at.most(cells[j].squeezed.data());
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
