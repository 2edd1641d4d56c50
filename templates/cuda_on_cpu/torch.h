// Takes the place of torch's CUDA headers: streams, guards and checks.
#pragma once

#include <ATen/ATen.h>

#include "cuda.h"

#define C10_CUDA_CHECK(call)                                                        \
  do {                                                                              \
    const cudaError_t cuda_status = (call);                                         \
    TORCH_CHECK(cuda_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(cuda_status)); \
  } while (0)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

namespace c10::cuda {
inline namespace on_cpu {  // keeps the symbols apart from those of a CUDA build of torch

struct CUDAStream {
  operator cudaStream_t() const { return nullptr; }
  cudaStream_t stream() const { return nullptr; }
  void synchronize() const {}
};

struct CUDAGuard {
  template <typename... Arguments>
  CUDAGuard(const Arguments&...) {}
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
};

using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() {}

namespace CUDACachingAllocator {
inline void* raw_alloc(size_t size) {
  void* memory = nullptr;
  C10_CUDA_CHECK(cudaMalloc(&memory, size));
  return memory;
}
inline void raw_delete(void* memory) { cudaFree(memory); }
}  // namespace CUDACachingAllocator

namespace compat {
using std::abs, std::ceil, std::copysign, std::exp, std::floor, std::log, std::log1p, std::max,
    std::min, std::pow, std::sqrt, std::tan, std::tanh;
}

}  // namespace on_cpu
}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
inline namespace aten_on_cpu {

inline cudaDeviceProp* getDeviceProperties(DeviceIndex) {
  static cudaDeviceProp properties;
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return 32; }
inline bool is_available() { return true; }

template <typename T>
T ATenCeilDiv(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace aten_on_cpu
}  // namespace at::cuda
