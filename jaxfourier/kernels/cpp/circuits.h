// An and-inverter circuit on bit-sliced points. plain.py defines it.
#pragma once

#include "machine.h"

namespace jaxfourier {

constexpr i64 kWireWords = 32;  // of points at a time: enough to hide the cost of reading a gate

struct Gates {
  const int32_t* gates;  // [count, 3]: two literals, and the wire that is written
  i64 count, wires;
  int32_t output;
  const u32* rows;  // [n, words]
  i64 n, words;

  template <int W>
  void simulate(i64 first, u32* out) const {
    const i64 used = std::min(kWireWords, words - first);
    const auto values = std::make_unique<u32[]>(wires * kWireWords);
    const auto wire = [&](i64 number) { return values.get() + std::clamp<i64>(number, 0, wires - 1) * kWireWords; };
    for (i64 i = 0; i < n; ++i) std::copy_n(rows + i * words + first, used, wire(1 + i));
    for (const int32_t* gate = gates; gate < gates + 3 * count; gate += 3) {
      const u32 *left = wire(gate[0] >> 1), *right = wire(gate[1] >> 1);
      const u32 not_left = -u32(gate[0] & 1), not_right = -u32(gate[1] & 1);
      u32* written = wire(gate[2]);
      for (i64 i = 0; i < kWireWords; i += W) {
        store(written + i, (load<Vector<u32, W>>(left + i) ^ not_left) & (load<Vector<u32, W>>(right + i) ^ not_right));
      }
    }
    for (i64 i = 0; i < used; ++i) out[first + i] = wire(output >> 1)[i] ^ -u32(output & 1);
  }
};

}  // namespace jaxfourier
