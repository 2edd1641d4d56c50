// Making, filling, copying and converting tensors.
#pragma once

#include "port/core.h"
#include "port/macros.h"
#include "port/view.h"

namespace port {

inline paddle::Tensor empty(const Ints& size, const Options& options = {}, MemoryFormat = {}) {
  const std::vector<int64_t>& sizes = size;
  for (int64_t n : sizes) PD_CHECK(n >= 0, "the shape ", sizes, " has a negative size");
  if (port::product(size)) return paddle::empty(sizes, options.dtype(), options.device());
  // Paddle 2.6 takes a tensor without memory for an uninitialised one.
  return port::restride(paddle::empty({1}, options.dtype(), options.device()), sizes,
                        port::dense_strides(size));
}

// Like torch, this keeps the order in memory of a tensor that is a permutation of a dense one.
inline paddle::Tensor empty_like(const paddle::Tensor& t, const Options& options = {},
                                 MemoryFormat format = MemoryFormat::Preserve) {
  auto result = port::empty(port::checked(t).shape(), options.over(port::options(t)));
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
}

inline paddle::Tensor zero_dense(const paddle::Tensor& t) {
  if (t.numel() == 0) return t;
#ifdef PADDLE_WITH_CUDA
  if (t.is_gpu()) {
    port::check_cuda(port::memset(port::data(t), 0, port::nbytes(t)));
    return t;
  }
#endif
  std::memset(port::data(t), 0, port::nbytes(t));
  return t;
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

inline paddle::Tensor contiguous(const paddle::Tensor& t) {
  if (port::is_contiguous(t)) return t;
  auto result = port::empty(t.shape(), port::options(t));
  port::write_strided(result, port::data(t), port::strides(t), 0);
  return result;
}

// `t` with the strides that Paddle's built-in operators expect.
inline paddle::Tensor dense(const paddle::Tensor& t) {
  if (!port::is_contiguous(t)) return port::contiguous(t);
  const auto sizes = t.shape(), strides = port::dense_strides(sizes);
  return port::strides(t) == strides ? t : port::restride(port::alias(t), sizes, strides);
}

// `t` itself if it has that dtype and place, else a dense copy that has.
inline paddle::Tensor convert(paddle::Tensor t, const Options& options) {
  const Options wanted = options.over(port::options(port::checked(t)));
  const bool casts = wanted.dtype() != t.dtype(), moves = wanted.device() != t.place();
  if (t.numel() == 0 && (casts || moves)) return port::empty(t.shape(), wanted);
  if (casts && t.is_cpu() && wanted.dtype() == paddle::DataType::BFLOAT16) {
    // Paddle 2.6 would cut the low bits off, where torch rounds.
    const auto wide = paddle::experimental::cast(port::dense(t), paddle::DataType::FLOAT32);
    t = paddle::empty(wide.shape(), wanted.dtype(), wide.place());
    const auto* from = reinterpret_cast<const uint32_t*>(port::data(wide));
    std::transform(from, from + t.numel(), reinterpret_cast<uint16_t*>(port::data(t)), [](auto x) {
      return (x & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (x + 0x7fff + (x >> 16 & 1)) >> 16;
    });
  } else if (casts) {
    t = paddle::experimental::cast(port::dense(t), wanted.dtype());
  }
  if (moves) t = port::dense(t).copy_to(wanted.device(), /*blocking=*/true);
  return t;
}

inline paddle::Tensor widen(const paddle::Tensor& t) {
  return port::dense(port::convert(t, port::wide_type(t.dtype())));
}

inline paddle::Tensor clone(const paddle::Tensor& t, MemoryFormat format = MemoryFormat::Preserve) {
  auto result = port::empty_like(t, {}, format);
  port::write_strided(result, port::data(t), port::strides(t), 0);
  return result;
}

inline paddle::Tensor zeros(const Ints& size, const Options& options = {}) {
  return port::zero_dense(port::empty(size, options));
}

inline paddle::Tensor new_empty(const paddle::Tensor& t, const Ints& size,
                                const Options& options = {}) {
  return port::empty(size, options.over(port::options(t)));
}

inline paddle::Tensor new_zeros(const paddle::Tensor& t, const Ints& size,
                                const Options& options = {}) {
  return port::zero_dense(port::new_empty(t, size, options));
}

}  // namespace port
