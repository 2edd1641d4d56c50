// Kernels of BEVPoolv2 (arXiv 2211.17111). This file knows no framework.

#include <cuda_runtime.h>

#include <cstdint>
#include "port/device.h"

namespace {

constexpr int kThreads = 256;

int blocks_for(int64_t threads) { return static_cast<int>((threads + kThreads - 1) / kThreads); }

// One thread sums one channel of one grid cell.
__global__ void pool_kernel(int channels, int intervals, const float* __restrict__ depth,
                            const float* __restrict__ feat, const int* __restrict__ ranks_depth,
                            const int* __restrict__ ranks_feat, const int* __restrict__ ranks_bev,
                            const int* __restrict__ interval_starts,
                            const int* __restrict__ interval_lengths, float* __restrict__ out) {
  const int64_t thread = static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  const int64_t interval = thread / channels;
  const int channel = thread % channels;
  if (interval >= intervals) return;

  const int begin = interval_starts[interval];
  const int end = begin + interval_lengths[interval];
  float sum = 0.0f;
  for (int p = begin; p < end; ++p) {
    sum += depth[ranks_depth[p]] * feat[static_cast<int64_t>(ranks_feat[p]) * channels + channel];
  }
  out[static_cast<int64_t>(ranks_bev[begin]) * channels + channel] = sum;
}

// One thread owns one feature row and the depth scores of its points, so no atomics are needed.
__global__ void pool_grad_kernel(int channels, int intervals, const float* __restrict__ out_grad,
                                 const float* __restrict__ depth, const float* __restrict__ feat,
                                 const int* __restrict__ ranks_depth,
                                 const int* __restrict__ ranks_feat,
                                 const int* __restrict__ ranks_bev,
                                 const int* __restrict__ interval_starts,
                                 const int* __restrict__ interval_lengths,
                                 float* __restrict__ depth_grad, float* __restrict__ feat_grad) {
  const int interval = blockIdx.x * blockDim.x + threadIdx.x;
  if (interval >= intervals) return;

  const int begin = interval_starts[interval];
  const int end = begin + interval_lengths[interval];
  const int64_t row = static_cast<int64_t>(ranks_feat[begin]) * channels;
  for (int p = begin; p < end; ++p) {
    const float* cell_grad = out_grad + static_cast<int64_t>(ranks_bev[p]) * channels;
    float sum = 0.0f;
    for (int c = 0; c < channels; ++c) sum += cell_grad[c] * feat[row + c];
    depth_grad[ranks_depth[p]] = sum;
  }
  for (int c = 0; c < channels; ++c) {
    float sum = 0.0f;
    for (int p = begin; p < end; ++p) {
      sum += out_grad[static_cast<int64_t>(ranks_bev[p]) * channels + c] * depth[ranks_depth[p]];
    }
    feat_grad[row + c] = sum;
  }
}

}  // namespace

void bev_pool_v2(int channels, int intervals, const float* depth, const float* feat,
                 const int* ranks_depth, const int* ranks_feat, const int* ranks_bev,
                 const int* interval_starts, const int* interval_lengths, float* out) {
  const int blocks = blocks_for(static_cast<int64_t>(intervals) * channels);
  if (blocks == 0) return;  // CUDA rejects an empty grid.
  pool_kernel<<<blocks, kThreads, 0,
      port::stream()>>>(channels, intervals, depth, feat, ranks_depth, ranks_feat,
                        ranks_bev, interval_starts, interval_lengths, out);
}

void bev_pool_v2_grad(int channels, int intervals, const float* out_grad, const float* depth,
                      const float* feat, const int* ranks_depth, const int* ranks_feat,
                      const int* ranks_bev, const int* interval_starts,
                      const int* interval_lengths, float* depth_grad, float* feat_grad) {
  const int blocks = blocks_for(intervals);
  if (blocks == 0) return;
  pool_grad_kernel<<<blocks, kThreads, 0,
      port::stream()>>>(channels, intervals, out_grad, depth, feat, ranks_depth,
                        ranks_feat, ranks_bev, interval_starts, interval_lengths,
                        depth_grad, feat_grad);
}
