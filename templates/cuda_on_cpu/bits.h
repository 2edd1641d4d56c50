// The intrinsics for integers, and for the bytes and halves of a word.
#pragma once

#include <stdint.h>

#include <algorithm>
#include <limits>

#include "vectors.h"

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
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }
inline int __rhadd(int a, int b) { return (int64_t(a) + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t(a) + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t(a) + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned c) { return (a > b ? a - b : b - a) + c; }
inline unsigned __usad(unsigned a, unsigned b, unsigned c) { return (a > b ? a - b : b - a) + c; }
inline unsigned umin(unsigned a, unsigned b) { return std::min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return std::max(a, b); }
inline long long llmin(long long a, long long b) { return std::min(a, b); }
inline long long llmax(long long a, long long b) { return std::max(a, b); }

template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
int __hadd(T a, T b) {
  return (int64_t(int(a)) + int(b)) >> 1;
}

inline unsigned __brev(unsigned a) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (a >> bit & 1) << (31 - bit);
  return reversed;
}
inline unsigned long long __brevll(unsigned long long a) {
  return uint64_t(__brev(a)) << 32 | __brev(a >> 32);
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) << std::min(shift, 32u) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) >> std::min(shift, 32u);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= ((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  }
  return result;
}

inline int __dp4a(int a, int b, int c) {
  for (int shift = 0; shift < 32; shift += 8) c += int8_t(a >> shift) * int8_t(b >> shift);
  return c;
}
inline unsigned __dp4a(unsigned a, unsigned b, unsigned c) {
  for (int shift = 0; shift < 32; shift += 8) c += uint8_t(a >> shift) * uint8_t(b >> shift);
  return c;
}
inline int __dp4a(char4 a, char4 b, int c) {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w + c;
}

// `result` is computed from the parts `a` and `b` of two words.
#define CUDA_ON_CPU_PARTS(name, Part, result)                   \
  inline unsigned name(unsigned x, unsigned y) {                \
    using Limits = std::numeric_limits<Part>;                   \
    constexpr int bits = 8 * sizeof(Part);                      \
    constexpr int low = Limits::min(), high = Limits::max();    \
    unsigned word = 0;                                          \
    for (int shift = 0; shift < 32; shift += bits) {            \
      const int a = Part(x >> shift), b = Part(y >> shift);     \
      word |= (unsigned(result) & ((1u << bits) - 1)) << shift; \
    }                                                           \
    return word;                                                \
  }
#define CUDA_ON_CPU_SIGNED(sign, saturating, Part)                                  \
  CUDA_ON_CPU_PARTS(__vadd##saturating, Part, std::min(std::max(a + b, low), high)) \
  CUDA_ON_CPU_PARTS(__vsub##saturating, Part, std::min(std::max(a - b, low), high)) \
  CUDA_ON_CPU_PARTS(__vmax##sign, Part, std::max(a, b))                             \
  CUDA_ON_CPU_PARTS(__vmin##sign, Part, std::min(a, b))                             \
  CUDA_ON_CPU_PARTS(__vabsdiff##sign, Part, a > b ? a - b : b - a)                  \
  CUDA_ON_CPU_PARTS(__vcmpgt##sign, Part, -(a > b))                                 \
  CUDA_ON_CPU_PARTS(__vcmpge##sign, Part, -(a >= b))                                \
  CUDA_ON_CPU_PARTS(__vcmplt##sign, Part, -(a < b))                                 \
  CUDA_ON_CPU_PARTS(__vcmple##sign, Part, -(a <= b))
#define CUDA_ON_CPU_SPLIT(n, Signed, Unsigned)        \
  CUDA_ON_CPU_PARTS(__vadd##n, Unsigned, a + b)       \
  CUDA_ON_CPU_PARTS(__vsub##n, Unsigned, a - b)       \
  CUDA_ON_CPU_PARTS(__vcmpeq##n, Unsigned, -(a == b)) \
  CUDA_ON_CPU_PARTS(__vcmpne##n, Unsigned, -(a != b)) \
  CUDA_ON_CPU_SIGNED(s##n, ss##n, Signed)             \
  CUDA_ON_CPU_SIGNED(u##n, us##n, Unsigned)
CUDA_ON_CPU_SPLIT(2, int16_t, uint16_t)
CUDA_ON_CPU_SPLIT(4, int8_t, uint8_t)
#undef CUDA_ON_CPU_SPLIT
#undef CUDA_ON_CPU_SIGNED
#undef CUDA_ON_CPU_PARTS
