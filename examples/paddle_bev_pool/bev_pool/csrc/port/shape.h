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
  Dim numel() const {
    Dim count = 1;
    for (Dim dim : dims) count = count * dim;
    return count;
  }
  Shape slice(Dim start, Dim end = INT64_MAX) const {
    const int64_t count = dims.size();
    const auto bound = [&](int64_t i) {
      return std::clamp<int64_t>(i < 0 ? i + count : i, 0, count);
    };
    Shape shape;
    for (auto i = bound(start.value()); i < bound(end.value()); ++i) shape.dims.push_back(dims[i]);
    return shape;
  }
  // This shape with another size along one axis.
  Shape with(Dim dim, Dim size) const {
    if (axis(dim) < 0) return unknown(rank());
    Shape shape = *this;
    shape.dims[axis(dim)] = size;
    return shape;
  }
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

}  // namespace port
