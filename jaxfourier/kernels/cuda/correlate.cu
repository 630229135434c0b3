// A block for each term.
#include "characters.cuh"

struct Numbers : Lane {
  int live;
};

KERNEL(correlate, 256)(In<Numbers> numbers, In<u32> sets, In<u32> rows, In<float> values, Array<float> out, Team) {
  const Numbers given = numbers[0];
  if (!given.active) return;
  u32* character = tile_memory<u32>();
  for (int term = blockIdx.y; term < sets.rows; term += gridDim.y) {
    Totals<1> total{};
    if (term < given.live) {
      for (int start = 0; start < rows.columns; start += blockDim.x) {
        const int words = min(int(blockDim.x), rows.columns - start);
        in_block(words, [&](int w) { character[w] = xor_of_rows(sets, term, rows, start + w); });
        float part = 0;
        in_block(32 * words, [&](int i) { part += with_sign(values[32ll * start + i], character[i >> 5] << (~i & 31)); });
        total.sums[0] += part;
      }
      total = block_total(total);
    }
    if (threadIdx.x == 0) out[term] = float(total.sums[0]);
  }
}
