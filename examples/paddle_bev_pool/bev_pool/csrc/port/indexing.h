// Reading and writing the elements that tensors of indices pick.
#pragma once

#include "port/elementwise.h"

namespace port {

inline paddle::Tensor nonzero(const paddle::Tensor& t) {
  const int64_t rank = t.dims().size();
  if (t.numel() == 0) return port::new_empty(t, {0, rank}, paddle::DataType::INT64);
  const auto mask = Operand(rank ? t : port::view(t, 1)).as(paddle::DataType::BOOL);
  const auto found = paddle::experimental::nonzero(mask);
  if (found.numel() && rank) return found;
  return port::new_empty(t, {found.dims()[0], rank}, paddle::DataType::INT64);
}

inline std::vector<paddle::Tensor> nonzero_numpy(const paddle::Tensor& t) {
  return port::unbind(port::nonzero(port::at_least_1d(t)), 1);
}

inline paddle::Tensor as_indices(const paddle::Tensor& index, const paddle::Tensor& indexed) {
  PD_CHECK(port::category(index.dtype()) == 1, "indices must be integers, not ", index.dtype());
  return Operand(index).as({paddle::DataType::INT64, indexed.place()});
}

inline paddle::Tensor index_select(const paddle::Tensor& t, int64_t dim,
                                   const paddle::Tensor& index) {
  PD_CHECK(index.dims().size() <= 1, "index_select takes a vector of indices");
  if (port::dim(t) == 0) return port::view(port::index_select(port::view(t, 1), dim, index), {});
  auto sizes = t.shape();
  dim = port::wrap_dim(dim, sizes.size());
  PD_CHECK(sizes.at(dim) || !index.numel(), "cannot index a dimension of size 0");
  sizes[dim] = index.numel();
  if (port::product(sizes) == 0) return port::new_empty(t, sizes);
  const auto indices = port::view(port::as_indices(index, t), index.numel());
  return port::convert(paddle::experimental::index_select(port::widen(t), indices, dim), t.dtype());
}

// The leading part of `t` that has index's sizes, except along `kept`.
inline paddle::Tensor crop(paddle::Tensor t, const paddle::Tensor& index, int64_t kept = -1) {
  PD_CHECK(t.dims().size() == index.dims().size(), "the index must have the tensor's rank");
  for (int dim = 0; dim < index.dims().size(); ++dim) {
    if (dim != kept) t = port::narrow(t, dim, 0, index.dims()[dim]);
  }
  return t;
}

// The row-major positions in `t` of the elements that `index` picks along `dim`, with `dim` first.
inline paddle::Tensor positions(const paddle::Tensor& t, int64_t dim, const paddle::Tensor& index) {
  const auto moved = port::transpose(port::as_indices(index, t), 0, dim);
  const auto rest = port::sublist(moved.shape(), 1);
  const int64_t count = port::product(rest);
  if (count == 1) return moved;
  return port::add(port::view(port::arange(count, t.place()), rest), moved, count);
}

inline paddle::Tensor gather(const paddle::Tensor& t, int64_t dim, const paddle::Tensor& index) {
  if (index.numel() == 0) return port::new_empty(t, index.shape());
  if (port::dim(t) == 0 || port::dim(index) == 0) {
    const auto picked = port::gather(port::at_least_1d(t), dim, port::at_least_1d(index));
    return port::view(picked, index.shape());
  }
  dim = port::wrap_dim(dim, t.dims().size());
  const auto source = port::transpose(port::crop(t, index, dim), 0, dim);
  const auto at = port::positions(t, dim, index);
  const auto picked = port::index_select(port::flatten(source), 0, port::flatten(at));
  return port::contiguous(port::transpose(port::view(picked, at.shape()), 0, dim));
}

struct Slice {
  Slice(std::optional<int64_t> start = {}, std::optional<int64_t> stop = {},
        std::optional<int64_t> step = {})
      : start(start), stop(stop), step(step.value_or(1)) {}
  std::optional<int64_t> start, stop;
  int64_t step;
};

// One entry of a subscript such as t[0, 1:, None, ..., mask].
struct Index {
  enum Kind { kInteger, kSlice, kNewAxis, kEllipsis, kTensor, kMask };

