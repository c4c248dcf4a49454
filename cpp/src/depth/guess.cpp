#include "depth/guess.h"

#include "core/quantile.h"
#include "depth/anchors.h"
#include "depth/testimony.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kReach = 2.5f;         // of the hypotheses, in log depth either side of the median
constexpr float kKnownWeight = 0.05f;  // of a pixel that needs no guess, in describing its token
constexpr float kSameColour = 0.08f, kSameDepth = 0.12f;

// A token, described by those of its pixels that need a guess.
struct Cell {
  int index;
  float mass = 0;
  Eigen::Array2f place = Eigen::Array2f::Zero();
  Vector3f colour = Vector3f::Zero();
  Eigen::Array4f shares = Eigen::Array4f::Zero();  // known, sky, ground, transient
};

std::vector<Cell> solid_cells(const View& view, const Evidence& known) {
  const Size grid = view.token_grid(), size = size_of(known.weight);
  const Map classes = resized(view.classes, size), image = resized(view.image, size);
  std::vector<Cell> cells(grid.area());
  for_each_pixel(size, [&](int i, float u, float v) {
    const auto share = [&](Class kind) { return classes[kind * size.area() + i]; };
    Cell& cell = cells[grid.index(u, v)];
    cell.index = grid.index(u, v);
    cell.shares += Eigen::Array4f(known.weight[i] > 0, share(kSkyClass), share(kGroundClass),
                                  share(kTransientClass)) *
                   float(grid.area()) / float(size.area());
    if (share(kSkyClass) > 0.5f) return;
    const float mass = known.weight[i] > 0 ? kKnownWeight : 1;
    cell.mass += mass;
    cell.place += mass * Eigen::Array2f(u, v);
    cell.colour += mass * colour_at(image, u, v);
  });
  std::erase_if(cells, [](const Cell& cell) { return cell.mass == 0; });
  for (Cell& cell : cells) cell.place /= cell.mass, cell.colour /= cell.mass;
  return cells;
}

// Inverse depths, from far to near.
Array<float> hypotheses_for(const Array<float>& anchors) {
  std::vector<float> values;
  for (int64_t k = 0; k < anchors.dim(0); ++k) values.push_back(std::log(anchors[4 * k + 2]));
  const float middle = quantile(values, 0.5f);
  Array<float> hypotheses = spread_over(values, middle - kReach, middle + kReach, kHypotheses);
  for (float& value : hypotheses) value = std::exp(value);
  return hypotheses;
}

// Each pixel follows the nearby token that has its colour, so depth edges fall on colour edges.
Map to_pixels(const View& view, const std::vector<Cell>& cells, const Array<float>& depths) {
  const Size grid = view.token_grid(), size = view.size / 2;
  std::vector<int> rows(grid.area(), -1);
  for (size_t k = 0; k < cells.size(); ++k) rows[cells[k].index] = int(k);
  const Map image = blurred(resized(view.image, size), 1);
  const Eigen::Array2f per_token(grid.width, grid.height);
  Map guess(size.shape(), 0);
  struct Offer {
    float depth, nearness, fit;
  };
  std::vector<Offer> offers;
  for_each_pixel(size, [&](int i, float u, float v) {
    const int column = int(u * per_token.x()), row = int(v * per_token.y());
    const Vector3f colour(image[i], image[size.area() + i], image[2 * size.area() + i]);
    offers.clear();
    for (int y = std::max(0, row - 1); y <= std::min(grid.height - 1, row + 1); ++y) {
      for (int x = std::max(0, column - 1); x <= std::min(grid.width - 1, column + 1); ++x) {
        const int k = rows[y * grid.width + x];
        if (k < 0) continue;
        const float distance = ((cells[k].place - Eigen::Array2f(u, v)) * per_token).square().sum();
        const float nearness = 1 / ((1 + 2 * distance) * (1 + 2 * distance) * (1 + distance));
        const float contrast = (cells[k].colour - colour).squaredNorm();
        offers.push_back(
            {depths[k], nearness, nearness / (1 + contrast / (kSameColour * kSameColour))});
      }
    }
    if (offers.empty()) return;
    const float best = std::ranges::max(offers, {}, &Offer::fit).depth;
    float total = 0;
    for (const Offer& offer : offers) {
      if (std::abs(offer.depth - best) > kSameDepth * best) continue;
      guess[i] += offer.nearness * offer.depth;
      total += offer.nearness;
    }
    guess[i] /= total;
  });
  return guess;
}

}  // namespace

void guess_depth(const Workshop& shop, Views& views, const std::vector<Evidence>& evidence,
                 const Layout& layout) {
  const Anchors anchors(shop, views, evidence);
  const Testimony testimony(shop, views, evidence);
  const Vector3f down = layout.ground ? layout.ground->down : estimate_down(views);
  shop.for_each(views.size(), [&](int index) {
    View& view = views[index];
    const Evidence known = with_neighbours(views, evidence, index);
    const std::vector<Cell> cells = solid_cells(view, known);
    Tensors inputs = anchors.seen_from(index, known);
    if (inputs.empty() || cells.empty()) return;

    const int64_t count = int64_t(cells.size()), width = view.tokens.dim(2);
    const Map floor = floor_map(view, layout.ground, view.size / 4);
    const Array<float> hypotheses = hypotheses_for(inputs.get("anchors"));
    Array<float> tokens({count, width}), table({count, 11});
    std::vector<Eigen::Array2f> places;
    for (int64_t k = 0; k < count; ++k) {
      const Cell& cell = cells[k];
      const float u = cell.place.x(), v = cell.place.y();
      const Vector3f ray = view.camera.ray(u, v);
      std::copy_n(&view.tokens[cell.index * width], width, &tokens[k * width]);
      Eigen::Array<float, 11, 1>::Map(&table[k * 11]) << cell.place, cell.shares,
          floor[size_of(floor).index(u, v)],
          ray.norm() / (view.camera.centre - layout.centre).norm(), ray.normalized().dot(down),
          float(layout.ground && layout.ground->measured),
          std::log(view.camera.focal_u * view.camera.focal_v) / 2;
      places.push_back(cell.place);
    }
    inputs.insert({{"tokens", tokens},
                   {"cells", table},
                   {"hypotheses", hypotheses},
                   {"testimony", testimony.on(index, places, hypotheses, known)}});
    const Tensors outputs = shop.run("guess", inputs);
    view.guess = to_pixels(view, cells, outputs.get("inverse_depth"));
    const Array<float> certainty = outputs.get("certainty");
    view.certainty = Map(view.token_grid().shape(), 0);
    for (int64_t k = 0; k < count; ++k) view.certainty[cells[k].index] = certainty[k];
  });
}

}  // namespace wildsplat
