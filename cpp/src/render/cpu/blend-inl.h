// Composites a region's splats into the frame.
#pragma once

#include "render/cpu/solid-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

struct BlendedPixels {
  Float transmittance, rgb[3], depth;
};

template <DepthMode Mode>
WILDSPLAT_INLINE void write_pixels(const Tile& tile, int vector, const BlendedPixels& pixels,
                                   const float* background, const Planes& frame) {
  Float rgb[3];
  for (int k = 0; k < 3; ++k)
    rgb[k] = min(pixels.rgb[k] + pixels.transmittance * background[k], 1.f);
  const Float alpha = 1.f - pixels.transmittance;
  const Float depth =
      select(0.f < alpha, Mode == DepthMode::kMean ? pixels.depth / alpha : pixels.depth,
             __builtin_nanf(""));
  tile.write<3>(vector, rgb, frame.rgb);
  tile.write<1>(vector, &depth, frame.depth);
  tile.write<1>(vector, &alpha, frame.alpha);
}

template <DepthMode Mode>
void blend_region(const splat::View& view, const Region& region, const float* background,
                  const SolidRoom& room, const Planes& frame) {
  for_each_tile(view, region, [&](const Tile tile) {
    BlendedPixels pixels[kTileVectors];
    for (int i = 0; i < kTileVectors; ++i) {
      pixels[i] = {tile.initial_transmittance(i), {0.f, 0.f, 0.f}, 0.f};
    }
    DrawnSplats drawn(region, room.drawn);
    for_each_splat(region, tile, pixels, [&pixels, &drawn, tile](const Visit& visit) {
      if constexpr (Mode == DepthMode::kSolid) drawn.add(visit);
      const Splat& splat = *visit.splat;
      const Sampler sampler(splat.footprint, tile);
      const Float rgb[] = {splat.color.x, splat.color.y, splat.color.z};
      const Float depth = splat.footprint.depth;
      for_each_vector(visit.blocks, [&](int64_t vector) {
        BlendedPixels& p = pixels[vector];
        const Float weight = sampler.at(vector, p.transmittance).alpha * p.transmittance;
        if constexpr (Mode == DepthMode::kMean) p.depth += weight * depth;
        if constexpr (Mode == DepthMode::kMedian) {
          p.depth = select((0.5f < p.transmittance) & (0.f < weight), depth, p.depth);
        }
        p.transmittance = p.transmittance - weight;
        for (int k = 0; k < 3; ++k) p.rgb[k] += weight * rgb[k];
      });
    });
    for (int i = 0; i < kTileVectors; ++i) {
      if constexpr (Mode == DepthMode::kSolid) {
        pixels[i].depth = solid_depth(drawn, tile, i, pixels[i].transmittance, room.layers);
      }
      write_pixels<Mode>(tile, i, pixels[i], background, frame);
    }
  });
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
