// The gradient of solid depth. The median keeps the transmittance at its level, so it moves by the
// change in ln(transmittance / level) there over the attenuation there. One walk through the splats
// adds up the attenuation, and a second hands out the gradient.
#pragma once

#include "render/cpu/blend_backward-inl.h"
#include "render/cpu/solid-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

struct MedianPixels {
  Float transmittance, depth;
  Float attenuation, odds, odds_over_width;  // sums over the splats
  Float d_log_transmittance;                 // at the median
  Float level_share;                         // d ln(level) / d ln(final transmittance)
};

// One splat at the medians of one vector of pixels.
struct AtMedian {
  Sample sample;
  Peak peak;
  Float offset, odds, attenuation;  // odds is G / (1 - G) / 2
};

// Calls body(vector's pixels, the splat there), and lets the light through the splat.
WILDSPLAT_INLINE void for_each_median(const Region& region, const Tile& tile, const Visit& visit,
                                      MedianPixels* pixels, const auto& body) {
  const splat::Footprint<float> footprint = visit.splat->footprint;
  const splat::Solid<float> solid = region.solids[visit.splat - region.splats];
  const Sampler sampler(footprint, tile);
  for_each_vector(visit.blocks, [&](int64_t vector) {
    MedianPixels& p = pixels[vector];
    const Sample sample = sampler.at(vector, p.transmittance);
    const Peak peak(footprint, solid, tile, vector);
    const auto [offset, gaussian] =
        slice({sample.alpha, peak.stretch * footprint.depth, solid.inverse_width}, p.depth);
    const Float odds = 0.5f * gaussian / (1.f - gaussian);
    body(p, AtMedian{sample, peak, offset, odds, odds * abs(offset) * solid.inverse_width});
    p.transmittance = p.transmittance - sample.alpha * p.transmittance;
  });
}

// Between the two walks.
WILDSPLAT_INLINE void divide_by_attenuation(Float d_depth, MedianPixels& p) {
  // The attenuation vanishes at a lone Gaussian's peak and between two surfaces, where the true
  // gradient has no bound. It counts as at least this much for each width of the Gaussians there.
  constexpr float kMinAttenuation = 0.01f;
  const Float left = p.transmittance;
  const Float least = kMinAttenuation * (1.f - left) * p.odds_over_width / p.odds;
  const Ints moves = (0.f < p.odds_over_width) & (splat::kNear * 1.00001f < p.depth);
  p.d_log_transmittance = select(moves, d_depth / max(p.attenuation, least), 0.f);
  p.level_share = select(0.5f < median_level(left), left / (1.f + left), 0.f);
}

inline void solid_region_backward(const splat::View& view, const Region& region,
                                  const ConstPlanes& frame, const float* d_depths,
                                  SplatSums* sums) {
  for_each_tile(view, region, [&](const Tile tile) {
    MedianPixels pixels[kTileVectors] = {};
    for (int i = 0; i < kTileVectors; ++i) {
      Float depth;
      tile.read<1>(i, frame.depth, &depth);
      pixels[i].depth = select(0.f < depth, depth, 0.f);
      pixels[i].transmittance = tile.initial_transmittance(i);
    }
    for_each_splat(region, tile, pixels, [&, tile](const Visit& visit) {
      const float inverse_width = region.solids[visit.splat - region.splats].inverse_width;
      for_each_median(region, tile, visit, pixels, [=](MedianPixels& p, const AtMedian& at) {
        p.attenuation += at.attenuation;
        p.odds += at.odds;
        p.odds_over_width += at.odds * inverse_width;
      });
    });
    for (int i = 0; i < kTileVectors; ++i) {
      Float d_depth;
      tile.read<1>(i, d_depths, &d_depth);
      divide_by_attenuation(d_depth, pixels[i]);
      pixels[i].transmittance = tile.initial_transmittance(i);
    }
    for_each_splat(region, tile, pixels, [&, tile](const Visit& visit) {
      const float depth = visit.splat->footprint.depth;
      splat::SplatGradient<Float> d{};
      splat::SolidGradient<Float> d_solid{};
      for_each_median(region, tile, visit, pixels, [&](const MedianPixels& p, const AtMedian& at) {
        const auto [across, down, alpha] = at.sample;
        const Float whole = alpha / (1.f - alpha), stretch = at.peak.stretch;
        const Float by_alpha =
            select(at.offset < 0.f, -at.odds, at.odds - whole) + whole * p.level_share;
        add_moments(select(alpha < splat::kMaxAlpha, p.d_log_transmittance * by_alpha, 0.f), across,
                    down, d);
        const Float d_depth = p.d_log_transmittance * at.attenuation * stretch;
        const Float e = select(stretch < splat::kFarthestPeak, d_depth * stretch * depth, 0.f);
        d.depth += d_depth;
        d_solid.e += e;
        d_solid.slope_x += e * at.peak.dx;
        d_solid.slope_y += e * at.peak.dy;
        d_solid.log_width += p.d_log_transmittance * at.odds * at.offset * abs(at.offset);
      });
      accumulate(sums[visit.position], d, d_solid.e, d_solid.slope_x, d_solid.slope_y,
                 d_solid.log_width);
    });
  });
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
