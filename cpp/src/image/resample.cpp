#include "image/resample.h"

#include <cmath>
#include <vector>

namespace wildsplat {
namespace {

constexpr double kWidest = 5;  // proportions beyond this are squeezed

// For each output position along one axis, its first input and `count` weights.
struct Taps {
  int count;
  std::vector<int> first;
  std::vector<float> weights;

  // `kernel` takes a distance in inputs, and is zero beyond `support`.
  template <typename Kernel>
  Taps(int inputs, int outputs, float begin, float end, float support, Kernel kernel)
      : count(std::min(inputs, int(2 * support) + 1)), first(outputs), weights(outputs * count) {
    for (int i = 0; i < outputs; ++i) {
      const float centre = (begin + (end - begin) * (float(i) + 0.5f) / float(outputs)) * inputs;
      first[i] = std::clamp(int(std::ceil(centre - 0.5f - support)), 0, inputs - count);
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

Map filtered(const Map& map, const Taps& columns, const Taps& rows) {
  const Size from = size_of(map), to{int(columns.first.size()), int(rows.first.size())};
  Shape shape = map.shape();
  shape.end()[-2] = to.height;
  shape.back() = to.width;
  Map result(shape);
  const int begin = columns.first.front(), end = columns.first.back() + columns.count;
  std::vector<float> line(from.width);
  float* out = result.data();
  for (const float* plane = map.begin(); plane < map.end(); plane += from.area()) {
    for (int y = 0; y < to.height; ++y) {
      std::fill(line.begin(), line.end(), 0.f);
      for (int k = 0; k < rows.count; ++k) {
        const float weight = rows.weights[y * rows.count + k];
        const float* in = plane + (rows.first[y] + k) * from.width;
        for (int x = begin; x < end; ++x) line[x] += weight * in[x];
      }
      for (int x = 0; x < to.width; ++x) {
        const float* weights = &columns.weights[x * columns.count];
        *out++ = std::inner_product(weights, weights + columns.count, &line[columns.first[x]], 0.f);
      }
    }
  }
  return result;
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
  for (int c = 0; c < 3; ++c) {
    for (int64_t i = 0; i < area; ++i)
      image[c * area + i] = float(photo[channels * i + c]) * (1.f / 255);
  }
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
  return filtered(map, resampling_taps(from.width, size.width, window.left, window.right, filter),
                  resampling_taps(from.height, size.height, window.top, window.bottom, filter));
}

Map blurred(const Map& map, int radius) {
  const auto taps = [&](int count) {
    const float support = float(radius) + 0.25f;
    return Taps(count, count, 0, 1, support, [=](float distance) { return distance < support; });
  };
  return filtered(map, taps(size_of(map).width), taps(size_of(map).height));
}

}  // namespace wildsplat
