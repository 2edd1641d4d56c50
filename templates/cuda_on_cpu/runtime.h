// The common calls of the CUDA runtime, for one device whose work is always finished.
#pragma once

#include <stdlib.h>
#include <string.h>

#define CUDART_VERSION 12000

enum cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInitializationError = 3,
  cudaErrorCudartUnloading = 4,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidDeviceFunction = 98,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNotReady = 600,
  cudaErrorIllegalAddress = 700,
  cudaErrorLaunchOutOfResources = 701,
  cudaErrorLaunchFailure = 719,
  cudaErrorNotSupported = 801,
  cudaErrorUnknown = 999,
  cudaErrorApiFailureBase = 10000,
};
using cudaError_t = cudaError;
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;

#define cudaStreamLegacy cudaStream_t(1)
#define cudaStreamPerThread cudaStream_t(2)

enum cudaDataType {
  CUDA_R_32F = 0,
  CUDA_R_64F = 1,
  CUDA_R_16F = 2,
  CUDA_R_8I = 3,
  CUDA_C_32F = 4,
  CUDA_C_64F = 5,
  CUDA_R_32I = 10,
  CUDA_R_16BF = 14,
};
using cudaDataType_t = cudaDataType;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout,
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual,
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1 = 0,
  cudaSharedmemCarveoutMaxShared = 100,
};
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaSharedMemConfig { cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte };
enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrWarpSize,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrMaxGridDimY,
  cudaDevAttrMaxGridDimZ,
  cudaDevAttrMaxBlockDimX,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor,
  cudaDevAttrMaxRegistersPerBlock,
  cudaDevAttrMaxBlocksPerMultiprocessor,
  cudaDevAttrL2CacheSize,
  cudaDevAttrCooperativeLaunch,
};
enum { cudaStreamDefault, cudaStreamNonBlocking, cudaEventDisableTiming };
enum { cudaEventDefault, cudaEventBlockingSync, cudaHostAllocDefault = 0 };

namespace cuda_on_cpu {
constexpr int kMaxSharedBytes = 227 << 10;
__attribute__((visibility("hidden"))) extern cudaError_t last_error;
}  // namespace cuda_on_cpu

struct cudaDeviceProp {
  char name[256] = "CUDA on the CPU";
  int major = 8, minor = 0;
  int warpSize = 32;
  int multiProcessorCount = 4;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {0x7fffffff, 65535, 65535};
  int maxBlocksPerMultiProcessor = 32;
  int regsPerBlock = 65536, regsPerMultiprocessor = 65536;
  int l2CacheSize = 40 << 20;
  int cooperativeLaunch = 0;
  size_t totalConstMem = 64 << 10;
  size_t totalGlobalMem = size_t(16) << 30;
  size_t sharedMemPerBlock = 48 << 10;
  size_t sharedMemPerBlockOptin = cuda_on_cpu::kMaxSharedBytes;
  size_t sharedMemPerMultiprocessor = cuda_on_cpu::kMaxSharedBytes;
};

struct cudaFuncAttributes {
  int maxThreadsPerBlock = 1024;
  int numRegs = 32;
  int binaryVersion = 80, ptxVersion = 80;
  int maxDynamicSharedSizeBytes = cuda_on_cpu::kMaxSharedBytes;
  size_t sharedSizeBytes = 0, constSizeBytes = 0, localSizeBytes = 0;
};

// Static, so that a CUDA runtime in the same process cannot take their place.
static inline cudaError_t cudaPeekAtLastError() { return cuda_on_cpu::last_error; }

static inline cudaError_t cudaGetLastError() {
  const cudaError_t error = cuda_on_cpu::last_error;
  cuda_on_cpu::last_error = cudaSuccess;
  return error;
}

static inline const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    default: return "invalid argument";
  }
}

static inline const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

// Fresh memory reads as NaN or -1, so that a missing fill shows.
template <typename T>
cudaError_t cudaMalloc(T** pointer, size_t size, cudaStream_t = nullptr) {
  void* memory;
  if (posix_memalign(&memory, 256, size))
    return cuda_on_cpu::last_error = cudaErrorMemoryAllocation;
  *pointer = static_cast<T*>(memset(memory, 0xff, size));
  return cudaSuccess;
}

static inline cudaError_t cudaFree(void* pointer, cudaStream_t = nullptr) {
  free(pointer);
  return cudaSuccess;
}

static inline cudaError_t cudaMemcpy(void* to, const void* from, size_t size,
                                     cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  if (size) memmove(to, from, size);
  return cudaSuccess;
}

static inline cudaError_t cudaMemset(void* to, int byte, size_t size, cudaStream_t = nullptr) {
  if (size) memset(to, byte, size);
  return cudaSuccess;
}

static inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from,
                                       size_t from_pitch, size_t width, size_t height,
                                       cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  for (size_t row = 0; row < height; ++row) {
    cudaMemcpy((char*)to + row * to_pitch, (const char*)from + row * from_pitch, width);
  }
  return cudaSuccess;
}

template <typename T>
cudaError_t cudaHostAlloc(T** pointer, size_t size, unsigned /*flags*/) {
  return cudaMalloc(pointer, size);
}

template <typename T>
cudaError_t cudaMemcpyToSymbol(T& symbol, const void* from, size_t size, size_t offset = 0,
                               cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  return cudaMemcpy((char*)&symbol + offset, from, size);
}