  template <class T, class = std::enable_if_t<std::is_integral_v<T> && !std::is_same_v<T, bool>>>
  Index(T integer) : kind(kInteger), integer(integer) {}
  Index(const Slice& slice) : kind(kSlice), slice(slice) {}
  Index(std::nullopt_t) : kind(kNewAxis) {}
  Index(const char* /*ellipsis*/) : kind(kEllipsis) {}
  Index(const paddle::Tensor& t) : kind(kTensor), tensor(t) {
    if (t.dtype() == paddle::DataType::BOOL || t.dtype() == paddle::DataType::UINT8) kind = kMask;
  }
  // How many of the indexed tensor's dimensions it stands for.
  int width() const {
    return kind == kMask ? tensor.dims().size() : kind != kNewAxis && kind != kEllipsis;
  }

  Kind kind;
  int64_t integer = 0;
  Slice slice;
  paddle::Tensor tensor;
};

// A subscript taken apart: its integers and slices give a view, and its tensors pick rows of that.
struct Subscript {
  Subscript(const paddle::Tensor& t, const std::vector<Index>& indices) : view(port::alias(t)) {
    int64_t spare = t.dims().size(), dim = 0;
    for (const Index& index : indices) spare -= index.width();
    PD_CHECK(spare >= 0, "too many indices for a tensor of shape ", t.shape());
    for (const Index& index : indices) {
      const Slice& range = index.slice;
      if (index.kind == Index::kInteger) view = port::select(view, dim, index.integer);
      if (index.kind == Index::kSlice)
        view = port::slice(view, dim++, range.start, range.stop, range.step);
      if (index.kind == Index::kNewAxis) view = port::unsqueeze(view, dim++);
      if (index.kind == Index::kEllipsis) dim += std::exchange(spare, 0);
      if (index.kind == Index::kTensor) {
        const auto at = port::as_indices(index.tensor, t);
        pick(dim, port::add(at, port::lt(at, 0), port::size(view, dim)));
        ++dim;
      }
      if (index.kind == Index::kMask) {
        const auto sizes = index.tensor.shape();
        PD_CHECK(!sizes.empty() && sizes == port::sublist(view.shape(), dim, sizes.size()),
                 "a mask of shape ", sizes, " does not fit a tensor of shape ", t.shape());
        for (const auto& at : port::nonzero_numpy(index.tensor))
          pick(dim++, port::as_indices(at, t));
      }
    }
    if (dims.empty()) return;
    auto order = dims;
    for (int64_t i = 0; i < view.dims().size(); ++i) {
      if (!std::count(dims.begin(), dims.end(), i)) order.push_back(i);
    }
    view = port::permute(view, order);
    sizes = index.shape();
    for (int i = dims.size(); i < view.dims().size(); ++i) sizes.push_back(view.dims()[i]);
    // Indices that are next to each other put their dimensions where they stood, not in front.
    axes = port::irange<int64_t>(sizes.size());
    if (dims.back() - dims.front() + 1 == static_cast<int64_t>(dims.size())) {
      const auto rest = axes.begin() + index.dims().size();
      std::rotate(axes.begin(), rest, rest + dims.front());
    }
  }

  void pick(int64_t dim, const paddle::Tensor& at) {
    const int64_t size = port::size(view, dim);
    if (dims.empty()) {
      index = at;
    } else {  // an index that is out of range must not wrap into the next row
      const auto outside = port::logical_or(port::lt(at, 0), port::ge(at, size));
      index = port::where(outside, rows * size, port::add(at, index, size));
    }
    rows *= size;
    dims.push_back(dim);
  }

  paddle::Tensor view;         // with the dimensions that tensors index in front
  paddle::Tensor index;        // into those dimensions, taken as one
  int64_t rows = 1;            // their joint size
  std::vector<int64_t> dims;   // where they were
  std::vector<int64_t> sizes;  // of the picked rows
  std::vector<int64_t> axes;   // the permutation that makes those the result
};

inline paddle::Tensor index(const paddle::Tensor& t, const std::vector<Index>& indices) {
  const Subscript s(t, indices);
  if (s.dims.empty()) return s.view;
  const auto table = port::flatten(s.view, 0, s.dims.size() - 1);
  const auto picked = port::index_select(table, 0, port::flatten(s.index));
  return port::contiguous(port::permute(port::view(picked, s.sizes), s.axes));
}

}  // namespace port
