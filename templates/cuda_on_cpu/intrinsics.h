// What nvcc adds to <math.h>. The fast approximations are computed in full precision.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "half.h"
#include "rounding.h"

#define CUDART_INF_F INFINITY
#define CUDART_INF double(INFINITY)
#define CUDART_NAN_F NAN
#define CUDART_NAN double(NAN)
#define CUDART_PI_F float(M_PI)
#define CUDART_PI M_PI
#define CUDART_PIO2_F float(M_PI_2)
#define CUDART_PIO4_F float(M_PI_4)
#define CUDART_2_OVER_PI_F float(M_2_PI)
#define CUDART_SQRT_HALF_F float(M_SQRT1_2)
#define CUDART_SQRT_TWO_F float(M_SQRT2)
#define CUDART_SQRT_2_OVER_PI_F float(M_2_SQRTPI * M_SQRT1_2)
#define CUDART_L2E_F float(M_LOG2E)
#define CUDART_LN2_F float(M_LN2)
#define CUDART_LNT_F float(M_LN10)
#define CUDART_ZERO_F 0.0f
#define CUDART_ONE_F 1.0f
#define CUDART_MAX_NORMAL_F FLT_MAX

#define CUDA_ON_CPU_INTEGERS(T, A, B)                  \
  inline T min(A a, B b) { return std::min<T>(a, b); } \
  inline T max(A a, B b) { return std::max<T>(a, b); }
#define CUDA_ON_CPU_MIN_MAX(S)                             \
  CUDA_ON_CPU_INTEGERS(S, S, S)                            \
  CUDA_ON_CPU_INTEGERS(unsigned S, unsigned S, unsigned S) \
  CUDA_ON_CPU_INTEGERS(unsigned S, S, unsigned S)          \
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
#define __tanhf tanhf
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

// By bisection, which is exact to the last bit or two.
inline double erfcinv(double a) {
  if (!(a > 0 && a < 2)) return a == 0 ? INFINITY : a == 2 ? -INFINITY : NAN;
  double low = -28, high = 28;
  for (int step = 0; step < 70; ++step) {
    const double middle = (low + high) / 2;
    (erfc(middle) > a ? low : high) = middle;
  }
  return high;
}
inline double erfinv(double a) {
  if (!(fabs(a) < 0.5)) return copysign(erfcinv(1 - fabs(a)), a);
  double root = a;  // Newton's steps keep the digits of a small one
  for (int step = 0; step < 6; ++step) root -= (erf(root) - a) / M_2_SQRTPI * exp(root * root);
  return root;
}
inline double normcdfinv(double a) { return -M_SQRT2 * erfcinv(2 * a); }
inline float erfcinvf(float a) { return erfcinv(a); }
inline float erfinvf(float a) { return erfinv(a); }
inline float normcdfinvf(float a) { return normcdfinv(a); }

#define CUDA_ON_CPU_MATH(T, f)                                                       \
  inline T normcdf##f(T a) { return erfc(-a * T(M_SQRT1_2)) / 2; }                   \
  inline T rcbrt##f(T a) { return 1 / cbrt(a); }                                     \
  inline T rhypot##f(T a, T b) { return 1 / hypot(a, b); }                           \
  inline T norm3d##f(T a, T b, T c) { return hypot(hypot(a, b), c); }                \
  inline T norm4d##f(T a, T b, T c, T d) { return hypot(hypot(a, b), hypot(c, d)); } \
  inline T rnorm3d##f(T a, T b, T c) { return 1 / norm3d##f(a, b, c); }              \
  inline T rnorm4d##f(T a, T b, T c, T d) { return 1 / norm4d##f(a, b, c, d); }      \
  inline void sincospi##f(T a, T* sine, T* cosine) { *sine = sinpi##f(a), *cosine = cospi##f(a); }
CUDA_ON_CPU_MATH(float, f)
CUDA_ON_CPU_MATH(double, )
#undef CUDA_ON_CPU_MATH

