// Turns Gaussians into splats, one per lane, and notes which regions each touches.
#pragma once

#include "render/cpu/simd-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

constexpr int kSplatFields = sizeof(Splat) / sizeof(float);

WILDSPLAT_INLINE int lanes_left(const SceneData& scene, int64_t first) {
  return scene.count - first < kLanes ? int(scene.count - first) : kLanes;
}

WILDSPLAT_INLINE splat::Gaussian<Float> load_gaussians(const SceneData& scene, int64_t first) {
  const int count = lanes_left(scene, first);
  Float m[3], q[4], s[3], opacity;
  load_fields<3>(scene.means + 3 * first, 3, count, m);
  load_fields<4>(scene.quats + 4 * first, 4, count, q);
  load_fields<3>(scene.scales + 3 * first, 3, count, s);
  load_fields<1>(scene.opacities + first, 1, count, &opacity);
  return {{m[0], m[1], m[2]}, q[0], {q[1], q[2], q[3]}, {s[0], s[1], s[2]}, opacity};
}

// Calls body.operator()<Bands>() for the scene's number of bands.
WILDSPLAT_INLINE void with_bands(const SceneData& scene, const auto& body) {
  switch (scene.bands) {
    case 1:
      return body.template operator()<1>();
    case 4:
      return body.template operator()<4>();
    case 9:
      return body.template operator()<9>();
    case 16:
      return body.template operator()<16>();
    default:
      return body.template operator()<25>();
  }
}

// The first and last region that each of a word's splats touches along one axis. A splat that is
// not drawn starts past the last region.
struct RegionSpans {
  uint8_t first[kWord], last[kWord] = {};

  WILDSPLAT_INLINE RegionSpans() { std::memset(first, 255, kWord); }

  WILDSPLAT_INLINE void set(int lane, Ints drawn, Ints first_pixel, Ints last_pixel) {
    const auto from = __builtin_convertvector(Unsigned(first_pixel) / kRegion | ~drawn, LaneBytes);
    const auto to = __builtin_convertvector(Unsigned(last_pixel) / kRegion, LaneBytes);
    std::memcpy(first + lane, &from, kLanes);
    std::memcpy(last + lane, &to, kLanes);
  }

  WILDSPLAT_INLINE void write_sets(int regions, int64_t stride, uint64_t* sets) const {
    for (int i = 0; i < regions; ++i) sets[i * stride] = overlapping(first, last, i, i);
  }
};

template <int Bands>
void project_word(const splat::View& view, const SceneData& scene, int64_t word,
                  const Projected& out) {
  RegionSpans columns, rows;
  for (int lane = 0; lane < kWord && word * kWord + lane < scene.count; lane += kLanes) {
    const int64_t first = word * kWord + lane;
    const auto gaussians = load_gaussians(scene, first);
    const auto projection = splat::project(view, gaussians);
    const auto bounds = splat::pixel_bounds(view, projection);
    const Ints left = truncate(bounds.left), right = truncate(bounds.right);
    const Ints top = truncate(bounds.top), bottom = truncate(bounds.bottom);
    Ints drawn = splat::is_drawable(gaussians, projection) & (left < right) & (top < bottom);
    if (!any(drawn)) continue;

    Float sh[3 * Bands];
    load_fields<3 * Bands>(scene.sh + 3 * Bands * first, 3 * Bands, lanes_left(scene, first), sh);
    const auto color = splat::sh_color(view, gaussians.mean, Bands, sh);
    drawn &= splat::is_finite(color.x + color.y + color.z);

    const Unsigned first_x = Unsigned(left), last_x = Unsigned(right) - 1;
    const Unsigned first_y = Unsigned(top), last_y = Unsigned(bottom) - 1;
    columns.set(lane, drawn, Ints(first_x), Ints(last_x));
    rows.set(lane, drawn, Ints(first_y), Ints(last_y));
    const auto& f = projection.footprint;
    const Float fields[kSplatFields] = {f.u,
                                        f.v,
                                        f.xx,
                                        f.xy,
                                        f.yy,
                                        f.log_opacity,
                                        f.depth,  //
                                        max(color.x, 0.f),
                                        max(color.y, 0.f),
                                        max(color.z, 0.f),
                                        Floats(first_x | last_x << 16),
                                        Floats(first_y | last_y << 16)};
    store_fields<kSplatFields>(fields, kSplatFields, kLanes, out.splats + first);
    if (out.solids) {
      const auto solid = splat::project_solid(view, gaussians, projection);
      const Float solid_fields[] = {solid.slope_x, solid.slope_y, solid.inverse_width};
      store_fields<3>(solid_fields, 3, kLanes, out.solids + first);
    }
  }
  columns.write_sets(out.columns, out.words, out.column_sets + word);
  rows.write_sets(out.rows, out.words, out.row_sets + word);
}

inline void project_words(const splat::View& view, const SceneData& scene, int64_t first_word,
                          int64_t end_word, const Projected& out) {
  with_bands(scene, [&]<int Bands>() {
    for (int64_t word = first_word; word < end_word; ++word) {
      project_word<Bands>(view, scene, word, out);
    }
  });
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
