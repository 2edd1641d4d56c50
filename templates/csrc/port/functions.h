// Activations, and other elementwise functions that are built from the basic ones.
#pragma once

#include "port/math.h"

namespace port {

inline paddle::Tensor silu(const paddle::Tensor& t) {
  return port::unary(t, t.dtype(), [](auto x) { return port::mul(x, port::sigmoid(x)); });
}

inline paddle::Tensor log_sigmoid(const paddle::Tensor& t) {
  return port::unary(t, t.dtype(), [](auto x) {
    return port::sub(port::clamp_max(x, 0), port::log1p(port::exp(port::neg(port::abs(x)))));
  });
}

inline paddle::Tensor gelu(const paddle::Tensor& t, std::string_view approximate = "none") {
  PD_CHECK(approximate == "none" || approximate == "tanh", "unknown approximation ", approximate);
  return port::unary(t, t.dtype(),
                     [&](auto x) { return paddle::experimental::gelu(x, approximate == "tanh"); });
}

inline paddle::Tensor softplus(const paddle::Tensor& t, Scalar beta = 1, Scalar threshold = 20) {
  return port::unary(t, t.dtype(), [&](auto x) {
    const auto steep = port::scaled(x, beta);
    const auto smooth = port::div(port::log1p(port::exp(steep)), beta);
    return port::where(port::gt(steep, threshold), x, smooth);
  });
}

inline paddle::Tensor hardtanh(const paddle::Tensor& t, Scalar min = -1, Scalar max = 1) {
  if (port::is_floating_point(t)) return port::clamp(t, min, max);
  return port::clamp(t, min.toLong(), max.toLong());
}

inline paddle::Tensor sigmoid_backward(const paddle::Tensor& grad, const paddle::Tensor& output) {
  return port::binary(grad, output, port::result_type(grad, output),
                      [](auto g, auto y) { return port::mul(port::mul(g, port::sub(1, y)), y); });
}

inline paddle::Tensor tanh_backward(const paddle::Tensor& grad, const paddle::Tensor& output) {
  return port::binary(grad, output, port::result_type(grad, output),
                      [](auto g, auto y) { return port::mul(g, port::sub(1, port::mul(y, y))); });
}

inline paddle::Tensor exp2(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()), [](auto x) { return port::pow(2.0, x); });
}

inline paddle::Tensor asinh(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::asinh(x); });
}

inline paddle::Tensor acosh(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::acosh(x); });
}

inline paddle::Tensor atanh(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::atanh(x); });
}

inline paddle::Tensor lgamma(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::lgamma(x); });
}

inline paddle::Tensor erfinv(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()), [](auto x) {
    return port::where(port::le(port::abs(x), 1), paddle::experimental::erfinv(x), NAN);
  });
}

inline paddle::Tensor frac(const paddle::Tensor& t) { return port::sub(t, port::trunc(t)); }

inline paddle::Tensor nan_to_num(const paddle::Tensor& t, std::optional<double> nan = {},
                                 std::optional<double> posinf = {},
                                 std::optional<double> neginf = {}) {
  if (port::category(t.dtype()) < 2) return port::clone(t);
  const double largest = PORT_DISPATCH_FLOATING_TYPES_AND2(
      paddle::DataType::FLOAT16, paddle::DataType::BFLOAT16, t.dtype(), "nan_to_num",
      [] { return double(std::numeric_limits<scalar_t>::max()); });
  auto result = port::masked_fill(t, port::isnan(t), nan.value_or(0));
  result = port::masked_fill(result, port::eq(t, INFINITY), posinf.value_or(largest));
  return port::masked_fill(result, port::eq(t, -INFINITY), neginf.value_or(-largest));
}

// Starts from the nearer end, so that both ends are exact.
inline paddle::Tensor lerp(const paddle::Tensor& t, const paddle::Tensor& end,
                           const Operand& weight) {
  const auto from = port::widen(t), to = port::widen(end), way = port::sub(to, from);
  const auto share = weight.as(port::options(from));
  return port::convert(
      port::where(port::lt(port::abs(share), 0.5), port::add(from, port::mul(share, way)),
                  port::add(to, port::mul(port::sub(share, 1), way))),
      t.dtype());
}

inline paddle::Tensor addcdiv(const paddle::Tensor& t, const paddle::Tensor& a,
                              const paddle::Tensor& b, Scalar value = 1) {
  const auto dtype = port::joint_type(t, a, b), wide = port::wide_type(dtype);
  const auto step = port::div(port::scaled(port::convert(a, wide), value), port::convert(b, wide));
  return port::convert(port::add(t, step), dtype);
}

// Takes a number over a NaN.
inline paddle::Tensor fmax(const paddle::Tensor& a, const paddle::Tensor& b) {
  return port::where(port::logical_or(port::gt(a, b), port::isnan(b)), a, b);
}

// Takes a number over a NaN.
inline paddle::Tensor fmin(const paddle::Tensor& a, const paddle::Tensor& b) {
  return port::where(port::logical_or(port::lt(a, b), port::isnan(b)), a, b);
}

// The count as t's dtype holds it.
inline int64_t shift_count(const paddle::Tensor& t, Scalar count) {
  return PORT_DISPATCH_INTEGRAL_TYPES(t.dtype(), "a shift",
                                      [&] { return int64_t{count.to<scalar_t>()}; });
}

inline paddle::Tensor bitwise_left_shift(const paddle::Tensor& t, Scalar count) {
  const int64_t bits = port::shift_count(t, count);
  const bool clears = bits < 0 || bits >= 8 * port::element_size(t);
  return port::mul(t, clears ? 0 : int64_t(uint64_t{1} << bits));
}

inline paddle::Tensor bitwise_right_shift(const paddle::Tensor& t, Scalar count) {
  const int64_t bits = port::shift_count(t, count);
  if (bits < 0 || bits > 62) return port::neg(port::convert(port::lt(t, 0), t.dtype()));
  const auto wide = port::convert(t, paddle::DataType::INT64);
  return port::convert(port::floor_divide(wide, int64_t{1} << bits), t.dtype());
}

inline paddle::Tensor isclose(const paddle::Tensor& a, const paddle::Tensor& b, double rtol = 1e-5,
                              double atol = 1e-8, bool equal_nan = false) {
  const auto dtype = port::floating_type(a.dtype());
  const auto x = port::convert(a, dtype), y = port::convert(b, dtype);
  const auto gap = port::abs(port::sub(x, y));
  const auto allowed = port::add(atol, port::abs(port::mul(y, rtol)));
  const auto near = port::logical_and(port::isfinite(gap), port::le(gap, allowed));
  const auto close = port::logical_or(port::eq(a, b), near);
  if (!equal_nan) return close;
  return port::logical_or(close, port::logical_and(port::isnan(a), port::isnan(b)));
}

}  // namespace port