inline void sincos(float a, float* sine, float* cosine) { sincosf(a, sine, cosine); }
inline float fdividef(float a, float b) { return a / b; }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float a) { return fminf(fmaxf(a, 0), 1); }
inline float __frsqrt_rn(float a) { return rsqrtf(a); }
inline float __fmaf_ieee_rn(float a, float b, float c) { return fmaf(a, b, c); }

#define CUDA_ON_CPU_ROUNDED(f, fused, T, mode)                                 \
  inline T __##f##add_##mode(T a, T b) { return CUDA_ON_CPU_IN(mode, a + b); } \
  inline T __##f##sub_##mode(T a, T b) { return CUDA_ON_CPU_IN(mode, a - b); } \
  inline T __##f##mul_##mode(T a, T b) { return CUDA_ON_CPU_IN(mode, a * b); } \
  inline T __##f##div_##mode(T a, T b) { return CUDA_ON_CPU_IN(mode, a / b); } \
  inline T __##f##rcp_##mode(T a) { return CUDA_ON_CPU_IN(mode, 1 / a); }      \
  inline T __##f##sqrt_##mode(T a) { return CUDA_ON_CPU_IN(mode, sqrt(a)); }   \
  inline T __##fused##_##mode(T a, T b, T c) { return CUDA_ON_CPU_IN(mode, fma(a, b, c)); }
#define CUDA_ON_CPU_CONVERT(name, T, mode)                                              \
  inline T __float2##name##_##mode(float a) { return cuda_on_cpu::mode.whole<T>(a); }   \
  inline T __double2##name##_##mode(double a) { return cuda_on_cpu::mode.whole<T>(a); } \
  inline float __##name##2float_##mode(T a) { return CUDA_ON_CPU_IN(mode, float(a)); }  \
  inline double __##name##2double_##mode(T a) { return CUDA_ON_CPU_IN(mode, double(a)); }
#define CUDA_ON_CPU_IN(mode, value) cuda_on_cpu::mode.of([&] { return value; })
#define CUDA_ON_CPU_MODE(mode)                       \
  CUDA_ON_CPU_ROUNDED(f, fmaf, float, mode)          \
  CUDA_ON_CPU_ROUNDED(d, fma, double, mode)          \
  CUDA_ON_CPU_CONVERT(int, int, mode)                \
  CUDA_ON_CPU_CONVERT(uint, unsigned, mode)          \
  CUDA_ON_CPU_CONVERT(ll, long long, mode)           \
  CUDA_ON_CPU_CONVERT(ull, unsigned long long, mode) \
  inline float __double2float_##mode(double a) { return CUDA_ON_CPU_IN(mode, float(a)); }
CUDA_ON_CPU_MODE(rn)
CUDA_ON_CPU_MODE(rz)
CUDA_ON_CPU_MODE(rd)
CUDA_ON_CPU_MODE(ru)
#undef CUDA_ON_CPU_MODE
#undef CUDA_ON_CPU_IN
#undef CUDA_ON_CPU_CONVERT
#undef CUDA_ON_CPU_ROUNDED

inline int __float_as_int(float a) { return cuda_on_cpu::bit_cast<int>(a); }
inline unsigned __float_as_uint(float a) { return cuda_on_cpu::bit_cast<unsigned>(a); }
inline float __int_as_float(int a) { return cuda_on_cpu::bit_cast<float>(a); }
inline float __uint_as_float(unsigned a) { return cuda_on_cpu::bit_cast<float>(a); }
inline long long __double_as_longlong(double a) { return cuda_on_cpu::bit_cast<long long>(a); }
inline double __longlong_as_double(long long a) { return cuda_on_cpu::bit_cast<double>(a); }

inline int __double2hiint(double a) { return __double_as_longlong(a) >> 32; }
inline int __double2loint(double a) { return __double_as_longlong(a); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(high) << 32 | uint32_t(low));
}

[[noreturn]] inline void __trap() { throw std::runtime_error("a kernel called __trap"); }
