// cub's small types, functors and macros.
#pragma once

#include <algorithm>
#include <iterator>
#include <limits>
#include <type_traits>
#include <vector>

#include "../collective.h"

#define CUB_VERSION 200001
#define CUB_MAJOR_VERSION 2
#define CUB_MINOR_VERSION 0
#define CUB_SUBMINOR_VERSION 1
#define CUB_NS_QUALIFIER ::cub
#define CUB_PTX_ARCH 800
#define CUB_WARP_THREADS(arch) 32
#define CUB_LOG_WARP_THREADS(arch) 5
#define CUB_PTX_WARP_THREADS 32
#define CUB_MIN(a, b) ((b) < (a) ? (b) : (a))
#define CUB_MAX(a, b) ((b) > (a) ? (b) : (a))
#define CubDebug(status) cudaError_t(status)

namespace cub {

struct NullType {};

template <int kValue>
struct Int2Type {
  enum { VALUE = kValue };
};

template <int kValue>
struct Log2 {  // rounded up
  enum { VALUE = kValue < 2 ? 0 : 32 - __builtin_clz(kValue - 1) };
};

template <int kValue>
struct PowerOfTwo {
  enum { VALUE = (kValue & (kValue - 1)) == 0 };
};

template <typename T>
struct Uninitialized {
  alignas(T) unsigned char storage[sizeof(T)];

  T& Alias() { return reinterpret_cast<T&>(*this); }
};

template <typename K, typename V>
struct KeyValuePair {
  using Key = K;
  using Value = V;
  K key;
  V value;

  KeyValuePair() = default;
  KeyValuePair(const K& key, const V& value) : key(key), value(value) {}
  bool operator!=(const KeyValuePair& other) const {
    return key != other.key || value != other.value;
  }
};

template <typename T>
struct DoubleBuffer {
  T* d_buffers[2];
  int selector = 0;

  DoubleBuffer(T* current = nullptr, T* alternate = nullptr) : d_buffers{current, alternate} {}
  T* Current() { return d_buffers[selector]; }
  T* Alternate() { return d_buffers[selector ^ 1]; }
};

template <typename T>
struct Traits {
  static T Max() { return std::numeric_limits<T>::max(); }
  static T Lowest() { return std::numeric_limits<T>::lowest(); }
};

template <>
struct Traits<__half> {
  static __half Max() { return CUDART_MAX_NORMAL_FP16; }
  static __half Lowest() { return -Max(); }
};

template <>
struct Traits<__nv_bfloat16> {
  static __nv_bfloat16 Max() { return CUDART_MAX_NORMAL_BF16; }
  static __nv_bfloat16 Lowest() { return -Max(); }
};

template <typename T>
using FpLimits = Traits<T>;
template <typename T>
using NumericTraits = Traits<T>;

#define CUDA_ON_CPU_FUNCTOR(name, result)           \
  struct name {                                     \
    template <typename A, typename B>               \
    auto operator()(const A& a, const B& b) const { \
      return result;                                \
    }                                               \
  };
CUDA_ON_CPU_FUNCTOR(Sum, a + b)
CUDA_ON_CPU_FUNCTOR(Difference, a - b)
CUDA_ON_CPU_FUNCTOR(Division, a / b)
CUDA_ON_CPU_FUNCTOR(Equality, a == b)
CUDA_ON_CPU_FUNCTOR(Inequality, a != b)
CUDA_ON_CPU_FUNCTOR(Max, CUB_MAX(a, b))
CUDA_ON_CPU_FUNCTOR(Min, CUB_MIN(a, b))
CUDA_ON_CPU_FUNCTOR(ArgMax, b.value > a.value || (a.value == b.value && b.key < a.key) ? b : a)
CUDA_ON_CPU_FUNCTOR(ArgMin, b.value < a.value || (a.value == b.value && b.key < a.key) ? b : a)
#undef CUDA_ON_CPU_FUNCTOR

template <typename To>
struct CastOp {
  template <typename From>
  To operator()(const From& value) const {
    return To(value);
  }
};

template <typename A, typename B>
constexpr A DivideAndRoundUp(A a, B b) {
  return a / b + (a % b != 0);
}

enum CacheLoadModifier {
  LOAD_DEFAULT,
  LOAD_CA,
  LOAD_CG,
  LOAD_CS,
  LOAD_CV,
  LOAD_LDG,
  LOAD_VOLATILE
};
enum CacheStoreModifier { STORE_DEFAULT, STORE_WB, STORE_CG, STORE_CS, STORE_WT, STORE_VOLATILE };

template <CacheLoadModifier, typename Iterator>
auto ThreadLoad(Iterator from) {
  return *from;
}

template <CacheStoreModifier, typename Iterator, typename T>
void ThreadStore(Iterator to, T value) {
  *to = value;
}

inline int RowMajorTid(int width, int height, int depth) {
  return (depth == 1 ? 0 : threadIdx.z * width * height) + (height == 1 ? 0 : threadIdx.y * width) +
         threadIdx.x;
}
inline unsigned LaneId() { return cuda_on_cpu::lane_in_warp(); }
inline unsigned WarpId() { return cuda_on_cpu::rank_in_block() / 32; }
inline unsigned LaneMaskLt() { return cuda_on_cpu::lowest_lanes(LaneId()); }
inline unsigned LaneMaskLe() { return cuda_on_cpu::lowest_lanes(LaneId() + 1); }
inline unsigned LaneMaskGt() { return ~LaneMaskLe(); }
inline unsigned LaneMaskGe() { return ~LaneMaskLt(); }
inline void CTA_SYNC() { __syncthreads(); }
inline void WARP_SYNC(unsigned mask) { __syncwarp(mask); }

}  // namespace cub

namespace cuda_on_cpu {

template <typename Iterator>
using Value = std::remove_cv_t<typename std::iterator_traits<Iterator>::value_type>;

// What a thread's items add up to.
template <typename T, size_t kItems, typename Op>
T fold_items(T (&items)[kItems], Op& op) {
  T total = items[0];
  for (size_t i = 1; i < kItems; ++i) total = op(total, items[i]);
  return total;
}

}  // namespace cuda_on_cpu
