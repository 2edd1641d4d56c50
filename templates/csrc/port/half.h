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

// with: HalfFormat|BFloat16Format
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
  template <class T, IfCuda<T> = 0, std::enable_if_t<std::is_same_v<T, __half>, int> = 0>
  PORT_HOST_DEVICE operator T() const {
    return port::bit_cast<T>(x);
  }
  // Explicit, as in torch: CUDA's overloads for float and for its own type would both fit.
  template <class T, IfCuda<T> = 0, std::enable_if_t<!std::is_same_v<T, __half>, int> = 0>
  PORT_HOST_DEVICE explicit operator T() const {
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

// An 8-bit float, which is stored and converted; arithmetic on it is in float. With three bits of
// fraction it has no infinity, and a larger number becomes the largest.
template <int Fraction>
struct Float8 {
  static constexpr int kBias = (1 << (6 - Fraction)) - 1;
  static constexpr uint8_t kMax = Fraction == 3 ? 0x7e : 0x7b, kNan = 0x7f;
  uint8_t x;

  Float8() = default;
  PORT_HOST_DEVICE constexpr Float8(uint8_t bits, std::true_type /*raw*/) : x(bits) {}
  PORT_HOST_DEVICE Float8(float value) : x(port::bit_cast<uint32_t>(value) >> 24 & 0x80) {
    const float size = ::fminf(::fabsf(value), 0x1p17f);
    const int stored = int(port::bit_cast<uint32_t>(size) >> 23) - 127 + kBias;
    const int exponent = stored > 1 ? stored : 1;
    const int steps = ::rintf(::ldexpf(size, Fraction + kBias - exponent));
    const int bits = ((exponent - 1) << Fraction) + steps, limit = kMax + (Fraction != 3);
    x |= value != value ? kNan : bits < limit ? bits : limit;
  }
  PORT_HOST_DEVICE operator float() const {
    const int bits = x & 0x7f, exponent = bits >> Fraction ? bits >> Fraction : 1;
    const float finite = ::ldexpf(bits - ((exponent - 1) << Fraction), exponent - kBias - Fraction);
    const float size = bits <= kMax ? finite : bits == 0x7c ? INFINITY : NAN;
    return x & 0x80 ? -size : size;
  }
  PORT_HOST_DEVICE static constexpr std::true_type from_bits() { return {}; }
  // Paddle 3 has these two after BFLOAT16. In Paddle 2 no tensor has such a dtype.
  template <class Dtype>
  static constexpr Dtype dtype() {
    return static_cast<Dtype>(static_cast<int>(Dtype::BFLOAT16) + 4 - Fraction);
  }
};

using Float8E4M3 = Float8<3>;

using Float8E5M2 = Float8<2>;

// The type that arithmetic on T is done in.
template <class T>
using opmath_type = std::conditional_t<std::is_class_v<T> && sizeof(T) < 4, float, T>;

// The type that a sum of T is kept in.
template <class T, bool OnGpu>
using acc_type = std::conditional_t<
    std::is_integral_v<T>, std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>,
    std::conditional_t<std::is_same_v<T, float> && !OnGpu, double, port::opmath_type<T>>>;

}  // namespace port

// with: Float16 numeric_limits|Limits|nan_to_num
template <class Format>
class std::numeric_limits<port::Float16<Format>> : public std::numeric_limits<float> {
  using T = port::Float16<Format>;
  PORT_HOST_DEVICE static constexpr T of(uint16_t bits) { return {bits, std::true_type()}; }

 public:
  PORT_HOST_DEVICE static constexpr T min() { return of(Format::kMin); }
  PORT_HOST_DEVICE static constexpr T max() { return of(Format::kMax); }
  PORT_HOST_DEVICE static constexpr T lowest() { return of(Format::kMax | 0x8000); }
  PORT_HOST_DEVICE static constexpr T epsilon() { return of(Format::kEpsilon); }
  PORT_HOST_DEVICE static constexpr T infinity() { return of(Format::kInfinity); }
  PORT_HOST_DEVICE static constexpr T quiet_NaN() { return of(0x7fff); }
};

// with: Float8 numeric_limits|Limits
template <int Fraction>
class std::numeric_limits<port::Float8<Fraction>> : public std::numeric_limits<float> {
  using T = port::Float8<Fraction>;
  PORT_HOST_DEVICE static constexpr T of(uint8_t bits) { return {bits, std::true_type()}; }

 public:
  PORT_HOST_DEVICE static constexpr T min() { return of(1 << Fraction); }
  PORT_HOST_DEVICE static constexpr T max() { return of(T::kMax); }
  PORT_HOST_DEVICE static constexpr T lowest() { return of(T::kMax | 0x80); }
  PORT_HOST_DEVICE static constexpr T epsilon() { return of((T::kBias - Fraction) << Fraction); }
  PORT_HOST_DEVICE static constexpr T quiet_NaN() { return of(T::kNan); }
};

// with: Float16 __ldg
#ifdef __CUDACC__
template <class Format>
__device__ port::Float16<Format> __ldg(const port::Float16<Format>* address) {
  return {__ldg(&address->x), std::true_type()};
}
#endif
