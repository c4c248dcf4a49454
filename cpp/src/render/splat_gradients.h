// The derivatives of splat_math.h, for the same types.
#pragma once

#include "render/splat_math.h"

namespace wildsplat::splat {

// Sums over a splat's pixels. With h = d loss / d ln(alpha), and `across` and `down` as in
// log_alpha, the first six are the moments of h.
template <typename T>
struct SplatGradient {
  T h, across, down, across_across, across_down, down_down;
  Vec3<T> color;
  T depth;
};

// With respect to the fields of View.
template <typename T>
struct ViewGradient {
  Vec3<T> right, down, forward, translation, position;
  T fx, fy, cx, cy;
};

// With respect to the centre's pixel and z, and to how far one standard deviation along each of the
// Gaussian's own axes moves u, v and z.
template <typename T>
struct ShapeGradient {
  T u, v, depth;
  Vec3<T> spread_u, spread_v, spread_z;
};

template <typename T>
WILDSPLAT_INLINE ShapeGradient<T> footprint_backward(const Gaussian<T>& g, const Projection<T>& p,
                                                     const SplatGradient<T>& d) {
  // With F = [xx xy; 0 yy], the inverse of the projected covariance is F' F / kHalfLog2E.
  const T xx = p.footprint.xx * (1 / kHalfLog2E), xy = p.footprint.xy * (1 / kHalfLog2E),
          yy = p.footprint.yy * (1 / kHalfLog2E);
  const Vec3<T> across = (scaled(p.local_du, xx) + scaled(p.local_dv, xy)) * g.scale;
  const Vec3<T> down = scaled(p.local_dv, yy) * g.scale;
  const Vec3<T> d_across = scaled(across, d.across_across) + scaled(down, d.across_down);
  const Vec3<T> d_down = scaled(across, d.across_down) + scaled(down, d.down_down);
  return {.u = xx * d.across,
          .v = xy * d.across + yy * d.down,
          .depth = d.depth,
          .spread_u = scaled(d_across, xx),
          .spread_v = scaled(d_across, xy) + scaled(d_down, yy),
          .spread_z = {T(0.f), T(0.f), T(0.f)}};
}

// How z changes along the Gaussian's own axes.
template <typename T>
WILDSPLAT_INLINE Vec3<T> local_forward(const View& view, const Gaussian<T>& g) {
  return rotate(-g.quat_w, g.quat_xyz, scaled(view.forward, T(1.f)));
}

// Returns the Gaussian's gradient, and writes its share of the view's. Colour is not included.
template <typename T>
WILDSPLAT_INLINE Gaussian<T> project_backward(const View& view, const Gaussian<T>& g,
                                              const Projection<T>& p, T d_log_opacity,
                                              const ShapeGradient<T>& d, ViewGradient<T>& d_view) {
  Gaussian<T> out;
  out.opacity = d_log_opacity / g.opacity;
  const Vec3<T> local_dz = local_forward(view, g);
  out.scale = d.spread_u * p.local_du + d.spread_v * p.local_dv + d.spread_z * local_dz;
  const Vec3<T> d_local_du = d.spread_u * g.scale, d_local_dv = d.spread_v * g.scale,
                d_local_dz = d.spread_z * g.scale;
  const Vec3<T> torque = scaled(
      cross(d_local_du, p.local_du) + cross(d_local_dv, p.local_dv) + cross(d_local_dz, local_dz),
      2.f / (g.quat_w * g.quat_w + dot(g.quat_xyz, g.quat_xyz)));
  out.quat_w = -dot(g.quat_xyz, torque);
  out.quat_xyz = scaled(torque, g.quat_w) + cross(g.quat_xyz, torque);

  const Vec3<T> d_du = rotate(g.quat_w, g.quat_xyz, d_local_du);
  const Vec3<T> d_dv = rotate(g.quat_w, g.quat_xyz, d_local_dv);
  const T zoom_x = p.inverse_depth * view.fx, zoom_y = p.inverse_depth * view.fy;
  const T d_log_zoom_x = dot(d_du, p.du), d_log_zoom_y = dot(d_dv, p.dv);
  // The slope at which the projection is linearised follows the mean, or else the view's limit.
  const T slope_x = clamp(p.plane_x, view.min_x, view.max_x);
  const T slope_y = clamp(p.plane_y, view.min_y, view.max_y);
  const T d_slope_x = -zoom_x * dot(d_du, view.forward),
          d_slope_y = -zoom_y * dot(d_dv, view.forward);
  const T d_limit_x = select((slope_x < p.plane_x) | (p.plane_x < slope_x), d_slope_x, T(0.f));
  const T d_limit_y = select((slope_y < p.plane_y) | (p.plane_y < slope_y), d_slope_y, T(0.f));
  const T d_plane_x = d.u * view.fx + (d_slope_x - d_limit_x);
  const T d_plane_y = d.v * view.fy + (d_slope_y - d_limit_y);
  const T d_log_inverse_depth =
      d_log_zoom_x + d_log_zoom_y + d_plane_x * p.plane_x + d_plane_y * p.plane_y;
  const Vec3<T> d_point{d_plane_x * p.inverse_depth, d_plane_y * p.inverse_depth,
                        d.depth - d_log_inverse_depth * p.inverse_depth};
  out.mean = scaled(view.right, d_point.x) + scaled(view.down, d_point.y) +
             scaled(view.forward, d_point.z);

  d_view.right = scaled(g.mean, d_point.x) + scaled(d_du, zoom_x);
  d_view.down = scaled(g.mean, d_point.y) + scaled(d_dv, zoom_y);
  d_view.forward = scaled(g.mean, d_point.z) + scaled(d_du, -zoom_x * slope_x) +
                   scaled(d_dv, -zoom_y * slope_y) + rotate(g.quat_w, g.quat_xyz, d_local_dz);
  d_view.translation = d_point;
  d_view.fx = d.u * p.plane_x + (d_log_zoom_x - d_limit_x * slope_x) * (1 / view.fx);
  d_view.fy = d.v * p.plane_y + (d_log_zoom_y - d_limit_y * slope_y) * (1 / view.fy);
  d_view.cx = d.u - d_limit_x * (1 / view.fx);
  d_view.cy = d.v - d_limit_y * (1 / view.fy);
  return out;
}

// A value with its gradient along a direction's three axes, which lets sh_basis differentiate
// itself.
template <typename T>
struct Dual {
  T value;
  Vec3<T> slope;

