// What kernels and their launchers need. Includes no Paddle header, so it compiles quickly.
#pragma once

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <limits>
#include <map>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#endif

#include "port/accessor.h"
#include "port/half.h"
#include "port/macros.h"

namespace port {

template <class T>
PORT_HOST_DEVICE T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)

// Paddle's current stream, by default on the current device.
cudaStream_t stream(int device = -1);

inline void check_cuda(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
  }
}

inline void check_launch() { port::check_cuda(cudaGetLastError()); }

inline int current_device() {
  int device = 0;
  port::check_cuda(cudaGetDevice(&device));
  return device;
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
