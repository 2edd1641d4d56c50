// __half and __nv_bfloat16. Arithmetic goes through float and rounds to nearest, ties to even.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <type_traits>

#include "vectors.h"

namespace cuda_on_cpu {

template <typename To, typename From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

struct Binary16 {
  static uint16_t encode(float value) {
    const uint32_t bits = bit_cast<uint32_t>(value), size = bits & 0x7fffffff;
    const uint16_t sign = bits >> 16 & 0x8000;
    if (size > 0x7f800000) return 0x7fff;
    if (size >= 0x47800000) return sign | 0x7c00;
    if (size < 0x38800000) return sign | uint16_t(rintf(fabsf(value) * 0x1p24f));
    return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  }
  static float decode(uint16_t bits) {
    const uint32_t size = bits & 0x7fff;
    const uint32_t bias = size >= 0x7c00 ? 0x70000000 : 0x38000000;
    const float value = size < 0x400 ? size * 0x1p-24f : bit_cast<float>((size << 13) + bias);
    return bits & 0x8000 ? -value : value;
  }
};

struct Brain16 {
  static uint16_t encode(float value) {
    const uint32_t bits = bit_cast<uint32_t>(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  static float decode(uint16_t bits) { return bit_cast<float>(uint32_t(bits) << 16); }
};

// Also converts from and to the frameworks' 16-bit types, which know CUDA's only under nvcc.
template <typename Format>
struct Float16 {
  uint16_t bits;

  Float16() = default;
  template <typename T, typename = std::enable_if_t<std::is_convertible_v<const T&, float>>>
  Float16(const T& value) : bits(Format::encode(static_cast<float>(value))) {}

  operator float() const { return Format::decode(bits); }
  template <typename T, typename = std::enable_if_t<std::is_class_v<T>>,
            typename = std::enable_if_t<sizeof(T) == 2>, typename = decltype(T::x)>
  operator T() const {
    return T(Format::decode(bits));
  }

  Float16& operator+=(Float16 other) { return *this = float(*this) + float(other); }
  Float16& operator-=(Float16 other) { return *this = float(*this) - float(other); }
  Float16& operator*=(Float16 other) { return *this = float(*this) * float(other); }
  Float16& operator/=(Float16 other) { return *this = float(*this) / float(other); }
};

template <typename T>
struct alignas(4) Pair {
  T x, y;
  // Written with members, since `using namespace at` makes a plain `+` ambiguous.
  Pair operator+(Pair other) const { return {T(x) += other.x, T(y) += other.y}; }
  Pair operator-(Pair other) const { return {T(x) -= other.x, T(y) -= other.y}; }
  Pair operator*(Pair other) const { return {T(x) *= other.x, T(y) *= other.y}; }
};

}  // namespace cuda_on_cpu

using __half = cuda_on_cpu::Float16<cuda_on_cpu::Binary16>;
using __nv_bfloat16 = cuda_on_cpu::Float16<cuda_on_cpu::Brain16>;
using __half2 = cuda_on_cpu::Pair<__half>;
using __nv_bfloat162 = cuda_on_cpu::Pair<__nv_bfloat16>;
using half = __half;
using half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDA_ON_CPU_FLOAT16(name, T, T2)                                                     \
  inline T __float2##name(float a) { return a; }                                             \
  inline T __float2##name##_rn(float a) { return a; }                                        \
  inline T __double2##name(double a) { return a; }                                           \
  inline T __int2##name##_rn(int a) { return a; }                                            \
  inline float __##name##2float(T a) { return a; }                                           \
  inline T __ushort_as_##name(unsigned short a) { return cuda_on_cpu::bit_cast<T>(a); }      \
  inline T __short_as_##name(short a) { return cuda_on_cpu::bit_cast<T>(a); }                \
  inline unsigned short __##name##_as_ushort(T a) { return a.bits; }                         \
  inline short __##name##_as_short(T a) { return a.bits; }                                   \
  inline T __hadd(T a, T b) { return a += b; }                                               \
  inline T __hsub(T a, T b) { return a -= b; }                                               \
  inline T __hmul(T a, T b) { return a *= b; }                                               \
  inline T __hdiv(T a, T b) { return a /= b; }                                               \
  inline T __hfma(T a, T b, T c) { return fmaf(a, b, c); }                                   \
  inline T __hneg(T a) { return -float(a); }                                                 \
  inline T __habs(T a) { return fabsf(a); }                                                  \
  inline T __hmax(T a, T b) { return fmaxf(a, b); }                                          \
  inline T __hmin(T a, T b) { return fminf(a, b); }                                          \
  inline T hexp(T a) { return expf(a); }                                                     \
  inline T hlog(T a) { return logf(a); }                                                     \
  inline T hsqrt(T a) { return sqrtf(a); }                                                   \
  inline T hfloor(T a) { return floorf(a); }                                                 \
  inline T hceil(T a) { return ceilf(a); }                                                   \
  inline bool __heq(T a, T b) { return float(a) == float(b); }                               \
  inline bool __hne(T a, T b) { return islessgreater(float(a), float(b)); }                  \
  inline bool __hlt(T a, T b) { return float(a) < float(b); }                                \
  inline bool __hle(T a, T b) { return float(a) <= float(b); }                               \
  inline bool __hgt(T a, T b) { return float(a) > float(b); }                                \
  inline bool __hge(T a, T b) { return float(a) >= float(b); }                               \
  inline bool __hisnan(T a) { return isnan(float(a)); }                                      \
  inline T2 make_##name##2(T a, T b) { return {a, b}; }                                      \
  inline T2 __halves2##name##2(T a, T b) { return {a, b}; }                                  \
  inline T2 __floats2##name##2_rn(float a, float b) { return {a, b}; }                       \
  inline T2 __float2##name##2_rn(float a) { return {a, a}; }                                 \
  inline T2 __float22##name##2_rn(float2 a) { return {a.x, a.y}; }                           \
  inline float2 __##name##22float2(T2 a) { return {a.x, a.y}; }                              \
  inline T __low2##name(T2 a) { return a.x; }                                                \
  inline T __high2##name(T2 a) { return a.y; }                                               \
  inline float __low2float(T2 a) { return a.x; }                                             \
  inline float __high2float(T2 a) { return a.y; }                                            \
  inline T2 __hadd2(T2 a, T2 b) { return a + b; }                                            \
  inline T2 __hsub2(T2 a, T2 b) { return a - b; }                                            \
  inline T2 __hmul2(T2 a, T2 b) { return a * b; }                                            \
  inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }

CUDA_ON_CPU_FLOAT16(half, __half, __half2)
CUDA_ON_CPU_FLOAT16(bfloat16, __nv_bfloat16, __nv_bfloat162)
#undef CUDA_ON_CPU_FLOAT16