  Dual() = default;
  WILDSPLAT_INLINE Dual(T v, const Vec3<T>& s) : value(v), slope(s) {}
  WILDSPLAT_INLINE explicit Dual(float v) : value(v), slope{T(0.f), T(0.f), T(0.f)} {}

  WILDSPLAT_INLINE Dual operator+(float b) const { return {value + b, slope}; }
  WILDSPLAT_INLINE Dual operator*(float b) const { return {value * b, scaled(slope, T(b))}; }
  WILDSPLAT_INLINE Dual operator+(const Dual& b) const {
    return {value + b.value, slope + b.slope};
  }
  WILDSPLAT_INLINE Dual operator-(const Dual& b) const { return *this + b * -1.f; }
  WILDSPLAT_INLINE Dual operator*(const Dual& b) const {
    return {value * b.value, scaled(slope, b.value) + scaled(b.slope, value)};
  }
};

// Writes d_sh[bands * 3] and returns the mean's gradient; the view's position has its negative.
// `d_color` is with respect to the colour after negative channels are raised to 0.
template <typename T>
WILDSPLAT_INLINE Vec3<T> sh_color_backward(const View& view, const Vec3<T>& mean, int bands,
                                           const T* sh, const Vec3<T>& d_color, T* d_sh) {
  const T zero(0.f), one(1.f);
  const Vec3<T> color = sh_color(view, mean, bands, sh), ray = from_camera(view, mean);
  const Vec3<T> d{select(color.x < zero, zero, d_color.x), select(color.y < zero, zero, d_color.y),
                  select(color.z < zero, zero, d_color.z)};
  const T inverse_length = 1.f / sqrt(dot(ray, ray));
  const Vec3<T> unit = scaled(ray, inverse_length);
  Dual<T> basis[kMaxBands];
  sh_basis(
      Vec3<Dual<T>>{
          {unit.x, {one, zero, zero}}, {unit.y, {zero, one, zero}}, {unit.z, {zero, zero, one}}},
      bands, basis);
  Vec3<T> d_unit{zero, zero, zero};
  for (int band = 0; band < bands; ++band) {
    const int k = 3 * band;
    d_sh[k] = d.x * basis[band].value;
    d_sh[k + 1] = d.y * basis[band].value;
    d_sh[k + 2] = d.z * basis[band].value;
    d_unit = d_unit + scaled(basis[band].slope, dot(d, Vec3<T>{sh[k], sh[k + 1], sh[k + 2]}));
  }
  if (bands == 1) return {zero, zero, zero};
  return scaled(d_unit + scaled(unit, -dot(d_unit, unit)), inverse_length);
}

}  // namespace wildsplat::splat
