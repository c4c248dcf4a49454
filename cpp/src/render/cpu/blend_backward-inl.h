// The gradient of compositing. It walks from front to back, as the forward pass does: what lies
// behind a splat is the finished frame less what has been drawn so far.
#pragma once

#include "render/cpu/tile-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

struct GradientPixels {
  Float transmittance;
  Float behind;             // the share of the linearised loss that is still to be drawn
  Float d_rgb[3], d_depth;  // with respect to the weighted sums
};

WILDSPLAT_INLINE GradientPixels read_pixels(const Tile& tile, int vector, const ConstPlanes& frame,
                                            const ConstPlanes& gradient) {
  GradientPixels p{tile.initial_transmittance(vector), 0.f, {}, {}};
  Float rgb[3], depth, alpha, d_depth, d_alpha;
  tile.read<3>(vector, frame.rgb, rgb);
  tile.read<1>(vector, frame.alpha, &alpha);
  tile.read<1>(vector, gradient.depth ? frame.depth : nullptr, &depth);
  tile.read<3>(vector, gradient.rgb, p.d_rgb);
  tile.read<1>(vector, gradient.depth, &d_depth);
  tile.read<1>(vector, gradient.alpha, &d_alpha);
  for (int k = 0; k < 3; ++k) {
    p.d_rgb[k] = select(rgb[k] < 1.f, p.d_rgb[k], 0.f);
    p.behind += p.d_rgb[k] * rgb[k];
  }
  // The frame's depth is the weighted sum over alpha.
  p.d_depth = select(0.f < alpha, d_depth / alpha, 0.f);
  p.behind += select(0.f < alpha, p.d_depth * depth, 0.f) - (1.f - alpha) * d_alpha;
  return p;
}

// Leaves the sum of the lanes of sums[i] as the i-th float of `sums`. It first adds within groups
// of four lanes, since shuffles between them are several times slower.
template <int Count, int Width = kLanes>
WILDSPLAT_INLINE void sum_lanes(Float* sums) {
  if constexpr (Width > 1) {
    constexpr bool kWithin = 4 * Width > kLanes;
    constexpr auto kFirst = [](int lane) {
      const int group = lane / 4, k = lane % 4;
      return kWithin ? k / 2 * kLanes + 4 * group + k % 2 * 2 : 8 * group + k;
    };
    constexpr auto kSecond = [](int lane) { return decltype(kFirst)()(lane) + (kWithin ? 1 : 4); };
    for (int i = 0; i < Count; i += 2) {
      const Float pair[] = {sums[i], i + 1 < Count ? sums[i + 1] : Float(0.f)};
      sums[i / 2] = pick<2, kFirst>(pair) + pick<2, kSecond>(pair);
    }
    sum_lanes<(Count + 1) / 2, Width / 2>(sums);
  }
}

WILDSPLAT_INLINE void add_moments(Float h, Float across, Float down,
                                  splat::SplatGradient<Float>& d) {
  d.h += h;
  d.across += h * across;
  d.down += h * down;
  d.across_across += h * across * across;
  d.across_down += h * across * down;
  d.down_down += h * down * down;
}

// Adds the sum of the lanes of each of `values` to its place in `out`.
WILDSPLAT_INLINE void add_lane_sums(SplatSums& out, auto... values) {
  constexpr int kCount = sizeof...(values);
  Float sums[] = {values...};
  sum_lanes<kCount>(sums);
  for (int i = 0; i < kCount; i += kLanes) {
    const Float total = load(out.values + i) + sums[i / kLanes];
    std::memcpy(out.values + i, &total.lanes, sizeof total);
  }
}

// Adds up the lanes of `d`, and then of any `more`.
WILDSPLAT_INLINE void accumulate(SplatSums& out, const splat::SplatGradient<Float>& d,
                                 auto... more) {
  add_lane_sums(out, d.h, d.across, d.down, d.across_across, d.across_down, d.down_down, d.color.x,
                d.color.y, d.color.z, d.depth, more...);
}

inline void blend_region_backward(const splat::View& view, const Region& region,
                                  const ConstPlanes& frame, const ConstPlanes& gradient,
                                  SplatSums* sums) {
  for_each_tile(view, region, [&](const Tile tile) {
    GradientPixels pixels[kTileVectors];
    for (int i = 0; i < kTileVectors; ++i) pixels[i] = read_pixels(tile, i, frame, gradient);
    for_each_splat(region, tile, pixels, [&pixels, tile, sums](const Visit& visit) {
      const Splat& splat = *visit.splat;
      const Sampler sampler(splat.footprint, tile);
      const splat::Vec3<Float> color{splat.color.x, splat.color.y, splat.color.z};
      const Float depth = splat.footprint.depth;
      splat::SplatGradient<Float> d{};
      for_each_vector(visit.blocks, [&](int64_t vector) {
        GradientPixels& p = pixels[vector];
        const auto [across, down, alpha] = sampler.at(vector, p.transmittance);
        const splat::Vec3<Float> d_rgb{p.d_rgb[0], p.d_rgb[1], p.d_rgb[2]};
        const Float weight = alpha * p.transmittance, odds = alpha / (1.f - alpha);
        const Float own = weight * (dot(d_rgb, color) + p.d_depth * depth);
        const Float behind = p.behind - own;
        const Float h = select(alpha < splat::kMaxAlpha, own - behind * odds, 0.f);
        add_moments(h, across, down, d);
        d.color = d.color + scaled(d_rgb, weight);
        d.depth += p.d_depth * weight;
        p.transmittance = p.transmittance - weight;
        p.behind = behind;
      });
      accumulate(sums[visit.position], d);
    });
  });
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
