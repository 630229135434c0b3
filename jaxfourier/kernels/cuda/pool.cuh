// A polynomial on the pool's cosets. A tile holds the same stretch of every coset, end to end.
#pragma once

#include "hadamard.cuh"

constexpr int kCosets = 4;

// A set's bucket on each coset in the low bits, and on top its sign at the coset's first point.
struct alignas(16) Hashes {
  u32 on[kCosets];

  Hashes operator^(const Hashes& other) const {
    return {{on[0] ^ other.on[0], on[1] ^ other.on[1], on[2] ^ other.on[2], on[3] ^ other.on[3]}};
  }
};

struct Pool {
  In<signed char> labels;
  int size, bits, tiles;  // points on each coset; a tile has 2**bits of them

  Pool(const In<signed char>& labels, int asked, int tile_bits)
      : labels(labels),
        size(clamp(asked, 0, labels.columns)),
        bits(clamp(bits_for(size), 2, tile_bits)),
        tiles((size + (1 << bits) - 1) >> bits) {}

  int cells() const { return kCosets << bits; }
  int cell_of(const Hashes& set, int coset) const { return coset << bits | (set.on[coset] & ((1 << bits) - 1)); }
  int point_of(int tile, int i) const { return tile << bits | (i & ((1 << bits) - 1)); }

  // chi_S at the tile's first point, in the top bit.
  u32 sign_of(const Hashes& set, int coset, int tile) const {
    return u32(__popc(set.on[coset] & (tile << bits | kTopBit))) << 31;
  }

  // The power of two that brings the polynomial's values just within an int.
  static float scale_for(const Team& team, const float* coefficients, int live) {
    const float norm = team.sum<1>(live, [&](int k) { return Totals<1>{{fabsf(coefficients[k])}, 0}; }).sums[0];
    return __uint_as_float(u32(clamp(127 + 29 + 127 - int(size_bits(norm) >> 23), 1, 127 + 60)) << 23);
  }

  // Leaves in each cell of the tile `visit(value, label)`, or 0 beyond the pool's size.
  template <class Visit>
  void on_tile(int tile, const Hashes* sets, const float* coefficients, int live, float scale, Visit visit) const {
    in_block(cells(), [&](int i) { cell<u32>(i) = 0; });
    in_block(live, [&](int k) {
      const Hashes set = sets[k];
      const float scaled = coefficients[k] * scale;
#pragma unroll
      for (int coset = 0; coset < kCosets; ++coset) {
        atomicAdd(&cell<u32>(cell_of(set, coset)), u32(__float2int_rn(with_sign(scaled, sign_of(set, coset, tile)))));
      }
    });
    transform_tile<u32>(cells(), bits);
    const float unit = 1 / scale;
    in_block(cells(), [&](int i) {
      const int point = point_of(tile, i);
      const float value = int(cell<u32>(i)) * unit;
      cell<u32>(i) = __float_as_uint(point < size ? visit(value, float(labels(i >> bits, point))) : 0.f);
    });
  }
};
