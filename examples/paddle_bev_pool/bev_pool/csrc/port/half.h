// 16-bit floats with the memory layout of Paddle's and the arithmetic that torch kernels expect:
// they convert implicitly, and mixing one with a float or a double gives the wider type.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
#include <cuda_fp16.h>
#endif

#include "port/macros.h"

struct __half;
struct __nv_bfloat16;

namespace port {

template <class To, class From>
PORT_HOST_DEVICE To bit_cast(From from) {
  To to;
  ::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

struct HalfFormat {
  static constexpr uint16_t kMax = 0x7bff, kMin = 0x0400, kEpsilon = 0x1400, kInfinity = 0x7c00;
  using Cuda = __half;
  template <class Dtype>
  static constexpr Dtype kDtype = Dtype::FLOAT16;

  PORT_HOST_DEVICE static uint16_t encode(float value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half(value));
#else
    const uint32_t bits = port::bit_cast<uint32_t>(value);
    const uint32_t sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
    if (size > 0x7f800000) return sign | 0x7e00;
    if (size >= 0x477ff000) return sign | kInfinity;
    if (size < 0x38800000) {  // subnormal: adding 0.5 rounds to a multiple of 2^-24
      return sign | (port::bit_cast<uint32_t>(port::bit_cast<float>(size) + 0.5f) - 0x3f000000);
    }
    return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
#endif
  }

  PORT_HOST_DEVICE static float decode(uint16_t bits) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t size = bits & 0x7fff;
    const uint32_t bias = size >= kInfinity ? 0x70000000 : 0x38000000;
    const float value = size < kMin ? size * 0x1p-24f : port::bit_cast<float>((size << 13) + bias);
    return bits & 0x8000 ? -value : value;
#endif
  }
};

struct BFloat16Format {
  static constexpr uint16_t kMax = 0x7f7f, kMin = 0x0080, kEpsilon = 0x3c00, kInfinity = 0x7f80;
  using Cuda = __nv_bfloat16;
  template <class Dtype>
  static constexpr Dtype kDtype = Dtype::BFLOAT16;

  PORT_HOST_DEVICE static uint16_t encode(float value) {
    const uint32_t bits = port::bit_cast<uint32_t>(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }

  PORT_HOST_DEVICE static float decode(uint16_t bits) {
    return port::bit_cast<float>(uint32_t{bits} << 16);
  }
};

template <class Format>
struct alignas(2) Float16 {
  uint16_t x;

  Float16() = default;
  PORT_HOST_DEVICE Float16(float value) : x(Format::encode(value)) {}
  PORT_HOST_DEVICE constexpr Float16(uint16_t bits, std::true_type /*raw*/) : x(bits) {}
  PORT_HOST_DEVICE operator float() const { return Format::decode(x); }
  PORT_HOST_DEVICE static constexpr std::true_type from_bits() { return {}; }
  template <class Dtype>
  static constexpr Dtype dtype() {
    return Format::template kDtype<Dtype>;
  }

  template <class T>
  using IfCuda = std::enable_if_t<std::is_same_v<T, typename Format::Cuda>, int>;
  template <class T, IfCuda<T> = 0>
  PORT_HOST_DEVICE Float16(T value) : x(port::bit_cast<uint16_t>(value)) {}
  template <class T, IfCuda<T> = 0>
  PORT_HOST_DEVICE operator T() const {
    return port::bit_cast<T>(x);
  }

  template <class T>
  using With = std::enable_if_t<std::is_arithmetic_v<T>,
                                std::conditional_t<std::is_floating_point_v<T>, T, Float16>>;

#define PORT_ARITHMETIC(OP)                                           \
  PORT_HOST_DEVICE friend Float16 operator OP(Float16 a, Float16 b) { \
    return Format::decode(a.x) OP Format::decode(b.x);                \
  }                                                                   \
  template <class T>                                                  \
  PORT_HOST_DEVICE friend With<T> operator OP(Float16 a, T b) {       \
    return With<T>(a) OP With<T>(b);                                  \
  }                                                                   \
  template <class T>                                                  \
  PORT_HOST_DEVICE friend With<T> operator OP(T a, Float16 b) {       \
    return With<T>(a) OP With<T>(b);                                  \
  }                                                                   \
  PORT_HOST_DEVICE friend Float16& operator OP## = (Float16 & a, Float16 b) { return a = a OP b; }
  PORT_ARITHMETIC(+)
  PORT_ARITHMETIC(-)
  PORT_ARITHMETIC(*)
  PORT_ARITHMETIC(/)
#undef PORT_ARITHMETIC

#define PORT_COMPARISON(OP)                                        \
  PORT_HOST_DEVICE friend bool operator OP(Float16 a, Float16 b) { \
    return Format::decode(a.x) OP Format::decode(b.x);             \
  }                                                                \
  template <class T, class = With<T>>                              \
  PORT_HOST_DEVICE friend bool operator OP(Float16 a, T b) {       \
    return Format::decode(a.x) OP b;                               \
  }                                                                \
  template <class T, class = With<T>>                              \
  PORT_HOST_DEVICE friend bool operator OP(T a, Float16 b) {       \
    return a OP Format::decode(b.x);                               \
  }
  PORT_COMPARISON(==)
  PORT_COMPARISON(!=)
  PORT_COMPARISON(<)
  PORT_COMPARISON(<=)
  PORT_COMPARISON(>)
  PORT_COMPARISON(>=)
#undef PORT_COMPARISON

  PORT_HOST_DEVICE Float16 operator-() const { return {uint16_t(x ^ 0x8000), std::true_type()}; }
};

using Half = Float16<HalfFormat>;

using BFloat16 = Float16<BFloat16Format>;

}  // namespace port
