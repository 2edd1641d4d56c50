// __half and __nv_bfloat16. Arithmetic goes through float and rounds to nearest, ties to even.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <type_traits>
#include <utility>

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

template <typename Format>
struct Raw {
  unsigned short x;
};

template <typename Format>
struct alignas(4) RawPair {
  unsigned short x, y;
};

// Also converts from and to the frameworks' 16-bit types, which know CUDA's only under nvcc.
template <typename Format>
struct Float16 {
  uint16_t bits;

  Float16() = default;
  constexpr Float16(Raw<Format> raw) : bits(raw.x) {}
  template <typename T, typename = std::enable_if_t<std::is_convertible_v<const T&, float>>>
  Float16(const T& value) : bits(Format::encode(static_cast<float>(value))) {}
  template <typename = void>
  void operator=(Float16 other) volatile {
    bits = other.bits;
  }

  operator float() const volatile { return Format::decode(bits); }
  operator Raw<Format>() const { return {bits}; }
  template <typename T, typename = std::enable_if_t<std::is_class_v<T> && !std::is_aggregate_v<T>>,
            typename = std::enable_if_t<sizeof(T) == 2>, typename = decltype(T::x)>
  operator T() const volatile {
    return T(Format::decode(bits));
  }

  Float16& operator++() { return *this = Format::decode(bits) + 1; }
  Float16& operator--() { return *this = Format::decode(bits) - 1; }
  Float16 operator++(int) { return std::exchange(*this, Format::decode(bits) + 1); }
  Float16 operator--(int) { return std::exchange(*this, Format::decode(bits) - 1); }
};

template <typename Format>
struct alignas(4) Pair {
  Float16<Format> x, y;

  Pair() = default;
  constexpr Pair(Float16<Format> x, Float16<Format> y) : x(x), y(y) {}
  constexpr Pair(RawPair<Format> raw) : x(Raw<Format>{raw.x}), y(Raw<Format>{raw.y}) {}
  operator RawPair<Format>() const { return {x.bits, y.bits}; }
};

// The operators are templates so that a project's own win: torch's flags switch CUDA's off.
#define CUDA_ON_CPU_ARITHMETIC(OP)                                        \
  template <typename F>                                                   \
  Float16<F> operator OP(Float16<F> a, Float16<F> b) {                    \
    return float(a) OP float(b);                                          \
  }                                                                       \
  template <typename F>                                                   \
  Pair<F> operator OP(Pair<F> a, Pair<F> b) {                             \
    return {a.x OP b.x, a.y OP b.y};                                      \
  }                                                                       \
  template <typename F>                                                   \
  Float16<F>& operator OP##=(Float16<F>& a, std::decay_t<Float16<F>> b) { \
    return a = a OP b;                                                    \
  }                                                                       \
  template <typename F>                                                   \
  Pair<F>& operator OP##=(Pair<F>& a, std::decay_t<Pair<F>> b) {          \
    return a = a OP b;                                                    \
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
Float16<F> operator-(Float16<F> a) {
  return -float(a);
}

template <typename F>
Pair<F> operator-(Pair<F> a) {
  return {-a.x, -a.y};
}

}  // namespace cuda_on_cpu

using __half = cuda_on_cpu::Float16<cuda_on_cpu::Binary16>;
using __half2 = cuda_on_cpu::Pair<cuda_on_cpu::Binary16>;
using __half_raw = cuda_on_cpu::Raw<cuda_on_cpu::Binary16>;
using __half2_raw = cuda_on_cpu::RawPair<cuda_on_cpu::Binary16>;
using __nv_bfloat16 = cuda_on_cpu::Float16<cuda_on_cpu::Brain16>;
using __nv_bfloat162 = cuda_on_cpu::Pair<cuda_on_cpu::Brain16>;
using __nv_bfloat16_raw = cuda_on_cpu::Raw<cuda_on_cpu::Brain16>;
using __nv_bfloat162_raw = cuda_on_cpu::RawPair<cuda_on_cpu::Brain16>;
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
