// The plain instructions of PTX. An operand is only bits, which the instruction gives a type.
#pragma once

#include <array>
#include <tuple>

#include "collective.h"

namespace cuda_on_cpu::ptx {

using f16 = __half;
using f16x2 = __half2;
using bf16 = __nv_bfloat16;
using bf16x2 = __nv_bfloat162;
using f32 = float;
using f64 = double;
using u8 = uint8_t;
using b8 = u8;
#define CUDA_ON_CPU_INTEGERS(n) \
  using u##n = uint##n##_t;     \
  using s##n = int##n##_t;      \
  using b##n = u##n;
CUDA_ON_CPU_INTEGERS(16)
CUDA_ON_CPU_INTEGERS(32)
CUDA_ON_CPU_INTEGERS(64)
#undef CUDA_ON_CPU_INTEGERS

template <typename T, typename From>
T as(From from) {
  if constexpr (std::is_integral_v<T> && std::is_integral_v<From>) return from;
  T value;
  memset(&value, 0, sizeof value);
  memcpy(&value, &from, sizeof from < sizeof value ? sizeof from : sizeof value);
  return value;
}

template <typename To, typename T>
void put(To& to, T value) {
  to = ptx::as<std::remove_cv_t<To>>(value);
}

// A tuple stands for `{a, b}`, whose registers share a value's bits.
template <typename T, size_t kCount>
using Shares = std::array<std::array<char, sizeof(T) / kCount>, kCount>;

template <typename T, typename... Registers>
T as(std::tuple<Registers...> from) {
  using All = Shares<T, sizeof...(Registers)>;
  return std::apply(
      [](auto... each) { return ptx::as<T>(All{ptx::as<typename All::value_type>(each)...}); },
      from);
}

template <typename... Registers, typename T>
void put(std::tuple<Registers...> to, T value) {
  const auto shares = ptx::as<Shares<T, sizeof...(Registers)>>(value);
  size_t next = 0;
  std::apply([&](auto&... each) { (ptx::put(each, shares[next++]), ...); }, to);
}

template <typename T, typename Compute, typename... Values>
T for_each_half(Compute compute, Values... values) {
  if constexpr (std::is_same_v<T, f16x2> || std::is_same_v<T, bf16x2>) {
    return {compute(float(values.x)...), compute(float(values.y)...)};
  } else {
    return compute(std::conditional_t<std::is_same_v<T, f64>, f64, f32>(values)...);
  }
}

#define CUDA_ON_CPU_INSTRUCTION(name, result, ...)                                      \
  template <typename T, typename To, typename... From>                                  \
  void name(To&& to, From... from) {                                                    \
    put(to, for_each_half<T>([](__VA_ARGS__) { return result; }, ptx::as<T>(from)...)); \
  }
CUDA_ON_CPU_INSTRUCTION(add, a + b, auto a, auto b)
CUDA_ON_CPU_INSTRUCTION(sub, a - b, auto a, auto b)
CUDA_ON_CPU_INSTRUCTION(mul, a * b, auto a, auto b)
CUDA_ON_CPU_INSTRUCTION(div, a / b, auto a, auto b)
CUDA_ON_CPU_INSTRUCTION(fma, ::fma(a, b, c), auto a, auto b, auto c)
CUDA_ON_CPU_INSTRUCTION(min, ::fmin(a, b), auto a, auto b)
CUDA_ON_CPU_INSTRUCTION(max, ::fmax(a, b), auto a, auto b)
CUDA_ON_CPU_INSTRUCTION(neg, -a, auto a)
CUDA_ON_CPU_INSTRUCTION(abs, ::fabs(a), auto a)
CUDA_ON_CPU_INSTRUCTION(ex2, ::exp2(a), auto a)
CUDA_ON_CPU_INSTRUCTION(lg2, ::log2(a), auto a)
CUDA_ON_CPU_INSTRUCTION(tanh, ::tanh(a), auto a)
CUDA_ON_CPU_INSTRUCTION(sin, ::sin(a), auto a)
CUDA_ON_CPU_INSTRUCTION(cos, ::cos(a), auto a)
CUDA_ON_CPU_INSTRUCTION(rcp, 1 / a, auto a)
CUDA_ON_CPU_INSTRUCTION(sqrt, ::sqrt(a), auto a)
CUDA_ON_CPU_INSTRUCTION(rsqrt, 1 / ::sqrt(a), auto a)
#undef CUDA_ON_CPU_INSTRUCTION

template <typename T, typename Source, typename To, typename From>
void cvt(To&& to, From from) {
  put(to, T(float(ptx::as<Source>(from))));
}

template <typename T, typename Source, typename To>
void cvt(To&& to, float high, float low) {
  put(to, T(low, high));
}

template <typename T, typename To, typename From>
void mov(To&& to, From from) {
  put(std::forward<To>(to), ptx::as<T>(from));
}

template <typename T, int kCount = 1, typename To, typename Address>
void ld(To&& to, Address address) {
  using All = std::conditional_t<kCount == 1, T, std::array<T, kCount>>;
  put(std::forward<To>(to), *(const All*)address);
}

template <typename T, int kCount = 1, typename Address, typename From>
void st(Address address, From from) {
  *(std::array<T, kCount>*)address = ptx::as<std::array<T, kCount>>(from);
}

template <typename = void>
void cp(void* to, size_t from, size_t size, size_t valid = 16) {
  memset(to, 0, size);
  if (valid) memcpy(to, (const void*)from, valid < size ? valid : size);
}

template <typename T, typename To>
void lop3(To&& to, u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  put(to, result);
}

// A selector's fourth bit asks for its byte's sign in all eight bits.
template <typename T, typename To>
void prmt(To&& to, u32 low, u32 high, u32 selectors) {
  u32 result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const int8_t byte = (u64(high) << 32 | low) >> 8 * (selectors & 7);
    result |= u32(u8(selectors & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  put(to, result);
}

template <typename T, typename To>
void bfe(To&& to, u32 bits, u8 first, u8 count) {
  put(to, first < 32 ? bits >> first & lowest_lanes(count) : 0);
}

inline u32 laneid() { return lane_in_warp(); }
inline u32 lanemask_lt() { return lowest_lanes(laneid()); }
inline u32 lanemask_le() { return lowest_lanes(laneid() + 1); }
inline u32 lanemask_gt() { return ~lanemask_le(); }
inline u32 lanemask_ge() { return ~lanemask_lt(); }

}  // namespace cuda_on_cpu::ptx
