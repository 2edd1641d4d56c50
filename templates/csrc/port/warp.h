// Exchanges within a warp, for every element type.
#pragma once

#include "port/half.h"

#if defined(__CUDACC__) || defined(PORTER_CUDA_ON_CPU)

namespace port {

template <class T>
__device__ T warp_shfl(T value, int lane, int width = 32, unsigned mask = 0xffffffff) {
  return __shfl_sync(mask, port::opmath_type<T>(value), lane, width);
}

template <class T>
__device__ T warp_shfl_up(T value, int delta, int width = 32, unsigned mask = 0xffffffff) {
  return __shfl_up_sync(mask, port::opmath_type<T>(value), delta, width);
}

template <class T>
__device__ T warp_shfl_down(T value, int delta, int width = 32, unsigned mask = 0xffffffff) {
  return __shfl_down_sync(mask, port::opmath_type<T>(value), delta, width);
}

template <class T>
__device__ T warp_shfl_xor(T value, int lanes, int width = 32, unsigned mask = 0xffffffff) {
  return __shfl_xor_sync(mask, port::opmath_type<T>(value), lanes, width);
}

template <class T>
__device__ unsigned warp_ballot(T predicate, unsigned mask = 0xffffffff) {
  return __ballot_sync(mask, predicate);
}

}  // namespace port

#endif
