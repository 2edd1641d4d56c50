// No thread is interrupted between two waits, so an atomic operation is a plain one. They are
// templates so that a project's own overloads win.
#pragma once

#include "vectors.h"

namespace cuda_on_cpu {

// Counts the atomics that change nothing, and throws if one thread keeps making them.
void note_idle(const void* address);

template <typename T>
T atomic_result(T old, const T* address) {
  if constexpr (std::is_integral_v<T>) {
    if (old == *address) note_idle(const_cast<const std::remove_cv_t<T>*>(address));
  }
  return old;
}

}  // namespace cuda_on_cpu

#define CUDA_ON_CPU_ATOMIC_AS(name, result)             \
  template <typename T, typename Operand>               \
  T name(T* address, Operand operand) {                 \
    const T old = *address;                             \
    const T value = static_cast<T>(operand);            \
    *address = static_cast<T>(result);                  \
    return cuda_on_cpu::atomic_result<T>(old, address); \
  }
#define CUDA_ON_CPU_ATOMIC(name, result)      \
  CUDA_ON_CPU_ATOMIC_AS(name, result)         \
  CUDA_ON_CPU_ATOMIC_AS(name##_block, result) \
  CUDA_ON_CPU_ATOMIC_AS(name##_system, result)

CUDA_ON_CPU_ATOMIC(atomicAdd, old + value)
CUDA_ON_CPU_ATOMIC(atomicSub, old - value)
CUDA_ON_CPU_ATOMIC(atomicExch, value)
CUDA_ON_CPU_ATOMIC(atomicMin, value < old ? value : old)
CUDA_ON_CPU_ATOMIC(atomicMax, value > old ? value : old)
CUDA_ON_CPU_ATOMIC(atomicAnd, old & value)
CUDA_ON_CPU_ATOMIC(atomicOr, old | value)
CUDA_ON_CPU_ATOMIC(atomicXor, old ^ value)
CUDA_ON_CPU_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
CUDA_ON_CPU_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef CUDA_ON_CPU_ATOMIC

#define CUDA_ON_CPU_SCOPE(scope)                                           \
  template <typename T, typename Expected, typename Operand>               \
  T atomicCAS##scope(T* address, Expected expected, Operand value) {       \
    const T old = *address;                                                \
    if (old == static_cast<T>(expected)) *address = static_cast<T>(value); \
    return cuda_on_cpu::atomic_result<T>(old, address);                    \
  }                                                                        \
  template <typename = void>                                               \
  float2 atomicAdd##scope(float2* to, float2 value) {                      \
    return {atomicAdd(&to->x, value.x), atomicAdd(&to->y, value.y)};       \
  }                                                                        \
  template <typename = void>                                               \
  float4 atomicAdd##scope(float4* to, float4 value) {                      \
    return {atomicAdd(&to->x, value.x), atomicAdd(&to->y, value.y),        \
            atomicAdd(&to->z, value.z), atomicAdd(&to->w, value.w)};       \
  }
CUDA_ON_CPU_SCOPE()
CUDA_ON_CPU_SCOPE(_block)
CUDA_ON_CPU_SCOPE(_system)
#undef CUDA_ON_CPU_SCOPE

// Loads and stores with a hint for the caches.
#define CUDA_ON_CPU_LOAD(name) \
  template <typename T>        \
  T name(const T* address) {   \
    return *address;           \
  }
#define CUDA_ON_CPU_STORE(name)           \
  template <typename T, typename Operand> \
  void name(T* address, Operand value) {  \
    *address = value;                     \
  }
CUDA_ON_CPU_LOAD(__ldg)
CUDA_ON_CPU_LOAD(__ldca)
CUDA_ON_CPU_LOAD(__ldcg)
CUDA_ON_CPU_LOAD(__ldcs)
CUDA_ON_CPU_LOAD(__ldcv)
CUDA_ON_CPU_LOAD(__ldlu)
CUDA_ON_CPU_STORE(__stcg)
CUDA_ON_CPU_STORE(__stcs)
CUDA_ON_CPU_STORE(__stwb)
CUDA_ON_CPU_STORE(__stwt)
#undef CUDA_ON_CPU_LOAD
#undef CUDA_ON_CPU_STORE
