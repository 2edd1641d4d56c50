// Views: tensors that share another's memory, so that a write to one is a write to both.
#pragma once

#include "port/core.h"

namespace port {

// Gives `t` other sizes and strides, and moves its start by `shift` elements.
inline paddle::Tensor restride(const paddle::Tensor& t, const std::vector<int64_t>& sizes,
                               const std::vector<int64_t>& strides, int64_t shift = 0) {
  auto meta = port::storage(t).meta();
  meta.dims = common::make_ddim(sizes);
  meta.strides = common::make_ddim(strides);
  if (port::product(sizes)) meta.offset += shift * port::element_size(t);
  port::storage(t).set_meta(meta);
  return t;
}

inline paddle::Tensor alias(const paddle::Tensor& t) {
  auto result = paddle::empty({0}, paddle::DataType::FLOAT32, paddle::CPUPlace());
  port::storage(result) = port::storage(t);
  return result;
}

// Makes `t`, and every copy of its handle, a view of `source`.
inline paddle::Tensor set_(const paddle::Tensor& t, const paddle::Tensor& source) {
  port::storage(t) = port::storage(source);
  return t;
}

inline paddle::Tensor slice(const paddle::Tensor& t, int64_t dim = 0,
                            std::optional<int64_t> start = {}, std::optional<int64_t> end = {},
                            int64_t step = 1) {
  PD_CHECK(step > 0, "the step of a slice must be positive");
  auto sizes = t.shape(), strides = port::strides(t);
  const int64_t size = port::size(t, dim);
  dim = port::wrap_dim(dim, sizes.size());
  const auto bound = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size); };
  const int64_t first = bound(start.value_or(0)), last = bound(end.value_or(size));
  const int64_t shift = first * strides[dim];
  sizes[dim] = last > first ? (last - first - 1) / step + 1 : 0;
  strides[dim] *= step;
  return port::restride(port::alias(t), sizes, strides, shift);
}

inline paddle::Tensor narrow(const paddle::Tensor& t, int64_t dim, int64_t start, int64_t length) {
  const int64_t size = port::size(t, dim), first = start < 0 ? start + size : start;
  PD_CHECK(first >= 0 && length >= 0 && first + length <= size, "cannot take ", length,
           " elements from ", start, " on in a dimension of size ", size);
  return port::slice(t, dim, first, first + length);
}

inline paddle::Tensor select(const paddle::Tensor& t, int64_t dim, int64_t index) {
  const int64_t size = port::size(t, dim);
  PD_CHECK(index >= -size && index < size, "index ", index, " is out of range for size ", size);
  auto sizes = t.shape(), strides = port::strides(t);
  dim = port::wrap_dim(dim, sizes.size());
  const int64_t shift = (index < 0 ? index + size : index) * strides[dim];
  sizes.erase(sizes.begin() + dim);
  strides.erase(strides.begin() + dim);
  return port::restride(port::alias(t), sizes, strides, shift);
}

inline paddle::Tensor permute(const paddle::Tensor& t, const Ints& dims) {
  const auto old_strides = port::strides(t);
  PD_CHECK(dims.size() == old_strides.size(), "permute needs one entry for each dimension");
  std::vector<int64_t> sizes, strides;
  std::vector<bool> seen(dims.size());
  for (int64_t dim : dims) {
    dim = port::wrap_dim(dim, dims.size());
    PD_CHECK(!seen[dim], "permute names dimension ", dim, " twice");
    seen[dim] = true;
    sizes.push_back(t.dims()[dim]);
    strides.push_back(old_strides[dim]);
  }
  return port::restride(port::alias(t), sizes, strides);
}

inline paddle::Tensor transpose(const paddle::Tensor& t, int64_t dim0, int64_t dim1) {
  const int64_t rank = t.dims().size();
  auto dims = port::irange(rank);
  if (rank) std::swap(dims[port::wrap_dim(dim0, rank)], dims[port::wrap_dim(dim1, rank)]);
  return port::permute(t, dims);
}

inline paddle::Tensor transpose_(const paddle::Tensor& t, int64_t dim0, int64_t dim1) {
  return port::set_(t, port::transpose(t, dim0, dim1));
}

inline paddle::Tensor t(const paddle::Tensor& matrix) {
  PD_CHECK(matrix.dims().size() <= 2, "t() needs at most 2 dimensions");
  return port::transpose(matrix, 0, -1);
}

inline paddle::Tensor unsqueeze(const paddle::Tensor& t, int64_t dim) {
  auto sizes = t.shape(), strides = port::strides(t);
  const size_t at = port::wrap_dim(dim, sizes.size() + 1);
  strides.insert(strides.begin() + at, at < sizes.size() ? sizes[at] * strides[at] : 1);
  sizes.insert(sizes.begin() + at, 1);
  return port::restride(port::alias(t), sizes, strides);
}

