// Barriers, and exchanges between the lanes of a warp.
#pragma once

#include <stdint.h>
#include <string.h>

#pragma GCC visibility push(hidden)
namespace cuda_on_cpu {

struct Exchange {
  const uint64_t* values;  // by lane
  unsigned present;        // the lanes that took part
  int lane;
};

struct Offers {
  const uint64_t* values;  // those that are not zero, in the order of the threads
  int count;
};

constexpr unsigned kActiveLanes = 0;  // as a mask: whichever lanes get here

Offers barrier(uint64_t offer);
Exchange exchange(unsigned mask, uint64_t value);
void step();  // lets every other running thread take one step

template <typename T>
T in_step(T value) {
  step();
  return value;
}

template <typename T>
uint64_t to_word(const T& value) {
  static_assert(sizeof(T) <= sizeof(uint64_t), "a warp exchanges at most 64 bits");
  uint64_t word = 0;
  memcpy(&word, &value, sizeof(T));
  return word;
}

// `source` gives the lane to read from, given this lane and the first of its segment.
template <typename T, typename Source>
T shuffle(unsigned mask, T value, int width, Source source) {
  const Exchange all = exchange(mask, to_word(value));
  const int from = source(all.lane, all.lane / width * width);
  const uint64_t word = all.present >> from & 1 ? all.values[from] : 0;
  memcpy(static_cast<void*>(&value), &word, sizeof(T));
  return value;
}

inline unsigned lanes_with(const Exchange& all, uint64_t word) {
  unsigned lanes = 0;
  for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(all.values[lane] == word) << lane;
  return lanes & all.present;
}

}  // namespace cuda_on_cpu
#pragma GCC visibility pop

inline void __syncthreads() { cuda_on_cpu::barrier(0); }
inline int __syncthreads_count(int vote) { return cuda_on_cpu::barrier(vote != 0).count; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { cuda_on_cpu::exchange(mask, 0); }
inline void __nanosleep(unsigned) { cuda_on_cpu::step(); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

inline unsigned __activemask() {
  return cuda_on_cpu::exchange(cuda_on_cpu::kActiveLanes, 0).present;
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return cuda_on_cpu::lanes_with(cuda_on_cpu::exchange(mask, vote != 0), 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <typename T>
unsigned __match_any_sync(unsigned mask, T value) {
  const uint64_t word = cuda_on_cpu::to_word(value);
  return cuda_on_cpu::lanes_with(cuda_on_cpu::exchange(mask, word), word);
}

template <typename T>
unsigned __match_all_sync(unsigned mask, T value, int* same) {
  const uint64_t word = cuda_on_cpu::to_word(value);
  const cuda_on_cpu::Exchange all = cuda_on_cpu::exchange(mask, word);
  *same = cuda_on_cpu::lanes_with(all, word) == all.present;
  return *same ? mask : 0;
}

#define CUDA_ON_CPU_REDUCE(name, result)                                           \
  template <typename T>                                                            \
  auto __reduce_##name##_sync(unsigned mask, T value) {                            \
    auto a = +value;                                                               \
    const cuda_on_cpu::Exchange all = cuda_on_cpu::exchange(mask, a);              \
    for (int lane = 0; lane < 32; ++lane) {                                        \
      const decltype(a) b = all.values[lane];                                      \
      if (lane != all.lane && all.present >> lane & 1) a = result;                 \
    }                                                                              \
    return a;                                                                      \
  }
CUDA_ON_CPU_REDUCE(add, a + b)
CUDA_ON_CPU_REDUCE(min, b < a ? b : a)
CUDA_ON_CPU_REDUCE(max, b > a ? b : a)
CUDA_ON_CPU_REDUCE(and, a & b)
CUDA_ON_CPU_REDUCE(or, a | b)
CUDA_ON_CPU_REDUCE(xor, a ^ b)
#undef CUDA_ON_CPU_REDUCE

template <typename T>
T __shfl_sync(unsigned mask, T value, int from, int width = 32) {
  return cuda_on_cpu::shuffle(mask, value, width,
                              [=](int, int first) { return first + (from & (width - 1)); });
}

template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return cuda_on_cpu::shuffle(mask, value, width, [=](int lane, int first) {
    const int from = lane - int(delta % 32);
    return from < first ? lane : from;
  });
}

template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return cuda_on_cpu::shuffle(mask, value, width, [=](int lane, int first) {
    const int from = lane + int(delta % 32);
    return from >= first + width ? lane : from;
  });
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32) {
  return cuda_on_cpu::shuffle(mask, value, width, [=](int lane, int first) {
    const int from = lane ^ (bits & 31);
    return from >= first + width ? lane : from;
  });
}

#define CUDA_ON_CPU_WITHOUT_MASK(name)                        \
  template <typename... Arguments>                            \
  auto name(Arguments... arguments) {                         \
    return name##_sync(cuda_on_cpu::kActiveLanes, arguments...); \
  }
CUDA_ON_CPU_WITHOUT_MASK(__shfl)
CUDA_ON_CPU_WITHOUT_MASK(__shfl_up)
CUDA_ON_CPU_WITHOUT_MASK(__shfl_down)
CUDA_ON_CPU_WITHOUT_MASK(__shfl_xor)
CUDA_ON_CPU_WITHOUT_MASK(__ballot)
CUDA_ON_CPU_WITHOUT_MASK(__any)
CUDA_ON_CPU_WITHOUT_MASK(__all)
#undef CUDA_ON_CPU_WITHOUT_MASK
