#include "characters.cuh"

KERNEL(hash_points, 256)(In<Lane> lane, In<u32> salt, In<u32> rows, Array<u32> out, Team) {
  if (!lane[0].active) return;
  const int n = min(rows.rows, salt.columns - 1);
  spread(out.columns, [&](int point) {
    u32 first = salt(0, 0), second = salt(1, 0);
    for (int variable = 0; variable < n; ++variable) {
      const u32 mask = -bit_of(rows, variable, point);
      first ^= salt(0, 1 + variable) & mask;
      second ^= salt(1, 1 + variable) & mask;
    }
    out[point] = scramble(scramble(first) + second);
  });
}
