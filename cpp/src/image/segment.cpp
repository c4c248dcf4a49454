#include "image/segment.h"

#include <cmath>
#include <vector>

#include "core/vectorised.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr int kClasses = 4, kRounds = 2;
constexpr int kCell = 8;    // pixels a side over which colours are pooled
constexpr int kSums = 5;    // of red, green, blue, their squares, and 1
constexpr int kTerms = 4;   // of a model: the mean colour, and the variance
constexpr float kTail = 4;  // degrees of freedom of the Student's t colour model
constexpr float kNoise = 0.008f;

WILDSPLAT_VECTORISED void add_row(const float* red, int area, const float* member, int width,
                                  float* __restrict sums) {
#pragma omp simd
  for (int x = 0; x < width; ++x) {
    const float r = red[x], g = red[area + x], b = red[2 * area + x];
    sums[x] += member[x] * r;
    sums[width + x] += member[x] * g;
    sums[2 * width + x] += member[x] * b;
    sums[3 * width + x] += member[x] * (r * r + g * g + b * b);
    sums[4 * width + x] += member[x];
  }
}

// The model of one class's colours around each cell, [kTerms, ...].
Map colour_model(const Map& image, const Map& member) {
  const Size size = size_of(image), cells = size / kCell;
  const int area = cells.area();
  Map sums(cells.shape(kSums));
  std::vector<float> columns(kSums * size.width);
  for (int row = 0; row < cells.height; ++row) {
    std::ranges::fill(columns, 0);
    for (int y = row * kCell; y < (row + 1) * kCell; ++y) {
      add_row(&image[y * size.width], size.area(), &member[y * size.width], size.width,
              columns.data());
    }
    const float* next = columns.data();
    for (int k = 0; k < kSums; ++k) {
      for (int x = 0; x < cells.width; ++x, next += kCell)
        sums[k * area + row * cells.width + x] = std::reduce(next, next + kCell) / (kCell * kCell);
    }
  }
  sums = blurred(blurred(sums, 1), 2);
  for (int i = 0; i < area; ++i) {
    const float mass = std::max(sums[4 * area + i], 1e-9f);
    float variance = sums[3 * area + i] / mass;
    for (int c = 0; c < 3; ++c) {
      const float mean = sums[c * area + i] /= mass;
      variance -= mean * mean;
    }
    sums[3 * area + i] = std::max(variance, 0.f) / 3 + kNoise * kNoise;
  }
  return sums.slice(0, kTerms);
}

// A row of a map of the image's width and fewer rows, as the two that it lies between.
struct Between {
  const float* upper;
  int area, down;
  float along;

  Between(const Map& map, float v) : area(size_of(map).area()) {
    const Bilinear at(size_of(map), 0, v);
    upper = &map[at.corner], down = at.down, along = at.along;
  }
  float operator()(int plane, int x) const {
    const float* p = upper + plane * area + x;
    return p[0] + along * (p[down] - p[0]);
  }
};

WILDSPLAT_VECTORISED void weigh_row(const float* red, int area, Between model, Between prior,
                                    int width, float* __restrict odds) {
#pragma omp simd
  for (int x = 0; x < width; ++x) {
    const float r = red[x] - model(0, x), g = red[area + x] - model(1, x);
    const float b = red[2 * area + x] - model(2, x), variance = model(3, x);
    const float falloff = kTail * variance / (kTail * variance + r * r + g * g + b * b);
    // A photo's colours vary mostly along one axis, so the density is nearly one-dimensional.
    odds[x] = prior(0, x) * falloff * falloff * falloff / std::sqrt(variance);
  }
}

WILDSPLAT_VECTORISED void normalise_row(float* odds, int area, int width) {
#pragma omp simd
  for (int x = 0; x < width; ++x) {
    float &a = odds[x], &b = odds[area + x], &c = odds[2 * area + x], &d = odds[3 * area + x];
    const float scale = 1 / larger(a + b + c + d, 1e-30f);
    a *= scale, b *= scale, c *= scale, d *= scale;
  }
}

}  // namespace

Map segment(const Map& image, const Map& classes) {
  const Size size = size_of(image);
  const auto widened = [&](const Map& map) {
    return resized(map, {size.width, size_of(map).height});
  };
  Map prior = blurred(classes, 1), sure(classes.shape());
  for (int64_t i = 0; i < classes.size(); ++i) {
    // A class may claim pixels a little beyond its tokens, but none far from them.
    prior[i] = std::pow(std::max(0.8f * classes[i] + 0.2f * prior[i] - 0.03f, 1e-4f), 2.f);
    sure[i] = std::max(std::pow(classes[i], 4.f), 1e-8f);
  }
  prior = widened(prior);
  Map probability = resized(sure, size);
  for (int round = 0; round < kRounds; ++round) {
    Map models[kClasses], priors[kClasses];
    for (int k = 0; k < kClasses; ++k) {
      models[k] = widened(colour_model(image, probability.slice(k)));
      priors[k] = prior.slice(k);
    }
    for (int y = 0; y < size.height; ++y) {
      float* row = &probability[y * size.width];
      for (int k = 0; k < kClasses; ++k) {
        weigh_row(&image[y * size.width], size.area(), {models[k], size.v(y)},
                  {priors[k], size.v(y)}, size.width, row + k * size.area());
      }
      normalise_row(row, size.area(), size.width);
    }
  }
  return probability;
}

}  // namespace wildsplat
