#include "depth/stereo.h"

#include "core/quantile.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr int kLevels = 3;
constexpr float kFullScore = 1.6f;  // for a perfect match in every source
constexpr float kFarthest = 20;  // in median depths: background counts, though few points find it
constexpr float kLargestSource = 1.5f;  // in areas of the reference

int even(float pixels) { return std::max(8, 2 * int(pixels / 2 + 0.5f)); }

// The matrix that takes (u, v, 1) within `window` to the whole image.
Matrix3f from_window(const Window& window) {
  Matrix3f matrix;
  matrix << window.right - window.left, 0, window.left, 0, window.bottom - window.top, window.top,
      0, 0, 1;
  return matrix;
}

// The part of a source in which the sweep's hypotheses fall.
Window reached(const Projection& project, const Sweep& sweep, const Window& rows) {
  Window window{1, 1, 0, 0};
  constexpr int kProbes = 12;
  for (int i = 0; i <= kProbes; ++i) {
    for (int j = 0; j <= kProbes; ++j) {
      const float u = float(i) / kProbes, v = std::lerp(rows.top, rows.bottom, float(j) / kProbes);
      const float surface = sweep.surface[size_of(sweep.surface).index(u, v)];
      for (const int64_t d : {int64_t{0}, sweep.scales.size() - 1}) {
        const Sight seen = project({u, v, surface * sweep.scales[d] + sweep.offsets[d]});
        if (seen.u == -1) return {};
        window = {std::min(window.left, seen.u), std::min(window.top, seen.v),
                  std::max(window.right, seen.u), std::max(window.bottom, seen.v)};
      }
    }
  }
  static constexpr float kMargin = 0.03f;
  const auto begin = [](float t) { return std::clamp(t - kMargin, 0.f, 1 - kMargin); };
  const auto end = [](float t) { return std::clamp(t + kMargin, kMargin, 1.f); };
  return {begin(window.left), begin(window.top), end(window.right), end(window.bottom)};
}

Map cropped(const StereoPyramid& pyramid, const Window& window, Size size) {
  size_t level = 0;
  while (level + 1 < pyramid.size() &&
         size_of(pyramid[level + 1]).width * (window.right - window.left) >= size.width) {
    ++level;
  }
  return resized(pyramid[level], size, Filter::kCubic, window);
}

// The first row, from `top` on, in which the reference has anything to match. It is even.
int first_useful_row(const Map& mask, float top) {
  const Size size = size_of(mask);
  const int first =
      int(std::ranges::find_if(mask, [](float m) { return m > 0.5f; }) - mask.begin());
  return std::min(std::max(first / size.width, int(top * size.height)), size.height - 8) / 2 * 2;
}

// A source's features, cut and scaled to show the scene at the size that the reference does.
Texels texels_of(const View& view, const View& other, const StereoPyramid& pyramid,
                 float coarseness, const Sweep& sweep, const Window& rows) {
  const Size size = size_of(sweep.surface);
  const Projection project = other.camera.from(view.camera);
  const Window window = reached(project, sweep, rows);
  const float scale = coarseness * float(size.width) / float(view.size.width);
  const float width = scale * other.size.width * (window.right - window.left);
  const float height = scale * other.size.height * (window.bottom - window.top);
  const float shrink = std::min({1.f, std::sqrt(kLargestSource * size.area() / (width * height)),
                                 2048 / std::max(width, height)});
  const Map crop = cropped(pyramid, window, {even(width * shrink), even(height * shrink)});
  const Matrix3f to_window = from_window(window).inverse();
  std::array<float, 12> to_crop;
  Eigen::Matrix<float, 3, 4, Eigen::RowMajor>::Map(to_crop.data()) << to_window * project.linear,
      to_window * project.shift;
  return {contrast_features(crop), to_crop};
}

}  // namespace

StereoPyramid stereo_pyramid(const View& view) {
  // The skyline itself is worth matching, so the mask reaches a little into the sky.
  const Map sky = blurred(view.classes.slice(kSkyClass), 3), grey = brightness(view.image);
  StereoPyramid pyramid = {Map(view.size.shape(2))};
  std::ranges::copy(grey, pyramid[0].begin());
  std::ranges::transform(sky, pyramid[0].begin() + grey.size(),
                         [](float share) { return std::clamp(5 * (0.97f - share), 0.f, 1.f); });
  for (int level = 1; level < kLevels; ++level) {
    pyramid.push_back(resized(pyramid.back(), view.size / (1 << level), Filter::kCubic));
  }
  return pyramid;
}

Array<float> spread_over(const std::vector<float>& values, float low, float high, int count) {
  constexpr int kBins = 64;
  Map density({1, kBins}, 0);
  for (const float value : values) {
    if (value >= low && value < high)
      density[size_of(density).index((value - low) / (high - low), 0)] += 1;
  }
  density = blurred(blurred(density, 2), 2);
  for (float& share : density) share = std::sqrt(share * kBins / float(values.size())) + 0.35f;
  std::partial_sum(density.begin(), density.end(), density.begin());

  Array<float> spread({count});
  for (int d = 0; d < count; ++d) {
    const float target = (float(d) + 0.5f) / float(count) * density[kBins - 1];
    const int64_t bin = std::ranges::lower_bound(density, target) - density.begin();
    const float before = bin ? density[bin - 1] : 0;
    const float position = float(bin) + (target - before) / (density[bin] - before);
    spread[d] = std::lerp(low, high, position / kBins);
  }
  return spread;
}

Sweep facing_planes(Size size, const std::vector<Sight>& points, float outliers, float margin,
                    int count) {
  std::vector<float> values;
  for (const Sight& point : points) values.push_back(point.inverse_depth);
  const float far = quantile(values, 0.5f) / kFarthest;
  const float near = quantile(values, 1 - outliers) * margin;

  return {Map(size.shape(), 0), Map({count}, 0), spread_over(values, far, near, count)};
}

Sweep around(const Map& surface, float step) {
  Sweep sweep{surface, Map({kBatch}, 1), Map({kBatch})};
  for (int d = 0; d < kBatch; ++d) sweep.offsets[d] = step * (float(d) - (kBatch - 1) / 2.f);
  return sweep;
}

Sweep hinged(const Map& floor, float hinge, float range, int count) {
  Sweep sweep{floor, Map({count}), Map({count})};
  for (int d = 0; d < count; ++d) {
    sweep.scales[d] = std::pow(range, 2.f * float(d) / float(count - 1) - 1);
    sweep.offsets[d] = hinge * (1 - sweep.scales[d]);
  }
  return sweep;
}

Matches match(const Views& views, const std::vector<StereoPyramid>& pyramids, int index,
              const std::vector<Source>& sources, const Sweep& sweep) {
  const View& view = views[index];
  const Size size = size_of(sweep.surface), half = size / 2;
  if (sources.empty()) return {Map(half.shape(), 0), Map(half.shape(), 0)};

  const Map& whole = *std::ranges::find(pyramids[index], size, size_of<float>);
  const int first_row = first_useful_row(whole.slice(1), sweep.top);
  const Window rows{.top = float(first_row) / float(size.height)};
  const Map reference = contrast_features(whole);
  Array<float> volume({half.height - first_row / 2, half.width, sweep.scales.size()}, 0);
  for (const Source& source : sources) {
    const Texels texels =
        texels_of(view, views[source.view], pyramids[source.view], source.coarseness, sweep, rows);
    add_scores(reference, texels, sweep, kFullScore / float(sources.size()), volume);
  }
  return find_peaks(volume, sweep);
}

}  // namespace wildsplat
