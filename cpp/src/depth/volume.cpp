#include "depth/volume.h"

#include <cmath>
#include <vector>

#include "core/vectorised.h"
#include "image/resample.h"

namespace wildsplat {
namespace {

constexpr float kNoise = 0.01f;
constexpr float kFlatness = 36 * 0.02f;  // the energy of a window that says little

// Over some pixels, for each hypothesis of a batch.
struct alignas(64) Sums {
  float product[kBatch], energy[kBatch];
};

// The energy of the reference in each cell's window.
Map window_energy(const Map& reference) {
  const Size size = size_of(reference), cells = size / 2;
  const int stride = cells.width + 2;
  Map own({cells.height + 2, stride}, 0), energy(cells.shape());
  for (int y = 0; y < cells.height; ++y) {
    const float *top = &reference[2 * y * size.width], *low = top + size.width;
    for (int x = 0; x < cells.width; ++x) {
      own[(y + 1) * stride + x + 1] = top[2 * x] * top[2 * x] + top[2 * x + 1] * top[2 * x + 1] +
                                      low[2 * x] * low[2 * x] + low[2 * x + 1] * low[2 * x + 1];
    }
  }
  for (int y = 0; y < cells.height; ++y) {
    for (int x = 0; x < cells.width; ++x) {
      float total = 0;
      for (int k = 0; k < 9; ++k) total += own[(y + k / 3) * stride + x + k % 3];
      energy[y * cells.width + x] = total;
    }
  }
  return energy;
}

// One batch of hypotheses on its way down the rows.
struct Batch {
  Size size;
  const float *reference, *surface, *energy, *scales, *offsets;
};

// The sums of each cell in one row, and 0 for those in no window with anything to match.
WILDSPLAT_VECTORISED void sum_cells(const Batch& batch, const Texels& source, int row,
                                    int* __restrict places, Sums* __restrict sums) {
  const int width = batch.size.width, columns = int(source.values.dim(1));
  const float last_x = float(columns - 1), last_y = float(source.values.dim(0) - 1);
  const std::array<float, 12> p = source.projection;
  const float *energy = batch.energy + row * (width / 2), *texels = source.values.data();
  const float per_column = 1 / float(width);
  for (int below = 0; below < 2; ++below) {
    const float v = batch.size.v(2 * row + below),
                *surface = batch.surface + (2 * row + below) * width;
    const float x0 = p[1] * v + p[2], y0 = p[5] * v + p[6], z0 = p[9] * v + p[10];
    for (int column = 0; column < width; ++column) {
      if (energy[column / 2] == 0) continue;
      const float u = (float(column) + 0.5f) * per_column, middle = surface[column];
      const float x = p[0] * u + x0, y = p[4] * u + y0, z = p[8] * u + z0;
      int* place = places + (2 * column + below) * kBatch;
#pragma omp simd
      for (int d = 0; d < kBatch; ++d) {
        const float inverse_depth = middle * batch.scales[d] + batch.offsets[d];
        const float scale = 1 / larger(z + p[11] * inverse_depth, 1e-9f);
        place[d] = int(smaller(larger((y + p[7] * inverse_depth) * scale, 0), last_y)) * columns +
                   int(smaller(larger((x + p[3] * inverse_depth) * scale, 0), last_x));
      }
    }
  }
  const float *top = batch.reference + 2 * row * width, *low = top + width;
  for (int cell = 0; cell < width / 2; ++cell, top += 2, low += 2, places += 4 * kBatch) {
    if (energy[cell] == 0) {
      sums[cell] = {};
      continue;
    }
#pragma omp simd
    for (int d = 0; d < kBatch; ++d) {
      const float a = texels[places[d]], b = texels[places[kBatch + d]];
      const float c = texels[places[2 * kBatch + d]], e = texels[places[3 * kBatch + d]];
      sums[cell].product[d] = (a * top[0] + b * low[0]) + (c * top[1] + e * low[1]);
      sums[cell].energy[d] = (a * a + b * b) + (c * c + e * e);
    }
  }
}

// `rows` are three rows of `count` cells, and `columns` has room for one with a zero at each end.
WILDSPLAT_VECTORISED void score_windows(const Sums* rows, const float* energy, int count,
                                        float weight, int stride, Sums* __restrict columns,
                                        float* __restrict scores) {
  for (int x = 0; x < count; ++x) {
    const Sums &a = rows[x], &b = rows[count + x], &c = rows[2 * count + x];
#pragma omp simd
    for (int d = 0; d < kBatch; ++d) {
      columns[x + 1].product[d] = a.product[d] + b.product[d] + c.product[d];
      columns[x + 1].energy[d] = a.energy[d] + b.energy[d] + c.energy[d];
    }
  }
  for (int x = 0; x < count; ++x, scores += stride) {
    if (energy[x] == 0) continue;
    const Sums &a = columns[x], &b = columns[x + 1], &c = columns[x + 2];
    const float own = (energy[x] + kFlatness) / weight;
#pragma omp simd
    for (int d = 0; d < kBatch; ++d) {
      const float product = larger(a.product[d] + b.product[d] + c.product[d], 0);
      // Squaring lets a source that sees the surface outvote several that do not.
      scores[d] +=
          product * product / (own * (a.energy[d] + b.energy[d] + c.energy[d] + kFlatness));
    }
  }
}

}  // namespace

Map contrast_features(const Map& view) {
  const Size size = size_of(view);
  const int area = size.area();
  Map detail = smoothed(view.slice(0), 1.22f), energy(size.shape());
  for (int i = 0; i < area; ++i) {
    detail[i] = view[i] - detail[i];
    energy[i] = detail[i] * detail[i];
  }
  energy = resized(smoothed(resized(energy, size / 2), 0.94f), size);
  for (int i = 0; i < area; ++i)
    detail[i] *= view[area + i] / std::sqrt(energy[i] + kNoise * kNoise);
  return detail;
}

Texels::Texels(const Map& features, const std::array<float, 12>& to_source)
    : projection(to_source) {
  const int width = 2 * size_of(features).width, height = 2 * size_of(features).height;
  values = resized(features, {width, height});
  for (int x = 0; x < width; ++x) values[x] = values[(height - 1) * width + x] = 0;
  for (int y = 0; y < height; ++y) values[y * width] = values[y * width + width - 1] = 0;
  for (int k = 0; k < 8; ++k) projection[k] *= float(k < 4 ? width : height);
}

void add_scores(const Map& reference, const Texels& source, const Sweep& sweep, float weight,
                Array<float>& volume) {
  const Size size = size_of(reference), cells = size / 2;
  const int count = int(volume.dim(2)), first = cells.height - int(volume.dim(0));
  const Map energy = window_energy(reference);
  std::vector<int> places(4 * kBatch * cells.width);
  std::vector<Sums> rows(3 * cells.width), columns(cells.width + 2);
  for (int d = 0; d < count; d += kBatch) {
    const Batch batch{size,          reference.data(), sweep.surface.data(),
                      energy.data(), &sweep.scales[d], &sweep.offsets[d]};
    for (int row = first - 1; row <= cells.height; ++row) {
      Sums* latest = &rows[(row + 1) % 3 * cells.width];
      if (row >= 0 && row < cells.height) {
        sum_cells(batch, source, row, places.data(), latest);
      } else {
        std::fill_n(latest, cells.width, Sums{});
      }
      if (row <= first) continue;
      score_windows(rows.data(), &energy[(row - 1) * cells.width], cells.width, weight, count,
                    columns.data(), &volume[int64_t(row - 1 - first) * cells.width * count + d]);
    }
  }
}

}  // namespace wildsplat
