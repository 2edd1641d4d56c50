// Kernels of the hyperbolic tangent.

#include "port/tensor.h"

#include <algorithm>
#include <cmath>

namespace {

constexpr int kThreads = 256;
constexpr int64_t kMaxBlocks = 4096;

int blocks_for(int64_t count) { return std::min((count + kThreads - 1) / kThreads, kMaxBlocks); }

template <typename T>
__global__ void tanh_forward_kernel(const T* __restrict__ x, T* __restrict__ y, int64_t count) {
  const int64_t step = static_cast<int64_t>(blockDim.x) * gridDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
    y[i] = std::tanh(x[i]);
  }
}

template <typename T>
__global__ void tanh_backward_kernel(const T* __restrict__ y, const T* __restrict__ y_grad,
                                     T* __restrict__ x_grad, int64_t count) {
  const int64_t step = static_cast<int64_t>(blockDim.x) * gridDim.x;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += step) {
    x_grad[i] = y_grad[i] * (1 - y[i] * y[i]);
  }
}

}  // namespace

paddle::Tensor tanh_forward_cuda(const paddle::Tensor& x) {
  auto y = port::empty_like(x);
  const int64_t count = x.numel();
  if (count == 0) return y;  // CUDA rejects an empty grid.
  cudaStream_t stream = port::stream();
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "tanh_forward", [&] {
    using scalar_t = data_t;
    tanh_forward_kernel<scalar_t><<<blocks_for(count), kThreads, 0, stream>>>(
        port::data<scalar_t>(x), port::data<scalar_t>(y), count);
  });
  return y;
}

paddle::Tensor tanh_backward_cuda(const paddle::Tensor& y, const paddle::Tensor& y_grad) {
  auto x_grad = port::empty_like(y);
  const int64_t count = y.numel();
  if (count == 0) return x_grad;
  cudaStream_t stream = port::stream();
  PD_DISPATCH_FLOATING_TYPES(y.dtype(), "tanh_backward", [&] {
    using scalar_t = data_t;
    tanh_backward_kernel<scalar_t><<<blocks_for(count), kThreads, 0, stream>>>(
        port::data<scalar_t>(y), port::data<scalar_t>(y_grad), port::data<scalar_t>(x_grad), count);
  });
  return x_grad;
}
