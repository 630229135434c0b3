// What the kernels need of the machine: vectors of the widest kind that it has, and threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <thread>
#include <type_traits>

#include "xla/ffi/api/ffi.h"

namespace jaxfourier {

using u32 = uint32_t;
using i64 = int64_t;
constexpr u32 kTopBit = 1u << 31;

// W numbers. The compiler maps these to SSE, AVX or NEON registers.
template <typename T, int W>
struct Lanes {
  typedef T type __attribute__((vector_size(W * sizeof(T))));
};
template <typename T, int W>
using Vector = typename Lanes<T, W>::type;

template <typename V>
inline V load(const void* from) {
  V v;
  std::memcpy(&v, from, sizeof v);
  return v;
}

template <typename V>
inline void store(void* to, const V& v) {
  std::memcpy(to, &v, sizeof v);
}

template <int W>
inline Vector<u32, W> lane_numbers() {
  static constexpr u32 numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Vector<u32, W>>(numbers);
}

template <int W>
inline float sum_of(const Vector<float, W>& v) {
  float sum = 0;
  for (int i = 0; i < W; ++i) sum += v[i];
  return sum;
}

// `value`, negated if the top bit of `word` is set.
inline float with_sign(float value, u32 word) {
  u32 bits = load<u32>(&value) ^ (word & kTopBit);
  return load<float>(&bits);
}

inline std::atomic<int> lane_limit{16};  // the tests lower it, to reach every instruction set

template <int W>
using Width = std::integral_constant<int, W>;

// `flatten` inlines all that `work` calls, so that all of it is compiled for the instruction set named.
template <typename Work>
__attribute__((flatten)) void on_baseline(const Work& work) {
  work(Width<4>{});
}

#if defined(__x86_64__)
template <typename Work>
__attribute__((flatten, target("avx2,fma,bmi,popcnt"))) void on_avx2(const Work& work) {
  work(Width<8>{});
}

template <typename Work>
__attribute__((flatten, target("avx512f,avx512bw,avx512dq,avx512vl,fma,bmi,popcnt"))) void on_avx512(const Work& work) {
  work(Width<16>{});
}

inline int lanes_in_use() {
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
  bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                __builtin_cpu_supports("avx512vl");
  return std::min(lane_limit.load(), avx512 ? 16 : avx2 ? 8 : 4);
}

template <typename Work>
void vectorised(const Work& work) {
  int lanes = lanes_in_use();
  lanes == 16 ? on_avx512(work) : lanes == 8 ? on_avx2(work) : on_baseline(work);
}
#else
inline int lanes_in_use() { return 4; }

template <typename Work>
void vectorised(const Work& work) {
  on_baseline(work);
}
#endif

// Waking a thread takes tens of microseconds, which is about the time for this many values.
constexpr i64 kValuesPerThread = 1 << 17;

// Calls `task(width, i)` for each i below `count`, where all of them together touch `values` values.
//
// The threads are XLA's own, so that runs side by side share them. The caller takes tasks too, and waits only for
// tasks that have begun, so a busy pool delays nothing.
template <typename Task>
void for_each(xla::ffi::ThreadPool& pool, i64 count, i64 values, const Task& task) {
  struct Counts {
    std::atomic<i64> taken{0}, done{0};
  };
  auto counts = std::make_shared<Counts>();
  auto take_tasks = [counts, count, &task] {
    for (i64 i; (i = counts->taken++) < count; ++counts->done) vectorised([&](auto width) { task(width, i); });
  };
  i64 threads = std::min(count, values / kValuesPerThread);
  if (threads > 1) threads = std::min<i64>(threads, pool.num_threads());
  for (i64 i = 1; i < threads; ++i) pool.Schedule(decltype(take_tasks)(take_tasks));
  take_tasks();
  while (counts->done < count) std::this_thread::yield();
}

}  // namespace jaxfourier
