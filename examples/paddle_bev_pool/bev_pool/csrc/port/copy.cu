#include "port/device.h"

#ifdef PADDLE_WITH_CUDA

namespace port {

constexpr int kTile = 32;

// Divides in 32 bits where it can, which is several times faster.
template <class Word>
__global__ void copy_kernel(StridedCopy copy) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < copy.count; i += step) {
    if (copy.count <= UINT32_MAX) {
      copy.run<Word>(static_cast<uint32_t>(i), 1);
    } else {
      copy.run<Word>(i, 1);
    }
  }
}

// Turns a batch of matrices through shared memory, so that reads and writes both run along rows.
template <class Word>
__global__ void transpose_kernel(StridedCopy copy) {
  __shared__ Word tile[kTile][kTile + 1];
  const int row = copy.rank - 2, column = copy.rank - 1;
  const Word* from = static_cast<const Word*>(copy.from) + blockIdx.y * copy.from_strides[0];
  Word* to = static_cast<Word*>(copy.to) + blockIdx.y * copy.to_strides[0];
  const unsigned across = port::ceil_div<int64_t>(copy.sizes[column], kTile);
  const int64_t top = int64_t{blockIdx.x / across} * kTile,
                left = int64_t{blockIdx.x % across} * kTile;
  for (int k = threadIdx.y; k < kTile; k += blockDim.y) {
    const int64_t i = top + threadIdx.x, j = left + k;
    if (i < copy.sizes[row] && j < copy.sizes[column]) {
      tile[k][threadIdx.x] = from[i + j * copy.from_strides[column]];
    }
  }
  __syncthreads();
  for (int k = threadIdx.y; k < kTile; k += blockDim.y) {
    const int64_t i = top + k, j = left + threadIdx.x;
    if (i < copy.sizes[row] && j < copy.sizes[column]) {
      to[i * copy.to_strides[row] + j] = tile[threadIdx.x][k];
    }
  }
}

void launch_copy(const StridedCopy& copy, size_t element_size) {
  if (copy.is_plain()) {
    const size_t bytes = copy.count * element_size;
    return port::check_cuda(port::memcpy(copy.to, copy.from, bytes, cudaMemcpyDeviceToDevice));
  }
  const int row = copy.rank - 2, column = copy.rank - 1;
  const int64_t batch = row == 1 ? copy.sizes[0] : 1;
  const bool turns = (row == 0 || row == 1) && batch <= 65535 && copy.from_strides[row] == 1 &&
                     copy.to_strides[column] == 1 &&
                     std::min(copy.sizes[row], copy.sizes[column]) >= kTile / 2;
  port::with_word(element_size, [&](auto word) {
    using Word = decltype(word);
    if (turns) {
      const dim3 blocks(port::ceil_div<int64_t>(copy.sizes[row], kTile) *
                            port::ceil_div<int64_t>(copy.sizes[column], kTile),
                        batch);
      port::transpose_kernel<Word><<<blocks, dim3(kTile, 8), 0, port::stream()>>>(copy);
    } else {
      const int blocks = std::min<int64_t>(port::ceil_div<int64_t>(copy.count, 256), 1 << 16);
      port::copy_kernel<Word><<<blocks, 256, 0, port::stream()>>>(copy);
    }
  });
  port::check_launch();
}

}  // namespace port

#endif
