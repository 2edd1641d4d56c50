// What an operator does to its results before Paddle gets them.
#pragma once

#if PORT_USES(strtod)
#include <cstdlib>
#endif

#include "port/copy.h"
#include "port/exchange.h"

namespace port {

// `t` as an operator's output: dense, from the start of its memory, and sharing none with `inputs`.
inline paddle::Tensor output(const paddle::Tensor& t,
                             const std::vector<paddle::Tensor>& inputs = {}) {
  PD_CHECK(t.defined(), "the operator's result is an undefined tensor");
  if (t.numel() == 0) return port::allocate(t.shape(), t.dtype(), t.place());
  const phi::DenseTensor& dense = port::storage(t);
  bool fresh = dense.meta().offset == 0 && port::is_contiguous(t);
  for (const auto& input : inputs) {
    fresh = fresh && !(input.defined() && dense.IsSharedWith(port::storage(input)));
  }
#if PORT_USES(restride|write_strided)
  return fresh ? port::dense(t) : port::clone(t, MemoryFormat::Contiguous);
#else
  return fresh ? t : paddle::experimental::assign(t);
#endif
}

// Sums over the axes along which a tensor of shape `sizes` was broadcast to give `t`.
inline paddle::Tensor unbroadcast(const paddle::Tensor& t, const std::vector<int64_t>& sizes) {
  if (t.shape() == sizes) return t;
  const int64_t added = t.dims().size() - static_cast<int64_t>(sizes.size());
  bool fits = added >= 0;
  std::vector<int64_t> axes;
  for (int64_t dim = 0; fits && dim < t.dims().size(); ++dim) {
    if (dim < added || sizes[dim - added] == 1) {
      axes.push_back(dim);
    } else {
      fits = sizes[dim - added] == t.dims()[dim];
    }
  }
  PD_CHECK(fits, "got shape ", t.shape(), ", but expected one that ", sizes, " broadcasts to");
  if (t.numel() == 0) return port::zeros(sizes, t.dtype(), t.place());
  const auto wide = phi::SizeOf(t.dtype()) < 4 ? paddle::DataType::FLOAT32 : t.dtype();
  const auto total = paddle::experimental::sum(port::cast(port::dense(t), wide), axes, wide, true);
  return port::cast(paddle::reshape(total, sizes), t.dtype());
}

inline paddle::Tensor sum_to_size(const paddle::Tensor& t, const Ints& size) {
  const std::vector<int64_t>& sizes = size;
  if (t.shape() == sizes && !sizes.empty()) return t;
  return port::unbroadcast(port::convert(t, port::sum_type(t.dtype())), sizes);
}

// `g` as the gradient of `input`: zeros if undefined, else summed over broadcast axes and cast.
inline paddle::Tensor gradient(const paddle::Tensor& g, const paddle::Tensor& input) {
  if (!g.defined()) return port::zeros(input.shape(), input.dtype(), input.place());
  return port::cast(port::dense(port::unbroadcast(g, input.shape())), input.dtype());
}

// As `gradient`, for one that is known to have its input's shape.
inline paddle::Tensor fitting(const paddle::Tensor& g, const paddle::Tensor& input) {
  PD_CHECK(g.defined() && g.shape() == input.shape(), "the gradient of ", input, " is ", g);
  return port::cast(g, input.dtype());
}

// Paddle 2 hands over a gradient without elements on no device.
inline void place_if_empty(const paddle::Tensor& g, const paddle::Tensor& input) {
  if (g.numel() > 0) return;
  port::storage(g) = port::storage(port::allocate(g.shape(), g.dtype(), input.place()));
}

// The tuple or the array with these numbers.
template <class Fixed, class Number>
Fixed unpacked(const std::vector<Number>& numbers) {
  Fixed members;
  PD_CHECK(numbers.size() == std::tuple_size_v<Fixed>, "(TypeError) expected ",
           std::tuple_size_v<Fixed>, " numbers, but got ", numbers.size());
  auto next = numbers.begin();
  std::apply([&](auto&... each) { ((each = *next++), ...); }, members);
  return members;
}

// Reads a double that travelled as a hexadecimal string, since an attribute would round it.
inline double exact(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  PD_CHECK(!text.empty() && *end == '\0', "'", text, "' is not a number");
  return value;
}

}  // namespace port
