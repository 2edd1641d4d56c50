// Making, filling, copying and converting tensors.
#pragma once

#include "port/dense.h"
#include "port/dispatch.h"
#include "port/view.h"

namespace port {

inline paddle::Tensor empty(const Ints& size, const Options& options = {}, MemoryFormat = {}) {
  return port::allocate(size, options.dtype(), options.device());
}

// arguments: 2 3
// Like torch, this keeps the order in memory of a tensor that is a permutation of a dense one.
inline paddle::Tensor empty_like(const paddle::Tensor& t, const Options& options,
                                 [[maybe_unused]] MemoryFormat format = MemoryFormat::Preserve) {
  auto result = port::empty(port::checked(t).shape(), options.over(port::options(t)));
#if PORT_USES(restride|write_strided)
  if (format == MemoryFormat::Contiguous || port::is_contiguous(t)) return result;
  auto strides = port::strides(t);
  if (std::count(strides.begin(), strides.end(), 0)) return result;
  auto order = port::irange(strides.size());
  std::reverse(order.begin(), order.end());
  std::stable_sort(order.begin(), order.end(),
                   [&](auto a, auto b) { return strides[a] < strides[b]; });
  int64_t stride = 1;
  for (size_t dim : order) {
    strides[dim] = stride;
    stride *= t.dims()[dim];
  }
  return port::restride(result, t.shape(), strides);
#else
  return result;
#endif
}

// arguments: 1
inline paddle::Tensor empty_like(const paddle::Tensor& t) {
#if PORT_USES(restride|write_strided)
  return port::empty_like(t, {});
#else
  PD_CHECK(t.defined(), "the tensor is undefined");
  return port::allocate(t.shape(), t.dtype(), t.place());
#endif
}

// Writes to every element of `t`: from memory at the same place, or else the bits of `value`.
inline void write_strided(const paddle::Tensor& t, const void* from,
                          const std::vector<int64_t>& from_strides, uint64_t value) {
  if (t.numel() == 0) return;
  const size_t width = port::element_size(t);
  StridedCopy copy{port::data(t), from, value, t.numel(), 0, {1}, {}, {}};
  const auto strides = port::strides(t);
  for (size_t i = 0; i < strides.size(); ++i) {
    const int64_t size = t.dims()[i], from_stride = from ? from_strides[i] : 0;
    if (size == 1) continue;
    PD_CHECK(strides[i] || !from, "cannot write to a tensor whose elements share memory");
    const bool merges = copy.rank && copy.to_strides[copy.rank - 1] == size * strides[i] &&
                        copy.from_strides[copy.rank - 1] == size * from_stride;
    const int last = merges ? copy.rank - 1 : copy.rank++;
    copy.sizes[last] = merges ? copy.sizes[last] * size : size;
    copy.to_strides[last] = strides[i];
    copy.from_strides[last] = from_stride;
  }
  copy.rank = std::max(copy.rank, 1);
#ifdef PADDLE_WITH_CUDA
  if (t.is_gpu()) return port::launch_copy(copy, width);
#endif
  if (copy.is_plain()) return static_cast<void>(std::memmove(copy.to, from, copy.count * width));
  port::with_word(width, [&](auto word) {
    const int64_t row = copy.sizes[copy.rank - 1];
    for (int64_t i = 0; i < copy.count; i += row) copy.run<decltype(word)>(i, row);
  });
}

inline paddle::Tensor zero_(const paddle::Tensor& t) {
  if (port::is_contiguous(t)) return port::zero_dense(t);
  port::write_strided(t, nullptr, {}, 0);
  return t;
}

inline paddle::Tensor contiguous(const paddle::Tensor& t) {
#if PORT_USES(restride|write_strided)
  if (port::is_contiguous(t)) return t;
  auto result = port::empty(t.shape(), port::options(t));
  port::write_strided(result, port::data(t), port::strides(t), 0);
  return result;
#else
  return port::is_contiguous(t) ? t : paddle::experimental::assign(t);
#endif
}

// `t` with the strides that Paddle's built-in operators expect.
inline paddle::Tensor dense(const paddle::Tensor& t) {
#if PORT_USES(restride|write_strided)
  if (!port::is_contiguous(t)) return port::contiguous(t);
  const auto sizes = t.shape(), strides = port::dense_strides(sizes);
  return port::strides(t) == strides ? t : port::restride(port::alias(t), sizes, strides);
#else
  return port::is_contiguous(port::checked(t)) ? t : paddle::experimental::assign(t);
#endif
}

// `t` itself if it has that dtype and place, else a dense copy that has.
inline paddle::Tensor convert(paddle::Tensor t, const Options& options) {
  const Options wanted = options.over(port::options(port::checked(t)));
  const bool casts = wanted.dtype() != t.dtype(), moves = wanted.device() != t.place();
  if (t.numel() == 0 && (casts || moves)) return port::empty(t.shape(), wanted);
  if (casts) t = port::cast(port::dense(t), wanted.dtype());
  if (moves) t = port::dense(t).copy_to(wanted.device(), /*blocking=*/true);
  return t;
}

inline paddle::Tensor widen(const paddle::Tensor& t) {
  return port::dense(port::convert(t, port::wide_type(t.dtype())));
}

inline paddle::Tensor copy_(const paddle::Tensor& t, const paddle::Tensor& src) {
  auto from = port::convert(src, port::options(t));
  while (from.dims().size() > t.dims().size() && from.dims()[0] == 1)
    from = port::select(from, 0, 0);
  if (from.shape() != t.shape()) from = port::expand(from, t.shape());
  port::write_strided(t, port::data(from), port::strides(from), 0);
  return t;
}

inline paddle::Tensor fill_(const paddle::Tensor& t, Scalar value) {
  uint64_t bits = 0;
  PORT_DISPATCH_ALL_TYPES_AND3(paddle::DataType::FLOAT16, paddle::DataType::BFLOAT16,
                               paddle::DataType::BOOL, port::real_type(t.dtype()), "fill", [&] {
                                 const auto element = value.to<scalar_t>();
                                 std::memcpy(&bits, &element, sizeof element);
                               });
  if (bits == 0) return port::zero_(t);
  port::write_strided(t, nullptr, {}, bits);
  return t;
}
inline paddle::Tensor fill_(const paddle::Tensor& t, const paddle::Tensor& value) {
  PD_CHECK(value.dims().size() == 0, "fill_ takes a number or a 0-dim tensor");
  return port::copy_(t, value);
}

inline paddle::Tensor clone(const paddle::Tensor& t,
                            [[maybe_unused]] MemoryFormat format = MemoryFormat::Preserve) {
#if PORT_USES(restride|write_strided)
  auto result = port::empty_like(t, {}, format);
  port::write_strided(result, port::data(t), port::strides(t), 0);
  return result;
#else
  return port::numel(t) ? paddle::experimental::assign(t) : port::empty_like(t);
#endif
}

inline paddle::Tensor to(const paddle::Tensor& t, const Options& options,
                         bool /*non_blocking*/ = false, bool copy = false) {
  const auto result = port::convert(t, options);
  if (result.impl() == t.impl()) return copy ? port::clone(t) : t;
#if PORT_USES(restride|write_strided)
  if (!port::is_contiguous(t)) return port::copy_(port::empty_like(t, options), result);
#endif
  return result;
}

inline paddle::Tensor cpu(const paddle::Tensor& t) { return port::to(t, paddle::CPUPlace()); }

inline paddle::Tensor cuda(const paddle::Tensor& t) {
  return t.is_gpu() ? t : port::to(t, paddle::AllocationType::GPU);
}

inline Scalar item(const paddle::Tensor& t) {
  PD_CHECK(t.numel() == 1, "a tensor of shape ", t.shape(), " is not one number");
  const auto host = port::convert(t, paddle::CPUPlace());
  return PORT_DISPATCH_ALL_TYPES_AND3(paddle::DataType::FLOAT16, paddle::DataType::BFLOAT16,
                                      paddle::DataType::BOOL, t.dtype(), "item",
                                      [&] { return Scalar(*port::data<scalar_t>(host)); });
}
template <class T>
T item(const paddle::Tensor& t) {
  return port::item(t).to<T>();
}

// arguments: 1 2
inline paddle::Tensor zeros(const Ints& size, const Options& options = {}) {
  return port::zero_dense(port::empty(size, options));
}

inline paddle::Tensor full(const Ints& size, Scalar fill_value, const Options& options = {}) {
  return port::fill_(port::empty(size, options.over(fill_value.dtype())), fill_value);
}

inline paddle::Tensor ones(const Ints& size, const Options& options = {}) {
  return port::full(size, 1.0, options);
}

inline paddle::Tensor scalar_tensor(Scalar s, const Options& options = {}) {
  return port::fill_(port::empty({}, options), s);
}

// arguments: 2 3
inline paddle::Tensor zeros_like(const paddle::Tensor& t, const Options& options,
                                 MemoryFormat format = MemoryFormat::Preserve) {
  return port::zero_dense(port::empty_like(t, options, format));
}

// arguments: 1
inline paddle::Tensor zeros_like(const paddle::Tensor& t) {
#if PORT_USES(restride|write_strided)
  return port::zeros_like(t, {});
#else
  return port::zeros(port::checked(t).shape(), t.dtype(), t.place());
#endif
}

inline paddle::Tensor ones_like(const paddle::Tensor& t, const Options& options = {},
                                MemoryFormat format = MemoryFormat::Preserve) {
  return port::fill_(port::empty_like(t, options, format), 1);
}

inline paddle::Tensor full_like(const paddle::Tensor& t, Scalar fill_value,
                                const Options& options = {}) {
  return port::fill_(port::empty_like(t, options), fill_value);
}

inline paddle::Tensor new_empty(const paddle::Tensor& t, const Ints& size,
                                const Options& options = {}) {
  return port::empty(size, options.over(port::options(t)));
}

inline paddle::Tensor new_zeros(const paddle::Tensor& t, const Ints& size,
                                const Options& options = {}) {
  return port::zero_dense(port::new_empty(t, size, options));
}

inline paddle::Tensor new_full(const paddle::Tensor& t, const Ints& size, Scalar fill_value,
                               const Options& options = {}) {
  return port::fill_(port::new_empty(t, size, options), fill_value);
}

inline paddle::Tensor new_ones(const paddle::Tensor& t, const Ints& size,
                               const Options& options = {}) {
  return port::new_full(t, size, 1, options);
}

inline paddle::Tensor eye(int64_t n, const Options& options = {}) {
  auto result = port::zeros({n, n}, options);
  port::fill_(port::slice(port::view(result, n * n), 0, {}, {}, n + 1), 1);
  return result;
}

// Shares the caller's memory.
inline paddle::Tensor from_blob(void* data, const Ints& size, const Options& options = {}) {
  if (port::product(size) == 0) return port::empty(size, options);
  return paddle::from_blob(data, std::vector<int64_t>(size), options.dtype(), phi::DataLayout::NCHW,
                           options.device());
}

template <class T>
paddle::Tensor tensor(const std::vector<T>& values, const Options& options = {}) {
  auto host = port::empty(values.size(), port::dtype_of<T>());
  std::copy(values.begin(), values.end(), port::data<T>(host));
  return port::convert(host, options.over(Scalar(T{}).dtype()));
}
template <class T>
paddle::Tensor tensor(std::initializer_list<T> values, const Options& options = {}) {
  return port::tensor(std::vector<T>(values), options);
}

template <class T>
paddle::Tensor typed_tensor(const std::vector<T>& values,
                            const Options& options = port::dtype_of<T>()) {
  return port::tensor(values, options.over(paddle::DataType::FLOAT32));
}
template <class T>
paddle::Tensor typed_tensor(std::initializer_list<T> values,
                            const Options& options = port::dtype_of<T>()) {
  return port::typed_tensor(std::vector<T>(values), options);
}

inline paddle::Tensor arange(Scalar start, Scalar end, Scalar step, const Options& options = {}) {
  const auto kind = port::promote(port::promote(start.dtype(), end.dtype()), step.dtype());
  const Options wanted = options.over(kind);
  double length = std::ceil((end.toDouble() - start.toDouble()) / step.toDouble());
  PD_CHECK(std::isfinite(length) && length >= 0, "arange's step does not lead to its end");
  // For a tensor of integers, torch drops the fractions of the start and of the step.
  const bool is_whole = !port::is_floating_point(wanted.dtype()) || !port::is_floating_point(kind);
  const int64_t first = is_whole ? start.toLong() : 0, stride = is_whole ? step.toLong() : 0;
  if (wanted.dtype() == paddle::DataType::INT64) {
    PD_CHECK(stride != 0, "arange's step must not be zero");
    length = (end.toLong() - first + stride - (stride > 0 ? 1 : -1)) / stride;
  }
  const int64_t count = std::max(length, 0.0);
  if (!is_whole) {
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = start.toDouble() + step.toDouble() * i;
    return port::tensor(values, wanted);
  }
  if (count == 0 || stride == 0) return port::full(count, first, wanted);
  const auto numbers = paddle::experimental::arange(
      port::full(1, first), port::full(1, first + count * stride), port::full(1, stride),
      paddle::DataType::INT64, wanted.device());
  return port::convert(numbers, wanted);
}
inline paddle::Tensor arange(Scalar start, Scalar end, const Options& options = {}) {
  return port::arange(start, end, 1, options);
}
inline paddle::Tensor arange(Scalar end, const Options& options = {}) {
  return port::arange(0, end, 1, options);
}

inline paddle::Tensor linspace(Scalar start, Scalar end, int64_t steps,
                               const Options& options = {}) {
  PD_CHECK(steps >= 0, "the number of steps must not be negative");
  const bool is_whole = !port::is_floating_point(options.dtype());
  const double first = is_whole ? start.toLong() : start.toDouble();
  const double last = is_whole ? end.toLong() : end.toDouble();
  const double step = (last - first) / (steps - 1);
  std::vector<double> values(steps, first);
  for (int64_t i = 0; steps > 1 && i < steps; ++i) {  // from both ends, so that both are exact
    values[i] = i < steps / 2 ? first + step * i : last - step * (steps - 1 - i);
  }
  return port::tensor(values, options);
}

inline paddle::Tensor reshape(const paddle::Tensor& t, const Ints& shape) {
  const auto sizes = port::infer_sizes(shape, port::checked(t).numel());
  return port::view(port::view_strides(t, sizes) ? t : port::contiguous(t), sizes);
}

inline paddle::Tensor reshape_as(const paddle::Tensor& t, const paddle::Tensor& other) {
  return port::reshape(t, other.shape());
}

inline paddle::Tensor flatten(const paddle::Tensor& t, int64_t start_dim = 0,
                              int64_t end_dim = -1) {
  auto sizes = t.shape();
  if (sizes.empty()) return port::view(t, 1);
  const auto first = sizes.begin() + port::wrap_dim(start_dim, sizes.size());
  const auto last = sizes.begin() + port::wrap_dim(end_dim, sizes.size());
  PD_CHECK(first <= last, "flatten's start lies after its end");
  *last = port::product(std::vector<int64_t>(first, last + 1));
  sizes.erase(first, last);
  return port::reshape(t, sizes);
}

// Keeps the leading elements. Every copy of the handle sees the new shape.
inline paddle::Tensor resize_(const paddle::Tensor& t, const Ints& size) {
  if (t.shape() == size) return t;
  if (port::product(size) <= t.numel() && port::is_contiguous(t)) {
    return port::restride(t, size, port::dense_strides(size));
  }
  const auto grown = port::empty(size, port::options(t));
  const int64_t kept = std::min(t.numel(), grown.numel());
  port::copy_(port::narrow(port::flatten(grown), 0, 0, kept),
              port::narrow(port::flatten(t), 0, 0, kept));
  return port::set_(t, grown);
}

inline paddle::Tensor resize_as_(const paddle::Tensor& t, const paddle::Tensor& other) {
  return port::resize_(t, other.shape());
}

inline paddle::Tensor cat(const std::vector<paddle::Tensor>& tensors, int64_t dim = 0) {
  PD_CHECK(!tensors.empty(), "cat needs at least one tensor");
  auto dtype = port::checked(tensors[0]).dtype();
  std::vector<paddle::Tensor> parts;
  for (const auto& t : tensors) {
    if (!t.defined()) continue;
    dtype = port::promote(dtype, t.dtype());
    if (t.shape() != std::vector<int64_t>{0}) parts.push_back(t);  // [0] fits beside any shape
  }
  if (parts.empty()) return port::new_empty(tensors[0], 0, dtype);
  auto sizes = parts[0].shape();
  dim = port::wrap_dim(dim, sizes.size());
  int64_t total = 0;
  for (const auto& t : parts) {
    sizes.at(dim) = port::size(t, dim);
    PD_CHECK(t.shape() == sizes, "cannot join shapes ", parts[0].shape(), " and ", t.shape());
    total += sizes[dim];
  }
  sizes[dim] = total;
  auto result = port::new_empty(parts[0], sizes, dtype);
  int64_t start = 0;
  for (const auto& t : parts) {
    port::copy_(port::narrow(result, dim, start, t.dims()[dim]), t);
    start += t.dims()[dim];
  }
  return result;
}

inline paddle::Tensor stack(std::vector<paddle::Tensor> tensors, int64_t dim = 0) {
  for (auto& t : tensors) {
    t = port::unsqueeze(t, dim);
  }
  return port::cat(tensors, dim);
}

inline paddle::Tensor repeat(const paddle::Tensor& t, const Ints& repeats) {
  PD_CHECK(int(repeats.size()) >= t.dims().size(), "repeat needs a count for each dimension");
  auto source = t;
  while (source.dims().size() < int(repeats.size())) source = port::unsqueeze(source, 0);
  for (size_t dim = 0; dim < repeats.size(); ++dim) {
    if (repeats[dim] == 1) continue;
    Ints sizes = source.shape();
    sizes.insert(sizes.begin() + dim, repeats[dim]);
    source = port::flatten(port::expand(port::unsqueeze(source, dim), sizes), dim, dim + 1);
  }
  return port::clone(source, MemoryFormat::Contiguous);
}

inline paddle::Tensor flip(const paddle::Tensor& t, const Ints& dims) {
  auto result = port::empty_like(t);
  if (t.numel() == 0) return result;
  auto strides = port::strides(t);
  const char* last = static_cast<const char*>(port::data(t));
  for (int64_t dim : dims) {
    int64_t& stride = strides.at(port::wrap_dim(dim, strides.size()));
    last += (port::size(t, dim) - 1) * stride * port::element_size(t);
    stride = -stride;
  }
  port::write_strided(result, last, strides, 0);
  return result;
}

}  // namespace port
