// No thread is interrupted between two waits, so an atomic operation is a plain one. They are
// templates so that a project's own overloads win.
#pragma once

#define CUDA_ON_CPU_ATOMIC_AS(name, result) \
  template <typename T, typename Operand>   \
  T name(T* address, Operand operand) {     \
    const T old = *address;                 \
    const T value = static_cast<T>(operand); \
    *address = static_cast<T>(result);      \
    return old;                             \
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

template <typename T, typename Expected, typename Operand>
T atomicCAS(T* address, Expected expected, Operand value) {
  const T old = *address;
  if (old == static_cast<T>(expected)) *address = static_cast<T>(value);
  return old;
}

template <typename T>
T __ldg(const T* address) {
  return *address;
}
