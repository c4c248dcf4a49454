#include "appearance/harmonise.h"

#include "image/bands.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr int kShrink = 4;
constexpr float kSameSurface = 0.04f;  // relative depth
constexpr float kGuessWeight = 0.1f;   // of a pair that stereo has not confirmed

// A view at the size that colours are compared at.
struct Thumbnail {
  Size size;
  Map image;
  Map layers;  // 0 on the boundaries between layers, and where pixels were painted in
};

Thumbnail thumbnail(const View& view) {
  const Size size = view.size / kShrink;
  Thumbnail result{size, resized(view.image, size), resized(layer_masks(view.layers), size)};
  const Map presence = resized(view.presence, size);
  auto layers = Eigen::ArrayXXf::Map(result.layers.data(), size.area(), kLayers);
  layers =
      (layers > 0.95f).cast<float>().colwise() * Eigen::ArrayXf::Map(presence.data(), size.area());
  return result;
}

// The view whose colours are closest to the others', among those that are well confirmed.
int most_typical(const Views& views, const std::vector<Thumbnail>& thumbnails) {
  struct Summary {
    Eigen::Matrix3f colour = Eigen::Matrix3f::Zero();  // a column for each layer
    Eigen::Array3f share = Eigen::Array3f::Zero();
  };
  std::vector<Summary> summaries(views.size());
  for (size_t i = 0; i < views.size(); ++i) {
    const int area = thumbnails[i].size.area();
    const auto layers = Eigen::MatrixXf::Map(thumbnails[i].layers.data(), area, kLayers);
    const Eigen::Array3f pixels = layers.colwise().sum();
    summaries[i].colour = Eigen::MatrixXf::Map(thumbnails[i].image.data(), area, 3).transpose() *
                          layers * (1 / (pixels + 1)).matrix().asDiagonal();
    summaries[i].share = pixels / float(area);
  }
  std::vector<float> oddness(views.size(), 0);
  for (size_t i = 0; i < views.size(); ++i) {
    const Summary& own = summaries[i];
    for (const Summary& other : summaries) {
      const Eigen::Array3f distance = (own.colour - other.colour).colwise().norm();
      // A photo cannot lend its light to a layer that it does not show.
      const Eigen::Array3f shown = (own.share / (0.3f * other.share + 1e-6f)).min(1.f);
      oddness[i] += (other.share * (shown * distance + (1 - shown) * 0.5f)).sum();
    }
    const Map& confidence = views[i].confidence;
    const float confirmed = Eigen::ArrayXf::Map(confidence.data(), confidence.size()).mean();
    oddness[i] /= std::pow(confirmed + 0.02f, 0.15f);
  }
  return int(std::ranges::min_element(oddness) - oddness.begin());
}

// The colours that the views in `done` show at each pixel of view `index`.
struct Targets {
  Map colour, weight;
};

// Sets one of kBands bands of rows in `found`.
void find_targets(const Views& views, const std::vector<Thumbnail>& thumbnails, int index,
                  const std::vector<int>& done, int64_t band, Targets& found) {
  const View& view = views[index];
  const Thumbnail& own = thumbnails[index];
  const int area = own.size.area();
  Map total(own.size.shape(), 0);
  for (const int j : done) {
    const View& other = views[j];
    const Thumbnail& theirs = thumbnails[j];
    const Projection project = other.camera.from(view.camera);
    const Size half = view.size / 2, their_half = other.size / 2;
    for_each_in_band(own.size, band, [&](int i, float u, float v) {
      const Layer layer = view.layer_at(u, v);
      const int cell = half.index(u, v);
      const Sight there = project({u, v, layer == kSky ? 0 : view.inverse_depth[cell]});
      if (!there.inside()) return;
      const Bilinear at(theirs.size, there.u, there.v);
      float weight =
          own.layers[layer * area + i] * at.least(&theirs.layers[layer * theirs.size.area()]);
      if (layer != kSky) {
        const Bilinear depth_at(their_half, there.u, there.v);
        if (std::abs(depth_at(other.inverse_depth.data()) / there.inverse_depth - 1) > kSameSurface)
          return;
        weight *= kGuessWeight + view.confidence[cell] * depth_at(other.confidence.data());
      }
      found.weight[layer * area + i] = std::max(found.weight[layer * area + i], weight);
      if (j == done.front()) weight *= 4;  // the typical photo itself
      weight *= feather(there.u, there.v);
      total[i] += weight;
      for (int c = 0; c < 3; ++c) {
        found.colour[c * area + i] += weight * at(&theirs.image[c * theirs.size.area()]);
      }
    });
  }
  for_each_in_band(own.size, band, [&](int i, float, float) {
    for (int k = i; k < 3 * area; k += area)
      found.colour[k] = total[i] > 0 ? found.colour[k] / total[i] : own.image[k];
  });
}

