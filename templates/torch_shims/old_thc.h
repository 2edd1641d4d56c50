// Stands in for the THC headers, which torch has removed.
#pragma once

#include <ATen/ATen.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAException.h>

#if defined(__CUDACC__) || defined(CUDA_ON_CPU_CUDACC)
#include <ATen/cuda/Atomic.cuh>
#endif

struct THCState;

#define lazyInitCUDA() hasCUDA() ? nullptr : nullptr  // used to return the THCState
#define THCudaCheck C10_CUDA_CHECK
#define THArgCheck(condition, position, ...) TORCH_CHECK(condition, __VA_ARGS__)
#define THError(...) TORCH_CHECK(false, __VA_ARGS__)
#define THAssert TORCH_INTERNAL_ASSERT

#ifndef PORTER_OWN_THCCeilDiv
template <typename T>
C10_HOST_DEVICE T THCCeilDiv(T a, T b) {
  return (a + b - 1) / b;
}
#endif

#ifndef PORTER_OWN_THCRoundUp
template <typename T>
C10_HOST_DEVICE T THCRoundUp(T a, T b) {
  return (a + b - 1) / b * b;
}
#endif

inline void* THCudaMalloc(THCState*, size_t size) {
  return c10::cuda::CUDACachingAllocator::raw_alloc(size);
}

inline void THCudaFree(THCState*, void* memory) {
  c10::cuda::CUDACachingAllocator::raw_delete(memory);
}

inline cudaStream_t THCState_getCurrentStream(THCState*) {
  return at::cuda::getCurrentCUDAStream();
}
