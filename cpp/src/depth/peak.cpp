#include "depth/peak.h"

#include <cmath>
#include <vector>

#include "core/vectorised.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kStepPenalty = 0.1f;  // for neighbours one hypothesis apart
constexpr float kJumpPenalty = 0.6f;  // for any larger difference
constexpr float kSharpness = 8;       // of the weights that place a peak between hypotheses

struct Smoothing {
  int levels;
  float strength, pull;
};
constexpr Smoothing kWide{3, 1.8f, 0}, kNarrow{2, 1.5f, 0.1f};

// A volume that is not owned.
struct Level {
  Size size;
  int count;
  float* values;

  float* at(int x, int y) const { return values + (int64_t(y) * size.width + x) * count; }
};

Level level_of(Array<float>& volume) {
  return {{int(volume.dim(1)), int(volume.dim(0))}, int(volume.dim(2)), volume.data()};
}

inline float highest(const float* values, int count) {
  constexpr int kHalf = kBatch / 2;
  float best[kHalf];
  std::copy_n(values, kHalf, best);
  for (int first = kHalf; first < count; first += kHalf) {
#pragma omp simd
    for (int d = 0; d < kHalf; ++d) best[d] = larger(values[first + d], best[d]);
  }
  return larger(larger(larger(best[0], best[1]), larger(best[2], best[3])),
                larger(larger(best[4], best[5]), larger(best[6], best[7])));
}

// Calls use(d, score), where a hypothesis may take the score of the next at a small penalty.
template <typename Use>
inline void tolerantly(const float* scores, int count, Use use) {
  const auto tolerant = [&](int before, int d, int after) {
    return larger(scores[d], larger(scores[before], scores[after]) - kStepPenalty);
  };
  // The last run overlaps the one before, so `use` must only assign.
  for (int first = 1; first < count - 1; first += kBatch / 2) {
    const int start = std::min(first, count - 1 - kBatch / 2);
#pragma omp simd
    for (int d = start; d < start + kBatch / 2; ++d) use(d, tolerant(d - 1, d, d + 1));
  }
  use(0, tolerant(0, 0, 1));
  use(count - 1, tolerant(count - 2, count - 1, count - 1));
}

WILDSPLAT_VECTORISED void halve(Level fine, Level coarse, float* __restrict scratch) {
  const int count = fine.count, width = fine.size.width;
  for (int y = 0; y < coarse.size.height; ++y) {
    for (int i = 0; i < 2 * width; ++i) {
      float* out = scratch + i * count;
      tolerantly(fine.at(i % width, std::min(2 * y + i / width, fine.size.height - 1)), count,
                 [=](int d, float score) { out[d] = score; });
    }
    for (int x = 0; x < coarse.size.width; ++x) {
      const float *left = scratch + 2 * x * count, *right = left + (2 * x + 1 < width) * count;
      float* mean = coarse.at(x, y);
#pragma omp simd
      for (int d = 0; d < count; ++d)
        mean[d] = 0.25f * (left[d] + right[d] + left[width * count + d] + right[width * count + d]);
    }
  }
}

// Leaves each cell's beliefs as how far they fall short of its best, up to the jump penalty.
WILDSPLAT_VECTORISED void truncate(float* beliefs, int cells, int count) {
  for (int cell = 0; cell < cells; ++cell, beliefs += count) {
    const float best = highest(beliefs, count);
#pragma omp simd
    for (int d = 0; d < count; ++d) beliefs[d] = larger(beliefs[d] - best, -kJumpPenalty);
  }
}

// What each cell of row `y` tells its neighbours, having heard the coarser level.
WILDSPLAT_VECTORISED void speak(Level scores, Level coarse, int y, float strength,
                                float* __restrict scratch, float* __restrict messages) {
  const int count = scores.count, width = scores.size.width;
  for (int x = 0; x < width; ++x) {
    const Bilinear at(coarse.size, scores.size.u(x), scores.size.v(y));
    const float *own = scores.at(x, y), *a = coarse.at(at.corner, 0), *b = a + at.right * count;
    const float *c = a + at.down * count, *e = c + at.right * count;
    const float lower = strength * at.along, upper = strength - lower, left = 1 - at.across;
    float* belief = scratch + x * count;
#pragma omp simd
    for (int d = 0; d < count; ++d) {
      belief[d] = own[d] + upper * (left * a[d] + at.across * b[d]) +
                  lower * (left * c[d] + at.across * e[d]);
    }
  }
  truncate(scratch, width, count);
  for (int x = 0; x < width; ++x) {
    float* out = messages + x * count;
    tolerantly(scratch + x * count, count, [=](int d, float score) { out[d] = score; });
  }
}