// Functions along a dimension take a tensor without any for a vector of one element.
inline paddle::Tensor at_least_1d(const paddle::Tensor& t) {
  return port::dim(port::checked(t)) ? t : port::unsqueeze(t, 0);
}

inline paddle::Tensor unsqueeze_(const paddle::Tensor& t, int64_t dim) {
  return port::set_(t, port::unsqueeze(t, dim));
}

inline paddle::Tensor squeeze(const paddle::Tensor& t, int64_t dim) {
  return t.dims().size() && port::size(t, dim) == 1 ? port::select(t, dim, 0) : port::alias(t);
}
inline paddle::Tensor squeeze(const paddle::Tensor& t) {
  auto result = port::alias(t);
  for (int dim = t.dims().size() - 1; dim >= 0; --dim) result = port::squeeze(result, dim);
  return result;
}

inline paddle::Tensor squeeze_(const paddle::Tensor& t, int64_t dim) {
  return port::set_(t, port::squeeze(t, dim));
}
inline paddle::Tensor squeeze_(const paddle::Tensor& t) { return port::set_(t, port::squeeze(t)); }

inline paddle::Tensor expand(const paddle::Tensor& t, Ints sizes) {
  const auto old_strides = port::strides(t);
  PD_CHECK(sizes.size() >= old_strides.size(), "cannot expand ", t.shape(), " to fewer dimensions");
  const size_t added = sizes.size() - old_strides.size();
  std::vector<int64_t> strides(sizes.size(), 0);
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t size = i < added ? 1 : t.dims()[i - added];
    if (i >= added && sizes[i] == -1) sizes[i] = size;
    PD_CHECK(sizes[i] >= 0 && (size == sizes[i] || size == 1), "cannot expand ", t.shape(), " to ",
             std::vector<int64_t>(sizes));
    if (i >= added && size == sizes[i]) strides[i] = old_strides[i - added];
  }
  return port::restride(port::alias(t), sizes, strides);
}

inline paddle::Tensor expand_as(const paddle::Tensor& t, const paddle::Tensor& other) {
  return port::expand(t, other.shape());
}

// Replaces a -1 among the sizes.
inline std::vector<int64_t> infer_sizes(std::vector<int64_t> sizes, int64_t numel) {
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  const int64_t known = -port::product(sizes);
  auto result = sizes;
  if (open != sizes.end() && known > 0) result[open - sizes.begin()] = numel / known;
  const bool negative = std::any_of(result.begin(), result.end(), [](int64_t n) { return n < 0; });
  PD_CHECK(!negative && port::product(result) == numel, "the shape ", sizes, " is invalid for ",
           numel, " elements");
  return result;
}

// The strides that show t's elements in the same order under other sizes, if there are any.
inline std::optional<std::vector<int64_t>> view_strides(const paddle::Tensor& t,
                                                        const std::vector<int64_t>& sizes) {
  auto strides = port::dense_strides(sizes);
  if (port::is_contiguous(t)) return strides;
  const auto old_sizes = t.shape(), old_strides = port::strides(t);
  int old = old_sizes.size() - 1;
  int64_t left = 1, stride = 1;  // what remains of an evenly spaced run of elements
  for (int i = sizes.size() - 1; i >= 0; --i) {
    for (; left % sizes[i] && old >= 0; left *= old_sizes[old--]) {
      if (left == 1) stride = old_strides[old];
      if (old_sizes[old] != 1 && old_strides[old] != left * stride) return std::nullopt;
    }
    strides[i] = stride;
    stride *= sizes[i];
    left /= sizes[i];
  }
  return strides;
}

inline paddle::Tensor view(const paddle::Tensor& t, const Ints& size) {
  const auto sizes = port::infer_sizes(size, port::checked(t).numel());
  const auto strides = port::view_strides(t, sizes);
  PD_CHECK(strides, "the tensor's strides allow no view of shape ", sizes, "; use reshape");
  return port::restride(port::alias(t), sizes, *strides);
}

inline paddle::Tensor view_as(const paddle::Tensor& t, const paddle::Tensor& other) {
  return port::view(t, other.shape());
}

inline std::vector<paddle::Tensor> unbind(const paddle::Tensor& t, int64_t dim = 0) {
  std::vector<paddle::Tensor> parts;
  for (int64_t i = 0; i < port::size(t, dim); ++i) parts.push_back(port::select(t, dim, i));
  return parts;
}

inline std::vector<paddle::Tensor> split(const paddle::Tensor& t, int64_t split_size,
                                         int64_t dim = 0) {
  const int64_t size = port::size(t, dim);
  PD_CHECK(split_size > 0 || size == 0, "the size of the pieces must be positive");
  std::vector<paddle::Tensor> parts{port::slice(t, dim, 0, split_size)};
  for (int64_t i = split_size; size && i < size; i += split_size) {
    parts.push_back(port::slice(t, dim, i, i + split_size));
  }
  return parts;
}

