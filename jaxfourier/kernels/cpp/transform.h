// The Walsh-Hadamard transform: three levels of butterflies to a pass, and each block finished while it is in cache.
#pragma once

#include <utility>

#include "machine.h"

namespace jaxfourier {

constexpr i64 kBlock = 4096;  // floats: half of a first-level cache

// The level of butterflies between lanes that are S apart.
template <int W, int S, int... I>
inline Vector<float, W> within_vector(const Vector<float, W>& v, std::integer_sequence<int, I...> lanes) {
#if defined(__clang__)
  Vector<float, W> partner = __builtin_shufflevector(v, v, (I ^ S)...);
#else
  Vector<float, W> partner = __builtin_shuffle(v, Vector<int, W>{(I ^ S)...});
#endif
  Vector<float, W> out = partner + v * Vector<float, W>{(I & S ? -1.f : 1.f)...};
  if constexpr (2 * S < W) return within_vector<W, 2 * S>(out, lanes);
  return out;
}

// The levels among R vectors that are `stride` apart, for the first `columns` places.
template <int W, int R, bool kWithinVectors>
inline void butterflies(const float* in, float* out, i64 stride, i64 columns) {
  for (i64 at = 0; at < columns; at += W) {
    Vector<float, W> v[R];
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) {
      v[r] = load<Vector<float, W>>(in + at + r * stride);
      if constexpr (kWithinVectors) v[r] = within_vector<W, 1>(v[r], std::make_integer_sequence<int, W>{});
    }
#pragma GCC unroll 3
    for (int apart = 1; apart < R; apart *= 2) {
#pragma GCC unroll 8
      for (int r = 0; r < R; ++r) {
        if (r & apart) continue;
        Vector<float, W> low = v[r], high = v[r | apart];
        v[r] = low + high;
        v[r | apart] = low - high;
      }
    }
#pragma GCC unroll 8
    for (int r = 0; r < R; ++r) store(out + at + r * stride, v[r]);
  }
}

template <int W, bool kWithinVectors>
inline void pass(const float* in, float* out, i64 radix, i64 stride, i64 columns) {
  if (radix == 8) butterflies<W, 8, kWithinVectors>(in, out, stride, columns);
  if (radix == 4) butterflies<W, 4, kWithinVectors>(in, out, stride, columns);
  if (radix == 2) butterflies<W, 2, kWithinVectors>(in, out, stride, columns);
  if (radix == 1) butterflies<W, 1, kWithinVectors>(in, out, stride, columns);
}

// `in` may be `out`.
template <int W>
inline void transform(const float* in, float* out, i64 length) {
  if (length < W) {
    std::memmove(out, in, length * sizeof(float));
    for (i64 stride = 1; stride < length; stride *= 2) {
      for (i64 at = 0; at < length; at += 2 * stride) butterflies<1, 2, false>(out + at, out + at, stride, stride);
    }
    return;
  }
  const i64 block = std::min(length, kBlock), first = std::min<i64>(block / W, 8);
  for (i64 end = block; end <= length; end += block) {
    for (i64 at = end - block; at < end; at += first * W) pass<W, true>(in + at, out + at, first, W, W);
    // Every longer stretch that ends here is joined now, while its parts are still in some cache.
    for (i64 stride = first * W; stride < length;) {
      const i64 radix = std::min<i64>((stride < block ? block : length) / stride, 8), span = radix * stride;
      if (end & (span - 1)) break;
      for (i64 at = end - std::max(span, block); at < end; at += span) {
        pass<W, false>(out + at, out + at, radix, stride, stride);
      }
      stride = span;
    }
  }
}

inline void transform_rows(xla::ffi::ThreadPool& pool, const float* in, float* out, i64 rows, i64 length) {
  // A few long rows are cut in eight, so that every thread has work, and one more pass joins the parts.
  const i64 values = rows * length, parts = rows < 8 && length >= 2 * kValuesPerThread ? 8 : 1;
  const i64 part = length / parts, share = std::max(part, 8 * kBlock);
  for_each(pool, (values + share - 1) / share, values, [&](auto width, i64 task) {
    for (i64 at = task * share; at < std::min(values, (task + 1) * share); at += part) {
      transform<decltype(width)::value>(in + at, out + at, part);
    }
  });
  if (parts == 1) return;
  for_each(pool, values / parts / kBlock, values, [&](auto width, i64 task) {
    float* at = out + task * kBlock / part * length + task * kBlock % part;
    butterflies<decltype(width)::value, 8, false>(at, at, part, kBlock);
  });
}

}  // namespace jaxfourier
