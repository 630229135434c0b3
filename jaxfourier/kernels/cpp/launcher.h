// Launches any of the CUDA kernels. It finds the driver when it is first called, so building needs nothing of CUDA's.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "xla/ffi/api/ffi.h"

namespace jaxfourier::cuda {

namespace ffi = xla::ffi;

// `Array` of team.cuh. A kernel's parameters are these, end to end: the operands, and then the results.
struct Argument {
  void* data;
  int64_t stride;
  int32_t rows, columns;
};

// Makes calls to the driver until one fails. Handles are pointers, and a function's types are those of its arguments.
class Driver {
 public:
  template <typename... Arguments>
  void operator()(const char* name, Arguments... arguments) {
    if (!failure_.empty()) return;
    const auto function = find<Arguments...>(name);
    if (!function) failure_ = std::string("NVIDIA's driver lacks ") + name;
    else if (const int code = function(arguments...)) failure_ = name + (" failed with " + name_of(code));
  }
  bool failed() const { return !failure_.empty(); }
  ffi::Error error() const { return failed() ? ffi::Error::Internal(failure_) : ffi::Error::Success(); }

 private:
  template <typename... Arguments>
  static auto find(const char* name) -> int (*)(Arguments...) {
    static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
    return reinterpret_cast<int (*)(Arguments...)>(library ? dlsym(library, name) : nullptr);
  }

  static std::string name_of(int code) {
    constexpr int kOutOfMemory = 2;
    if (code == kOutOfMemory) return "RESOURCE_EXHAUSTED";  // as XLA says it, so that a sweep takes fewer lanes
    const char* name = nullptr;
    if (const auto function = find<int, const char**>("cuGetErrorName")) function(code, &name);
    return name ? name : "CUDA error " + std::to_string(code);
  }

  std::string failure_;
};

// The kernel in the current context, allowed this much shared memory. Modules stay loaded for good.
inline void* function_for(Driver& driver, void* context, std::string_view name, ffi::Span<const uint8_t> cubin,
                          std::string_view digest, int shared_bytes) {
  struct Loaded {
    std::mutex mutex;            // its own: loading waits for its device, and must not hold up the others
    std::vector<uint8_t> cubin;  // aligned, and alive for a driver that loads lazily
    void* function = nullptr;
    int shared_bytes = 0;
  };
  static std::mutex mutex;
  static std::map<std::pair<void*, std::string>, Loaded> known;
  std::unique_lock finding(mutex);
  Loaded& loaded = known[{context, std::string(digest)}];
  finding.unlock();
  const std::lock_guard lock(loaded.mutex);
  if (!loaded.function) {
    void *module = nullptr, *function = nullptr;
    loaded.cubin.assign(cubin.begin(), cubin.end());
    driver("cuModuleLoadData", &module, static_cast<const void*>(loaded.cubin.data()));
    driver("cuModuleGetFunction", &function, module, std::string(name).c_str());
    if (!driver.failed()) loaded.function = function;
  }
  if (shared_bytes > loaded.shared_bytes) {
    constexpr int kMostDynamicSharedMemory = 8;  // of CUfunction_attribute. Without it, the limit is 48 KB
    driver("cuFuncSetAttribute", loaded.function, kMostDynamicSharedMemory, shared_bytes);
    if (!driver.failed()) loaded.shared_bytes = shared_bytes;
  }
  return loaded.function;
}

// Buffers are [runs or 1, rows, columns, ...]. If the blocks of a run meet, the last result is where they count.
//
// It does not declare itself fit for XLA's command buffers, so it is never called while its stream is being captured.
inline ffi::Error Launch(void* stream, ffi::RemainingArgs operands, ffi::RemainingRets results, std::string_view name,
                         ffi::Span<const uint8_t> cubin, std::string_view digest, int32_t runs, int32_t blocks,
                         int32_t threads, int32_t shared_bytes, int32_t meets) {
  std::vector<ffi::AnyBuffer> buffers;
  for (size_t i = 0; i < operands.size(); ++i) buffers.push_back(*operands.get<ffi::AnyBuffer>(i));
  for (size_t i = 0; i < results.size(); ++i) buffers.push_back(**results.get<ffi::AnyBuffer>(i));
  std::vector<Argument> arguments;
  for (const ffi::AnyBuffer& buffer : buffers) {
    const auto shape = buffer.dimensions();
    const int64_t stride = shape[0] > 1 ? int64_t(buffer.size_bytes()) / shape[0] : 0;
    arguments.push_back({buffer.untyped_data(), stride, int32_t(shape[1]), int32_t(shape[2])});
  }
  std::vector<void*> parameters;
  for (Argument& argument : arguments) parameters.push_back(&argument);

  // Each device has its own context, and the calling thread may have another one current.
  Driver driver;
  void* context = nullptr;
  driver("cuStreamGetCtx", stream, &context);
  driver("cuCtxPushCurrent_v2", context);
  if (driver.failed()) return driver.error();
  void* function = function_for(driver, context, name, cubin, digest, shared_bytes);
  if (meets) {
    const ffi::AnyBuffer& board = buffers.back();
    driver("cuMemsetD32Async", reinterpret_cast<uintptr_t>(board.untyped_data()), 0u, board.size_bytes() / 4, stream);
    driver("cuLaunchCooperativeKernel", function, unsigned(runs), unsigned(blocks), 1u, unsigned(threads), 1u, 1u,
           unsigned(shared_bytes), stream, parameters.data());
  } else {
    driver("cuLaunchKernel", function, unsigned(runs), unsigned(blocks), 1u, unsigned(threads), 1u, 1u,
           unsigned(shared_bytes), stream, parameters.data(), static_cast<void**>(nullptr));
  }
  Driver()("cuCtxPopCurrent_v2", &context);
  return driver.error();
}

// All but the stream, which only a GPU has.
template <typename Binding>
auto with_launch_arguments(Binding binding) {
  return std::move(binding)
      .RemainingArgs()
      .RemainingRets()
      .template Attr<std::string_view>("name")
      .template Attr<ffi::Span<const uint8_t>>("cubin")
      .template Attr<std::string_view>("digest")
      .template Attr<int32_t>("runs")
      .template Attr<int32_t>("blocks")
      .template Attr<int32_t>("threads")
      .template Attr<int32_t>("shared_bytes")
      .template Attr<int32_t>("meets");
}

}  // namespace jaxfourier::cuda
