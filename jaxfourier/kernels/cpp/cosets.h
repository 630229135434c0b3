// The default plan's work on its pool of cosets. plain.py defines each operation.
#pragma once

#include <cmath>
#include <functional>
#include <vector>

#include "transform.h"

namespace jaxfourier {

constexpr int kCosets = 4;
constexpr int kSums = 5;

struct Fit {
  const u32* hashes;  // [terms, kCosets]
  const float* coefficients;
  i64 live;
  const int8_t* labels;  // [kCosets, capacity]
  i64 capacity, size;
  float width;

  // chi_S at point `start` of a coset, in the top bit.
  u32 sign_at(i64 term, i64 coset, i64 start) const {
    return u32(__builtin_parity(hashes[term * kCosets + coset] & (u32(start) | kTopBit))) << 31;
  }
  u32 bucket(i64 term, i64 coset, i64 tile) const { return hashes[term * kCosets + coset] & u32(tile - 1); }

  // Tiles only shrink, so each begins at a multiple of its own length.
  i64 tile_at(i64 start) const { return std::min(kBlock, i64(1) << (63 - __builtin_clzll(size - start))); }

  template <int W>
  void values(i64 coset, i64 start, i64 tile, float* out) const {
    std::fill_n(out, tile, 0.f);
    for (i64 k = 0; k < live; ++k) out[bucket(k, coset, tile)] += with_sign(coefficients[k], sign_at(k, coset, start));
    transform<W>(out, out, tile);
  }
};

// Written so that NaN passes through.
inline float clip(float x) { return std::min(std::max(x, -1.f), 1.f); }

// Scatter, transform, clip, transform, gather: a tile never leaves the first-level cache.
template <int W>
inline void coset_gradient(const Fit& fit, i64 coset, float* sums) {
  alignas(64) float g[kBlock];
  const float slope = 1 / fit.width;
  for (i64 start = 0, tile; start < fit.size; start += tile) {
    tile = fit.tile_at(start);
    fit.values<W>(coset, start, tile, g);
    const int8_t* y = fit.labels + coset * fit.capacity + start;
    for (i64 i = 0; i < tile; ++i) g[i] = clip((g[i] - y[i]) * slope);
    transform<W>(g, g, tile);
    for (i64 k = 0; k < fit.live; ++k) sums[k] += with_sign(g[fit.bucket(k, coset, tile)], fit.sign_at(k, coset, start));
  }
}

template <int W>
inline void coset_spectrum(const Fit& fit, i64 coset, float* table, float* means) {
  alignas(64) float values[kBlock];
  const float slope = 1 / fit.width, share = 1.f / fit.size;
  double totals[kSums] = {};
  for (i64 start = 0, tile; start < fit.size; start += tile) {
    tile = fit.tile_at(start);
    fit.values<W>(coset, start, tile, values);
    const int8_t* y = fit.labels + coset * fit.capacity + start;
    float energy = 0, saturated = 0, work = 0, loss = 0, errors = 0;
#pragma omp simd reduction(+ : energy, saturated, work, loss, errors)
    for (i64 i = 0; i < tile; ++i) {
      const float miss = values[i] - y[i], g = clip(miss * slope);
      table[start + i] = g * share;
      energy += g * g;
      saturated += std::abs(miss) >= fit.width ? 1.f : 0.f;
      work += miss * g;
      loss += std::abs(miss);
      errors += (values[i] > 0 ? 1.f : -1.f) != y[i] ? 1.f : 0.f;
    }
    const float sums[kSums] = {energy, saturated, work, loss, errors};
    for (int i = 0; i < kSums; ++i) totals[i] += sums[i];
  }
  for (int i = 0; i < kSums; ++i) means[i] = fit.size ? float(totals[i] / fit.size) : 0.f;
  std::fill(table + fit.size, table + fit.capacity, 0.f);
  i64 buckets = 1;
  while (buckets < fit.size) buckets *= 2;
  transform<W>(table, table, buckets);
}

// The `count` largest of the sizes offered. Of equals, those with the lowest places.
class Leaders {
 public:
  explicit Leaders(i64 count) : count_(count) {}

  // Sizes order like their bits, with NaN last, so a size and a place make one key.
  void offer(float value, u32 place) {
    const uint64_t key = uint64_t(load<u32>(&value) & ~kTopBit) << 32 | ~place;
    if (key <= bar_) return;
    keys_.push_back(key);
    if (i64(keys_.size()) >= 2 * count_ + 64) trim();
  }

  void absorb(const Leaders& other) { keys_.insert(keys_.end(), other.keys_.begin(), other.keys_.end()); }

  // Largest first, and then zeros.
  __attribute__((noinline)) void write(float* sizes, int32_t* places) {
    trim();
    std::sort(keys_.begin(), keys_.end(), std::greater<>());
    keys_.resize(count_, u32(~0u));
    for (i64 i = 0; i < count_; ++i) {
      store(sizes + i, u32(keys_[i] >> 32));
      places[i] = int32_t(~u32(keys_[i]));
    }
  }

 private:
  __attribute__((noinline)) void trim() {
    if (i64(keys_.size()) <= count_) return;
    std::nth_element(keys_.begin(), keys_.begin() + count_, keys_.end(), std::greater<>());
    bar_ = keys_[count_];
    keys_.resize(count_);
  }

  i64 count_;
  uint64_t bar_ = 0;
  std::vector<uint64_t> keys_;
};

struct Pairs {
  const float* table;  // [kCosets, capacity]
  i64 capacity;
  u32 mask;
  const u32 *left, *right;  // hashes
  const float* floors;
  i64 lefts, rights, stride, trusted;
  float agreement;

  void score(i64 r, Leaders& leaders) const {
    const Vector<u32, kCosets> base = load<Vector<u32, kCosets>>(right + r * kCosets);
    const float floor = floors[r] * kCosets;
    for (i64 l = 0; l < lefts; ++l) {
      const Vector<u32, kCosets> hashes = base ^ load<Vector<u32, kCosets>>(left + l * kCosets);
      const u32 *h = left + l * kCosets, *b = right + r * kCosets;
      const Vector<float, kCosets> cells = {table[(h[0] ^ b[0]) & mask], table[capacity + ((h[1] ^ b[1]) & mask)],
                                            table[2 * capacity + ((h[2] ^ b[2]) & mask)],
                                            table[3 * capacity + ((h[3] ^ b[3]) & mask)]};
      const auto votes = Vector<float, kCosets>(Vector<u32, kCosets>(cells) ^ (hashes & kTopBit));
      const float sum = (votes[0] + votes[2]) + (votes[1] + votes[3]);
      if (__builtin_expect(!(std::abs(sum) > floor), 1)) continue;
      const bool agree = sum * sum > agreement * kCosets * sum_of<kCosets>(votes * votes);
      if (agree || (l == 0 && r < trusted)) leaders.offer(sum / kCosets, u32(r * stride + l));
    }
  }
};

}  // namespace jaxfourier