template <typename T>
cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t size, size_t offset = 0,
                                 cudaMemcpyKind = cudaMemcpyDefault, cudaStream_t = nullptr) {
  return cudaMemcpy(to, (const char*)&symbol + offset, size);
}

template <typename T>
cudaError_t cudaGetSymbolAddress(void** address, T& symbol) {
  *address = (void*)&symbol;
  return cudaSuccess;
}

#define cudaMallocAsync cudaMalloc
#define cudaMallocHost cudaMalloc
#define cudaMallocManaged cudaMalloc
#define cudaFreeAsync cudaFree
#define cudaFreeHost cudaFree
#define cudaMemcpyAsync cudaMemcpy
#define cudaMemcpy2DAsync cudaMemcpy2D
#define cudaMemsetAsync cudaMemset
#define cudaMemcpyToSymbolAsync cudaMemcpyToSymbol
#define cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbol

static inline cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

static inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

static inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  return cudaSuccess;
}

static inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const cudaDeviceProp device;
  switch (attribute) {
    case cudaDevAttrMaxThreadsPerBlock: *value = device.maxThreadsPerBlock; break;
    case cudaDevAttrMaxThreadsPerMultiProcessor: *value = device.maxThreadsPerMultiProcessor; break;
    case cudaDevAttrMultiProcessorCount: *value = device.multiProcessorCount; break;
    case cudaDevAttrWarpSize: *value = device.warpSize; break;
    case cudaDevAttrMaxSharedMemoryPerBlock: *value = device.sharedMemPerBlock; break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: *value = device.sharedMemPerBlockOptin; break;
    case cudaDevAttrComputeCapabilityMajor: *value = device.major; break;
    case cudaDevAttrComputeCapabilityMinor: *value = device.minor; break;
    case cudaDevAttrMaxGridDimX: *value = device.maxGridSize[0]; break;
    case cudaDevAttrMaxGridDimY: *value = device.maxGridSize[1]; break;
    case cudaDevAttrMaxGridDimZ: *value = device.maxGridSize[2]; break;
    case cudaDevAttrMaxBlockDimX: *value = device.maxThreadsDim[0]; break;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: *value = cuda_on_cpu::kMaxSharedBytes; break;
    case cudaDevAttrMaxRegistersPerBlock: *value = device.regsPerBlock; break;
    case cudaDevAttrMaxBlocksPerMultiprocessor: *value = device.maxBlocksPerMultiProcessor; break;
    case cudaDevAttrL2CacheSize: *value = device.l2CacheSize; break;
    case cudaDevAttrCooperativeLaunch: *value = device.cooperativeLaunch; break;
  }
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel) {
  *attributes = {};
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t) {
  *blocks = 1;
  return cudaSuccess;
}

template <typename Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, Kernel, size_t = 0,
                                               int limit = 0) {
  *grid = cudaDeviceProp().multiProcessorCount;
  *block = limit > 0 && limit < 1024 ? limit : 1024;
  return cudaSuccess;
}

static inline cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  *available = *total = cudaDeviceProp().totalGlobalMem;
  return cudaSuccess;
}

static inline cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}
#define cudaDriverGetVersion cudaRuntimeGetVersion

static inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

static inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 0;
  return cudaSuccess;
}

#define CUDA_ON_CPU_NOTHING_TO_DO(name) \
  template <typename... Arguments>      \
  cudaError_t name(Arguments...) {      \
    return cudaSuccess;                 \
  }
CUDA_ON_CPU_NOTHING_TO_DO(cudaSetDevice)
CUDA_ON_CPU_NOTHING_TO_DO(cudaDeviceSynchronize)
CUDA_ON_CPU_NOTHING_TO_DO(cudaThreadSynchronize)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamCreate)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamCreateWithFlags)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamDestroy)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamSynchronize)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamWaitEvent)
CUDA_ON_CPU_NOTHING_TO_DO(cudaEventCreate)
CUDA_ON_CPU_NOTHING_TO_DO(cudaEventCreateWithFlags)
CUDA_ON_CPU_NOTHING_TO_DO(cudaEventDestroy)
CUDA_ON_CPU_NOTHING_TO_DO(cudaEventRecord)
CUDA_ON_CPU_NOTHING_TO_DO(cudaEventSynchronize)
CUDA_ON_CPU_NOTHING_TO_DO(cudaEventQuery)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamQuery)
CUDA_ON_CPU_NOTHING_TO_DO(cudaStreamCreateWithPriority)
CUDA_ON_CPU_NOTHING_TO_DO(cudaDeviceReset)
CUDA_ON_CPU_NOTHING_TO_DO(cudaDeviceSetCacheConfig)
CUDA_ON_CPU_NOTHING_TO_DO(cudaDeviceSetSharedMemConfig)
CUDA_ON_CPU_NOTHING_TO_DO(cudaProfilerStart)
CUDA_ON_CPU_NOTHING_TO_DO(cudaProfilerStop)
CUDA_ON_CPU_NOTHING_TO_DO(cudaFuncSetAttribute)
CUDA_ON_CPU_NOTHING_TO_DO(cudaFuncSetCacheConfig)
CUDA_ON_CPU_NOTHING_TO_DO(cudaFuncSetSharedMemConfig)
#undef CUDA_ON_CPU_NOTHING_TO_DO
