// One Gaussian as a stochastic solid (Zhang et al., arXiv 2601.17835), with its derivatives, for
// the types of splat_math.h. Along a pixel's ray the Gaussian is
//   G(z) = alpha * exp(-((z - peak) / width)^2 / 2),
// and lets through sqrt(1 - G) before its peak and (1 - alpha) / sqrt(1 - G) after it.
#pragma once

#include "render/splat_gradients.h"

namespace wildsplat::splat {

// As shares of the centre's z. The least width leaves a float room to resolve a flat Gaussian.
constexpr float kMinWidth = 1e-4f, kMaxSpread = 1e3f;
// Near the horizon of a Gaussian's plane, its peak stops at this many times the centre's z.
constexpr float kFarthestPeak = 4;

// At (dx, dy) pixels from the centre, the peak is at z / (1 - slope_x * dx - slope_y * dy). Unlike
// a z that is linear in the pixel, this stays on the plane of a large flat Gaussian.
template <typename T>
struct Solid {
  T slope_x, slope_y, inverse_width;
};

// Sums over a splat's pixels. With e = d loss / d (slope_x * dx + slope_y * dy), the first three
// are the moments of e. What moves z alone is in SplatGradient::depth.
template <typename T>
struct SolidGradient {
  T e, slope_x, slope_y, log_width;
};

// The projected Gaussian's z, as a share of its centre's, regressed on its pixel. The low-pass
// counts as noise in the pixel, which keeps the slope finite for a flat Gaussian seen edge-on.
template <typename T>
struct Regression {
  Vec3<T> spread_u, spread_v, spread_z, residual;
  T slope_x, slope_y, variance;
};

template <typename T>
WILDSPLAT_INLINE Regression<T> regress(const View& view, const Gaussian<T>& g,
                                       const Projection<T>& p) {
  const Vec3<T> a = p.local_du * g.scale, b = p.local_dv * g.scale, area = cross(a, b);
  const Vec3<T> unbounded = scaled(local_forward(view, g) * g.scale, p.inverse_depth);
  const auto bounded = [](T spread) { return clamp(spread, -kMaxSpread, kMaxSpread); };
  const Vec3<T> c{bounded(unbounded.x), bounded(unbounded.y), bounded(unbounded.z)};
  const T x = (dot(area, cross(c, b)) + dot(a, c) * kLowPass) / p.det;
  const T y = (dot(area, cross(a, c)) + dot(b, c) * kLowPass) / p.det;
  const Vec3<T> residual = c + scaled(a, -x) + scaled(b, -y);
  const T variance = dot(residual, residual) + (x * x + y * y) * kLowPass + kMinWidth * kMinWidth;
  return {a, b, c, residual, x, y, variance};
}

template <typename T>
WILDSPLAT_INLINE Solid<T> project_solid(const View& view, const Gaussian<T>& g,
                                        const Projection<T>& p) {
  const Regression<T> r = regress(view, g, p);
  return {r.slope_x, r.slope_y, p.inverse_depth / sqrt(r.variance)};
}

// Adds to `out`.
template <typename T>
WILDSPLAT_INLINE void project_solid_backward(const View& view, const Gaussian<T>& g,
                                             const Projection<T>& p, const SolidGradient<T>& d,
                                             ShapeGradient<T>& out) {
  const Regression<T> r = regress(view, g, p);
  // The slopes' gradient through the inverse of the projected covariance.
  const T x = (p.var_y * d.slope_x - p.cov_xy * d.slope_y) / p.det;
  const T y = (p.var_x * d.slope_y - p.cov_xy * d.slope_x) / p.det;
  // The slopes minimise the variance, so it changes through the residual alone.
  const Vec3<T> d_spread_z =
      scaled(r.spread_u, x) + scaled(r.spread_v, y) + scaled(r.residual, d.log_width / r.variance);
  out.u += -d.e * r.slope_x;
  out.v += -d.e * r.slope_y;
  out.depth += (d.log_width - dot(d_spread_z, r.spread_z)) * p.inverse_depth;
  out.spread_u = out.spread_u + scaled(r.residual, x) + scaled(d_spread_z, -r.slope_x);
  out.spread_v = out.spread_v + scaled(r.residual, y) + scaled(d_spread_z, -r.slope_y);
  out.spread_z = out.spread_z + scaled(d_spread_z, p.inverse_depth);
}

}  // namespace wildsplat::splat
