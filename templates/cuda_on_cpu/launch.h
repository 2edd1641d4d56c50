// Kernel launches. Blocks run one after another, and their threads as a plain loop until one of
// them has to wait for another; see scheduler.cc.
#pragma once

#include <stddef.h>

#include <stdexcept>

#include "runtime.h"
#include "vectors.h"

#pragma GCC visibility push(hidden)

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace cuda_on_cpu {

extern bool cooperative;  // each thread of the current block has a stack of its own
extern unsigned char dynamic_shared[];

struct DynamicShared {
  template <typename T>
  operator T*() const {
    return reinterpret_cast<T*>(dynamic_shared);
  }
};

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
};

// Calls `run_row(thread)` for each row of threads, from threadIdx on.
void run_grid(const Configuration& configuration, void (*run_row)(const void*), const void* thread);

template <typename Thread>
void run_row(const void* erased) {
  Thread thread = *static_cast<const Thread*>(erased);
  for (unsigned x = threadIdx.x, width = blockDim.x;; threadIdx.x = x) {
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

}  // namespace cuda_on_cpu

template <typename... Arguments>
cudaError_t cudaLaunchKernel(Arguments...) {
  throw std::runtime_error("cudaLaunchKernel hides the kernel's parameters, and so needs a GPU");
}

#pragma GCC visibility pop
