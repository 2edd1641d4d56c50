// Elementwise operations with torch's broadcasting and type promotion, on Paddle's operators.
#pragma once

#include "port/copy.h"

namespace port {

// A tensor or a number.
struct Operand {
  Operand(const paddle::Tensor& t) : tensor(t) { port::storage(t); }
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, Scalar>>>
  Operand(T value) : number(value) {}

  paddle::DataType dtype() const { return tensor.defined() ? tensor.dtype() : number.dtype(); }
  std::vector<int64_t> shape() const { return tensor.defined() ? tensor.shape() : Ints(); }
  // Its say in the result's dtype: least for a number, most for a tensor that has dimensions.
  int weight() const { return tensor.defined() ? 1 + (tensor.dims().size() > 0) : 0; }
  paddle::Tensor as(const Options& options) const {
    return tensor.defined() ? port::dense(port::convert(tensor, options))
                            : port::scalar_tensor(number, options);
  }

  paddle::Tensor tensor;
  Scalar number;
};

inline paddle::DataType result_type(const Operand& a, const Operand& b) {
  if (a.weight() == b.weight()) return port::promote(a.dtype(), b.dtype());
  return a.weight() > b.weight() ? port::promote_weak(a.dtype(), b.dtype())
                                 : port::promote_weak(b.dtype(), a.dtype());
}

// Where an operation runs. As in torch, a 0-dim tensor on the CPU may join others on the GPU.
inline paddle::Place common_place(const Operand& a, const Operand& b) {
  const auto follows = [](const Operand& x) {
    return x.weight() == 0 || (x.weight() == 1 && x.tensor.is_cpu());
  };
  if (follows(a))
    return b.weight() ? b.tensor.place() : a.weight() ? a.tensor.place() : paddle::CPUPlace();
  PD_CHECK(follows(b) || a.tensor.place() == b.tensor.place(),
           "the tensors are on different devices");
  return a.tensor.place();
}

// Runs `op` on two operands as `dtype`. Its result has the dtype `result`, by default the same.
template <class Op>
paddle::Tensor binary(const Operand& a, const Operand& b, paddle::DataType dtype, Op op,
                      std::optional<paddle::DataType> result = {}) {
  const auto sizes = port::broadcast(a.shape(), b.shape());
  const Options wide(port::wide_type(dtype), port::common_place(a, b));
  if (port::product(sizes) == 0) return port::empty(sizes, wide.dtype(result.value_or(dtype)));
  const auto widened = [&](const Operand& x) {  // an integer first wraps around, as in torch
    const bool wraps = dtype != wide.dtype() && !port::is_floating_point(dtype);
    return wraps ? port::convert(x.as(wide.dtype(dtype)), wide) : x.as(wide);
  };
  return port::convert(op(widened(a), widened(b)), result.value_or(dtype));
}

// As `binary`, for an operation that sees a number only as the result's dtype holds it.
template <class Op>
paddle::Tensor rounded_binary(const Operand& a, const Operand& b, Op op,
                              std::optional<paddle::DataType> result = {}) {
  const Options own(port::result_type(a, b), port::common_place(a, b));
  return port::binary(a.as(own), b.as(own), own.dtype(), op, result);
}

template <class Op>
paddle::Tensor unary(const paddle::Tensor& t, paddle::DataType dtype, Op op) {
  if (t.numel() == 0) return port::new_empty(t, t.shape(), dtype);
  return port::convert(op(port::dense(port::convert(t, port::wide_type(dtype)))), dtype);
}

// Stores the result of an in-place operation.
inline paddle::Tensor assign(const paddle::Tensor& t, const paddle::Tensor& result) {
  PD_CHECK(port::category(result.dtype()) <= port::category(t.dtype()), "a result of ",
           result.dtype(), " cannot be stored in a tensor of ", t.dtype());
  PD_CHECK(result.shape() == t.shape(), "a result of shape ", result.shape(),
           " cannot be stored in a tensor of shape ", t.shape());
  return port::copy_(t, result);
}

// The in-place form of a function.
template <class Function, class... Args>
paddle::Tensor update(const paddle::Tensor& t, Function function, const Args&... args) {
  return port::assign(t, function(t, args...));
}

// Stores a result in the tensor that an `_out` call gives for it.
inline paddle::Tensor into(const paddle::Tensor& out, const paddle::Tensor& result) {
  return port::assign(port::resize_(out, result.shape()), result);
}

inline std::tuple<paddle::Tensor, paddle::Tensor> into_both(
    const paddle::Tensor& values, const paddle::Tensor& indices,
    const std::tuple<paddle::Tensor, paddle::Tensor>& results) {
  return {port::assign(values, std::get<0>(results)), port::assign(indices, std::get<1>(results))};
}

inline paddle::Tensor mul(const Operand& a, const Operand& b) {
  return port::binary(a, b, port::result_type(a, b),
                      [](auto x, auto y) { return paddle::experimental::multiply(x, y); });
}

inline paddle::Tensor scaled(const paddle::Tensor& t, Scalar factor) {
  return factor.toDouble() == 1 ? t : port::mul(t, factor);
}

inline paddle::Tensor add(const Operand& a, const Operand& b, Scalar alpha = 1) {
  return port::binary(a, b, port::result_type(a, b), [&](auto x, auto y) {
    return paddle::experimental::add(x, port::scaled(y, alpha));
  });
}

inline paddle::Tensor sub(const Operand& a, const Operand& b, Scalar alpha = 1) {
  return port::binary(a, b, port::result_type(a, b), [&](auto x, auto y) {
    return paddle::experimental::subtract(x, port::scaled(y, alpha));
  });
}

inline paddle::Tensor neg(const paddle::Tensor& t) { return port::mul(t, -1); }

inline paddle::Tensor remainder(const Operand& a, const Operand& b) {
  return port::rounded_binary(
      a, b, [](auto x, auto y) { return paddle::experimental::remainder(x, y); });
}

// `number - t` in torch's C++, which does not promote.
inline paddle::Tensor number_minus(Scalar number, const paddle::Tensor& t) {
  return port::sub(port::new_full(t, {}, number), t);
}

// `number % t` in torch's C++, which does not promote.
inline paddle::Tensor number_modulo(Scalar number, const paddle::Tensor& t) {
  return port::remainder(port::new_full(t, {}, number), t);
}

inline paddle::Tensor div(const Operand& a, const Operand& b) {
  return port::binary(a, b, port::floating_type(port::result_type(a, b)),
                      [](auto x, auto y) { return paddle::experimental::divide(x, y); });
}

inline paddle::Tensor atan2(const paddle::Tensor& a, const paddle::Tensor& b) {
  const auto sizes = port::broadcast(a.shape(), b.shape());
  return port::binary(a, b, port::floating_type(port::result_type(a, b)), [&](auto x, auto y) {
    return paddle::experimental::atan2(port::dense(port::expand(x, sizes)),
                                       port::dense(port::expand(y, sizes)));
  });
}

template <class Op>
paddle::Tensor compare(const Operand& a, const Operand& b, Op op) {
  return port::rounded_binary(a, b, op, paddle::DataType::BOOL);
}

inline paddle::Tensor lt(const Operand& a, const Operand& b) {
  return port::compare(a, b, [](auto x, auto y) { return paddle::experimental::less_than(x, y); });
}

inline paddle::Tensor le(const Operand& a, const Operand& b) {
  return port::compare(a, b, [](auto x, auto y) { return paddle::experimental::less_equal(x, y); });
}

inline paddle::Tensor gt(const Operand& a, const Operand& b) { return port::lt(b, a); }

inline paddle::Tensor ge(const Operand& a, const Operand& b) { return port::le(b, a); }

inline paddle::Tensor eq(const Operand& a, const Operand& b) {
  namespace op = paddle::experimental;
  return port::compare(a, b, [](auto x, auto y) {
    // Paddle's equal takes floats that are less than 1e-8 apart for the same.
    return port::is_floating_point(x) ? op::logical_and(op::less_equal(x, y), op::less_equal(y, x))
                                      : op::equal(x, y);
  });
}

inline paddle::Tensor logical_not(const paddle::Tensor& t) {
  if (t.numel() == 0) return port::new_empty(t, t.shape(), paddle::DataType::BOOL);
  return paddle::experimental::logical_not(Operand(t).as(paddle::DataType::BOOL));
}

inline paddle::Tensor ne(const Operand& a, const Operand& b) {
  return port::logical_not(port::eq(a, b));
}

inline paddle::Tensor isnan(const paddle::Tensor& t) { return port::ne(t, t); }

inline paddle::Tensor logical_and(const Operand& a, const Operand& b) {
  return port::compare(a, b,
                       [](auto x, auto y) { return paddle::experimental::logical_and(x, y); });
}

inline paddle::Tensor logical_or(const Operand& a, const Operand& b) {
  return port::compare(a, b, [](auto x, auto y) { return paddle::experimental::logical_or(x, y); });
}

inline paddle::Tensor logical_xor(const Operand& a, const Operand& b) {
  return port::compare(a, b,
                       [](auto x, auto y) { return paddle::experimental::logical_xor(x, y); });
}

inline paddle::Tensor bitwise_and(const Operand& a, const Operand& b) {
  return port::binary(a, b, port::result_type(a, b),
                      [](auto x, auto y) { return paddle::experimental::bitwise_and(x, y); });
}

inline paddle::Tensor bitwise_or(const Operand& a, const Operand& b) {
  return port::binary(a, b, port::result_type(a, b),
                      [](auto x, auto y) { return paddle::experimental::bitwise_or(x, y); });
}

inline paddle::Tensor bitwise_xor(const Operand& a, const Operand& b) {
  return port::binary(a, b, port::result_type(a, b),
                      [](auto x, auto y) { return paddle::experimental::bitwise_xor(x, y); });
}

inline paddle::Tensor bitwise_not(const paddle::Tensor& t) {
  return t.dtype() == paddle::DataType::BOOL ? port::logical_not(t) : port::bitwise_xor(t, -1);
}

inline paddle::Tensor where(const paddle::Tensor& condition, const Operand& a, const Operand& b) {
  const auto sizes = port::broadcast(condition.shape(), port::broadcast(a.shape(), b.shape()));
  const auto dtype = port::result_type(a, b);
  if (port::product(sizes) == 0) return port::new_empty(condition, sizes, dtype);
  const auto spread = [&](const Operand& x, paddle::DataType as) {
    return port::dense(port::expand(x.as({as, condition.place()}), sizes));
  };
  const auto wide = port::wide_type(dtype);
  return port::convert(paddle::experimental::where(spread(condition, paddle::DataType::BOOL),
                                                   spread(a, wide), spread(b, wide)),
                       dtype);
}

inline paddle::Tensor masked_fill(const paddle::Tensor& t, const paddle::Tensor& mask,
                                  const Operand& value) {
  return port::where(mask, value.as(port::options(t)), t);
}

// Unlike Paddle's, this keeps a NaN from either side.
inline paddle::Tensor maximum(const Operand& a, const Operand& b) {
  return port::where(port::logical_or(port::gt(a, b), port::ne(a, a)), a, b);
}

// Unlike Paddle's, this keeps a NaN from either side.
inline paddle::Tensor minimum(const Operand& a, const Operand& b) {
  return port::where(port::logical_or(port::lt(a, b), port::ne(a, a)), a, b);
}

inline paddle::Tensor clamp_min(const paddle::Tensor& t, const Operand& min) {
  const bool is_nan = std::isnan(min.number.toDouble());
  return is_nan ? port::add(t, min) : port::where(port::lt(t, min), min, t);
}

inline paddle::Tensor clamp_max(const paddle::Tensor& t, const Operand& max) {
  const bool is_nan = std::isnan(max.number.toDouble());
  return is_nan ? port::add(t, max) : port::where(port::gt(t, max), max, t);
}

inline paddle::Tensor clamp(const paddle::Tensor& t, std::optional<Scalar> min,
                            std::optional<Scalar> max = {}) {
  PD_CHECK(min || max, "clamp needs a bound");
  const auto promoted = max ? port::convert(t, port::result_type(t, *max)) : t;
  const auto raised = min ? port::clamp_min(promoted, *min) : promoted;
  return max ? port::clamp_max(raised, *max) : raised;
}

inline paddle::Tensor relu(const paddle::Tensor& t) { return port::clamp_min(t, 0); }

inline paddle::Tensor square(const paddle::Tensor& t) {
  const auto base = port::convert(t, port::result_type(t, 2));
  return port::mul(base, base);
}

inline paddle::Tensor reciprocal(const paddle::Tensor& t) { return port::div(1, t); }

inline paddle::Tensor sign(const paddle::Tensor& t) {
  return port::sub(port::convert(port::gt(t, 0), t.dtype()), port::lt(t, 0));
}

inline paddle::Tensor abs(const paddle::Tensor& t) {
  const auto dtype = port::real_type(t.dtype());
  if (t.numel() == 0) return port::new_empty(t, t.shape(), dtype);
  return port::convert(paddle::experimental::abs(port::widen(t)), dtype);
}

inline paddle::Tensor isinf(const paddle::Tensor& t) {
  return port::eq(port::abs(t), std::numeric_limits<double>::infinity());
}

inline paddle::Tensor isfinite(const paddle::Tensor& t) {
  return port::lt(port::abs(t), std::numeric_limits<double>::infinity());
}

// Halves go to the even neighbour; Paddle 2.6 rounds them away from zero.
inline paddle::Tensor round(const paddle::Tensor& t) {
  if (!port::is_floating_point(t)) return port::clone(t);
  return port::unary(t, t.dtype(), [](auto x) {
    const auto nearest = paddle::experimental::round(x);
    const auto even = port::mul(paddle::experimental::round(port::mul(x, 0.5)), 2);
    return port::where(port::eq(port::abs(port::sub(x, nearest)), 0.5), even, nearest);
  });
}

}  // namespace port
