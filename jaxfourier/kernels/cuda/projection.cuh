// The projection onto an L1 ball, by Michelot's method: raise the level by the excess per survivor until it stops.
#pragma once

#include "team.cuh"

// From `in` to `out`, which may be the same.
inline void project_l1(const Team& team, const float* in, float* out, int count, float radius) {
  const Totals<1> all = team.sum<1>(count, [&](int i) { return Totals<1>{{fabsf(in[i])}, size_bits(in[i])}; });
  const bool finite = all.top < 0x7f800000u;
  if (finite && all.sums[0] <= radius) {
    if (in != out) team.each(count, [&](int i) { out[i] = in[i]; });
    return;
  }
  // Heights are measured from the top, which keeps large, near-equal values apart.
  const double top = all.largest();
  double level = -fmin(top, double(radius));
  while (finite) {
    const Totals<2> above = team.sum<2>(count, [&](int i) {
      const double height = fabsf(in[i]) - top;
      return height > level ? Totals<2>{{height, 1}, 0} : Totals<2>{};
    });
    if (above.sums[1] == 0) break;
    const double higher = (above.sums[0] - radius) / above.sums[1];
    if (!(higher > level)) break;
    level = higher;
  }
  team.each(count, [&](int i) {
    const double left = fabsf(in[i]) - top - level;
    out[i] = !finite ? __uint_as_float(0x7fc00000u) : left > 0 ? copysignf(float(left), in[i]) : 0.f;
  });
}
