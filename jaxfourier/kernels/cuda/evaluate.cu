// A thread for each point. The block first makes the characters of some terms, 32 points to a word.
#include "characters.cuh"

constexpr int kTerms = 256;  // at a time. As in launches.py

struct Numbers : Lane {
  int live;
};

KERNEL(evaluate, 256)(In<Numbers> numbers, In<u32> sets, In<u32> rows, In<float> coefficients, Array<float> out, Team) {
  if (!numbers[0].active) return;
  const int live = clamp(numbers[0].live, 0, sets.rows), strip = blockDim.x / 32;
  float* weights = tile_memory<float>();
  u32* characters = tile_memory<u32>() + kTerms;
  for (int start = blockIdx.y * strip; start < rows.columns; start += gridDim.y * strip) {
    const int words = min(strip, rows.columns - start), word = threadIdx.x / 32;
    float total = 0;
    for (int first = 0; first < live; first += kTerms) {
      const int terms = min(kTerms, live - first);
      in_block(terms * words, [&](int i) {
        if (i < terms) weights[i] = coefficients[first + i];
        characters[i] = xor_of_rows(sets, first + i / words, rows, start + i % words);
      });
      float part = 0;
      if (word < words) {
        for (int k = 0; k < terms; ++k) part += with_sign(weights[k], characters[k * words + word] << (~threadIdx.x & 31));
      }
      total += part;
      __syncthreads();
    }
    if (word < words) out[32ll * start + threadIdx.x] = total;
  }
}
