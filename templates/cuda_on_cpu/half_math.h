// The functions of __half, __nv_bfloat16 and their pairs.
#pragma once

#include "half.h"
#include "rounding.h"
#include "vectors.h"

// Each of these defines a function of floats `a`, `b` and `c` for a number and for a pair.
#define CUDA_ON_CPU_UNARY(T, one, two, result) \
  inline T one(T x) {                          \
    const float a = x;                         \
    return result;                             \
  }                                            \
  inline T##2 two(T##2 a) { return {one(a.x), one(a.y)}; }
#define CUDA_ON_CPU_BINARY(T, name, ending, result)                    \
  inline T __h##name##ending(T x, T y) {                               \
    const float a = x, b = y;                                          \
    return result;                                                     \
  }                                                                    \
  inline T##2 __h##name##2##ending(T##2 a, T##2 b) {                   \
    return {__h##name##ending(a.x, b.x), __h##name##ending(a.y, b.y)}; \
  }
#define CUDA_ON_CPU_FUSED(T, ending, result)                               \
  inline T __hfma##ending(T x, T y, T z) {                                 \
    const float a = fmaf(x, y, z);                                         \
    return result;                                                         \
  }                                                                        \
  inline T##2 __hfma2##ending(T##2 a, T##2 b, T##2 c) {                    \
    return {__hfma##ending(a.x, b.x, c.x), __hfma##ending(a.y, b.y, c.y)}; \
  }
#define CUDA_ON_CPU_TEST(T, name, result)                                     \
  inline bool __h##name(T x, T y) {                                           \
    const float a = x, b = y;                                                 \
    return result;                                                            \
  }                                                                           \
  inline T##2 __h##name##2(T##2 a, T##2 b) {                                  \
    return {__h##name(a.x, b.x), __h##name(a.y, b.y)};                        \
  }                                                                           \
  inline unsigned __h##name##2_mask(T##2 a, T##2 b) {                         \
    return __h##name(a.x, b.x) * 0xffffu | __h##name(a.y, b.y) * 0xffff0000u; \
  }                                                                           \
  inline bool __hb##name##2(T##2 a, T##2 b) { return __h##name##2_mask(a, b) == ~0u; }

#define CUDA_ON_CPU_OPERATION(T, name, OP) \
  CUDA_ON_CPU_BINARY(T, name, , a OP b)    \
  CUDA_ON_CPU_BINARY(T, name, _rn, a OP b) \
  CUDA_ON_CPU_BINARY(T, name, _sat, fminf(fmaxf(a OP b, 0), 1))
