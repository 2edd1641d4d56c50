// Kernel launches. Blocks run one after another, and their threads as a plain loop until one of
// them has to wait for another; see scheduler.cc.
#pragma once

#include <stddef.h>

#include <stdexcept>
#include <utility>

#include "runtime.h"
#include "vectors.h"

#pragma GCC visibility push(hidden)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace cuda_on_cpu {

extern bool cooperative;  // each thread of the current block has a stack of its own
extern bool backwards;    // blocks and threads run from the last to the first
constexpr size_t kSharedMargin = 16 << 10;
extern unsigned char dynamic_shared[];

struct DynamicShared {
  template <typename T>
  operator T&() const {
    return *reinterpret_cast<T*>(dynamic_shared + kSharedMargin);
  }
};

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
};

// Calls `run_row(thread)` for each row of threads, or backwards for each thread.
void run_grid(const Configuration& configuration, void (*run_row)(const void*), const void* thread);

template <typename Thread>
void run_row(const void* erased) {
  Thread thread = *static_cast<const Thread*>(erased);
  for (unsigned x = threadIdx.x, width = backwards ? x + 1 : blockDim.x;; threadIdx.x = x) {
    thread();
    if (cooperative || ++x == width) return;
  }
}

template <typename Kernel>
struct Launch {
  Kernel kernel;
  Configuration configuration;

  Launch on(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr) const {
    return {kernel, {grid, block, shared_bytes}};
  }

  template <typename... Arguments>
  void operator()(Arguments... arguments) const {
    auto thread = [call = kernel, arguments...]() mutable { call(arguments...); };
    run_grid(configuration, run_row<decltype(thread)>, &thread);
  }
};

template <typename Kernel>
Launch<Kernel> launch(Kernel kernel) {
  return {kernel, {}};
}

// cudaLaunchKernel gets a bare address, so the kernel's type is noted where a cast drops it.
using Starter = void (*)(const void* kernel, const Configuration&, void** arguments);
void note_starter(const void* kernel, Starter starter);
Starter starter_of(const void* kernel);

template <typename... Parameters, size_t... index>
void start(void (*kernel)(Parameters...), const Configuration& configuration, void** arguments,
           std::index_sequence<index...>) {
  Launch<decltype(kernel)>{kernel, configuration}(*static_cast<Parameters*>(arguments[index])...);
}

struct Erased {
  void* address;

  Erased(const void* kernel) : address(const_cast<void*>(kernel)) {}
  template <typename... Parameters>
  Erased(void (*kernel)(Parameters...)) : address(reinterpret_cast<void*>(kernel)) {
    note_starter(address, [](const void* noted, const Configuration& configuration, void** values) {
      start(reinterpret_cast<void (*)(Parameters...)>(const_cast<void*>(noted)), configuration,
            values, std::index_sequence_for<Parameters...>());
    });
  }
  operator void*() const { return address; }
};

}  // namespace cuda_on_cpu

inline cudaError_t cudaLaunchKernel(cuda_on_cpu::Erased kernel, dim3 grid, dim3 block,
                                    void** arguments, size_t shared_bytes = 0,
                                    cudaStream_t = nullptr) {
  cuda_on_cpu::starter_of(kernel.address)(kernel.address, {grid, block, shared_bytes}, arguments);
  return cudaPeekAtLastError();
}

template <typename Kernel>
cudaError_t cudaLaunchCooperativeKernel(Kernel kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes = 0, cudaStream_t = nullptr) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes);
}

// Of a launch's attributes, the one for overlapping kernels changes nothing here.
enum cudaLaunchAttributeID { cudaLaunchAttributeProgrammaticStreamSerialization };
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int programmaticStreamSerializationAllowed;
  } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* how, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const auto launch =
      cuda_on_cpu::launch(kernel).on(how->gridDim, how->blockDim, how->dynamicSmemBytes);
  launch.template operator()<Parameters...>(arguments...);
  return cudaPeekAtLastError();
}

// Static variables and the dynamic memory lie in one library, so 32 bits reach all of them.
inline size_t __cvta_generic_to_shared(const volatile void* address) {
  return uint32_t(uintptr_t(address) - uintptr_t(cuda_on_cpu::dynamic_shared));
}
inline void* __cvta_shared_to_generic(size_t offset) {
  return reinterpret_cast<void*>(uintptr_t(cuda_on_cpu::dynamic_shared) + int32_t(offset));
}
inline size_t __cvta_generic_to_global(const void* address) { return uintptr_t(address); }

#pragma GCC visibility pop
