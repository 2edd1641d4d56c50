// The CUDA runtime and device library. Device functions are templates, so that the overloads
// which a source adds for old cards never collide with them.
#pragma once
#pragma clang force_cuda_host_device begin
extern "C++" {  // one cursor for readers to pass over, instead of hundreds
#define CUDA_VERSION 12000
#define CUDART_VERSION 12000
#define CUDART_INF_F INFINITY
#define CUDART_INF HUGE_VAL
#define CUDART_NAN_F NAN
#define CUDART_PI_F 3.141592654f

#define PORTER_VECTORS(name, T)       \
  struct name##1 { T x; };            \
  struct name##2 { T x, y; };         \
  struct name##3 { T x, y, z; };      \
  struct name##4 { T x, y, z, w; };   \
  name##2 make_##name##2(T, T);       \
  name##3 make_##name##3(T, T, T);    \
  name##4 make_##name##4(T, T, T, T);
PORTER_VECTORS(char, signed char)
PORTER_VECTORS(uchar, unsigned char)
PORTER_VECTORS(short, short)
PORTER_VECTORS(ushort, unsigned short)
PORTER_VECTORS(int, int)
PORTER_VECTORS(uint, unsigned)
PORTER_VECTORS(long, long)
PORTER_VECTORS(ulong, unsigned long)
PORTER_VECTORS(longlong, long long)
PORTER_VECTORS(ulonglong, unsigned long long)
PORTER_VECTORS(float, float)
PORTER_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 32;
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = 0);

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum {
  cudaFuncAttributeMaxDynamicSharedMemorySize,
  cudaFuncAttributePreferredSharedMemoryCarveout,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrWarpSize,
  cudaFuncCachePreferNone,
  cudaFuncCachePreferEqual,
  cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte,
  cudaSharedmemCarveoutMaxShared,
  cudaEventDisableTiming,
  cudaStreamNonBlocking
};
#define cudaStreamDefault 0
#define cudaStreamLegacy ((cudaStream_t)1)
struct cudaFuncAttributes {
  size_t sharedSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs;
};
typedef struct CUevent_st* cudaEvent_t;
const char* cudaGetErrorString(cudaError_t);
const char* cudaGetErrorName(cudaError_t);
cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaThreadSynchronize();
cudaError_t cudaStreamSynchronize(cudaStream_t);
cudaError_t cudaStreamCreate(cudaStream_t*);
cudaError_t cudaStreamDestroy(cudaStream_t);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t*, unsigned);
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t*, unsigned);
cudaError_t cudaEventCreate(cudaEvent_t*);
cudaError_t cudaEventDestroy(cudaEvent_t);
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t = 0);
cudaError_t cudaEventSynchronize(cudaEvent_t);
cudaError_t cudaEventElapsedTime(float*, cudaEvent_t, cudaEvent_t);
cudaError_t cudaGetDevice(int*);
cudaError_t cudaSetDevice(int);
cudaError_t cudaGetDeviceCount(int*);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int);
cudaError_t cudaDeviceGetAttribute(int*, int, int);
cudaError_t cudaMemGetInfo(size_t*, size_t*);
cudaError_t cudaFree(void*);
cudaError_t cudaFreeHost(void*);
cudaError_t cudaFreeAsync(void*, cudaStream_t);
cudaError_t cudaMemcpy(void*, const void*, size_t, cudaMemcpyKind);
cudaError_t cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t = 0);
cudaError_t cudaMemset(void*, int, size_t);
cudaError_t cudaMemsetAsync(void*, int, size_t, cudaStream_t = 0);
template <class T> cudaError_t cudaMalloc(T**, size_t);
template <class T> cudaError_t cudaMallocHost(T**, size_t);
template <class T> cudaError_t cudaMallocManaged(T**, size_t);
template <class T> cudaError_t cudaMallocAsync(T**, size_t, cudaStream_t);
template <class T> cudaError_t cudaGetSymbolAddress(void**, const T&);
template <class T, class... A> cudaError_t cudaMemcpyToSymbol(const T&, const void*, A...);
template <class T, class... A> cudaError_t cudaMemcpyToSymbolAsync(const T&, const void*, A...);
template <class T, class... A> cudaError_t cudaMemcpyFromSymbol(void*, const T&, A...);
template <class T, class... A> cudaError_t cudaMemcpyFromSymbolAsync(void*, const T&, A...);
template <class F> cudaError_t cudaFuncSetAttribute(F, int, int);
template <class F> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, F);
template <class F> cudaError_t cudaFuncSetSharedMemConfig(F, int);
template <class F> cudaError_t cudaFuncSetCacheConfig(F, int);
template <class... A> cudaError_t cudaOccupancyMaxPotentialBlockSize(int*, int*, A...);
template <class... A> cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int*, A...);
template <class F> cudaError_t cudaLaunchKernel(F, dim3, dim3, void**, size_t = 0, cudaStream_t = 0);

