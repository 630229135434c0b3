// Points of cosets that take turns, as fourier/cosets.py defines them.
#include "team.cuh"

struct Numbers : Lane {
  int first, turn_words;
};

KERNEL(coset_words, 256)(In<Numbers> numbers, In<u32> cosets, Array<u32> out, Team) {
  const Numbers given = numbers[0];
  if (!given.active) return;
  spread(i64(out.rows) * out.columns, [&](i64 i) {
    const int word = i % out.columns, turn = word / given.turn_words;
    const u32 column = cosets(i / out.columns, turn % cosets.columns);
    const u32 start = given.first + 32u * (turn / cosets.columns * given.turn_words + word % given.turn_words);
    u32 bits = __popc(column & (start | kTopBit)) & 1;
    for (int level = 0; level < 5; ++level) {  // the next points repeat those so far, negated or not
      bits |= (bits ^ (column >> level & 1 ? (1u << (1 << level)) - 1 : 0)) << (1 << level);
    }
    out[i] = bits;
  });
}
