// Elementwise functions of one tensor, and the in-place forms of elementwise operations.
#pragma once

#include "port/arithmetic.h"

namespace port {

inline paddle::Tensor floor(const paddle::Tensor& t) {
  if (!port::is_floating_point(t)) return port::clone(t);
  return port::unary(t, t.dtype(), [](auto x) { return paddle::experimental::floor(x); });
}

inline paddle::Tensor ceil(const paddle::Tensor& t) {
  if (!port::is_floating_point(t)) return port::clone(t);
  return port::unary(t, t.dtype(), [](auto x) { return paddle::experimental::ceil(x); });
}

inline paddle::Tensor trunc(const paddle::Tensor& t) {
  if (!port::is_floating_point(t)) return port::clone(t);
  return port::unary(t, t.dtype(), [](auto x) { return paddle::experimental::trunc(x); });
}

inline paddle::Tensor exp(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::exp(x); });
}

inline paddle::Tensor expm1(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::expm1(x); });
}

inline paddle::Tensor log(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::log(x); });
}

inline paddle::Tensor log2(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::log2(x); });
}

inline paddle::Tensor log10(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::log10(x); });
}

inline paddle::Tensor log1p(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::log1p(x); });
}

inline paddle::Tensor rsqrt(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::rsqrt(x); });
}

inline paddle::Tensor sin(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::sin(x); });
}

inline paddle::Tensor cos(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::cos(x); });
}

inline paddle::Tensor tan(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::tan(x); });
}

inline paddle::Tensor asin(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::asin(x); });
}

inline paddle::Tensor acos(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::acos(x); });
}

inline paddle::Tensor atan(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::atan(x); });
}

inline paddle::Tensor sinh(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::sinh(x); });
}

inline paddle::Tensor cosh(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::cosh(x); });
}

inline paddle::Tensor tanh(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::tanh(x); });
}

inline paddle::Tensor sigmoid(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::sigmoid(x); });
}

inline paddle::Tensor erf(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()),
                     [](auto x) { return paddle::experimental::erf(x); });
}

inline paddle::Tensor add_(const paddle::Tensor& t, const Operand& other, Scalar alpha = 1) {
  return port::assign(t, port::add(t, other, alpha));
}

inline paddle::Tensor sub_(const paddle::Tensor& t, const Operand& other, Scalar alpha = 1) {
  return port::assign(t, port::sub(t, other, alpha));
}

inline paddle::Tensor mul_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::mul(t, other));
}

inline paddle::Tensor div_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::div(t, other));
}

inline paddle::Tensor floor_divide_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::floor_divide(t, other));
}

inline paddle::Tensor remainder_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::remainder(t, other));
}

inline paddle::Tensor pow_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::pow(t, other));
}

inline paddle::Tensor bitwise_and_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::bitwise_and(t, other));
}

inline paddle::Tensor bitwise_or_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::bitwise_or(t, other));
}

inline paddle::Tensor bitwise_xor_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::bitwise_xor(t, other));
}

inline paddle::Tensor clamp_min_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::clamp_min(t, other));
}

inline paddle::Tensor clamp_max_(const paddle::Tensor& t, const Operand& other) {
  return port::assign(t, port::clamp_max(t, other));
}

inline paddle::Tensor neg_(const paddle::Tensor& t) { return port::assign(t, port::neg(t)); }

inline paddle::Tensor abs_(const paddle::Tensor& t) { return port::assign(t, port::abs(t)); }

inline paddle::Tensor relu_(const paddle::Tensor& t) { return port::assign(t, port::relu(t)); }

inline paddle::Tensor exp_(const paddle::Tensor& t) { return port::assign(t, port::exp(t)); }

inline paddle::Tensor log_(const paddle::Tensor& t) { return port::assign(t, port::log(t)); }

inline paddle::Tensor sqrt_(const paddle::Tensor& t) { return port::assign(t, port::sqrt(t)); }

inline paddle::Tensor tanh_(const paddle::Tensor& t) { return port::assign(t, port::tanh(t)); }

inline paddle::Tensor sigmoid_(const paddle::Tensor& t) {
  return port::assign(t, port::sigmoid(t));
}

inline paddle::Tensor floor_(const paddle::Tensor& t) { return port::assign(t, port::floor(t)); }

inline paddle::Tensor ceil_(const paddle::Tensor& t) { return port::assign(t, port::ceil(t)); }

inline paddle::Tensor round_(const paddle::Tensor& t) { return port::assign(t, port::round(t)); }

inline paddle::Tensor div_rounded_(const paddle::Tensor& t, const Operand& other,
                                   const std::string& mode) {
  return port::assign(t, port::div_rounded(t, other, mode));
}

// The dtype of an elementwise operation on three tensors.
inline paddle::DataType joint_type(const paddle::Tensor& t, const paddle::Tensor& a,
                                   const paddle::Tensor& b) {
  const auto factors = port::result_type(a, b);
  const bool is_single = t.dims().size() == 0, are_single = a.dims().size() + b.dims().size() == 0;
  if (is_single == are_single) return port::promote(t.dtype(), factors);
  return is_single ? port::promote_weak(factors, t.dtype())
                   : port::promote_weak(t.dtype(), factors);
}

inline paddle::Tensor addcmul(const paddle::Tensor& t, const paddle::Tensor& a,
                              const paddle::Tensor& b, Scalar value = 1) {
  const auto dtype = port::joint_type(t, a, b);
  return port::add(t, port::mul(port::convert(a, dtype), port::convert(b, dtype)), value);
}

inline paddle::Tensor addcmul_(const paddle::Tensor& t, const paddle::Tensor& a,
                               const paddle::Tensor& b, Scalar value = 1) {
  return port::assign(t, port::addcmul(t, a, b, value));
}

inline paddle::Tensor elu(const paddle::Tensor& t, Scalar alpha = 1) {
  return port::where(port::gt(t, 0), t, port::mul(port::expm1(t), alpha));
}

inline paddle::Tensor leaky_relu(const paddle::Tensor& t, Scalar negative_slope = 0.01) {
  return port::where(port::gt(t, 0), t, port::mul(t, negative_slope));
}

inline paddle::Tensor elu_(const paddle::Tensor& t, Scalar alpha = 1) {
  return port::assign(t, port::elu(t, alpha));
}

inline paddle::Tensor leaky_relu_(const paddle::Tensor& t, Scalar negative_slope = 0.01) {
  return port::assign(t, port::leaky_relu(t, negative_slope));
}

inline paddle::Tensor clamp_(const paddle::Tensor& t, std::optional<Scalar> min,
                             std::optional<Scalar> max = {}) {
  return port::assign(t, port::clamp(t, min, max));
}

inline paddle::Tensor masked_fill_(const paddle::Tensor& t, const paddle::Tensor& mask,
                                   const Operand& value) {
  return port::assign(t, port::masked_fill(t, mask, value));
}

}  // namespace port
