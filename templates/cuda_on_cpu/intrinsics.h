// What nvcc adds to <math.h>. The fast approximations are computed in full precision.
#pragma once

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "half.h"

#define CUDART_INF_F INFINITY
#define CUDART_INF double(INFINITY)
#define CUDART_NAN_F NAN
#define CUDART_NAN double(NAN)
#define CUDART_PI_F float(M_PI)
#define CUDART_PI M_PI

#define CUDA_ON_CPU_INTEGERS(T, A, B)                   \
  inline T min(A a, B b) { return std::min<T>(a, b); } \
  inline T max(A a, B b) { return std::max<T>(a, b); }
#define CUDA_ON_CPU_MIN_MAX(S)                              \
  CUDA_ON_CPU_INTEGERS(S, S, S)                             \
  CUDA_ON_CPU_INTEGERS(unsigned S, unsigned S, unsigned S)  \
  CUDA_ON_CPU_INTEGERS(unsigned S, S, unsigned S)           \
  CUDA_ON_CPU_INTEGERS(unsigned S, unsigned S, S)
CUDA_ON_CPU_MIN_MAX(int)
CUDA_ON_CPU_MIN_MAX(long)
CUDA_ON_CPU_MIN_MAX(long long)
#undef CUDA_ON_CPU_MIN_MAX
#undef CUDA_ON_CPU_INTEGERS

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(double a, float b) { return fmax(a, b); }

// glibc declares these names, but does not export them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf

#if !__GLIBC_PREREQ(2, 41)
inline float sinpif(float a) { return sin(M_PI * a); }
inline float cospif(float a) { return cos(M_PI * a); }
inline double sinpi(double a) { return sin(M_PI * a); }
inline double cospi(double a) { return cos(M_PI * a); }
#endif
#if !__GLIBC_PREREQ(2, 42)
inline float rsqrtf(float a) { return 1 / sqrtf(a); }
inline double rsqrt(double a) { return 1 / sqrt(a); }
#endif
inline float rsqrt(float a) { return rsqrtf(a); }
inline float normcdff(float a) { return erfcf(-a * float(M_SQRT1_2)) / 2; }
inline double normcdf(double a) { return erfc(-a * M_SQRT1_2) / 2; }
inline float norm3df(float a, float b, float c) { return sqrtf(a * a + b * b + c * c); }
inline float rnorm3df(float a, float b, float c) { return 1 / norm3df(a, b, c); }
inline void sincos(float a, float* sine, float* cosine) { sincosf(a, sine, cosine); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float a) { return fminf(fmaxf(a, 0), 1); }
inline float __frsqrt_rn(float a) { return rsqrtf(a); }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline double __fma_rn(double a, double b, double c) { return fma(a, b, c); }

#define CUDA_ON_CPU_ROUNDED(letter, T)                     \
  inline T __##letter##add_rn(T a, T b) { return a + b; }  \
  inline T __##letter##sub_rn(T a, T b) { return a - b; }  \
  inline T __##letter##mul_rn(T a, T b) { return a * b; }  \
  inline T __##letter##div_rn(T a, T b) { return a / b; }  \
  inline T __##letter##rcp_rn(T a) { return 1 / a; }       \
  inline T __##letter##sqrt_rn(T a) { return sqrt(a); }
CUDA_ON_CPU_ROUNDED(f, float)
CUDA_ON_CPU_ROUNDED(d, double)
#undef CUDA_ON_CPU_ROUNDED

namespace cuda_on_cpu {
template <typename T>
T saturate(double a) {
  using Limits = std::numeric_limits<T>;
  return a != a ? 0 : a <= Limits::min() ? Limits::min() : a >= Limits::max() ? Limits::max() : T(a);
}
}  // namespace cuda_on_cpu

#define CUDA_ON_CPU_CONVERT(name, To, From)                                        \
  inline To name##_rn(From a) { return cuda_on_cpu::saturate<To>(rint(a)); }      \
  inline To name##_rz(From a) { return cuda_on_cpu::saturate<To>(trunc(a)); }     \
  inline To name##_rd(From a) { return cuda_on_cpu::saturate<To>(floor(a)); }     \
  inline To name##_ru(From a) { return cuda_on_cpu::saturate<To>(ceil(a)); }
CUDA_ON_CPU_CONVERT(__float2int, int, float)
CUDA_ON_CPU_CONVERT(__float2uint, unsigned, float)
CUDA_ON_CPU_CONVERT(__float2ll, long long, float)
CUDA_ON_CPU_CONVERT(__double2int, int, double)
CUDA_ON_CPU_CONVERT(__double2ll, long long, double)
#undef CUDA_ON_CPU_CONVERT

inline float __int2float_rn(int a) { return a; }
inline float __uint2float_rn(unsigned a) { return a; }
inline float __double2float_rn(double a) { return a; }
inline int __float_as_int(float a) { return cuda_on_cpu::bit_cast<int>(a); }
inline unsigned __float_as_uint(float a) { return cuda_on_cpu::bit_cast<unsigned>(a); }
inline float __int_as_float(int a) { return cuda_on_cpu::bit_cast<float>(a); }
inline float __uint_as_float(unsigned a) { return cuda_on_cpu::bit_cast<float>(a); }
inline long long __double_as_longlong(double a) { return cuda_on_cpu::bit_cast<long long>(a); }
inline double __longlong_as_double(long long a) { return cuda_on_cpu::bit_cast<double>(a); }

inline int __popc(unsigned a) { return __builtin_popcount(a); }
inline int __popcll(unsigned long long a) { return __builtin_popcountll(a); }
inline int __ffs(int a) { return __builtin_ffs(a); }
inline int __ffsll(long long a) { return __builtin_ffsll(a); }
inline int __clz(int a) { return a ? __builtin_clz(a) : 32; }
inline int __clzll(long long a) { return a ? __builtin_clzll(a) : 64; }
inline int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }

inline unsigned __brev(unsigned a) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (a >> bit & 1) << (31 - bit);
  return reversed;
}

[[noreturn]] inline void __trap() { throw std::runtime_error("a kernel called __trap"); }
