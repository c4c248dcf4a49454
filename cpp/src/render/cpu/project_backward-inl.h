// Carries the splats' gradients back to the Gaussians and the view, one Gaussian per lane.
#pragma once

#include "render/cpu/project-inl.h"

namespace wildsplat::cpu::WILDSPLAT_ISA {

// Each struct of splat_gradients.h is also a row of vectors.
template <typename Struct>
struct Fields {
  static constexpr int kCount = sizeof(Struct) / sizeof(Float);
  Float at[kCount];
};

// Lanes that nothing drew may hold NaN, and are written as 0.
template <int N>
WILDSPLAT_INLINE void store_drawn(Ints drawn, const Float (&values)[N], int64_t first, int count,
                                  float* array) {
  Float fields[N];
  for (int k = 0; k < N; ++k) fields[k] = select(drawn, values[k], 0.f);
  store_fields<N>(fields, N, count, array + N * first);
}

template <int Bands>
void project_backward(const splat::View& view, const SceneData& scene, int64_t begin, int64_t end,
                      const float* sums, int stride, const SceneGradients& out,
                      splat::ViewGradient<double>& d_view) {
  using ViewFields = Fields<splat::ViewGradient<Float>>;
  ViewFields view_sums{};
  for (int64_t first = begin; first < end && first < scene.count; first += kLanes) {
    const int count = lanes_left(scene, first);
    Fields<splat::SplatGradient<Float>> fields;
    load_fields<kSplatSums>(sums + first * stride, stride, kLanes, fields.at);
    Unsigned bits{};
    for (const Float field : fields.at) bits |= Unsigned(field.lanes);
    const Ints drawn = bits << 1 != 0;  // the shift drops the sign of a zero

    splat::Gaussian<Float> d{};
    Float d_sh[3 * Bands] = {};
    if (any(drawn)) {
      const auto d_splat = __builtin_bit_cast(splat::SplatGradient<Float>, fields);
      const auto gaussians = load_gaussians(scene, first);
      const auto projection = splat::project(view, gaussians);
      auto d_shape = splat::footprint_backward(gaussians, projection, d_splat);
      if (stride == kSolidSums) {
        Float solid[kSolidSums - kSplatSums];
        load_fields<kSolidSums - kSplatSums>(sums + first * stride + kSplatSums, stride, kLanes,
                                             solid);
        splat::project_solid_backward(view, gaussians, projection,
                                      {solid[0], solid[1], solid[2], solid[3]}, d_shape);
      }
      splat::ViewGradient<Float> share;
      d = splat::project_backward(view, gaussians, projection, d_splat.h, d_shape, share);
      Float sh[3 * Bands];
      load_fields<3 * Bands>(scene.sh + 3 * Bands * first, 3 * Bands, count, sh);
      const auto d_ray =
          splat::sh_color_backward(view, gaussians.mean, Bands, sh, d_splat.color, d_sh);
      d.mean = d.mean + d_ray;
      share.position = scaled(d_ray, Float(-1.f));
      const auto shares = __builtin_bit_cast(ViewFields, share);
      for (int k = 0; k < ViewFields::kCount; ++k)
        view_sums.at[k] += select(drawn, shares.at[k], 0.f);
    }
    store_drawn(drawn, {d.mean.x, d.mean.y, d.mean.z}, first, count, out.means);
    store_drawn(drawn, {d.quat_w, d.quat_xyz.x, d.quat_xyz.y, d.quat_xyz.z}, first, count,
                out.quats);
    store_drawn(drawn, {d.scale.x, d.scale.y, d.scale.z}, first, count, out.scales);
    store_drawn(drawn, {d.opacity}, first, count, out.opacities);
    store_drawn(drawn, d_sh, first, count, out.sh);
  }
  double totals[ViewFields::kCount] = {};
  for (int k = 0; k < ViewFields::kCount; ++k) {
    for (int lane = 0; lane < kLanes; ++lane) totals[k] += view_sums.at[k].lanes[lane];
  }
  std::memcpy(&d_view, totals, sizeof totals);
}

inline void project_words_backward(const splat::View& view, const SceneData& scene,
                                   int64_t first_word, int64_t end_word, const float* sums,
                                   int stride, const SceneGradients& out,
                                   splat::ViewGradient<double>& d_view) {
  with_bands(scene, [&]<int Bands>() {
    project_backward<Bands>(view, scene, first_word * kWord, end_word * kWord, sums, stride, out,
                            d_view);
  });
}

}  // namespace wildsplat::cpu::WILDSPLAT_ISA
