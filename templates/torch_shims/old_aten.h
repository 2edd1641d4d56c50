// Parts of ATen that old extensions use and that current torch has removed.
#pragma once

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
