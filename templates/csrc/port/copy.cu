#include "port/device.h"

#ifdef PADDLE_WITH_CUDA

namespace port {

template <class Word>
__global__ void copy_kernel(StridedCopy copy) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < copy.count; i += step) {
    copy.run<Word>(i, 1);
  }
}

void launch_copy(const StridedCopy& copy, size_t element_size) {
  const int blocks = static_cast<int>(std::min<int64_t>((copy.count + 255) / 256, 1 << 16));
  port::with_word(element_size, [&](auto word) {
    port::copy_kernel<decltype(word)><<<blocks, 256, 0, port::stream()>>>(copy);
  });
  port::check_launch();
}

}  // namespace port

#endif
