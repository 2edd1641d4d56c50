// Read before every source. Nothing here is compiled: it only has to give names their types.
#define __host__ __attribute__((host))
#define __device__ __attribute__((device)) __host__  // which side calls what is for nvcc to judge
#define __global__ __attribute__((global))
#define __shared__
#define __constant__
#define __managed__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __grid_constant__
#define __cluster_dims__(...)
#define __maxnreg__(n)
#define __device_builtin__
#define __builtin_align__(n) __attribute__((aligned(n)))
#define __align__(n) __attribute__((aligned(n)))

// libstdc++ hides its 128-bit floats from CUDA compilers only.
#define __CUDACC__
#include <cstddef>

// nvcc offers the C library to kernels too.
#pragma clang force_cuda_host_device begin
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#pragma clang force_cuda_host_device end

#include <algorithm>
#pragma clang force_cuda_host_device begin
#include <math.h>  // after the algorithms, which it includes in part
#pragma clang force_cuda_host_device end

#include <array>
#include <atomic>
#include <cassert>
#include <cctype>
#include <chrono>
#include <cmath>
#include <complex>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <queue>
#include <random>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>
#undef __CUDACC__

#define __noinline__  // only now, since libstdc++ uses the word in attributes

// Ends after torch's declarations.
#pragma clang force_cuda_host_device begin

typedef struct CUstream_st* cudaStream_t;
enum cudaError {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorMemoryAllocation,
  cudaErrorInvalidConfiguration,
  cudaErrorNotReady,
  cudaErrorUnknown
};
typedef cudaError cudaError_t;

struct __half {
  unsigned short __x;
  __half() = default;
  __half(float);
  operator float() const;
  template <class T> __half& operator+=(T);
  template <class T> __half& operator-=(T);
  template <class T> __half& operator*=(T);
  template <class T> __half& operator/=(T);
};
struct __nv_bfloat16 {
  unsigned short __x;
  __nv_bfloat16() = default;
  __nv_bfloat16(float);
  operator float() const;
};
struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  size_t totalConstMem, reservedSharedMemPerBlock, textureAlignment;
  int l2CacheSize, clockRate, regsPerMultiprocessor, maxBlocksPerMultiProcessor, cooperativeLaunch;
  int major, minor, warpSize, multiProcessorCount, regsPerBlock;
  int maxThreadsPerBlock, maxThreadsPerMultiProcessor, maxThreadsDim[3], maxGridSize[3];
};
