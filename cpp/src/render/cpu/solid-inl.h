// Finds the depth at which a tile's splats, as stochastic solids, have stopped half of the light.
#pragma once

#include "render/cpu/tile-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

// One splat along the rays of one vector of pixels, in the terms of solid_math.h.
struct Layer {
  Float alpha, peak, inverse_width;
};
static_assert(sizeof(Layer) <= sizeof(LayerRoom));

// A layer at one depth.
struct Slice {
  Float offset;  // from the peak, in widths
  Float gaussian;
};

WILDSPLAT_INLINE Slice slice(const Layer& layer, Float depth) {
  const Float offset = splat::clamp((depth - layer.peak) * layer.inverse_width, -8, 8);
  return {offset, layer.alpha * exp2(offset * offset * -splat::kHalfLog2E)};
}

// Where a splat's Gaussian peaks on the rays of one vector of pixels.
struct Peak {
  Float dx, dy;   // from the splat's centre
  Float stretch;  // the peak's z over the centre's

  WILDSPLAT_INLINE Peak(const splat::Footprint<float>& f, const splat::Solid<float>& solid,
                        const Tile& tile, int64_t vector)
      : dx(load(kTables.lane_x) + (float(tile.left) + kTables.x[vector] - f.u)),
        dy(load(kTables.lane_y) + (float(tile.top) + kTables.y[vector] - f.v)),
        stretch(1.f /
                max(1.f - dx * solid.slope_x - dy * solid.slope_y, 1 / splat::kFarthestPeak)) {}
};

// The transmittance at the median. A ray that keeps half of its light never reaches a half, and
// gets the median of the light that is stopped.
WILDSPLAT_INLINE Float median_level(Float final_transmittance) {
  return select(final_transmittance < 0.5f, 0.5f, (1.f + final_transmittance) * 0.5f);
}

// The splats that a tile drew, so that each vector of pixels can go through its own again.
class DrawnSplats {
 public:
  WILDSPLAT_INLINE DrawnSplats(const Region& region, DrawnWord* words)
      : splats_(region.splats), solids_(region.solids), words_(words) {}

  WILDSPLAT_INLINE void add(const Visit& visit) {
    DrawnWord& word = words_[count_ / kWord];
    const int bit = count_++ % kWord;
    if (bit == 0) std::memset(word.by_block, 0, sizeof word.by_block);
    word.indices[bit] = visit.splat - splats_;
    __builtin_prefetch(solids_ + word.indices[bit]);
    for (uint64_t blocks = visit.blocks; blocks; blocks &= blocks - 1) {
      word.by_block[__builtin_ctzll(blocks)] |= uint64_t{1} << bit;
    }
  }

  // Calls body(footprint, solid) from front to back.
  WILDSPLAT_INLINE void for_each(int vector, const auto& body) const {
    for (const DrawnWord* word = words_; (word - words_) * kWord < count_; ++word) {
      for (uint64_t set = word->by_block[vector / kBlockVectors]; set; set &= set - 1) {
        const uint32_t index = word->indices[__builtin_ctzll(set)];
        body(splats_[index].footprint, solids_[index]);
      }
    }
  }

 private:
  const Splat* splats_;
  const splat::Solid<float>* solids_;
  DrawnWord* words_;
  int64_t count_ = 0;
};

// The search for the median along one vector of rays.
struct Search {
  Layer *begin, *end;
  Float level;
  Float near, guess, far;
};

// This many widths from its peak, a Gaussian is under 4e-5 of its height.
constexpr float kReach = 4.5f;

// Lists the layers that can matter. The median lies before the end of those that blending needs to
// reach the level, and after the start of the last of those and the rest.
WILDSPLAT_INLINE Search start_search(const DrawnSplats& drawn, const Tile& tile, int vector,
                                     Float level, Layer* layers) {
  Search s{layers, layers, level, __builtin_inff(), 1.f, splat::kNear};
  Float transmittance = tile.initial_transmittance(vector);
  drawn.for_each(vector, [&](const auto& footprint, const auto& solid) {
    const Float alpha = Sampler(footprint, tile).at(vector, transmittance).alpha;
    const Float peak = Peak(footprint, solid, tile, vector).stretch * footprint.depth;
    const float reach = kReach / solid.inverse_width;
    const Ints needed = (0.f < alpha) & (level < transmittance);
    transmittance = transmittance - alpha * transmittance;
    s.guess = select(needed, peak, s.guess);
    s.far = select(needed, max(s.far, peak + reach), s.far);
    s.near = select((0.f < alpha) & ~(level < transmittance), min(s.near, peak - reach), s.near);
    *s.end = {alpha, peak, solid.inverse_width};
    s.end += any((0.f < alpha) & (peak - reach < s.far));  // a branch would be unpredictable
  });
  s.near = min(max(s.near, splat::kNear), s.far);
  s.guess = min(max(s.guess, s.near), s.far);
  return s;
}

// Newton's method on the logarithm of the transmittance, which falls like a staircase, so a step
// that leaves the bracket or fails to shrink gives way to bisection.
WILDSPLAT_INLINE Float finish_search(Search s, Float tolerance) {
  constexpr int kMaxSteps = 48;
  Ints open = s.near < s.far;
  Float last_step = s.far - s.near;
  for (int i = 0; i < kMaxSteps && any(open); ++i) {
    // The square of the transmittance over the level's, and twice the attenuation.
    Float ratio = 1.f / (s.level * s.level), attenuation = 0.f;
    for (const Layer* layer = s.begin; layer < s.end; ++layer) {
      const auto [offset, gaussian] = slice(*layer, s.guess);
      const Float vacant = 1.f - gaussian, inverse = 1.f / vacant, clear = 1.f - layer->alpha;
      ratio = ratio * select(offset < 0.f, vacant, clear * clear * inverse);
      attenuation += gaussian * inverse * abs(offset) * layer->inverse_width;
    }
    const Float excess = log2(ratio) * 0.69314718f;
    s.near = select(0.f < excess, s.guess, s.near);
    s.far = select(0.f < excess, s.far, s.guess);
    const Float step = excess / max(attenuation, 1e-30f), newton = s.guess + step;
    const Ints arrived = (abs(excess) < tolerance) & (abs(step) < s.guess * splat::kMinWidth);
    const Ints trusted = (s.near < newton) & (newton < s.far) & (abs(step) < last_step * 0.7f);
    const Float next = select(arrived | trusted, newton, sqrt(s.near) * sqrt(s.far));
    last_step = select(trusted, abs(step), s.far - s.near);
    s.guess = select(open, next, s.guess);
    open &= ~arrived & (s.near * 1.000001f < s.far);
  }
  return max(s.guess, splat::kNear);
}

__attribute__((noinline)) inline Float solid_depth(const DrawnSplats& drawn, const Tile& tile,
                                                   int vector, Float final_transmittance,
                                                   LayerRoom* room) {
  const Search search = start_search(drawn, tile, vector, median_level(final_transmittance),
                                     reinterpret_cast<Layer*>(room));
  return finish_search(search, (1.f - final_transmittance) * 4e-3f);
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
