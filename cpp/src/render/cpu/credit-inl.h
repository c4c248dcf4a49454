// Draws a tile in grey and takes its gradient straight away. See render/credit.h.
#pragma once

#include "render/cpu/blend_backward-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

// Light starts this dim, so that a pixel is finished once a hundredth of it is left.
constexpr float kFirstLight = splat::kMinTransmittance / 0.01f;
constexpr float kBackground = 0.5f;

struct CreditPixels {
  Float transmittance;
  Float behind;         // the brightness that is still to be drawn
  Float weight, error;  // the error is weighted too
};

WILDSPLAT_INLINE float brightness_of(const Splat& splat) {
  return (splat.color.x + splat.color.y + splat.color.z) * (1.f / 3);
}

// For each tile of the region, by rows: how many splats it takes to pass its last judged one.
struct JudgedReach {
  static constexpr int kColumns = kRegion / kTileWidth;
  int64_t counts[kRegion / kTileHeight * kColumns] = {};

  WILDSPLAT_INLINE JudgedReach(const Region& region, int64_t judged) {
    for (int64_t i = 0; i < region.count; ++i) {
      if (region.order[i] >= judged) continue;
      for (int y = region.first_y[i] / kTileHeight; y <= region.last_y[i] / kTileHeight; ++y) {
        for (int x = region.first_x[i] / kTileWidth; x <= region.last_x[i] / kTileWidth; ++x)
          counts[y * kColumns + x] = i + 1;
      }
    }
  }
};

WILDSPLAT_INLINE void credit_splat(const Visit& visit, const Tile& tile, CreditPixels* pixels,
                                   SplatSums& out) {
  const splat::Footprint<float>& f = visit.splat->footprint;
  const Sampler sampler(f, tile);
  const Float colour = brightness_of(*visit.splat);
  Float share = 0.f, error = 0.f, absolute = 0.f;
  splat::SplatGradient<Float> d{};
  for_each_vector(visit.blocks, [&](int64_t vector) {
    CreditPixels& p = pixels[vector];
    const auto [across, down, alpha] = sampler.at(vector, p.transmittance);
    const Float weight = alpha * p.transmittance, own = weight * colour;
    p.behind = p.behind - own;
    p.transmittance = p.transmittance - weight;
    add_moments(p.error * (own - p.behind * (alpha / (1.f - alpha))), across, down, d);
    share += weight * p.weight;
    error += weight * p.error;
    absolute += weight * abs(p.error);
  });
  // The low-pass filter's part of the footprint does not grow with the Gaussian.
  constexpr float kWhole = 1 / splat::kHalfLog2E, kFixed = splat::kLowPass * kWhole * kWhole;
  const Float size = d.across_across * (kWhole - kFixed * (f.xx * f.xx + f.xy * f.xy)) -
                     d.across_down * (2 * kFixed * f.xy * f.yy) +
                     d.down_down * (kWhole - kFixed * f.yy * f.yy);
  add_lane_sums(out, share, error, absolute, d.h, size);
}

inline void credit_region(const splat::View& view, const Region& region, int64_t judged,
                          const float* brightness, const float* weights, SplatSums* sums) {
  const JudgedReach reach(region, judged);
  for_each_tile(view, region, [&](const Tile tile) {
    Region front = region;
    front.count = reach.counts[(tile.top - region.top) / kTileHeight * reach.kColumns +
                               (tile.left - region.left) / kTileWidth];
    if (front.count == 0) return;

    CreditPixels pixels[kTileVectors];
    for (int i = 0; i < kTileVectors; ++i)
      pixels[i] = {kFirstLight * tile.initial_transmittance(i), 0.f, 0.f, 0.f};
    for_each_splat(region, tile, pixels, [&pixels, tile](const Visit& visit) {
      const Sampler sampler(visit.splat->footprint, tile);
      const Float colour = brightness_of(*visit.splat);
      for_each_vector(visit.blocks, [&](int64_t vector) {
        CreditPixels& p = pixels[vector];
        const Float weight = sampler.at(vector, p.transmittance).alpha * p.transmittance;
        p.transmittance = p.transmittance - weight;
        p.behind += weight * colour;
      });
    });

    for (int i = 0; i < kTileVectors; ++i) {
      CreditPixels& p = pixels[i];
      Float wanted, weight;
      tile.read<1>(i, brightness, &wanted);
      tile.read<1>(i, weights, &weight);
      // What a finished pixel leaves undrawn is most likely of its own colour.
      const Float left = p.transmittance;
      p.behind +=
          left * select(splat::kMinTransmittance < left, kBackground, p.behind * (1 / kFirstLight));
      p.weight = weight * (1 / kFirstLight);
      p.error = p.weight * (min(p.behind * (1 / kFirstLight), 1.f) - wanted);
      p.transmittance = kFirstLight * tile.initial_transmittance(i);
    }
    for_each_splat(front, tile, pixels, [&pixels, tile, sums](const Visit& visit) {
      credit_splat(visit, tile, pixels, sums[visit.position]);
    });
  });
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
