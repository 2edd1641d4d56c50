// Reductions and matrix products.
#pragma once

#include "port/elementwise.h"
#include "port/indexing.h"

namespace port {

inline paddle::Tensor cumsum(const paddle::Tensor& t, int64_t dim,
                             std::optional<paddle::DataType> dtype = {}) {
  dim = port::wrap_dim(dim, t.dims().size());
  return port::unary(t, dtype.value_or(port::sum_type(t.dtype())),
                     [&](auto x) { return paddle::experimental::cumsum(x, dim); });
}

}  // namespace port
