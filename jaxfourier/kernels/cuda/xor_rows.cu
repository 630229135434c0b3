#include "characters.cuh"

struct Numbers : Lane {
  int live;
};

KERNEL(xor_rows, 256)(In<Numbers> numbers, In<u32> sets, In<u32> rows, Array<u32> out, Team) {
  const Numbers given = numbers[0];
  if (!given.active) return;
  spread(i64(out.rows) * out.columns, [&](i64 i) {
    const int term = i / out.columns;
    out[i] = term < given.live ? xor_of_rows(sets, term, rows, i % out.columns) : 0;
  });
}
