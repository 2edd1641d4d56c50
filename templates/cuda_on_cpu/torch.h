// Takes the place of torch's CUDA headers: streams, guards and checks.
#pragma once

#include <ATen/ATen.h>
#include <c10/core/CPUAllocator.h>

#include "cublas.h"
#include "cuda.h"

#define C10_CUDA_CHECK(call)                                                                  \
  do {                                                                                        \
    const cudaError_t cuda_status = (call);                                                   \
    TORCH_CHECK(cuda_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(cuda_status)); \
  } while (0)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_CHECK_WARN(call) void(call)
#define C10_CUDA_IGNORE_ERROR(call) void(call)
#define C10_CUDA_ERROR_HANDLED(call) call
#define TORCH_CUDABLAS_CHECK(call)                                               \
  do {                                                                           \
    const cublasStatus_t blas_status = (call);                                   \
    TORCH_CHECK(!blas_status, "CUDA error: ", cublasGetStatusName(blas_status)); \
  } while (0)
#define C10_COMPILE_TIME_MAX_GPUS 16
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

namespace c10::cuda {
inline namespace on_cpu {  // keeps the symbols apart from those of a CUDA build of torch

struct CUDAStream {
  operator cudaStream_t() const { return nullptr; }
  cudaStream_t stream() const { return nullptr; }
  void synchronize() const {}
  bool query() const { return true; }
  StreamId id() const { return 0; }
  DeviceIndex device_index() const { return 0; }
  Device device() const { return kCPU; }
  bool operator==(const CUDAStream&) const { return true; }
  bool operator!=(const CUDAStream&) const { return false; }
};

struct CUDAEvent {
  CUDAEvent(unsigned /*flags*/ = 0) {}
  operator cudaEvent_t() const { return nullptr; }
  void record(CUDAStream = {}) {}
  void block(CUDAStream) {}
  void synchronize() const {}
  bool query() const { return true; }
};

struct CUDAGuard {
  template <typename... Arguments>
  CUDAGuard(const Arguments&...) {}
  void set_device(Device) {}
  void set_index(DeviceIndex) {}
  void reset_device(Device) {}
  void reset_stream(CUDAStream) {}
};

using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;
using OptionalCUDAStreamGuard = CUDAGuard;

inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(int /*priority*/ = 0, DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromExternal(cudaStream_t, DeviceIndex) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}
inline void stream_synchronize(cudaStream_t) {}
inline cudaError_t GetDevice(DeviceIndex* device) { return *device = 0, cudaSuccess; }
inline cudaError_t SetDevice(DeviceIndex) { return cudaSuccess; }
inline cudaError_t MaybeSetDevice(DeviceIndex) { return cudaSuccess; }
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
inline void* raw_alloc_with_stream(size_t size, cudaStream_t) { return raw_alloc(size); }
inline void raw_delete(void* memory) { cudaFree(memory); }
inline Allocator* get() { return GetCPUAllocator(); }
inline void emptyCache() {}
inline void recordStream(const DataPtr&, CUDAStream) {}
}  // namespace CUDACachingAllocator

namespace compat {
using std::abs, std::ceil, std::copysign, std::exp, std::floor, std::log, std::log1p, std::max,
    std::min, std::pow, std::sqrt, std::tan, std::tanh;

template <typename T>
T rsqrt(T a) {
  return 1 / std::sqrt(a);
}

template <typename T>
void sincos(T a, T* sine, T* cosine) {
  *sine = std::sin(a), *cosine = std::cos(a);
}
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
inline int64_t getNumGPUs() { return 1; }
inline bool check_device(ArrayRef<Tensor>) { return true; }
inline Allocator* getCUDADeviceAllocator() { return c10::GetCPUAllocator(); }

inline cublasHandle_t getCurrentCUDABlasHandle() {
  static cublasContext context;
  return &context;
}

inline cudaDataType ScalarTypeToCudaDataType(ScalarType type) {
  switch (type) {
    case kChar: return CUDA_R_8I;
    case kInt: return CUDA_R_32I;
    case kHalf: return CUDA_R_16F;
    case kBFloat16: return CUDA_R_16BF;
    case kFloat: return CUDA_R_32F;
    case kDouble: return CUDA_R_64F;
    case kComplexFloat: return CUDA_C_32F;
    case kComplexDouble: return CUDA_C_64F;
    default: cuda_on_cpu::needs_gpu("cuBLAS with this type", "The code");
  }
}

// thrust's host back end allocates for itself.
struct ThrustAllocator {};

template <typename T>
T ATenCeilDiv(T a, T b) {
  return (a + b - 1) / b;
}

}  // namespace aten_on_cpu
}  // namespace at::cuda
