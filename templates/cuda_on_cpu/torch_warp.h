// torch's warp exchanges, apart from the rest because projects define namesakes.
#pragma once

#include "torch.h"

#define CUDA_ON_CPU_WARP(name, intrinsic)                              \
  template <typename T>                                                \
  T name(T value, int lane, int width = 32, unsigned mask = ~0u) {     \
    return intrinsic(mask, value, lane, width);                        \
  }
CUDA_ON_CPU_WARP(WARP_SHFL, __shfl_sync)
CUDA_ON_CPU_WARP(WARP_SHFL_UP, __shfl_up_sync)
CUDA_ON_CPU_WARP(WARP_SHFL_DOWN, __shfl_down_sync)
CUDA_ON_CPU_WARP(WARP_SHFL_XOR, __shfl_xor_sync)
#undef CUDA_ON_CPU_WARP

inline unsigned ACTIVE_MASK() { return __activemask(); }
inline void WARP_SYNC(unsigned mask = ~0u) { __syncwarp(mask); }

template <typename T>
T doLdg(const T* address) {
  return *address;
}

inline unsigned WARP_BALLOT(int vote, unsigned mask = ~0u) { return __ballot_sync(mask, vote); }