// `image` is the view's at any size, and `changes` are what the `harmonise` engine gave.
Map changed(const Map& image, const View& view, const Array<float>& changes) {
  using Change = Eigen::Array<float, 8, 1>;  // a gain and a bias, each padded to a vector
  const Size grid = size_of(changes), size = size_of(image);
  std::vector<Change> table(kLayers * grid.area(), Change::Zero());
  for (int plane = 0; plane < kLayers * 6; ++plane) {
    for (int i = 0; i < grid.area(); ++i)
      table[plane / 6 * grid.area() + i][plane % 6 / 3 * 4 + plane % 3] =
          changes[plane * grid.area() + i];
  }
  const int area = size.area();
  Map result(image.shape());
  for_each_pixel(size, [&](int i, float u, float v) {
    const Change change = Bilinear(grid, u, v)(&table[view.layer_at(u, v) * grid.area()]);
    const Eigen::Array4f own(image[i], image[area + i], image[2 * area + i], 0);
    const Eigen::Array4f lit = (change.head<4>() * own + change.tail<4>()).max(0.f).min(1.f);
    for (int c = 0; c < 3; ++c) result[c * area + i] = lit[c];
  });
  return result;
}

}  // namespace

int harmonise(const Workshop& shop, Views& views) {
  std::vector<Thumbnail> thumbnails(views.size());
  shop.step(0, 4).for_each(views.size(), [&](int i) { thumbnails[i] = thumbnail(views[i]); });
  const int typical = most_typical(views, thumbnails);

  // The light spreads outwards from the typical view, each time to the best neighbour not yet lit.
  std::vector<int> done = {typical};
  std::vector<Array<float>> changes(views.size());
  std::vector<float> closeness(views.size(), 0);
  while (done.size() < views.size()) {
    closeness[done.back()] = -std::numeric_limits<float>::infinity();
    float gain = 1;
    for (const int j : views[done.back()].neighbours) closeness[j] += gain *= 0.8f;
    const int index = int(std::ranges::max_element(closeness) - closeness.begin());
    const View& view = views[index];
    std::vector<int> lit = {typical};
    for (const int j : view.neighbours) {
      if (j != typical && std::ranges::count(done, j)) lit.push_back(j);
    }
    // Each view waits for those before it, so the threads share the work for one.
    const Size size = thumbnails[index].size;
    Targets wanted{Map(size.shape(3), 0), Map(size.shape(kLayers), 0)};
    parallel_for(kBands, shop.threads,
                 [&](int64_t band) { find_targets(views, thumbnails, index, lit, band, wanted); });
    changes[index] = shop.run("harmonise", {{"own", thumbnails[index].image},
                                            {"target", wanted.colour},
                                            {"weight", wanted.weight}})
                         .get("changes");
    thumbnails[index].image = changed(thumbnails[index].image, view, changes[index]);
    done.push_back(index);
    shop.progress(0.25 + 0.5 * double(done.size()) / double(views.size()));
  }
  shop.step(3, 4).for_each(views.size(), [&](int i) {
    if (i != typical) views[i].image = changed(views[i].image, views[i], changes[i]);
  });
  return typical;
}

}  // namespace wildsplat
