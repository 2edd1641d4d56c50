// Reductions and matrix products.
#pragma once

#include "port/indexing.h"
#include "port/math.h"

namespace port {

// Runs `op(dense tensor, axes)`, which keeps the axes, as `dtype`. No axes means all of them.
template <class Op>
paddle::Tensor reduce(const paddle::Tensor& t, Ints dims, bool keepdim, paddle::DataType dtype,
                      std::optional<Scalar> identity, Op op) {
  const int64_t rank = t.dims().size();
  if (dims.empty()) dims = port::irange(rank);
  for (int64_t& dim : dims) dim = port::wrap_dim(dim, rank);
  Ints sizes;
  for (int64_t dim = 0; dim < rank; ++dim) {
    const bool reduced = std::count(dims.begin(), dims.end(), dim);
    if (!reduced || keepdim) sizes.push_back(reduced ? 1 : t.dims()[dim]);
  }
  if (t.numel() == 0) {
    PD_CHECK(identity || port::product(sizes) == 0, "this reduction needs at least one element");
    return port::new_full(t, sizes, identity.value_or(0), dtype);
  }
  const auto input = port::widen(port::convert(rank ? t : port::view(t, 1), dtype));
  const auto result = op(input, rank ? std::vector<int64_t>(dims) : std::vector<int64_t>{0});
  return port::view(port::convert(result, dtype), sizes);
}

inline paddle::Tensor sum(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false,
                          std::optional<paddle::DataType> dtype = {}) {
  return port::reduce(
      t, dim, keepdim, dtype.value_or(port::sum_type(port::checked(t).dtype())), 0,
      [](auto x, auto axes) { return paddle::experimental::sum(x, axes, x.dtype(), true); });
}

inline paddle::Tensor mean(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false) {
  PD_CHECK(port::category(t.dtype()) >= 2, "mean needs a floating-point tensor");
  return port::reduce(t, dim, keepdim, t.dtype(), std::nan(""),
                      [](auto x, auto axes) { return paddle::experimental::mean(x, axes, true); });
}

inline paddle::Tensor prod(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false) {
  return port::reduce(t, dim, keepdim, port::sum_type(t.dtype()), 1, [](auto x, auto axes) {
    return paddle::experimental::prod(x, axes, true, false);
  });
}

// torch answers a question about bytes in bytes.
inline paddle::Tensor truth(const paddle::Tensor& answer, const paddle::Tensor& t) {
  return t.dtype() == paddle::DataType::UINT8 ? port::convert(answer, t.dtype()) : answer;
}

inline paddle::Tensor any(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false) {
  const auto flags = port::convert(t, paddle::DataType::BOOL);
  return port::truth(port::gt(port::sum(flags, dim, keepdim), 0), t);
}

inline paddle::Tensor all(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false) {
  return port::truth(port::eq(port::sum(port::logical_not(t), dim, keepdim), 0), t);
}

inline bool equal(const paddle::Tensor& a, const paddle::Tensor& b) {
  return a.shape() == b.shape() && port::item<bool>(port::all(port::eq(a, b)));
}

// The largest or smallest element. Unlike Paddle's, it is NaN if one of them is.
inline paddle::Tensor extreme(const paddle::Tensor& t, const Ints& dim, bool keepdim,
                              bool largest) {
  return port::reduce(t, dim, keepdim, t.dtype(), {}, [&](auto x, auto axes) {
    const auto result = largest ? paddle::experimental::max(x, axes, true)
                                : paddle::experimental::min(x, axes, true);
    if (!port::is_floating_point(x)) return result;
    return port::where(port::any(port::isnan(x), axes, true), std::nan(""), result);
  });
}

inline paddle::Tensor amax(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false) {
  return port::extreme(t, dim, keepdim, true);
}

inline paddle::Tensor amin(const paddle::Tensor& t, const Ints& dim = {}, bool keepdim = false) {
  return port::extreme(t, dim, keepdim, false);
}

// The extremes along `dim`, and where each first occurs.
inline std::tuple<paddle::Tensor, paddle::Tensor> find_extreme(const paddle::Tensor& t, int64_t dim,
                                                               bool keepdim, bool largest) {
  if (t.dims().size() == 0)
    return {port::clone(t), port::new_zeros(t, {}, paddle::DataType::INT64)};
  const auto values = port::extreme(t, dim, true, largest);
  Ints sizes = std::vector<int64_t>(t.dims().size(), 1);
  const int64_t size = sizes[port::wrap_dim(dim, sizes.size())] = port::size(t, dim);
  const auto matches = port::logical_or(port::eq(t, values), port::isnan(t));
  const auto candidates =
      port::where(matches, port::view(port::arange(size, t.place()), sizes), size);
  return {keepdim ? values : port::squeeze(values, dim), port::amin(candidates, dim, keepdim)};
}

inline paddle::Tensor max(const paddle::Tensor& t) { return port::amax(t); }
inline std::tuple<paddle::Tensor, paddle::Tensor> max(const paddle::Tensor& t, int64_t dim,
                                                      bool keepdim = false) {
  return port::find_extreme(t, dim, keepdim, true);
}

inline paddle::Tensor min(const paddle::Tensor& t) { return port::amin(t); }
inline std::tuple<paddle::Tensor, paddle::Tensor> min(const paddle::Tensor& t, int64_t dim,
                                                      bool keepdim = false) {
  return port::find_extreme(t, dim, keepdim, false);
}

inline paddle::Tensor argmax(const paddle::Tensor& t, int64_t dim, bool keepdim = false) {
  return std::get<1>(port::find_extreme(t, dim, keepdim, true));
}
inline paddle::Tensor argmax(const paddle::Tensor& t) { return port::argmax(port::flatten(t), 0); }

inline paddle::Tensor argmin(const paddle::Tensor& t, int64_t dim, bool keepdim = false) {
  return std::get<1>(port::find_extreme(t, dim, keepdim, false));
}
inline paddle::Tensor argmin(const paddle::Tensor& t) { return port::argmin(port::flatten(t), 0); }

inline paddle::Tensor cumsum(const paddle::Tensor& t, int64_t dim,
                             std::optional<paddle::DataType> dtype = {}) {
  dim = port::wrap_dim(dim, t.dims().size());
  return port::unary(t, dtype.value_or(port::sum_type(t.dtype())),
                     [&](auto x) { return paddle::experimental::cumsum(x, dim); });
}

inline paddle::Tensor cumprod(const paddle::Tensor& t, int64_t dim,
                              std::optional<paddle::DataType> dtype = {}) {
  dim = port::wrap_dim(dim, t.dims().size());
  return port::unary(t, dtype.value_or(port::sum_type(t.dtype())),
                     [&](auto x) { return paddle::experimental::cumprod(x, dim); });
}

inline paddle::Tensor softmax(const paddle::Tensor& t, int64_t dim) {
  // Paddle's softmax clips at exp(-64), so that a masked element would not be 0.
  return port::unary(t, t.dtype(), [&](auto x) {
    const auto weights = paddle::experimental::exp(port::sub(x, port::amax(x, dim, true)));
    return port::div(weights, port::sum(weights, dim, true));
  });
}

inline paddle::Tensor norm(const paddle::Tensor& t, Scalar p = 2, const Ints& dim = {},
                           bool keepdim = false) {
  const double order = p.toDouble();
  const auto size = port::abs(port::widen(t));
  const auto dtype = port::real_type(t.dtype());
  if (std::isinf(order)) return port::convert(port::extreme(size, dim, keepdim, order > 0), dtype);
  if (order == 0) return port::sum(port::ne(size, 0), dim, keepdim, dtype);
  return port::convert(port::pow(port::sum(port::pow(size, order), dim, keepdim), 1 / order),
                       dtype);
}

inline paddle::Tensor matmul(const paddle::Tensor& a, const paddle::Tensor& b) {
  const auto left = a.shape(), right = b.shape();
  PD_CHECK(a.dtype() == b.dtype(), "cannot multiply matrices of ", a.dtype(), " and ", b.dtype());
  PD_CHECK(!left.empty() && !right.empty() &&
               left.back() == right[right.size() - 1 - (right.size() > 1)],
           "cannot multiply matrices of shapes ", left, " and ", right);
  if (left.size() == 1) {
    return port::squeeze(port::matmul(port::unsqueeze(a, 0), b), right.size() == 1 ? -1 : -2);
  }
  if (right.size() == 1) return port::squeeze(port::matmul(a, port::unsqueeze(b, 1)), -1);
  if (a.numel() == 0 || b.numel() == 0) {
    auto sizes = port::broadcast({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
    sizes.insert(sizes.end(), {left[left.size() - 2], right.back()});
    return port::new_zeros(a, sizes);
  }
  if (port::category(a.dtype()) < 2) {  // Paddle would multiply them as floats
    const auto term = [&](int64_t k) {
      return port::mul(port::narrow(a, -1, k, 1), port::narrow(b, -2, k, 1));
    };
    auto total = term(0);
    for (int64_t k = 1; k < left.back(); ++k) total = port::add(total, term(k));
    return total;
  }
  const auto prepared = [](const paddle::Tensor& t) {
    const auto turned = port::transpose(t, -2, -1);
    const bool turns = !port::is_contiguous(t) && port::is_contiguous(turned);
    const auto& matrix = turns ? turned : t;
    return std::pair(t.is_gpu() ? port::dense(matrix) : port::widen(matrix), turns);
  };
  const auto [x, x_turns] = prepared(a);
  const auto [y, y_turns] = prepared(b);
  return port::convert(paddle::experimental::matmul(x, y, x_turns, y_turns), a.dtype());
}

inline paddle::Tensor matmul_out(const paddle::Tensor& out, const paddle::Tensor& a,
                                 const paddle::Tensor& b) {
  const auto product = port::matmul(a, b);
  return port::copy_(port::resize_(out, product.shape()), product);
}

inline paddle::Tensor addmm(const paddle::Tensor& t, const paddle::Tensor& mat1,
                            const paddle::Tensor& mat2, Scalar beta = 1, Scalar alpha = 1) {
  if (port::category(t.dtype()) < 2) {
    beta = beta.toLong();
    alpha = alpha.toLong();
  }
  const auto product = port::scaled(port::matmul(mat1, mat2), alpha);
  return beta.toDouble() == 0 ? product : port::add(product, t, beta);
}

inline paddle::Tensor addmm_(const paddle::Tensor& t, const paddle::Tensor& mat1,
                             const paddle::Tensor& mat2, Scalar beta = 1, Scalar alpha = 1) {
  return port::assign(t, port::addmm(t, mat1, mat2, beta, alpha));
}

inline paddle::Tensor logsumexp(const paddle::Tensor& t, const Ints& dim, bool keepdim = false) {
  const auto dtype = port::floating_type(t.dtype());
  const auto x = port::convert(t, port::wide_type(dtype));
  if (x.numel() == 0) return port::convert(port::log(port::sum(x, dim, keepdim)), dtype);
  const auto largest = port::amax(x, dim, true);
  const auto shift = port::masked_fill(largest, port::isinf(largest), 0);
  const auto total = port::log(port::sum(port::exp(port::sub(x, shift)), dim, keepdim));
  return port::convert(port::add(total, port::view(shift, total.shape())), dtype);
}

inline paddle::Tensor log_softmax(const paddle::Tensor& t, int64_t dim) {
  if (t.numel() == 0) return port::clone(t);
  const auto shifted = port::sub(port::widen(t), port::amax(t, dim, true));
  return port::convert(port::sub(shifted, port::logsumexp(shifted, dim, true)), t.dtype());
}

}  // namespace port
