#include "characters.cuh"

KERNEL(tree_values, 256)
(In<Lane> lane, In<int> variable, In<int> first_child, In<float> value, In<u32> rows, Array<float> out, Team) {
  if (!lane[0].active) return;
  const int nodes = variable.columns;
  spread(out.columns, [&](int point) {
    int node = 0;
    for (int depth = 0; depth < nodes && variable[node] >= 0; ++depth) {
      node = clamp(first_child[node] + bit_of(rows, min(variable[node], rows.rows - 1), point), 0, nodes - 1);
    }
    out[point] = value[node];
  });
}
