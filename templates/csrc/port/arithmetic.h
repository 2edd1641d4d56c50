// Remainders, rounded quotients and powers, which Paddle's operators alone get wrong at the edges.
#pragma once

#include "port/elementwise.h"

namespace port {

// The remainder with the sign of `a`. Paddle's has that of `b`, and is exact if the two agree.
inline paddle::Tensor fmod(const Operand& a, const Operand& b) {
  return port::rounded_binary(a, b, [](auto x, auto y) {
    const auto opposite = port::logical_xor(port::lt(x, 0), port::lt(y, 0));
    if (port::is_floating_point(x)) {
      return port::remainder(x, port::where(opposite, port::neg(y), y));
    }
    const auto rest = port::remainder(x, y);
    return port::where(port::logical_and(opposite, rest), port::sub(rest, y), rest);
  });
}

inline paddle::Tensor trunc_divide(const Operand& a, const Operand& b) {
  namespace op = paddle::experimental;
  return port::binary(a, b, port::result_type(a, b), [](auto x, auto y) {
    if (port::is_floating_point(x)) return op::trunc(op::divide(x, y));
    // Removing the remainder first makes the quotient whole, however Paddle rounds it.
    return op::floor_divide(port::sub(x, port::fmod(x, y)), y);
  });
}

inline paddle::Tensor floor_divide(const Operand& a, const Operand& b) {
  namespace op = paddle::experimental;
  return port::binary(a, b, port::result_type(a, b), [](auto x, auto y) {
    const auto rest = port::fmod(x, y), multiple = port::sub(x, rest);
    const auto opposite = port::logical_xor(port::lt(rest, 0), port::lt(y, 0));
    const auto excess = port::convert(port::logical_and(opposite, rest), x.dtype());
    if (!port::is_floating_point(x)) return port::sub(op::floor_divide(multiple, y), excess);
    const auto whole = port::sub(op::round(op::divide(multiple, y)), excess);
    return port::where(port::eq(y, 0), op::divide(x, y), whole);
  });
}

inline paddle::Tensor div_rounded(const Operand& a, const Operand& b, const std::string& mode) {
  PD_CHECK(mode == "floor" || mode == "trunc", "unknown rounding mode ", mode);
  return mode == "floor" ? port::floor_divide(a, b) : port::trunc_divide(a, b);
}

// Paddle 3 takes the root of infinity for NaN.
inline paddle::Tensor sqrt(const paddle::Tensor& t) {
  return port::unary(t, port::floating_type(t.dtype()), [](auto x) {
    return port::where(port::eq(x, INFINITY), x, paddle::experimental::sqrt(x));
  });
}

// By squaring. Paddle's power goes through floats, so it rounds, and does not wrap around.
inline paddle::Tensor whole_power(const paddle::Tensor& base, const paddle::Tensor& exponent) {
  auto result = port::new_ones(base, port::broadcast(base.shape(), exponent.shape()));
  auto factor = base, rest = port::abs(exponent);
  for (auto left = port::item<int64_t>(paddle::experimental::max(rest)); left; left /= 2) {
    const auto odd = port::remainder(rest, 2);
    result = port::where(odd, port::mul(result, factor), result);
    factor = port::mul(factor, factor);
    rest = paddle::experimental::floor_divide(port::sub(rest, odd), port::new_full(rest, {}, 2));
  }
  const auto vanishes = port::logical_and(port::lt(exponent, 0), port::ne(port::abs(base), 1));
  return port::where(vanishes, 0, result);
}

inline paddle::Tensor pow(const Operand& a, const Operand& b) {
  const double number = b.weight() ? 0 : b.number.toDouble();
  if (std::fabs(number) == 0.5) {  // roots, which differ from powers at minus infinity
    return number > 0 ? port::sqrt(a.tensor) : port::reciprocal(port::sqrt(a.tensor));
  }
  const auto dtype = port::result_type(a, b);
  if (port::category(dtype) >= 2) {
    return port::binary(a, b, dtype,
                        [](auto x, auto y) { return paddle::experimental::elementwise_pow(x, y); });
  }
  PD_CHECK(number >= 0, "an integer cannot be raised to a negative power");
  const auto own = [&](const Operand& x) { return x.as({dtype, port::common_place(a, b)}); };
  return port::binary(own(a), b.weight() ? own(b) : b, paddle::DataType::INT64, port::whole_power,
                      dtype);
}

}  // namespace port
