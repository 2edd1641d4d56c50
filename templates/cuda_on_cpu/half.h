// __half and __nv_bfloat16. Arithmetic goes through float and rounds to nearest, ties to even.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <limits>
#include <type_traits>

// Structs as in CUDA, since other headers declare them so.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;

namespace cuda_on_cpu {

template <typename To, typename From>
To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

struct Binary16 {
  using One = __half;
  using Two = __half2;
  static constexpr int kDigits = 11;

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
  using One = __nv_bfloat16;
  using Two = __nv_bfloat162;
  static constexpr int kDigits = 8;

  static uint16_t encode(float value) {
    const uint32_t bits = bit_cast<uint32_t>(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  static float decode(uint16_t bits) { return bit_cast<float>(uint32_t(bits) << 16); }
};

template <typename Format>
struct Raw {
  unsigned short x;
};

template <typename Format>
struct alignas(4) RawPair {
  unsigned short x, y;
};

// torch's type of this format, which knows CUDA's only under nvcc.
template <typename T, typename Format, typename = void>
constexpr bool kIsTwin = false;
template <typename T, typename Format>
constexpr bool kIsTwin<T, Format, std::void_t<typename T::from_bits_t>> =
    std::numeric_limits<T>::digits == Format::kDigits;

template <typename Format>
struct Float16 {
  uint16_t bits;

  Float16() = default;
  constexpr Float16(Raw<Format> raw) : bits(raw.x) {}
  template <typename T, typename = std::enable_if_t<std::is_scalar_v<T> || kIsTwin<T, Format>>,
            typename = std::enable_if_t<std::is_convertible_v<T, float>>>
  Float16(T value) : bits(Format::encode(static_cast<float>(value))) {}
  template <typename Other, typename = std::enable_if_t<!std::is_same_v<Other, Format>>>
  explicit Float16(Float16<Other> other) : Float16(float(other)) {}

  operator float() const volatile { return Format::decode(bits); }
  operator Raw<Format>() const { return {bits}; }
  template <typename T, typename = std::enable_if_t<kIsTwin<T, Format>>>
  operator T() const volatile {
    return T(Format::decode(bits));
  }
};

template <typename Format>
struct alignas(4) Pair {
  using One = typename Format::One;
  One x, y;

  Pair() = default;
  constexpr Pair(One x, One y) : x(x), y(y) {}
  constexpr Pair(RawPair<Format> raw) : x(Raw<Format>{raw.x}), y(Raw<Format>{raw.y}) {}
  operator RawPair<Format>() const { return {x.bits, y.bits}; }
};

// The operators are templates so that a project's own win: torch's flags switch CUDA's off.
#define CUDA_ON_CPU_ARITHMETIC(OP)                                    \
  template <typename F>                                               \
  typename F::One operator OP(Float16<F> a, Float16<F> b) {           \
    return float(a) OP float(b);                                      \
  }                                                                   \
  template <typename F>                                               \
  typename F::Two operator OP(Pair<F> a, Pair<F> b) {                 \
    return {a.x OP b.x, a.y OP b.y};                                  \
  }                                                                   \
  template <typename F>                                               \
  typename F::One& operator OP##=(Float16<F>& a, typename F::One b) { \
    return static_cast<typename F::One&>(a) = a OP b;                 \
  }                                                                   \
  template <typename F>                                               \
  typename F::Two& operator OP##=(Pair<F>& a, typename F::Two b) {    \
    return static_cast<typename F::Two&>(a) = a OP b;                 \
  }
CUDA_ON_CPU_ARITHMETIC(+)
CUDA_ON_CPU_ARITHMETIC(-)
CUDA_ON_CPU_ARITHMETIC(*)
CUDA_ON_CPU_ARITHMETIC(/)
#undef CUDA_ON_CPU_ARITHMETIC

#define CUDA_ON_CPU_COMPARISON(OP)               \
  template <typename F>                          \
  bool operator OP(Float16<F> a, Float16<F> b) { \
    return float(a) OP float(b);                 \
  }                                              \
  template <typename F>                          \
  bool operator OP(Pair<F> a, Pair<F> b) {       \
    return a.x OP b.x && a.y OP b.y;             \
  }
CUDA_ON_CPU_COMPARISON(==)
CUDA_ON_CPU_COMPARISON(!=)
CUDA_ON_CPU_COMPARISON(<)
CUDA_ON_CPU_COMPARISON(<=)
CUDA_ON_CPU_COMPARISON(>)
CUDA_ON_CPU_COMPARISON(>=)
#undef CUDA_ON_CPU_COMPARISON

template <typename F>
typename F::One operator-(Float16<F> a) {
  return -float(a);
}

template <typename F>
typename F::Two operator-(Pair<F> a) {
  return {-a.x, -a.y};
}

}  // namespace cuda_on_cpu

#define CUDA_ON_CPU_FLOAT16(T, Format)                      \
  struct T : cuda_on_cpu::Float16<cuda_on_cpu::Format> {    \
    using Float16::Float16;                                 \
    T() = default;                                          \
    template <typename = void>                              \
    T(const volatile T& other) { bits = other.bits; }       \
    template <typename = void>                              \
    void operator=(T other) volatile { bits = other.bits; } \
  };                                                        \
  struct T##2 : cuda_on_cpu::Pair<cuda_on_cpu::Format> {    \
    using Pair::Pair;                                       \
  };                                                        \
  using T##_raw = cuda_on_cpu::Raw<cuda_on_cpu::Format>;    \
  using T##2_raw = cuda_on_cpu::RawPair<cuda_on_cpu::Format>;
CUDA_ON_CPU_FLOAT16(__half, Binary16)
CUDA_ON_CPU_FLOAT16(__nv_bfloat16, Brain16)
#undef CUDA_ON_CPU_FLOAT16

using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
