// Sorting, which here is always stable, and what builds on it.
#pragma once

#include "port/reduce.h"

namespace port {

// Paddle 3 can sort stably.
template <class Result, class... Rest>
paddle::Tensor stable_order(Result (*argsort)(const paddle::Tensor&, int, bool, bool, Rest...),
                            const paddle::Tensor& t, int dim, bool descending) {
  return std::get<1>(argsort(t, dim, descending, /*stable=*/true, Rest{}...));
}
// Paddle 2 cannot, so each key is made unique by its position.
template <class Result>
paddle::Tensor stable_order(Result (*argsort)(const paddle::Tensor&, int, bool),
                            const paddle::Tensor& t, int dim, bool descending) {
  const int64_t size = t.dims()[dim];
  Ints sizes = std::vector<int64_t>(t.dims().size(), 1);
  sizes[dim] = size;
  const auto order_of = [&](const paddle::Tensor& keys, const paddle::Tensor& ties, int64_t scale) {
    return std::get<1>(argsort(port::add(ties, keys, scale), dim, false));
  };
  if (t.dtype() == paddle::DataType::INT32) {
    const auto position = port::view(port::arange(size, t.place()), sizes);
    return order_of(t, position, descending ? -size : size);
  }
  const auto [values, order] = argsort(t, dim, descending);
  const auto later = port::slice(values, dim, 1), earlier = port::slice(values, dim, 0, -1);
  const auto both_nan = port::logical_and(port::isnan(later), port::isnan(earlier));
  const auto steps = port::zeros_like(order);
  port::copy_(port::slice(steps, dim, 1), port::gt(port::ne(later, earlier), both_nan));
  return port::gather(order, dim, order_of(port::cumsum(steps, dim), order, size));
}

inline paddle::Tensor argsort(const paddle::Tensor& t, int64_t dim = -1, bool descending = false) {
  dim = port::wrap_dim(dim, t.dims().size());
  if (t.numel() <= 1) return port::new_zeros(t, t.shape(), paddle::DataType::INT64);
  return port::stable_order(&paddle::experimental::argsort, port::widen(t), dim, descending);
}

}  // namespace port
