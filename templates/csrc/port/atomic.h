// Atomic updates for the element types that CUDA has none for.
#pragma once

#include <cstdint>
#include <type_traits>

#include "port/complex.h"
#include "port/half.h"

#if defined(__CUDACC__) || defined(PORTER_CUDA_ON_CPU)

namespace port {

// Replaces *address by change(*address), and returns the old value.
template <class T, class Change>
__device__ T atomic_update(T* address, Change change) {
  using Word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned int>;
  const size_t offset = reinterpret_cast<uintptr_t>(address) % sizeof(Word);
  Word* word = reinterpret_cast<Word*>(reinterpret_cast<char*>(address) - offset);
  Word seen = *word, assumed;
  T old;
  do {
    Word next = assumed = seen;
    char* part = reinterpret_cast<char*>(&next) + offset;
    ::memcpy(static_cast<void*>(&old), part, sizeof old);
    const T value = change(old);
    ::memcpy(part, &value, sizeof value);
    seen = atomicCAS(word, assumed, next);
  } while (seen != assumed);
  return old;
}

template <class T>
__device__ T atomic_add(T* address, std::common_type_t<T> value) {
  if constexpr (std::is_floating_point_v<T> || sizeof(T) == 4) {
    return atomicAdd(address, value);
  } else if constexpr (sizeof(T) == 8) {
    return atomicAdd(reinterpret_cast<unsigned long long*>(address),
                     static_cast<unsigned long long>(value));
  } else {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
    if constexpr (std::is_same_v<T, Half>) {
      return atomicAdd(reinterpret_cast<__half*>(address), __ushort_as_half(value.x));
    } else
#endif
      return port::atomic_update(address, [value](T old) { return T(old + value); });
  }
}

// with: atomic_add Complex
template <class T>
__device__ Complex<T> atomic_add(Complex<T>* address, std::common_type_t<Complex<T>> value) {
  return {atomicAdd(&address->real_, value.real_), atomicAdd(&address->imag_, value.imag_)};
}

template <class T>
__device__ T atomic_mul(T* address, std::common_type_t<T> value) {
  return port::atomic_update(address, [value](T old) { return T(old * value); });
}

template <class T>
__device__ T atomic_max(T* address, std::common_type_t<T> value) {
  return port::atomic_update(address,
                             [value](T old) { return old > value || old != old ? old : value; });
}

template <class T>
__device__ T atomic_min(T* address, std::common_type_t<T> value) {
  return port::atomic_update(address,
                             [value](T old) { return old < value || old != old ? old : value; });
}

}  // namespace port

// with: atomicAdd Float16|int64_t|long|PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES|PD_DISPATCH_INTEGRAL_TYPES
#ifdef __CUDACC__
// A template, so that an overload of the same name elsewhere takes precedence.
template <class T, class = std::enable_if_t<(sizeof(T) < 4) || std::is_same_v<T, int64_t>>>
__device__ T atomicAdd(T* address, std::common_type_t<T> value) {
  return port::atomic_add(address, value);
}
#endif

#endif