// `messages` are three rows, each with a cell of zeros at either end.
WILDSPLAT_VECTORISED void listen(const float* scores, const float* messages, int width, int count,
                                 float strength, float* __restrict scratch, float* beliefs) {
  const int stride = (width + 2) * count;
#pragma omp simd
  for (int i = 0; i < stride; ++i)
    scratch[i] = messages[i] + messages[stride + i] + messages[2 * stride + i];
#pragma omp simd
  for (int i = 0; i < width * count; ++i)
    beliefs[i] =
        scores[i] + strength / 9 * (scratch[i] + scratch[count + i] + scratch[2 * count + i]);
}

// Calls use(y, beliefs) for each row. It may then overwrite that row of `scores`.
template <typename Use>
void pass_messages(Level scores, Level coarse, float strength, float* scratch, Use use) {
  const auto [width, height] = scores.size;
  const int count = scores.count, stride = (width + 2) * count;
  std::vector<float> messages(3 * stride), beliefs(width * count);
  for (int y = 0; y <= height; ++y) {
    float* latest = &messages[y % 3 * stride];
    if (y < height) {
      speak(scores, coarse, y, strength, scratch, latest + count);
    } else {
      std::fill_n(latest, stride, 0.f);
    }
    if (y == 0) continue;
    listen(scores.at(0, y - 1), messages.data(), width, count, strength, scratch, beliefs.data());
    truncate(beliefs.data(), width, count);
    use(y - 1, beliefs);
  }
}

// The first hypothesis of each cell whose truncated belief is 0.
WILDSPLAT_VECTORISED void find_best(const float* beliefs, int cells, int count, int* best) {
  for (int cell = 0; cell < cells; ++cell, beliefs += count) {
    int first = count - 1;
#pragma omp simd reduction(min : first)
    for (int d = 0; d < count; ++d) {
      const int own = beliefs[d] == 0 ? d : count;
      first = own < first ? own : first;
    }
    best[cell] = first;
  }
}

}  // namespace

Matches find_peaks(Array<float> volume, const Sweep& sweep) {
  const Level finest = level_of(volume);
  const int count = finest.count, width = finest.size.width;
  const auto [levels, strength, pull] = count > kBatch ? kWide : kNarrow;
  std::vector<float> prior(count), scratch((2 * width + 2) * count);
  for (int d = 0; d < count; ++d) prior[d] = -pull * std::abs(float(d) / float(count - 1) - 0.5f);
  for (float* cell = volume.begin(); pull > 0 && cell < volume.end(); cell += count) {
    for (int d = 0; d < count; ++d) cell[d] += prior[d];
  }

  std::vector<Array<float>> pyramid = {volume};
  for (int level = 0; level < levels; ++level) {
    const Level fine = level_of(pyramid[level]);
    pyramid.emplace_back(Shape{(fine.size.height + 1) / 2, (fine.size.width + 1) / 2, count});
    halve(fine, level_of(pyramid.back()), scratch.data());
  }
  truncate(pyramid.back().data(), level_of(pyramid.back()).size.area(), count);
  for (int level = levels - 1; level > 0; --level) {
    const Level scores = level_of(pyramid[level]);
    pass_messages(scores, level_of(pyramid[level + 1]), strength, scratch.data(),
                  [&](int y, const auto& beliefs) { std::ranges::copy(beliefs, scores.at(0, y)); });
  }

  const Size cells = size_of(sweep.surface) / 2;
  Matches matches{Map(cells.shape(), 0), Map(cells.shape(), 0)};
  const Map surface = resized(sweep.surface, cells);
  std::vector<int> best(width);
  const auto place_peaks = [&](int y, const std::vector<float>& beliefs) {
    find_best(beliefs.data(), width, count, best.data());
    for (int x = 0; x < width; ++x) {
      float total = 0, scale = 0, offset = 0, score = 0;
      for (int d = std::max(best[x] - 2, 0); d <= std::min(best[x] + 2, count - 1); ++d) {
        const float belief = beliefs[x * count + d];
        const float weight =
            (std::abs(d - best[x]) == 2 ? 0.5f : 1) * std::exp(kSharpness * belief);
        total += weight;
        scale += weight * sweep.scales[d];
        offset += weight * sweep.offsets[d];
        score += weight * (finest.at(x, y)[d] - prior[d]);
      }
      const int cell = (cells.height - finest.size.height + y) * width + x;
      matches.inverse_depth[cell] = (surface[cell] * scale + offset) / total;
      matches.score[cell] = score / total;
    }
  };
  pass_messages(finest, level_of(pyramid[1]), strength, scratch.data(), place_peaks);
  return matches;
}

}  // namespace wildsplat