typedef __half half;
typedef __nv_bfloat16 nv_bfloat16;
struct __half2 { __half x, y; };
typedef __half2 half2;
struct __nv_bfloat162 { __nv_bfloat16 x, y; };
typedef __nv_bfloat162 nv_bfloat162;
struct __half_raw {
  unsigned short x;
  __half_raw() = default;
  __half_raw(__half);
  operator __half() const;
};

#define PORTER_GIVES(R, name) template <class... A> R name(A...);
#define PORTER_KEEPS(name) template <class T, class... A> T name(T, A...);
#define PORTER_ATOMIC(name) template <class T, class... A> T name(T*, A...);
#define PORTER_ROUNDED(R, name) \
  PORTER_GIVES(R, name##_rn) PORTER_GIVES(R, name##_rz) PORTER_GIVES(R, name##_ru) PORTER_GIVES(R, name##_rd)

PORTER_ATOMIC(atomicAdd) PORTER_ATOMIC(atomicSub) PORTER_ATOMIC(atomicExch) PORTER_ATOMIC(atomicMin)
PORTER_ATOMIC(atomicMax) PORTER_ATOMIC(atomicInc) PORTER_ATOMIC(atomicDec) PORTER_ATOMIC(atomicCAS)
PORTER_ATOMIC(atomicAnd) PORTER_ATOMIC(atomicOr) PORTER_ATOMIC(atomicXor) PORTER_ATOMIC(atomicAdd_block)
#define PORTER_LOAD(name) template <class T> T name(const T*);
PORTER_LOAD(__ldg) PORTER_LOAD(__ldca) PORTER_LOAD(__ldcg) PORTER_LOAD(__ldcs) PORTER_LOAD(__ldlu) PORTER_LOAD(__ldcv)

#define PORTER_SHUFFLE(name) \
  PORTER_KEEPS(name) template <class T, class... A> T name##_sync(unsigned, T, A...);
PORTER_SHUFFLE(__shfl) PORTER_SHUFFLE(__shfl_up) PORTER_SHUFFLE(__shfl_down) PORTER_SHUFFLE(__shfl_xor)

#ifdef __CUDACC__
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
PORTER_GIVES(void, __syncthreads)
PORTER_GIVES(void, __syncwarp) PORTER_GIVES(void, __threadfence) PORTER_GIVES(void, __threadfence_block)
PORTER_GIVES(void, __trap) PORTER_GIVES(int, __syncthreads_count) PORTER_GIVES(int, __syncthreads_and)
PORTER_GIVES(int, __syncthreads_or) PORTER_GIVES(unsigned, __activemask) PORTER_GIVES(unsigned, __ballot)
PORTER_GIVES(unsigned, __ballot_sync) PORTER_GIVES(int, __any_sync) PORTER_GIVES(int, __all_sync)
PORTER_GIVES(size_t, __cvta_generic_to_shared)
PORTER_GIVES(int, __popc) PORTER_GIVES(int, __popcll) PORTER_GIVES(int, __clz) PORTER_GIVES(int, __clzll)
PORTER_GIVES(int, __ffs) PORTER_GIVES(int, __ffsll) PORTER_GIVES(unsigned, __brev) PORTER_GIVES(int, __mul24)
PORTER_GIVES(unsigned, __umul24) PORTER_GIVES(unsigned, __umulhi)

template <class A, class B, class = decltype(+A() + +B())> auto min(A a, B b) -> decltype(a + b);
template <class A, class B, class = decltype(+A() + +B())> auto max(A a, B b) -> decltype(a + b);
PORTER_KEEPS(rsqrt) PORTER_GIVES(float, rsqrtf) PORTER_GIVES(float, __fdividef) PORTER_GIVES(float, fdividef)
PORTER_GIVES(float, __saturatef) PORTER_GIVES(float, normcdff) PORTER_KEEPS(normcdf) PORTER_KEEPS(erfinv)
PORTER_GIVES(float, erfinvf) PORTER_GIVES(float, norm3df) PORTER_GIVES(float, sinpif) PORTER_GIVES(float, cospif)
PORTER_ROUNDED(float, __fadd) PORTER_ROUNDED(float, __fsub) PORTER_ROUNDED(float, __fmul)
PORTER_ROUNDED(float, __fdiv) PORTER_ROUNDED(float, __fmaf) PORTER_ROUNDED(float, __frcp)
PORTER_ROUNDED(float, __fsqrt) PORTER_ROUNDED(float, __frsqrt) PORTER_ROUNDED(int, __float2int)
PORTER_ROUNDED(unsigned, __float2uint) PORTER_ROUNDED(float, __int2float) PORTER_ROUNDED(int, __double2int)
PORTER_ROUNDED(double, __dadd) PORTER_ROUNDED(double, __dmul) PORTER_ROUNDED(__half, __float2half)
PORTER_GIVES(int, __float_as_int) PORTER_GIVES(unsigned, __float_as_uint) PORTER_GIVES(float, __int_as_float)
PORTER_GIVES(float, __uint_as_float) PORTER_GIVES(long long, __double_as_longlong)
PORTER_GIVES(double, __longlong_as_double) PORTER_GIVES(unsigned short, __half_as_ushort)
PORTER_GIVES(__half, __ushort_as_half)

PORTER_GIVES(float, __half2float) PORTER_GIVES(__half, __float2half) PORTER_GIVES(__half, __double2half)
PORTER_GIVES(float, __bfloat162float) PORTER_GIVES(__nv_bfloat16, __float2bfloat16)
PORTER_GIVES(float2, __half22float2) PORTER_GIVES(__half2, __float22half2_rn) PORTER_GIVES(__half2, __float2half2_rn)
PORTER_GIVES(__half2, __floats2half2_rn) PORTER_GIVES(__half2, __halves2half2) PORTER_GIVES(__half2, __half2half2)
PORTER_GIVES(__half, __low2half) PORTER_GIVES(__half, __high2half)
PORTER_KEEPS(__hadd) PORTER_KEEPS(__hsub) PORTER_KEEPS(__hmul) PORTER_KEEPS(__hdiv) PORTER_KEEPS(__hfma)
PORTER_KEEPS(__hneg) PORTER_KEEPS(__habs) PORTER_KEEPS(__hmax) PORTER_KEEPS(__hmin) PORTER_KEEPS(__hadd2)
PORTER_KEEPS(__hsub2) PORTER_KEEPS(__hmul2) PORTER_KEEPS(__hfma2) PORTER_KEEPS(hexp) PORTER_KEEPS(hlog)
PORTER_KEEPS(hsqrt) PORTER_KEEPS(hfloor) PORTER_KEEPS(hceil) PORTER_GIVES(bool, __heq) PORTER_GIVES(bool, __hne)
PORTER_KEEPS(habs) PORTER_KEEPS(hrsqrt) PORTER_KEEPS(hrcp) PORTER_KEEPS(hsin) PORTER_KEEPS(hcos) PORTER_KEEPS(hrint)
PORTER_KEEPS(htrunc) PORTER_KEEPS(h2exp) PORTER_KEEPS(h2log) PORTER_KEEPS(h2sqrt) PORTER_KEEPS(h2rsqrt)
PORTER_KEEPS(sinpi) PORTER_KEEPS(cospi) PORTER_KEEPS(rcbrtf) PORTER_KEEPS(rnorm3df) PORTER_KEEPS(erfcxf)
PORTER_KEEPS(umin) PORTER_KEEPS(umax) PORTER_KEEPS(llmin) PORTER_KEEPS(llmax) PORTER_GIVES(void, sincospif)
PORTER_GIVES(long long, clock64) PORTER_GIVES(__half2, make_half2) PORTER_GIVES(void, __sincosf)
using std::isfinite, std::isinf, std::isnan;
PORTER_GIVES(bool, __hlt) PORTER_GIVES(bool, __hle) PORTER_GIVES(bool, __hgt) PORTER_GIVES(bool, __hge)
#endif
}
#pragma clang force_cuda_host_device end
