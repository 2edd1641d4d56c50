// The 8-bit floats. Conversions to them round to nearest, ties to even.
#pragma once

#include "cuda.h"

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(double value, __nv_saturation_t saturation,
                                                 __nv_fp8_interpretation_t format) {
  const int digits = format == __NV_E4M3 ? 3 : 2, lowest = format == __NV_E4M3 ? -6 : -14;
  const int largest = format == __NV_E4M3 ? 0x7e : 0x7b;
  if (value != value) return 0x7f;
  const double size = fmin(fabs(value), 1e6);
  const int exponent = size < ldexp(1, lowest) ? lowest : ilogb(size);
  int bits = ((exponent - lowest) << digits) + int(rint(ldexp(size, digits - exponent)));
  if (bits > largest) bits = largest + (saturation == __NV_NOSAT);
  return bits | (signbit(value) ? 0x80 : 0);
}

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits,
                                          __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return {uint16_t(bits << 8)};
  if ((bits & 0x7f) == 0x7f) return {0x7fff};
  return __half(256 * float(__ushort_as_half((bits & 0x80) << 8 | (bits & 0x7f) << 7)));
}

inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t bits,
                                              __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(bits, format).x, __nv_cvt_fp8_to_halfraw(bits >> 8, format).x};
}

#define CUDA_ON_CPU_TO_FP8(one, One, two, Two, Number, Pair)                                      \
  inline __nv_fp8_storage_t __nv_cvt_##one##_to_fp8(One value, __nv_saturation_t saturation,      \
                                                    __nv_fp8_interpretation_t format) {           \
    return __nv_cvt_double_to_fp8(float(Number(value)), saturation, format);                      \
  }                                                                                               \
  inline __nv_fp8x2_storage_t __nv_cvt_##two##_to_fp8x2(Two values, __nv_saturation_t saturation, \
                                                        __nv_fp8_interpretation_t format) {       \
    const Pair pair = values;                                                                     \
    return __nv_cvt_##one##_to_fp8(pair.x, saturation, format) |                                  \
           __nv_cvt_##one##_to_fp8(pair.y, saturation, format) << 8;                              \
  }
CUDA_ON_CPU_TO_FP8(float, float, float2, float2, float, float2)
CUDA_ON_CPU_TO_FP8(halfraw, __half_raw, halfraw2, __half2_raw, __half, __half2)
CUDA_ON_CPU_TO_FP8(bfloat16raw, __nv_bfloat16_raw, bfloat16raw2, __nv_bfloat162_raw, __nv_bfloat16,
                   __nv_bfloat162)
#undef CUDA_ON_CPU_TO_FP8

namespace cuda_on_cpu {

template <__nv_fp8_interpretation_t kFormat>
struct Float8 {
  __nv_fp8_storage_t __x;

  Float8() = default;
  explicit Float8(double value) : __x(__nv_cvt_double_to_fp8(value, __NV_SATFINITE, kFormat)) {}
  template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, float>>>
  explicit operator T() const {
    return T(float(__half(__nv_cvt_fp8_to_halfraw(__x, kFormat))));
  }
};

template <__nv_fp8_interpretation_t kFormat>
struct Float8x2 {
  __nv_fp8x2_storage_t __x;

  Float8x2() = default;
  explicit Float8x2(float2 values)
      : __x(__nv_cvt_float2_to_fp8x2(values, __NV_SATFINITE, kFormat)) {}
  template <typename Format>
  explicit Float8x2(Pair<Format> values) : Float8x2(float2{values.x, values.y}) {}
  explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, kFormat); }
  explicit operator float2() const {
    return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, kFormat));
  }
};

template <__nv_fp8_interpretation_t kFormat>
struct Float8x4 {
  __nv_fp8x4_storage_t __x;

  Float8x4() = default;
  explicit Float8x4(float4 values)
      : Float8x4(float2{values.x, values.y}, float2{values.z, values.w}) {}
  template <typename Two>
  Float8x4(Two low, Two high)
      : __x(Float8x2<kFormat>(low).__x | unsigned(Float8x2<kFormat>(high).__x) << 16) {}
  explicit operator float4() const {
    const __half2 low = __nv_cvt_fp8x2_to_halfraw2(__x, kFormat);
    const __half2 high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, kFormat);
    return {low.x, low.y, high.x, high.y};
  }
};

}  // namespace cuda_on_cpu

using __nv_fp8_e4m3 = cuda_on_cpu::Float8<__NV_E4M3>;
using __nv_fp8_e5m2 = cuda_on_cpu::Float8<__NV_E5M2>;
using __nv_fp8x2_e4m3 = cuda_on_cpu::Float8x2<__NV_E4M3>;
using __nv_fp8x2_e5m2 = cuda_on_cpu::Float8x2<__NV_E5M2>;
using __nv_fp8x4_e4m3 = cuda_on_cpu::Float8x4<__NV_E4M3>;
using __nv_fp8x4_e5m2 = cuda_on_cpu::Float8x4<__NV_E5M2>;
