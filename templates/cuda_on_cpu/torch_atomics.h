// torch's atomics, apart from the rest because projects define namesakes.
#pragma once

#include <ATen/ceil_div.h>

#include "torch.h"

CUDA_ON_CPU_ATOMIC_AS(gpuAtomicAdd, old + value)
CUDA_ON_CPU_ATOMIC_AS(gpuAtomicAddNoReturn, old + value)
CUDA_ON_CPU_ATOMIC_AS(gpuAtomicMul, old * value)
CUDA_ON_CPU_ATOMIC_AS(gpuAtomicMax, value > old || value != value ? value : old)
CUDA_ON_CPU_ATOMIC_AS(gpuAtomicMin, value < old || value != value ? value : old)

namespace at::native {
template <typename T, typename Index>
void fastAtomicAdd(T* data, Index index, Index, T value, bool) {
  gpuAtomicAdd(data + index, value);
}

template <typename T, typename Index>
void fastSpecializedAtomicAdd(T* data, Index index, Index, T value) {
  gpuAtomicAdd(data + index, value);
}
}  // namespace at::native
