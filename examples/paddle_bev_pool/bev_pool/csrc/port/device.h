// What kernels and their launchers need. Includes no Paddle header, so it compiles quickly.
#pragma once

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <stdexcept>
#include <string>
#include <vector>

namespace port {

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

}  // namespace port
