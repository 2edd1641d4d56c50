// Parts of ATen that old extensions use and that current torch has removed.
#pragma once

#if !defined(TORCH_STABLE_ONLY) && !defined(TORCH_TARGET_VERSION)  // which forbid ATen
#include <ATen/Dispatch.h>
#include <ATen/core/DeprecatedTypeProperties.h>

namespace detail {
// A template, so that torch's own overload wins where it still exists.
template <typename = void>
at::ScalarType scalar_type(const at::DeprecatedTypeProperties& type) {
  return type.scalarType();
}
}  // namespace detail

#ifndef AT_CHECK
#define AT_CHECK TORCH_CHECK
#endif

#ifndef AT_DISPATCH_ALL_TYPES_AND_HALF
#define AT_DISPATCH_ALL_TYPES_AND_HALF(...) AT_DISPATCH_ALL_TYPES_AND(at::ScalarType::Half, __VA_ARGS__)
#endif

#ifndef CHECK_EQ
#define CHECK_EQ(a, b) TORCH_CHECK((a) == (b), #a " == " #b)
#define CHECK_NE(a, b) TORCH_CHECK((a) != (b), #a " != " #b)
#define CHECK_LT(a, b) TORCH_CHECK((a) < (b), #a " < " #b)
#define CHECK_LE(a, b) TORCH_CHECK((a) <= (b), #a " <= " #b)
#define CHECK_GT(a, b) TORCH_CHECK((a) > (b), #a " > " #b)
#define CHECK_GE(a, b) TORCH_CHECK((a) >= (b), #a " >= " #b)
#endif

#ifdef CUDA_ON_CPU_CUDACC
namespace at {
// torch declares this only for a real CUDA compiler.
template <typename T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};
}  // namespace at
#endif
#endif
