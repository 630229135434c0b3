// Sets of variables, each a row of packed words, and points, which are bit-sliced: a row for each variable.
#pragma once

#include "team.cuh"

// `visit(variable)` for each member below `n` of the set whose words are `word(0)`, `word(1)` and so on.
template <class Word, class Visit>
void each_member(int words, int n, Word word, Visit visit) {
#pragma unroll 1
  for (int w = 0; w < words; ++w) {
    for (u32 members = word(w); members; members &= members - 1) {
      const int variable = 32 * w + __ffs(members) - 1;
      if (variable < n) visit(variable);
    }
  }
}

// One word of the XOR of the rows that a set names.
inline u32 xor_of_rows(const In<u32>& sets, int term, const In<u32>& rows, int column) {
  u32 total = 0;
  each_member(sets.columns, rows.rows, [&](int w) { return sets(term, w); }, [&](int i) { total ^= rows(i, column); });
  return total;
}

inline u32 bit_of(const In<u32>& rows, int variable, int point) { return rows(variable, point >> 5) >> (point & 31) & 1; }

// As in bits.py.
inline u32 scramble(u32 word) {
  word = (word ^ word >> 16) * 0x85EBCA6Bu;
  word = (word ^ word >> 13) * 0xC2B2AE35u;
  return word ^ word >> 16;
}
inline u32 hashed_word(u32 seed, u32 place) { return scramble(scramble(place + scramble(seed)) ^ seed); }
