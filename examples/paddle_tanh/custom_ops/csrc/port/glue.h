// What an operator does to its results before Paddle gets them.
#pragma once

#include <cstdlib>

#include "port/copy.h"
#include "port/core.h"

namespace port {

// `t` as an operator's output: dense, from the start of its memory, and sharing none with `inputs`.
inline paddle::Tensor output(const paddle::Tensor& t,
                             const std::vector<paddle::Tensor>& inputs = {}) {
  PD_CHECK(t.defined(), "the operator's result is an undefined tensor");
  if (t.numel() == 0) return port::empty(t.shape(), port::options(t));
  const phi::DenseTensor& dense = port::storage(t);
  bool fresh = dense.meta().offset == 0 && port::is_contiguous(t);
  for (const auto& input : inputs) {
    fresh = fresh && !(input.defined() && dense.IsSharedWith(port::storage(input)));
  }
  return fresh ? port::dense(t) : port::clone(t, MemoryFormat::Contiguous);
}

// Sums over the axes along which a tensor of shape `size` was broadcast to give `t`.
inline paddle::Tensor sum_to_size(const paddle::Tensor& t, const Ints& size) {
  const std::vector<int64_t>& sizes = size;
  if (t.shape() == sizes) return sizes.empty() ? port::convert(t, port::sum_type(t.dtype())) : t;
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
  const auto dtype = port::sum_type(t.dtype());
  if (t.numel() == 0) return port::new_zeros(t, size, dtype);
  const auto wide = port::widen(port::convert(t, dtype));
  const auto total = paddle::experimental::sum(wide, axes, wide.dtype(), /*keepdim=*/true);
  return port::restride(port::convert(total, dtype), size, port::dense_strides(size));
}

// `g` as the gradient of `input`: zeros if undefined, else summed over broadcast axes and cast.
inline paddle::Tensor gradient(const paddle::Tensor& g, const paddle::Tensor& input) {
  if (!g.defined()) return port::zeros(input.shape(), port::options(input));
  return port::convert(port::sum_to_size(g, input.shape()), input.dtype());
}

}  // namespace port
