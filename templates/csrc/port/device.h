// What kernels and their launchers need. Includes no Paddle header, so it compiles quickly.
#pragma once

#include <algorithm>
#if PORT_USES(assert)
#include <cassert>
#endif
#if PORT_USES(FLT_*|DBL_*|LDBL_*)
#include <cfloat>
#endif
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#if PORT_USES(cin|cout|cerr|clog|endl|ostream)
#include <iostream>
#endif
#if PORT_USES(numeric_limits)
#include <limits>
#endif
#if PORT_USES(map|multimap)
#include <map>
#endif
#include <stdexcept>
#include <string>
#if PORT_USES(tuple|make_tuple|forward_as_tuple|tuple_cat|tie)
#include <tuple>
#endif
#include <vector>

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#endif

// with: __nv_bfloat16*|nv_bfloat16*|__float2bfloat16*|__bfloat16*
#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
#include <cuda_bf16.h>
#endif

// with: cublas*|blas_handle
#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
#include <cublas_v2.h>
#endif

#include "port/accessor.h"
#include "port/atomic.h"
#include "port/complex.h"
#include "port/half.h"
#include "port/macros.h"
#include "port/warp.h"

namespace port {

// Stands in for exit(), so that Python gets an exception and lives on.
[[noreturn]] inline void exit(int status) {
  throw std::runtime_error("the operator stopped with status " + std::to_string(status));
}

template <class T>
PORT_HOST_DEVICE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
PORT_HOST_DEVICE T round_up(T a, T b) {
  return port::ceil_div(a, b) * b;
}

template <class T>
PORT_HOST_DEVICE bool is_nan(T value) {
  return value != value;
}

inline int blocks_for(int64_t count, int64_t threads = 1024) {
  const int64_t blocks = port::ceil_div(count, threads);
  if (count <= 0 || blocks > INT_MAX) throw std::runtime_error("no grid fits this many threads");
  return blocks;
}

// Unlike the standard ones, its bounds are the infinities where the type has them.
template <class T>
struct Limits {
  using Standard = std::numeric_limits<T>;
  static constexpr bool kOpen = Standard::has_infinity;
  PORT_HOST_DEVICE static T lowest() { return Standard::lowest(); }
  PORT_HOST_DEVICE static T max() { return Standard::max(); }
  PORT_HOST_DEVICE static T lower_bound() { return kOpen ? T(-Standard::infinity()) : lowest(); }
  PORT_HOST_DEVICE static T upper_bound() { return kOpen ? Standard::infinity() : max(); }
};

// Where a kernel's random numbers start.
struct PhiloxState {
  uint64_t seed, offset;
};

PORT_HOST_DEVICE inline std::tuple<uint64_t, uint64_t> philox_unpack(PhiloxState state) {
  return std::make_tuple(state.seed, state.offset);
}

// Old extensions pass a pointer to this around; nothing reads it.
struct THCState;

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)

// arguments: 0
// Paddle's current stream on the current device.
cudaStream_t stream();

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

inline void check_launch() { port::check_cuda(cudaGetLastError()); }

inline int current_device() {
  int device = 0;
  port::check_cuda(cudaGetDevice(&device));
  return device;
}

// arguments: 1
inline cudaStream_t stream(int device) {
  const int previous = port::current_device();
  if (device < 0 || device == previous) return port::stream();
  port::check_cuda(cudaSetDevice(device));
  const cudaStream_t result = port::stream();
  port::check_cuda(cudaSetDevice(previous));
  return result;
}

inline int device_count() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

inline cudaDeviceProp* device_properties(int device = -1) {
  thread_local std::map<int, cudaDeviceProp> known;
  if (device < 0) device = port::current_device();
  if (!known.count(device)) {
    cudaDeviceProp properties;
    port::check_cuda(cudaGetDeviceProperties(&properties, device));
    known[device] = properties;
  }
  return &known[device];
}

// cudaMemcpy, ordered with Paddle's stream.
inline cudaError_t memcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const cudaError_t status = cudaMemcpyAsync(to, from, bytes, kind, port::stream());
  if (status != cudaSuccess || kind == cudaMemcpyDeviceToDevice) return status;
  return cudaStreamSynchronize(port::stream());
}

// cudaMemset, ordered with Paddle's stream.
inline cudaError_t memset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, port::stream());
}

#endif

}  // namespace port

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)

// Has C linkage and no namespace, because sources declare it again for themselves.
extern "C" inline int32_t port_cuda_stream(int32_t device, void** stream) {
  *stream = port::stream(device);
  return 0;
}

#endif

#include "port/blas.h"
