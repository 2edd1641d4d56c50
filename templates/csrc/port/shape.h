// Arithmetic on shapes in which sizes may be unknown, for InferShape and InferDtype. Nothing here
// throws: a formula's untaken branches are evaluated too, and the kernel checks the real shapes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "port/dtype.h"

namespace port {

// An integer, or unknown.
class Dim {
 public:
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Dim(T value) : value_(static_cast<int64_t>(value)), known_(std::is_integral_v<T>) {}
  static Dim unknown() { return 0.0; }

  bool known() const { return known_; }
  bool is(int64_t value) const { return known_ && value_ == value; }
  int64_t value() const { return known_ ? value_ : -1; }

#define PORT_DIM_OPERATOR(OP, DEFINED)                                                \
  friend Dim operator OP(Dim a, Dim b) {                                              \
    return a.known_ && b.known_ && (DEFINED) ? Dim(a.value_ OP b.value_) : unknown(); \
  }
  PORT_DIM_OPERATOR(+, true)
  PORT_DIM_OPERATOR(-, true)
  PORT_DIM_OPERATOR(*, true)
  PORT_DIM_OPERATOR(/, b.value_ != 0)
  PORT_DIM_OPERATOR(%, b.value_ != 0)
  PORT_DIM_OPERATOR(<<, b.value_ >= 0 && b.value_ < 63)
  PORT_DIM_OPERATOR(>>, b.value_ >= 0 && b.value_ < 63)
  PORT_DIM_OPERATOR(==, true)
  PORT_DIM_OPERATOR(!=, true)
  PORT_DIM_OPERATOR(<, true)
  PORT_DIM_OPERATOR(<=, true)
  PORT_DIM_OPERATOR(>, true)
  PORT_DIM_OPERATOR(>=, true)
#undef PORT_DIM_OPERATOR
  friend Dim operator-(Dim a) { return 0 - a; }
  friend Dim operator!(Dim a) { return a == 0; }
  friend Dim operator&&(Dim a, Dim b) { return a.is(0) || b.is(0) ? Dim(0) : (!!a) * (!!b); }
  friend Dim operator||(Dim a, Dim b) { return !(!a && !b); }

 private:
  int64_t value_;
  bool known_;
};

class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> dims) : dims(dims) {}

  // A tensor's shape, in which -1 is unknown.
  static Shape of(const std::vector<int64_t>& sizes) {
    Shape shape;
    for (int64_t size : sizes) shape.dims.push_back(size < 0 ? Dim::unknown() : Dim(size));
    return shape;
  }
  // A list of numbers, in which -1 is -1.
  template <class T = int64_t>
  static Shape values(const std::vector<T>& numbers) {
    Shape shape;
    shape.dims.assign(numbers.begin(), numbers.end());
    return shape;
  }
  static Shape unknown(Dim rank) {
    return of(std::vector<int64_t>(std::max<int64_t>(rank.value(), 0), -1));
  }

  Dim rank() const { return dims.size(); }
  // The position of an axis that may count from the end; -1 if unknown or out of range.
  int64_t axis(Dim dim) const {
    const int64_t count = dims.size(), i = dim.value();
    return !dim.known() || i < -count || i >= count ? -1 : i < 0 ? i + count : i;
  }
  Dim operator[](Dim dim) const { return axis(dim) < 0 ? Dim::unknown() : dims[axis(dim)]; }
#if PORT_USES(numel)
  Dim numel() const {
    Dim count = 1;
    for (Dim dim : dims) count = count * dim;
    return count;
  }
#endif
#if PORT_USES(slice)
  Shape slice(Dim start, Dim end = INT64_MAX) const {
    const int64_t count = dims.size();
    const auto bound = [&](int64_t i) {
      return std::clamp<int64_t>(i < 0 ? i + count : i, 0, count);
    };
    Shape shape;
    for (auto i = bound(start.value()); i < bound(end.value()); ++i) shape.dims.push_back(dims[i]);
    return shape;
  }
#endif
#if PORT_USES(with)
  // This shape with another size along one axis.
  Shape with(Dim dim, Dim size) const {
    if (axis(dim) < 0) return unknown(rank());
    Shape shape = *this;
    shape.dims[axis(dim)] = size;
    return shape;
  }
#endif
  friend Shape operator+(Shape a, const Shape& b) {
    a.dims.insert(a.dims.end(), b.dims.begin(), b.dims.end());
    return a;
  }
  friend Dim operator==(const Shape& a, const Shape& b) {
    Dim same = a.rank() == b.rank();
    for (size_t i = 0; i < a.dims.size(); ++i) same = same && a[i] == b[i];
    return same;
  }
  friend Dim operator!=(const Shape& a, const Shape& b) { return !(a == b); }

  std::vector<int64_t> sizes() const {
    std::vector<int64_t> result;
    for (Dim dim : dims) result.push_back(std::max<int64_t>(dim.value(), -1));
    return result;
  }

  std::vector<Dim> dims;
};

