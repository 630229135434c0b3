// Characters on bit-sliced points. plain.py defines each operation.
#pragma once

#include "machine.h"

namespace jaxfourier {

constexpr i64 kStrip = 64;  // words of points at a time: their floats fit the first-level cache

struct Characters {
  const u32* sets;  // [terms, set_words]
  i64 live, set_words;
  const u32* rows;  // [n, words]
  i64 n, words;

  // Words `first` to `first + count` of the XOR of the rows that a set names.
  void of_set(i64 term, i64 first, i64 count, u32* __restrict out) const {
    std::fill_n(out, count, 0u);
    for (i64 word = 0; word < set_words; ++word) {
      for (u32 members = sets[term * set_words + word]; members; members &= members - 1) {
        const i64 variable = 32 * word + __builtin_ctz(members);
        if (variable >= n) return;
        const u32* row = rows + variable * words + first;
        for (i64 i = 0; i < count; ++i) out[i] ^= row[i];
      }
    }
  }
};

// Each lane negated where its bit of `word`, from bit `first` on, is set.
template <int W>
inline Vector<float, W> signed_by(const Vector<float, W>& values, u32 word, int first) {
  const Vector<u32, W> signs = (Vector<u32, W>{} + (word >> first)) << (31 - lane_numbers<W>());
  return Vector<float, W>(Vector<u32, W>(values) ^ (signs & kTopBit));
}

template <int W>
inline void evaluate(const Characters& chi, const float* coefficients, i64 first, float* values) {
  const i64 count = std::min(kStrip, chi.words - first);
  u32 bits[kStrip];
  values += 32 * first;
  std::fill_n(values, 32 * count, 0.f);
  for (i64 k = 0; k < chi.live; ++k) {
    chi.of_set(k, first, count, bits);
    const Vector<float, W> c = Vector<float, W>{} + coefficients[k];
    for (i64 i = 0; i < count; ++i) {
      for (int lane = 0; lane < 32; lane += W) {
        float* at = values + 32 * i + lane;
        store(at, load<Vector<float, W>>(at) + signed_by<W>(c, bits[i], lane));
      }
    }
  }
}

template <int W>
inline float correlate(const Characters& chi, const float* values, i64 term) {
  u32 bits[kStrip];
  double total = 0;
  for (i64 first = 0; first < chi.words; first += kStrip) {
    const i64 count = std::min(kStrip, chi.words - first);
    chi.of_set(term, first, count, bits);
    Vector<float, W> sums[32 / W] = {};
    for (i64 i = 0; i < count; ++i) {
      for (int lane = 0; lane < 32; lane += W) {
        sums[lane / W] += signed_by<W>(load<Vector<float, W>>(values + 32 * (first + i) + lane), bits[i], lane);
      }
    }
    for (const auto& sum : sums) total += sum_of<W>(sum);
  }
  return float(total);
}

}  // namespace jaxfourier