#define CUDA_ON_CPU_FUNCTION(T, name, result) CUDA_ON_CPU_UNARY(T, h##name, h2##name, result)
#define CUDA_ON_CPU_TESTS(T, name, result) \
  CUDA_ON_CPU_TEST(T, name, result)        \
  CUDA_ON_CPU_TEST(T, name##u, result || isunordered(a, b))

#define CUDA_ON_CPU_WHOLE(T, name, mode, w, Whole)                                     \
  inline T __##w##2##name##_##mode(Whole a) { return cuda_on_cpu::mode.narrow<T>(a); } \
  inline Whole __##name##2##w##_##mode(T a) { return cuda_on_cpu::mode.whole<Whole>(float(a)); }
#define CUDA_ON_CPU_MODE(T, name, mode)                                                \
  inline T __float2##name##_##mode(float a) { return cuda_on_cpu::mode.narrow<T>(a); } \
  CUDA_ON_CPU_WHOLE(T, name, mode, short, short)                                       \
  CUDA_ON_CPU_WHOLE(T, name, mode, ushort, unsigned short)                             \
  CUDA_ON_CPU_WHOLE(T, name, mode, int, int)                                           \
  CUDA_ON_CPU_WHOLE(T, name, mode, uint, unsigned)                                     \
  CUDA_ON_CPU_WHOLE(T, name, mode, ll, long long)                                      \
  CUDA_ON_CPU_WHOLE(T, name, mode, ull, unsigned long long)

#define CUDA_ON_CPU_FLOAT16(T, name)                                                    \
  CUDA_ON_CPU_MODE(T, name, rn)                                                         \
  CUDA_ON_CPU_MODE(T, name, rz)                                                         \
  CUDA_ON_CPU_MODE(T, name, rd)                                                         \
  CUDA_ON_CPU_MODE(T, name, ru)                                                         \
  CUDA_ON_CPU_OPERATION(T, add, +)                                                      \
  CUDA_ON_CPU_OPERATION(T, sub, -)                                                      \
  CUDA_ON_CPU_OPERATION(T, mul, *)                                                      \
  CUDA_ON_CPU_BINARY(T, max, , fmaxf(a, b))                                             \
  CUDA_ON_CPU_BINARY(T, min, , fminf(a, b))                                             \
  CUDA_ON_CPU_BINARY(T, max, _nan, isunordered(a, b) ? NAN : fmaxf(a, b))               \
  CUDA_ON_CPU_BINARY(T, min, _nan, isunordered(a, b) ? NAN : fminf(a, b))               \
  CUDA_ON_CPU_FUSED(T, , a)                                                             \
  CUDA_ON_CPU_FUSED(T, _sat, fminf(fmaxf(a, 0), 1))                                     \
  CUDA_ON_CPU_FUSED(T, _relu, a < 0 ? 0 : a)                                            \
  CUDA_ON_CPU_UNARY(T, __hneg, __hneg2, -a)                                             \
  CUDA_ON_CPU_UNARY(T, __habs, __habs2, fabsf(a))                                       \
  CUDA_ON_CPU_UNARY(T, htanh_approx, h2tanh_approx, tanhf(a))                           \
  CUDA_ON_CPU_FUNCTION(T, exp, expf(a))                                                 \
  CUDA_ON_CPU_FUNCTION(T, exp2, exp2f(a))                                               \
  CUDA_ON_CPU_FUNCTION(T, exp10, exp10f(a))                                             \
  CUDA_ON_CPU_FUNCTION(T, log, logf(a))                                                 \
  CUDA_ON_CPU_FUNCTION(T, log2, log2f(a))                                               \
  CUDA_ON_CPU_FUNCTION(T, log10, log10f(a))                                             \
  CUDA_ON_CPU_FUNCTION(T, sqrt, sqrtf(a))                                               \
  CUDA_ON_CPU_FUNCTION(T, rsqrt, 1 / sqrtf(a))                                          \
  CUDA_ON_CPU_FUNCTION(T, rcp, 1 / a)                                                   \
  CUDA_ON_CPU_FUNCTION(T, sin, sinf(a))                                                 \
  CUDA_ON_CPU_FUNCTION(T, cos, cosf(a))                                                 \
  CUDA_ON_CPU_FUNCTION(T, floor, floorf(a))                                             \
  CUDA_ON_CPU_FUNCTION(T, ceil, ceilf(a))                                               \
  CUDA_ON_CPU_FUNCTION(T, trunc, truncf(a))                                             \
  CUDA_ON_CPU_FUNCTION(T, rint, rintf(a))                                               \
  CUDA_ON_CPU_TESTS(T, eq, a == b)                                                      \
  CUDA_ON_CPU_TESTS(T, ne, islessgreater(a, b))                                         \
  CUDA_ON_CPU_TESTS(T, lt, a < b)                                                       \
  CUDA_ON_CPU_TESTS(T, le, a <= b)                                                      \
  CUDA_ON_CPU_TESTS(T, gt, a > b)                                                       \
  CUDA_ON_CPU_TESTS(T, ge, a >= b)                                                      \
  inline T __hdiv(T a, T b) { return a / b; }                                           \
  inline T##2 __h2div(T##2 a, T##2 b) { return a / b; }                                 \
  inline T##2 __hcmadd(T##2 a, T##2 b, T##2 c) {                                        \
    return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)),                                   \
            __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};                                   \
  }                                                                                     \
  inline bool __hisnan(T a) { return isnan(float(a)); }                                 \
  inline T##2 __hisnan2(T##2 a) { return {__hisnan(a.x), __hisnan(a.y)}; }              \
  inline int __hisinf(T a) { return (float(a) == INFINITY) - (float(a) == -INFINITY); } \
  inline T __float2##name(float a) { return a; }                                        \
  inline T __double2##name(double a) { return a; }                                      \
  inline float __##name##2float(T a) { return a; }                                      \
  inline T __ushort_as_##name(unsigned short a) { return cuda_on_cpu::bit_cast<T>(a); } \
  inline T __short_as_##name(short a) { return cuda_on_cpu::bit_cast<T>(a); }           \
  inline unsigned short __##name##_as_ushort(T a) { return a.bits; }                    \
  inline short __##name##_as_short(T a) { return a.bits; }                              \
  inline T##2 __##name##2##name##2(T a) { return {a, a}; }                              \
  inline T##2 __halves2##name##2(T a, T b) { return {a, b}; }                           \
  inline T##2 __floats2##name##2_rn(float a, float b) { return {a, b}; }                \
  inline T##2 __float2##name##2_rn(float a) { return {a, a}; }                          \
  inline T##2 __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                    \
  inline float2 __##name##22float2(T##2 a) { return {a.x, a.y}; }                       \
  inline T __low2##name(T##2 a) { return a.x; }                                         \
  inline T __high2##name(T##2 a) { return a.y; }                                        \
  inline float __low2float(T##2 a) { return a.x; }                                      \
  inline float __high2float(T##2 a) { return a.y; }                                     \
  inline T##2 __low2##name##2(T##2 a) { return {a.x, a.x}; }                            \
  inline T##2 __high2##name##2(T##2 a) { return {a.y, a.y}; }                           \
  inline T##2 __lows2##name##2(T##2 a, T##2 b) { return {a.x, b.x}; }                   \
  inline T##2 __highs2##name##2(T##2 a, T##2 b) { return {a.y, b.y}; }                  \
  inline T##2 __lowhigh2highlow(T##2 a) { return {a.y, a.x}; }

CUDA_ON_CPU_FLOAT16(__half, half)
CUDA_ON_CPU_FLOAT16(__nv_bfloat16, bfloat16)

// Templates, because projects define these for the releases of CUDA that lack them.
#define CUDA_ON_CPU_RECENT(T, name)                \
  template <typename = void>                       \
  T##2 make_##name##2(T a, T b) { return {a, b}; } \
  template <typename = void>                       \
  T htanh(T a) { return htanh_approx(a); }         \
  template <typename = void>                       \
  T##2 h2tanh(T##2 a) { return h2tanh_approx(a); }
CUDA_ON_CPU_RECENT(__half, half)
CUDA_ON_CPU_RECENT(__nv_bfloat16, bfloat16)

#define CUDART_ZERO_FP16 __half(0)
#define CUDART_ONE_FP16 __half(1)
#define CUDART_INF_FP16 __half(INFINITY)
#define CUDART_NAN_FP16 __half(NAN)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_ZERO_BF16 __nv_bfloat16(0)
#define CUDART_ONE_BF16 __nv_bfloat16(1)
#define CUDART_INF_BF16 __nv_bfloat16(INFINITY)
#define CUDART_NAN_BF16 __nv_bfloat16(NAN)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)

#undef CUDA_ON_CPU_RECENT
#undef CUDA_ON_CPU_FLOAT16
#undef CUDA_ON_CPU_MODE
#undef CUDA_ON_CPU_WHOLE
#undef CUDA_ON_CPU_TESTS
#undef CUDA_ON_CPU_FUNCTION
#undef CUDA_ON_CPU_OPERATION
#undef CUDA_ON_CPU_TEST
#undef CUDA_ON_CPU_FUSED
#undef CUDA_ON_CPU_BINARY
#undef CUDA_ON_CPU_UNARY
