#include "one_pass/witnesses.h"

#include <cstring>

#include "core/vectorised.h"
#include "image/tokens.h"

namespace wildsplat {
namespace {

constexpr float kWellBehind = 1.25f;  // times a point's depth
constexpr float kSameThing = 0.75f;   // likeness of tokens
constexpr float kNoGap = std::numeric_limits<float>::infinity();
constexpr int kBatch = Witnesses::kBatch;
using Floats = Witnesses::Lanes<float>;
using Ints = Witnesses::Lanes<int>;

static_assert(Surface::kPasserBy + 1 == Surface::kLying, "so that one can confirm another");

// Sets the gap of each point that `surface` is near enough to, and of a kind to confirm.
WILDSPLAT_VECTORISED void look_up(const Witnesses::Points& points, const Projection& project,
                                  const Surface& surface, float tolerance, Floats& gaps,
                                  Ints& seen_through) {
  const auto [width, height] = size_of(surface.kinds);
  const float columns = float(width), rows = float(height);
  const int stride = width;
  std::array<float, 12> p;
  for (int k = 0; k < 12; ++k)
    p[k] = k % 4 < 3 ? project.linear(k / 4, k % 4) : project.shift[k / 4];

  Floats there, across, along;  // `there` is the point's inverse depth, or 0 outside the picture
  Ints corners, nearest;
#pragma omp simd
  for (int i = 0; i < kBatch; ++i) {
    const float a = points.u[i], b = points.v[i], d = points.inverse_depth[i];
    const float z = p[8] * a + p[9] * b + p[10] + p[11] * d, scale = 1 / larger(z, 1e-6f);
    const float x = (p[0] * a + p[1] * b + p[2] + p[3] * d) * scale * columns;
    const float y = (p[4] * a + p[5] * b + p[6] + p[7] * d) * scale * rows;
    const bool inside = (z > 1e-6f) & (x > 0) & (x < columns) & (y > 0) & (y < rows);
    there[i] = inside ? d * scale : 0;
    const float right = smaller(larger(x - 0.5f, 0), columns - 1);
    const float down = smaller(larger(y - 0.5f, 0), rows - 1);
    const int column = int(smaller(right, columns - 2)), row = int(smaller(down, rows - 2));
    across[i] = right - float(column), along[i] = down - float(row);
    corners[i] = row * stride + column;
    nearest[i] = int(down + 0.5f) * stride + int(right + 0.5f);
  }

  std::array<float, 2 * kBatch> tops, lows;
  Ints kinds;
  const float* depths = surface.inverse_depth.data();
  const uint8_t* their_kinds = surface.kinds.data();
  for (int i = 0; i < kBatch; ++i) {
    std::memcpy(&tops[2 * i], depths + corners[i], 2 * sizeof(float));
    std::memcpy(&lows[2 * i], depths + corners[i] + stride, 2 * sizeof(float));
    kinds[i] = their_kinds[nearest[i]];
  }

#pragma omp simd
  for (int i = 0; i < kBatch; ++i) {
    const float a = tops[2 * i], b = tops[2 * i + 1], c = lows[2 * i], d = lows[2 * i + 1];
    const float top = a + across[i] * (b - a), low = c + across[i] * (d - c);
    const float gap = (top + along[i] * (low - top)) / there[i] - 1;
    const float most = larger(larger(a, b), larger(c, d));
    const float behind = kinds[i] >= Surface::kLying ? kWellBehind * most : kNoGap;
    seen_through[i] += behind < there[i];
    const int passing = points.kinds[i] == Surface::kPasserBy;
    const float allowed = kinds[i] + passing >= Surface::kLying ? tolerance : 0;
    gaps[i] = std::abs(gap) < allowed ? gap : kNoGap;
  }
}

// Sorts the last of `count` gaps in among the others, for each point.
WILDSPLAT_VECTORISED void sort_in(Floats* gaps, size_t count, Ints& confirmed) {
  Floats latest = gaps[count - 1];
#pragma omp simd
  for (int i = 0; i < kBatch; ++i) confirmed[i] += latest[i] < kNoGap;
  for (size_t k = 0; k + 1 < count; ++k) {
#pragma omp simd
    for (int i = 0; i < kBatch; ++i) {
      const float earlier = gaps[k][i];
      gaps[k][i] = smaller(earlier, latest[i]);
      latest[i] = larger(earlier, latest[i]);
    }
  }
  gaps[count - 1] = latest;
}

}  // namespace

Witnesses::Witnesses(const Views& views, const std::vector<Surface>& surfaces, int index)
    : view_(views[index]) {
  for (const int j : view_.neighbours)
    others_.emplace_back(&views[j], &surfaces[j], views[j].camera.from(view_.camera));
}

const Witnesses::Testimony& Witnesses::ask(const Points& points, float tolerance) {
  testimony_.gaps.assign(1, {});
  testimony_.confirmed.fill(1);
  testimony_.seen_through.fill(0);
  const bool any_passer_by = std::ranges::count(points.kinds, Surface::kPasserBy) > 0;
  for (const auto& [other, surface, project] : others_) {
    Floats& gaps = testimony_.gaps.emplace_back();
    look_up(points, project, *surface, tolerance, gaps, testimony_.seen_through);
    // Anyone who stands near a surface is at its depth, but only a statue looks the same again.
    for (int i = 0; any_passer_by && i < points.count; ++i) {
      if (points.kinds[i] != Surface::kPasserBy || gaps[i] == kNoGap) continue;
      const Sight here{points.u[i], points.v[i], points.inverse_depth[i]};
      if (!(likeness(view_, here, *other, project(here)) > kSameThing)) gaps[i] = kNoGap;
    }
    sort_in(testimony_.gaps.data(), testimony_.gaps.size(), testimony_.confirmed);
  }
  return testimony_;
}

}  // namespace wildsplat
