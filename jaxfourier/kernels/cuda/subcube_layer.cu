#include "team.cuh"

struct Numbers : Lane {
  int tables, child_rows;
};

constexpr int kTotals = 2;  // rows before the mistakes: the weight of each label
constexpr int kAtOnce = 8;  // numbers of leaves whose least mistakes a thread holds in registers

// A thread has one subcube of one table. Its neighbours have the next tables and values, so reads are side by side.
KERNEL(subcube_layer, 256)
(In<Numbers> numbers, In<float> children, In<int> child_sets, In<int> places, Array<float> parents, Team) {
  const Numbers given = numbers[0];
  if (!given.active) return;
  const i64 size = i64(child_sets.rows) * parents.columns;
  const i64 child_size = i64(children.rows / given.child_rows) * children.columns;
  const int width = parents.rows / child_sets.rows - kTotals, child_width = given.child_rows - kTotals;
  spread(size, [&](i64 cell) {
    const int set = cell / parents.columns, at = cell % parents.columns;
    const auto half = [&](int variable, int side) {
      const int run = given.tables << places(set, variable);
      return &children(child_sets(set, variable), 2 * at - at % run + side * run);
    };
    const float plus = half(0, 0)[0] + half(0, 1)[0], minus = half(0, 0)[child_size] + half(0, 1)[child_size];
    parents[cell] = plus;
    parents[size + cell] = minus;
#pragma unroll 1
    for (int first = 0; first < width; first += kAtOnce) {
      float best[kAtOnce];
      for (float& mistakes : best) mistakes = fminf(plus, minus);
#pragma unroll 1
      for (int variable = 0; variable < child_sets.columns; ++variable) {
        const float *low = half(variable, 0) + kTotals * child_size, *high = half(variable, 1) + kTotals * child_size;
#pragma unroll 1
        for (int a = max(first - child_width, 0); a < min(first + kAtOnce - 1, child_width); ++a) {
          const float own = low[a * child_size];
#pragma unroll
          for (int i = 0; i < kAtOnce; ++i) {
            const int b = first + i - 1 - a;  // index l stands for l + 1 leaves
            if (b >= 0 && b < child_width) best[i] = fminf(best[i], own + high[b * child_size]);
          }
        }
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i < width) parents[(kTotals + first + i) * size + cell] = best[i];
      }
    }
  });
}