namespace shape {

// Under an unknown condition, what the two sides agree on.
inline Dim pick(Dim condition, Dim a, Dim b) {
  if (condition.known()) return condition.is(0) ? b : a;
  return (a == b).is(1) ? a : Dim::unknown();
}
inline Shape pick(Dim condition, Shape a, const Shape& b) {
  if (condition.known()) return condition.is(0) ? b : a;
  if (a.dims.size() != b.dims.size()) return Shape::unknown(b.dims.size());  // the main path's
  for (size_t i = 0; i < a.dims.size(); ++i) a.dims[i] = shape::pick(condition, a[i], b[i]);
  return a;
}
inline paddle::DataType pick(Dim condition, paddle::DataType a, paddle::DataType b) {
  return condition.is(0) ? b : a;
}

inline Dim min(Dim a, Dim b) { return shape::pick(a < b, a, b); }

inline Dim max(Dim a, Dim b) { return shape::pick(a > b, a, b); }

inline Dim abs(Dim a) { return shape::max(a, -a); }

inline Dim floor_mod(Dim a, Dim b) { return (a % b + b) % b; }

inline Dim floor_div(Dim a, Dim b) { return (a - shape::floor_mod(a, b)) / b; }

inline Shape broadcast(Shape a, Shape b) {
  if (a.dims.size() < b.dims.size()) std::swap(a, b);
  for (size_t i = 0; i < b.dims.size(); ++i) {
    Dim& size = a.dims[a.dims.size() - b.dims.size() + i];
    if (size.is(1) || (!size.known() && !b[i].is(1))) size = b[i];
  }
  return a;
}

inline Shape reduce(const Shape& shape, const Shape& dims, Dim keepdim) {
  Shape result;
  for (size_t i = 0; i < shape.dims.size(); ++i) {
    const auto is_this = [&](Dim dim) { return shape.axis(dim) == static_cast<int64_t>(i); };
    const bool reduced =
        dims.dims.empty() || std::any_of(dims.dims.begin(), dims.dims.end(), is_this);
    if (!reduced || !keepdim.is(0)) result.dims.push_back(reduced ? Dim(1) : shape[i]);
  }
  return result;
}

inline Shape reshape(const Shape& shape, Shape sizes) {
  const Dim missing = shape.numel() / -sizes.numel();
  for (Dim& size : sizes.dims) {
    if (size.is(-1)) size = missing;
  }
  return sizes;
}

inline Shape expand(const Shape& shape, Shape sizes) {
  for (size_t i = 0; i < sizes.dims.size(); ++i) {
    if (sizes[i].is(-1)) sizes.dims[i] = shape[Dim(i) - sizes.rank()];
  }
  return sizes;
}

inline Shape repeat(const Shape& shape, Shape repeats) {
  for (size_t i = 1; i <= std::min(shape.dims.size(), repeats.dims.size()); ++i) {
    repeats = repeats.with(-Dim(i), repeats[-Dim(i)] * shape[-Dim(i)]);
  }
  return repeats;
}

inline Shape pad(Shape shape, const Shape& widths) {
  for (size_t i = 0; i < widths.dims.size(); ++i) {
    const Dim dim = -Dim(i / 2 + 1);
    shape = shape.with(dim, shape[dim] + widths[i]);
  }
  return shape;
}

inline Shape select(const Shape& shape, Dim dim) {
  const int64_t axis = shape.axis(dim);
  return axis < 0 ? Shape::unknown(shape.rank() - 1) : shape.slice(0, axis) + shape.slice(axis + 1);
}

inline Shape slice(const Shape& shape, Dim dim, std::optional<Dim> start, std::optional<Dim> end,
                   Dim step) {
  const Dim size = shape[dim];
  const auto bound = [&](Dim i) {
    return shape::min(shape::max(shape::pick(i < 0, i + size, i), 0), size);
  };
  const Dim length = bound(end.value_or(size)) - bound(start.value_or(0));
  return shape.with(dim, (shape::max(length, 0) + step - 1) / step);
}

inline Shape permute(const Shape& shape, Shape dims) {
  for (Dim& dim : dims.dims) dim = shape[dim];
  return dims;
}

inline Shape transpose(const Shape& shape, Dim dim0, Dim dim1) {
  return shape.with(dim0, shape[dim1]).with(dim1, shape[dim0]);
}

inline Shape unsqueeze(const Shape& shape, Dim dim, Dim size = 1) {
  const int64_t axis = (shape + Shape{1}).axis(dim);
  if (axis < 0) return Shape::unknown(shape.rank() + 1);
  return shape.slice(0, axis) + Shape{size} + shape.slice(axis);
}

// An unknown size is taken not to be 1, as Paddle's own squeeze takes it.
inline Shape squeeze(const Shape& shape, Dim dim) {
  return shape[dim].is(1) ? shape::select(shape, dim) : shape;
}
inline Shape squeeze(Shape shape) {
  for (int64_t dim = shape.dims.size(); dim-- > 0;) shape = shape::squeeze(shape, dim);
  return shape;
}

inline Shape flatten(const Shape& shape, Dim start_dim, Dim end_dim) {
  const int64_t first = shape.axis(start_dim), end = shape.axis(end_dim) + 1;
  return shape.slice(0, first) + Shape{shape.slice(first, end).numel()} + shape.slice(end);
}

inline Shape unflatten(const Shape& shape, Dim dim, const Shape& sizes) {
  const int64_t axis = shape.axis(dim);
  if (axis < 0) return Shape::unknown(shape.rank() + sizes.rank() - 1);
  return shape.slice(0, axis) + shape::reshape({shape[dim]}, sizes) + shape.slice(axis + 1);
}

inline Shape diagonal(const Shape& shape, Dim offset, Dim dim1, Dim dim2) {
  const int64_t row = shape.axis(dim1), column = shape.axis(dim2);
  if (row < 0 || column < 0) return Shape::unknown(shape.rank() - 1);
  const Dim length =
      shape::min(shape[row] + shape::min(offset, 0), shape[column] - shape::max(offset, 0));
  const Shape rest = shape::select(shape, std::max(row, column));
  return shape::select(rest, std::min(row, column)) + Shape{shape::max(length, 0)};
}

inline Shape diag(const Shape& shape, Dim offset) {
  const Dim side = shape[0] + shape::abs(offset);
  return shape.rank().is(1) ? Shape{side, side} : shape::diagonal(shape, offset, 0, 1);
}

inline Shape tile(const Shape& shape, Shape repeats) {
  while (repeats.dims.size() < shape.dims.size()) repeats = Shape{1} + repeats;
  return shape::repeat(shape, repeats);
}

inline Shape cat(const std::vector<Shape>& shapes, Dim dim) {
  Dim total = 0;
  Shape result{0};
  for (const Shape& shape : shapes) {
    if ((shape == Shape{0}).is(1)) continue;
    total = total + shape[dim];
    result = shape.with(dim, total);
  }
  return result;
}

inline Shape stack(const std::vector<Shape>& shapes, Dim dim) {
  return shape::unsqueeze(shapes.empty() ? Shape() : shapes[0], dim, shapes.size());
}

inline Shape vstack(std::vector<Shape> shapes) {
  for (Shape& each : shapes) each = shape::broadcast(each, {1, 1});
  return shape::cat(shapes, 0);
}

inline Shape hstack(std::vector<Shape> shapes) {
  for (Shape& each : shapes) each = shape::broadcast(each, {1});
  return shape::cat(shapes, !shapes.empty() && shapes[0].dims.size() > 1);
}

inline Shape matmul(const Shape& a, const Shape& b) {
  const Shape columns = b.dims.size() > 1 ? b.slice(-1) : Shape();
  return shape::broadcast(a.slice(0, -2), b.slice(0, -2)) + a.slice(-2, -1) + columns;
}

inline Shape arange(Dim start, Dim end, Dim step) { return {-shape::floor_div(start - end, step)}; }

// The shape of t[indices...], where the indices are tensors for the leading axes.
inline Shape index(const Shape& shape, const std::vector<Shape>& indices,
                   const std::vector<paddle::DataType>& dtypes) {
  Shape picked;
  size_t used = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const bool mask = dtypes[i] == paddle::DataType::BOOL || dtypes[i] == paddle::DataType::UINT8;
    picked = shape::broadcast(picked, mask ? Shape::unknown(1) : indices[i]);
    used += mask ? indices[i].dims.size() : 1;
  }
  return picked + shape.slice(used);
}

inline paddle::DataType promote(paddle::DataType a, paddle::DataType b) {
  return port::promote(a, b);
}
inline paddle::DataType promote(const std::vector<paddle::DataType>& dtypes) {
  paddle::DataType result = paddle::DataType::BOOL;
  for (paddle::DataType dtype : dtypes) result = port::promote(result, dtype);
  return result;
}

inline paddle::DataType truth_type(paddle::DataType dtype) {
  return dtype == paddle::DataType::UINT8 ? dtype : paddle::DataType::BOOL;
}

// The dtype of an elementwise operation on two tensors.
inline paddle::DataType result_type(paddle::DataType a, const Shape& a_shape, paddle::DataType b,
                                    const Shape& b_shape) {
  if (a_shape.dims.empty() == b_shape.dims.empty()) return port::promote(a, b);
  return a_shape.dims.empty() ? port::promote_weak(b, a) : port::promote_weak(a, b);
}

}  // namespace shape

}  // namespace port
