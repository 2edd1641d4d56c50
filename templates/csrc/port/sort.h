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

inline std::tuple<paddle::Tensor, paddle::Tensor> sort(const paddle::Tensor& t, int64_t dim = -1,
                                                       bool descending = false) {
  const auto order = port::argsort(t, dim, descending);
  return {t.numel() <= 1 ? port::clone(t) : port::gather(t, dim, order), order};
}

inline std::tuple<paddle::Tensor, paddle::Tensor> topk(const paddle::Tensor& t, int64_t k,
                                                       int64_t dim = -1, bool largest = true,
                                                       bool /*sorted*/ = true) {
  if (port::dim(t) == 0) return port::sort(t, dim);
  const auto order = port::contiguous(port::narrow(port::argsort(t, dim, largest), dim, 0, k));
  return {port::gather(t, dim, order), order};
}

// The distinct slices along `dim` in ascending order, each slice's place among them, and their
// counts.
inline std::tuple<paddle::Tensor, paddle::Tensor, paddle::Tensor> unique_dim(
    const paddle::Tensor& t, int64_t dim, bool /*sorted*/ = true, bool /*return_inverse*/ = false,
    bool /*return_counts*/ = false) {
  const int64_t size = port::size(t, dim);
  const auto inverse = port::new_zeros(t, size, paddle::DataType::INT64);
  if (size == 0) return {port::clone(t), inverse, port::clone(inverse)};
  const auto rows = port::reshape(port::transpose(t, 0, dim), {size, t.numel() / size});
  auto order = port::arange(size, t.place());
  for (int64_t column = rows.dims()[1]; column-- > 0;) {
    const auto keys = port::index_select(port::select(rows, 1, column), 0, order);
    order = port::index_select(order, 0, port::argsort(keys));
  }
  const auto sorted = port::index_select(rows, 0, order);
  const auto starts = port::new_ones(t, size, paddle::DataType::BOOL);
  port::copy_(port::slice(starts, 0, 1),
              port::any(port::ne(port::slice(sorted, 0, 1), port::slice(sorted, 0, 0, -1)), 1));
  port::scatter_(inverse, 0, order, port::add(port::cumsum(starts, 0), -1));
  const auto firsts = port::masked_select(order, starts);
  const auto counts =
      port::scatter_add_(port::zeros_like(firsts), 0, inverse, port::ones_like(inverse));
  return {port::index_select(t, dim, firsts), inverse, counts};
}

inline std::tuple<paddle::Tensor, paddle::Tensor> unique(const paddle::Tensor& t,
                                                         bool /*sorted*/ = true,
                                                         bool /*return_inverse*/ = false) {
  const auto [values, inverse, counts] = port::unique_dim(port::flatten(t), 0);
  return {values, port::view(inverse, t.shape())};
}

}  // namespace port
