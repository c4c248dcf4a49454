#include "image/resample.h"

#include <cmath>
#include <vector>

#include "core/vectorised.h"

namespace wildsplat {
namespace {

constexpr double kWidest = 5;  // proportions beyond this are squeezed

// For each output position along one axis, its first input and `count` weights.
struct Taps {
  int count;
  std::vector<int> first;
  std::vector<float> weights;

  // `kernel` takes a distance in inputs, and is zero from `support` on.
  template <typename Kernel>
  Taps(int inputs, int outputs, float begin, float end, float support, Kernel kernel)
      : count(std::min(inputs, int(std::ceil(2 * support)))),
        first(outputs),
        weights(outputs * count) {
    for (int i = 0; i < outputs; ++i) {
      const float centre = (begin + (end - begin) * (float(i) + 0.5f) / float(outputs)) * inputs;
      first[i] = std::clamp(int(std::floor(centre + 0.5f - support)), 0, inputs - count);
      float* row = &weights[i * count];
      float total = 0;
      for (int k = 0; k < count; ++k) {
        total += row[k] = kernel(std::abs(float(first[i] + k) + 0.5f - centre));
      }
      for (int k = 0; k < count; ++k) row[k] /= total;
    }
  }
};

Taps resampling_taps(int inputs, int outputs, float begin, float end, Filter filter) {
  const float stride = std::max(1.f, (end - begin) * float(inputs) / float(outputs));
  const float support = stride * (filter == Filter::kLinear ? 1 : 2);
  return Taps(inputs, outputs, begin, end, support, [=](float distance) {
    const float d = distance / stride;
    if (filter == Filter::kLinear) return std::max(0.f, 1 - d);
    if (d < 1) return (1.5f * d - 2.5f) * d * d + 1;  // Catmull-Rom
    return d < 2 ? ((-0.5f * d + 2.5f) * d - 4) * d + 2 : 0.f;
  });
}

constexpr int kBand = 8;  // rows that are filtered together, one in each lane of a vector

// Blends `count` rows of `in`, which are `stride` apart.
inline void blend_rows(const float* in, int stride, const float* weights, int count, int width,
                       float* __restrict out) {
  const float first = count % 2 ? weights[0] : 0;
#pragma omp simd
  for (int x = 0; x < width; ++x) out[x] = first * in[x];
  for (int k = count % 2; k < count; k += 2) {
    const float *a = in + k * stride, *b = a + stride, of_a = weights[k], of_b = weights[k + 1];
#pragma omp simd
    for (int x = 0; x < width; ++x) out[x] += of_a * a[x] + of_b * b[x];
  }
}

// kBand rows of the result from row `top` on, the last repeated if need be. `scratch` has room for
// 2 kBand rows of the wider of the plane and the result.
WILDSPLAT_VECTORISED void filter_band(const float* plane, int stride, const Taps& columns,
                                      const Taps& rows, int top, float* scratch, float* out) {
  const int begin = columns.first.front(), span = columns.first.back() + columns.count - begin;
  const int width = int(columns.first.size()), count = columns.count;
  float *wide = scratch, *turned = scratch + kBand * std::max(span, width);
  for (int row = 0; row < kBand; ++row) {
    const int y = std::min(top + row, int(rows.first.size()) - 1);
    blend_rows(plane + rows.first[y] * stride + begin, stride, &rows.weights[y * rows.count],
               rows.count, span, wide + row * span);
  }
#pragma omp simd
  for (int x = 0; x < span; ++x) {
    for (int row = 0; row < kBand; ++row) turned[x * kBand + row] = wide[row * span + x];
  }
  using Column = float __attribute__((vector_size(4 * kBand), aligned(4), may_alias));
  const float* weights = columns.weights.data();
  const int* first = columns.first.data();
  for (int x = 0; x < width; ++x, weights += count) {
    const Column* in = reinterpret_cast<const Column*>(turned) + (first[x] - begin);
    Column total = weights[0] * in[0];
    for (int k = 1; k < count; ++k) total += weights[k] * in[k];
    reinterpret_cast<Column*>(wide)[x] = total;
  }
#pragma omp simd
  for (int x = 0; x < width; ++x) {
    for (int row = 0; row < kBand; ++row) out[row * width + x] = wide[x * kBand + row];
  }
}

Shape resized_shape(const Map& map, Size size) {
  Shape shape = map.shape();
  shape.end()[-2] = size.height;
  shape.back() = size.width;
  return shape;
}

Map filtered(const Map& map, const Taps& columns, const Taps& rows) {
  const Size from = size_of(map), to{int(columns.first.size()), int(rows.first.size())};
  Map result(resized_shape(map, to)), scratch({2 * kBand, std::max(from.width, to.width)}),
      last({kBand, to.width});
  float* out = result.data();
  for (const float* plane = map.begin(); plane < map.end(); plane += from.area()) {
    for (int top = 0; top < to.height; top += kBand) {
      const int count = std::min(kBand, to.height - top);
      filter_band(plane, from.width, columns, rows, top, scratch.data(),
                  count < kBand ? last.data() : out);
      if (count < kBand) std::copy_n(last.data(), count * to.width, out);
      out += count * to.width;
    }
  }
  return result;
}

// Away from its ends, every column of a row has the same weights, so nothing need be turned.
WILDSPLAT_VECTORISED void convolve_plane(const float* plane, const Taps& columns, const Taps& rows,
                                         float* scratch, float* out) {
  const int width = int(columns.first.size()), count = columns.count;
  const int edge = count < width ? count / 2 : width, inner = std::max(0, width - 2 * edge);
  for (size_t y = 0; y < rows.first.size(); ++y, out += width) {
    blend_rows(plane + rows.first[y] * width, width, &rows.weights[y * rows.count], rows.count,
               width, scratch);
    if (inner) blend_rows(scratch, 1, &columns.weights[edge * count], count, inner, out + edge);
    for (int x = 0; x < width; x += x + 1 == edge ? inner + 1 : 1) {
      const float* weights = &columns.weights[x * count];
      out[x] = std::inner_product(weights, weights + count, scratch + columns.first[x], 0.f);
    }
  }
}

template <typename Kernel>
Map convolved(const Map& map, float support, Kernel kernel) {
  const Size size = size_of(map);
  const Taps columns(size.width, size.width, 0, 1, support, kernel),
      rows(size.height, size.height, 0, 1, support, kernel);
  Map result(map.shape()), scratch({size.width});
  for (int64_t plane = 0; plane < map.size(); plane += size.area())
    convolve_plane(&map[plane], columns, rows, scratch.data(), &result[plane]);
  return result;
}

// Linear resampling to twice the size, which is most of what stereo asks for. `scratch` has room
// for a row and two more.
WILDSPLAT_VECTORISED void double_plane(const float* plane, Size size, float* __restrict scratch,
                                       float* __restrict out) {
  const int width = size.width;
  for (int y = 0; y < 2 * size.height; ++y, out += 2 * width) {
    const float* near = plane + y / 2 * width;
    const float* far = plane + std::clamp(y / 2 + y % 2 * 2 - 1, 0, size.height - 1) * width;
#pragma omp simd
    for (int x = 0; x < width; ++x) scratch[x + 1] = 0.75f * near[x] + 0.25f * far[x];
    scratch[0] = scratch[1], scratch[width + 1] = scratch[width];
#pragma omp simd
    for (int x = 0; x < width; ++x) {
      out[2 * x] = 0.75f * scratch[x + 1] + 0.25f * scratch[x];
      out[2 * x + 1] = 0.75f * scratch[x + 1] + 0.25f * scratch[x + 2];
    }
  }
}

Map doubled(const Map& map) {
  const Size size = size_of(map);
  Map result(resized_shape(map, {2 * size.width, 2 * size.height})), scratch({size.width + 2});
  for (int64_t plane = 0; plane < map.size(); plane += size.area())
    double_plane(&map[plane], size, scratch.data(), &result[4 * plane]);
  return result;
}

WILDSPLAT_VECTORISED void split_channels(const uint8_t* pixels, int64_t channels, int64_t area,
                                         float* __restrict planes) {
  // A constant stride lets the loop be vectorised.
  const auto split = [=](auto stride) {
#pragma omp simd
    for (int64_t i = 0; i < area; ++i) {
      for (int c = 0; c < 3; ++c)
        planes[c * area + i] = float(pixels[stride * i + c]) * (1.f / 255);
    }
  };
  channels == 3 ? split(std::integral_constant<int, 3>()) : split(channels);
}

}  // namespace

Size fitted(Size size, double area, int unit) {
  const double aspect = std::clamp(double(size.width) / size.height, 1 / kWidest, kWidest);
  const auto side = [&](double stretch) {
    return unit * int(std::lround(std::sqrt(area * stretch) / unit));
  };
  return {side(aspect), side(1 / aspect)};
}

Map planar(const Photo& photo) {
  const int64_t channels = photo.dim(2), area = photo.size() / channels;
  Map image({3, photo.dim(0), photo.dim(1)});
  split_channels(photo.data(), channels, area, image.data());
  return image;
}

Photo interleaved(const Map& image) {
  const int64_t area = image.size() / 3;
  Photo photo({image.dim(1), image.dim(2), 3});
  for (int c = 0; c < 3; ++c) {
    for (int64_t i = 0; i < area; ++i) {
      photo[3 * i + c] = uint8_t(std::clamp(image[c * area + i], 0.f, 1.f) * 255 + 0.5f);
    }
  }
  return photo;
}

Map brightness(const Map& image) {
  Map grey(size_of(image).shape());
  const int64_t area = grey.size();
  for (int64_t i = 0; i < area; ++i) {
    grey[i] = 0.3f * image[i] + 0.59f * image[area + i] + 0.11f * image[2 * area + i];
  }
  return grey;
}

Map resized(const Map& map, Size size, Filter filter, const Window& window) {
  const Size from = size_of(map);
  if (size == from && window == Window{}) return map.clone();
  if (size == Size{2 * from.width, 2 * from.height} && window == Window{} &&
      filter == Filter::kLinear)
    return doubled(map);
  return filtered(map, resampling_taps(from.width, size.width, window.left, window.right, filter),
                  resampling_taps(from.height, size.height, window.top, window.bottom, filter));
}

Map blurred(const Map& map, int radius) {
  const float support = float(radius) + 0.25f;
  return convolved(map, support, [=](float distance) { return distance < support; });
}

Map smoothed(const Map& map, float deviation) {
  return convolved(map, std::round(2.5f * deviation) + 0.25f, [=](float distance) {
    return std::exp(-distance * distance / (2 * deviation * deviation));
  });
}

}  // namespace wildsplat
