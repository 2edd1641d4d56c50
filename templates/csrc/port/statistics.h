// Spreads, ranks and linear algebra, built from the reductions and from sorting.
#pragma once

#include "port/rearrange.h"
#include "port/sort.h"

namespace port {

inline paddle::Tensor variance(const paddle::Tensor& t, const Ints& dim = {}, bool unbiased = true,
                               bool keepdim = false) {
  const auto x = port::widen(t), center = port::mean(x, dim, true);
  const auto total = port::sum(port::square(port::abs(port::sub(x, center))), dim, keepdim);
  const int64_t count = x.numel() / std::max<int64_t>(center.numel(), 1);
  return port::convert(port::div(total, std::max<int64_t>(count - unbiased, 0)),
                       port::real_type(t.dtype()));
}

inline paddle::Tensor deviation(const paddle::Tensor& t, const Ints& dim = {}, bool unbiased = true,
                                bool keepdim = false) {
  return port::convert(port::sqrt(port::variance(port::widen(t), dim, unbiased, keepdim)),
                       port::real_type(t.dtype()));
}

inline paddle::Tensor layer_norm(const paddle::Tensor& t, const Ints& normalized_shape,
                                 const std::optional<paddle::Tensor>& weight = {},
                                 const std::optional<paddle::Tensor>& bias = {},
                                 double eps = 1e-5) {
  const int64_t rank = port::dim(t), first = rank - normalized_shape.size();
  PD_CHECK(first >= 0 && first < rank && port::sublist(t.shape(), first) == normalized_shape,
           "the shape ", t.shape(), " does not end in the normalized one");
  const Ints dims = port::irange(first, rank);
  const auto x = port::widen(t), centered = port::sub(x, port::mean(x, dims, true));
  const auto spread = port::add(port::mean(port::square(centered), dims, true), eps);
  auto result = port::mul(centered, port::rsqrt(spread));
  if (weight && weight->defined()) result = port::mul(result, *weight);
  if (bias && bias->defined()) result = port::add(result, *bias);
  return port::convert(result, t.dtype());
}

inline paddle::Tensor cdist(const paddle::Tensor& a, const paddle::Tensor& b, double p = 2) {
  PD_CHECK(port::size(a, -1) == port::size(b, -1), "the points have different lengths");
  const auto gaps = port::sub(port::unsqueeze(a, -2), port::unsqueeze(b, -3));
  return gaps.numel() ? port::norm(gaps, p, -1) : port::sum(gaps, -1);
}

inline std::tuple<paddle::Tensor, paddle::Tensor> aminmax(const paddle::Tensor& t) {
  return {port::amin(t), port::amax(t)};
}

inline paddle::Tensor cumsum_(const paddle::Tensor& t, int64_t dim) {
  return port::copy_(t, port::cumsum(t, dim));
}

inline std::tuple<paddle::Tensor, paddle::Tensor> kthvalue(const paddle::Tensor& t, int64_t k,
                                                           int64_t dim = -1, bool keepdim = false) {
  PD_CHECK(k >= 1, "k counts from 1");
  const auto [values, order] = port::sort(t, dim);
  const auto picked = [&](const paddle::Tensor& all) {
    if (port::dim(all) == 0) return all;
    return port::clone(keepdim ? port::narrow(all, dim, k - 1, 1) : port::select(all, dim, k - 1));
  };
  return {picked(values), picked(order)};
}

inline std::tuple<paddle::Tensor, paddle::Tensor, paddle::Tensor> counted_unique(
    const paddle::Tensor& t) {
  const auto [values, inverse, counts] = port::unique_dim(port::flatten(t), 0);
  return {values, port::view(inverse, t.shape()), counts};
}

inline paddle::Tensor linear(const paddle::Tensor& t, const paddle::Tensor& weight,
                             const std::optional<paddle::Tensor>& bias = {}) {
  const auto product = port::matmul(t, port::t(weight));
  return bias && bias->defined() ? port::add(product, *bias) : product;
}

// Along the first dimension of size 3.
inline paddle::Tensor first_cross(const paddle::Tensor& a, const paddle::Tensor& b) {
  const auto sizes = a.shape();
  return port::cross(a, b, std::find(sizes.begin(), sizes.end(), 3) - sizes.begin());
}

inline paddle::Tensor inverse(const paddle::Tensor& t) {
  return port::unary(t, t.dtype(), [](auto x) { return paddle::experimental::inverse(x); });
}

inline paddle::Tensor det(const paddle::Tensor& t) {
  PD_CHECK(port::size(t, -2) == port::size(t, -1), "det takes square matrices");
  const auto sizes = port::sublist(t.shape(), 0, t.dims().size() - 2);
  if (t.numel() == 0) return port::new_ones(t, sizes);
  return port::view(paddle::experimental::det(port::dense(t)), sizes);
}

}  // namespace port