inline std::vector<paddle::Tensor> chunk(const paddle::Tensor& t, int64_t chunks, int64_t dim = 0) {
  PD_CHECK(chunks > 0, "the number of chunks must be positive");
  if (port::size(t, dim) == 0) return std::vector<paddle::Tensor>(chunks, t);
  return port::split(t, port::ceil_div(port::size(t, dim), chunks), dim);
}

inline paddle::Tensor t_(const paddle::Tensor& matrix) {
  return port::set_(matrix, port::t(matrix));
}

inline std::vector<paddle::Tensor> split_with_sizes(const paddle::Tensor& t,
                                                    const Ints& split_sizes, int64_t dim = 0) {
  std::vector<paddle::Tensor> parts;
  int64_t start = 0;
  for (int64_t size : split_sizes) {
    parts.push_back(port::narrow(t, dim, start, size));
    start += size;
  }
  PD_CHECK(start == port::size(t, dim), "the sizes of the pieces do not add up to the whole");
  return parts;
}

inline paddle::Tensor unfold(const paddle::Tensor& t, int64_t dim, int64_t size, int64_t step) {
  if (t.dims().size() == 0) return port::narrow(port::at_least_1d(t), dim, 0, size);
  PD_CHECK(step > 0 && size >= 0 && size <= port::size(t, dim), "unfold's windows do not fit");
  auto sizes = t.shape(), strides = port::strides(t);
  dim = port::wrap_dim(dim, sizes.size());
  sizes.push_back(size);
  strides.push_back(strides[dim]);
  sizes[dim] = (sizes[dim] - size) / step + 1;
  strides[dim] *= step;
  return port::restride(port::alias(t), sizes, strides);
}

inline paddle::Tensor movedim(const paddle::Tensor& t, int64_t source, int64_t destination) {
  const int64_t rank = t.dims().size(), moved = port::wrap_dim(source, rank);
  if (rank == 0) return port::alias(t);
  auto dims = port::irange(rank);
  dims.erase(dims.begin() + moved);
  dims.insert(dims.begin() + port::wrap_dim(destination, rank), moved);
  return port::permute(t, dims);
}

// The same memory, read as elements of another dtype.
inline paddle::Tensor retyped(const paddle::Tensor& t, paddle::DataType dtype,
                              const std::vector<int64_t>& sizes,
                              const std::vector<int64_t>& strides) {
  const auto result = port::restride(port::alias(t), sizes, strides);
  auto meta = port::storage(result).meta();
  PD_CHECK(meta.offset % phi::SizeOf(dtype) == 0, "the tensor starts within an element of ", dtype);
  meta.dtype = dtype;
  port::storage(result).set_meta(meta);
  return result;
}

inline paddle::Tensor view_dtype(const paddle::Tensor& t, paddle::DataType dtype) {
  auto sizes = t.shape(), strides = port::strides(t);
  const int64_t from = port::element_size(t), to = phi::SizeOf(dtype);
  if (from == to) return port::retyped(t, dtype, sizes, strides);
  PD_CHECK(!sizes.empty() && (strides.back() == 1 || sizes.back() == 1),
           "a view as ", dtype, " needs a last dimension without gaps");
  const auto rescale = [&](int64_t& count) {
    PD_CHECK(count * from % to == 0 || t.numel() == 0, "the rows are not made of ", dtype);
    count = count * from / to;
  };
  rescale(sizes.back());
  std::for_each(strides.begin(), strides.end() - 1, rescale);
  strides.back() = 1;
  return port::retyped(t, dtype, sizes, strides);
}

inline paddle::Tensor unflatten(const paddle::Tensor& t, int64_t dim, const Ints& sizes) {
  const auto parts = port::infer_sizes(sizes, port::size(t, dim));
  auto shape = t.shape();
  const auto at = shape.erase(shape.begin() + port::wrap_dim(dim, shape.size()));
  shape.insert(at, parts.begin(), parts.end());
  return port::view(t, shape);
}

inline paddle::Tensor diagonal(const paddle::Tensor& t, int64_t offset = 0, int64_t dim1 = 0,
                               int64_t dim2 = 1) {
  const int64_t rank = t.dims().size();
  const int64_t row = port::wrap_dim(dim1, rank), column = port::wrap_dim(dim2, rank);
  PD_CHECK(row != column, "a diagonal needs two different dimensions");
  const auto corner = port::slice(t, offset < 0 ? row : column, std::abs(offset));
  auto sizes = corner.shape(), strides = port::strides(corner);
  sizes.push_back(std::min(sizes[row], sizes[column]));
  strides.push_back(strides[row] + strides[column]);
  for (int64_t dim : {std::max(row, column), std::min(row, column)}) {
    sizes.erase(sizes.begin() + dim);
    strides.erase(strides.begin() + dim);
  }
  return port::restride(corner, sizes, strides);
}

}  // namespace port
