// One layer of the subcube program from the layer below it. kernels/subcubes/ defines the program, and calls this.
//
// A layer is [rows, sets, length]. Its rows are the weight of the label +1, that of -1, and then the fewest mistakes
// with 1, 2, ... leaves. Along `length` lie the values of the set's variables, and within each value the tables.
#pragma once

#include <vector>

#include "machine.h"

namespace jaxfourier {

struct SubcubeStep {
  const void* children;
  void* parents;
  const int32_t* child_sets;  // [sets, free]: each parent set with each of its free variables
  const int32_t* places;      // [sets, free]: where that variable stands in the child set
  i64 sets, children_sets, free, length, tables, width, child_width;
};

namespace subcubes {

constexpr int kTotals = 2, kVectors = 2;
constexpr int kStrip = 16;  // tiles that take each variable in turn, so that memory is read in few long streams

// What is worked on at once: neighbouring subcubes and tables, in a few registers.
template <typename T, int W>
struct Tile {
  static constexpr int kBytes = kVectors * W * 4;
  using V = Vector<T, W * 4 / sizeof(T)>;
  V part[kVectors];

  // Vector by vector: a copy of the whole goes in narrower pieces, which then stall the wide loads.
  void read(const char* from) {
    for (int i = 0; i < kVectors; ++i) part[i] = load<V>(from + i * sizeof(V));
  }
  friend Tile operator+(Tile a, const Tile& b) {
    for (int i = 0; i < kVectors; ++i) a.part[i] += b.part[i];
    return a;
  }
  friend Tile least(Tile a, const Tile& b) {
    for (int i = 0; i < kVectors; ++i) a.part[i] = a.part[i] < b.part[i] ? a.part[i] : b.part[i];
    return a;
  }
};

// Of alternating runs, each one `Run` long, the even ones go to `low` and the odd ones to `high`.
template <typename Run, typename Tile>
void unzip_rows(const char* from, i64 stride, i64 rows, Tile* __restrict low, Tile* __restrict high) {
  for (i64 row = 0; row < rows; ++row, from += stride) {
    char *even = reinterpret_cast<char*>(low + row), *odd = reinterpret_cast<char*>(high + row);
#pragma omp simd
    for (size_t at = 0; at < Tile::kBytes / sizeof(Run); ++at) {
      store(even + at * sizeof(Run), load<Run>(from + 2 * at * sizeof(Run)));
      store(odd + at * sizeof(Run), load<Run>(from + (2 * at + 1) * sizeof(Run)));
    }
  }
}

// The two halves of a tile's subcubes, which alternate in runs of `run` bytes.
template <typename Tile>
void halves(const char* from, i64 stride, i64 rows, i64 run, Tile* low, Tile* high) {
  if (run >= Tile::kBytes) {
    for (i64 row = 0; row < rows; ++row, from += stride) {
      low[row].read(from);
      high[row].read(from + run);
    }
  } else if (run == 1) unzip_rows<uint8_t>(from, stride, rows, low, high);
  else if (run == 2) unzip_rows<uint16_t>(from, stride, rows, low, high);
  else if (run == 4) unzip_rows<uint32_t>(from, stride, rows, low, high);
  else if (run == 8) unzip_rows<uint64_t>(from, stride, rows, low, high);
  else if (run == 16) unzip_rows<Vector<u32, 4>>(from, stride, rows, low, high);
  else if (run == 32) unzip_rows<Vector<u32, 8>>(from, stride, rows, low, high);
  else unzip_rows<Vector<u32, 16>>(from, stride, rows, low, high);
}

// Lowers `best[l]` to the least `low[a] + high[b]` with a + b = l - 1. Index l stands for l + 1 leaves.
template <typename Tile>
void share_leaves(const Tile* low, const Tile* high, i64 child_width, Tile* best, i64 width) {
  for (i64 l = 1; l < width; ++l) {
    Tile found = best[l];
    for (i64 a = std::max<i64>(l - child_width, 0); a < std::min(l, child_width); ++a) {
      found = least(found, low[a] + high[l - 1 - a]);
    }
    best[l] = found;
  }
}

// The parent sets from `first` to before `last`. Each array has room for two tiles beyond its end, since a set that is
// shorter than a tile reads on into its neighbours. What those lanes compute is not stored.
template <typename T, int W>
void solve_sets(const SubcubeStep& step, i64 first, i64 last) {
  using Tile = subcubes::Tile<T, W>;
  const i64 rows = kTotals + step.width, child_rows = kTotals + step.child_width, bytes = step.length * sizeof(T);
  // Aligned by hand, since the allocator is compiled for narrower vectors.
  std::vector<char> scratch((kStrip * rows + 2 * child_rows + 1) * Tile::kBytes);
  Tile* low = reinterpret_cast<Tile*>(scratch.data() + (-reinterpret_cast<uintptr_t>(scratch.data()) % Tile::kBytes));
  Tile *high = low + child_rows, *strip = high + child_rows;
  const i64 stride = step.children_sets * 2 * bytes;
  for (i64 set = first; set < last; ++set) {
    for (i64 start = 0; start < bytes; start += kStrip * Tile::kBytes) {
      const i64 end = std::min<i64>(bytes, start + kStrip * Tile::kBytes);
      for (i64 i = 0; i < step.free; ++i) {
        const i64 run = step.tables * i64(sizeof(T)) << step.places[set * step.free + i], skipped = i ? kTotals : 0;
        const char* child = static_cast<const char*>(step.children) + step.child_sets[set * step.free + i] * 2 * bytes;
        Tile* own = strip;
        for (i64 at = start; at < end; at += Tile::kBytes, own += rows) {
          const char* from = child + 2 * at - (at & (run - 1)) + skipped * stride;
          halves(from, stride, child_rows - skipped, run, low + skipped, high + skipped);
          if (i == 0) {
            for (int label = 0; label < kTotals; ++label) own[label] = low[label] + high[label];
            std::fill_n(own + kTotals, step.width, least(own[0], own[1]));
          }
          share_leaves(low + kTotals, high + kTotals, step.child_width, own + kTotals, step.width);
        }
      }
      for (i64 row = 0; row < rows; ++row) {
        char* to = static_cast<char*>(step.parents) + (row * step.sets + set) * bytes;
        const Tile* own = strip + row;
        if (bytes < Tile::kBytes) std::memcpy(to, own, bytes);
        for (i64 at = start; at + Tile::kBytes <= end; at += Tile::kBytes, own += rows) store(to + at, *own);
      }
    }
  }
}

// Appends to `out` the table's sums on each subcube that fixes `depth` of its lowest `left` variables, set by set.
// The variables above those are fixed already, and have `above` values.
template <typename T>
T* sum_out(const T* table, int left, int depth, i64 above, i64 tables, T* out) {
  const i64 size = above * tables << left;
  if (left == depth) return std::copy_n(table, size, out);
  const i64 run = tables << (left - 1);
  std::vector<T> summed(size / 2);
  for (i64 value = 0; value < above; ++value) {
    const T* pair = table + 2 * value * run;
    for (i64 i = 0; i < run; ++i) summed[value * run + i] = pair[i] + pair[run + i];
  }
  out = sum_out(summed.data(), left - 1, depth, above, tables, out);
  return depth ? sum_out(table, left - 1, depth - 1, 2 * above, tables, out) : out;
}

// `kind` is the type's place in kernels/subcubes/layers.py's TYPES.
template <typename Work>
void with_type(int kind, const Work& work) {
  kind == 0 ? work(uint8_t{}) : kind == 1 ? work(uint16_t{}) : kind == 2 ? work(uint32_t{}) : work(float{});
}

}  // namespace subcubes

// The host calls these with no XLA between: each step of a search has other shapes, and would compile again.
#pragma GCC visibility push(default)
extern "C" void jaxfourier_subcube_layer(int kind, const SubcubeStep* step, i64 first, i64 last) {
  subcubes::with_type(kind, [&](auto type) {
    vectorised([&](auto lanes) { subcubes::solve_sets<decltype(type), decltype(lanes)::value>(*step, first, last); });
  });
}

extern "C" void jaxfourier_subcube_totals(int kind, const void* table, int k, int depth, i64 tables, void* out) {
  subcubes::with_type(kind, [&](auto type) {
    using T = decltype(type);
    subcubes::sum_out(static_cast<const T*>(table), k, depth, 1, tables, static_cast<T*>(out));
  });
}
#pragma GCC visibility pop

}  // namespace jaxfourier
