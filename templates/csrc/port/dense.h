// Dense tensors on Paddle's own operators, most of which fail where there is no element.
#pragma once

#include "port/core.h"

namespace port {

inline paddle::Tensor allocate(const std::vector<int64_t>& sizes, paddle::DataType dtype,
                               const paddle::Place& place) {
  for (int64_t n : sizes) PD_CHECK(n >= 0, "the shape ", sizes, " has a negative size");
  if (port::product(sizes)) return paddle::empty(sizes, dtype, place);
  const auto t = paddle::empty({1}, dtype, place);  // without memory, Paddle 2 would refuse it
  port::storage(t).Resize(common::make_ddim(sizes));
  return t;
}

inline paddle::Tensor zero_dense(const paddle::Tensor& t) {
  const size_t size = port::nbytes(t);
  if (size && !t.is_gpu()) std::memset(port::data(t), 0, size);
#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
  if (size && t.is_gpu()) port::check_cuda(cudaMemsetAsync(port::data(t), 0, size, port::stream()));
#endif
  return t;
}

// arguments: 3
inline paddle::Tensor zeros(const std::vector<int64_t>& sizes, paddle::DataType dtype,
                            const paddle::Place& place) {
  return port::zero_dense(port::allocate(sizes, dtype, place));
}

inline paddle::Tensor filled(const std::vector<int64_t>& sizes, int64_t value,
                             paddle::DataType dtype, const paddle::Place& place) {
  if (port::product(sizes) <= 0) return port::allocate(sizes, dtype, place);
  return paddle::full(sizes, value, dtype, place);
}

// `t` itself if it has that dtype, else a copy that has.
inline paddle::Tensor cast(const paddle::Tensor& t, paddle::DataType dtype) {
  if (t.dtype() == dtype) return t;
  if (t.numel() == 0) return port::allocate(t.shape(), dtype, t.place());
#if PORT_USES(PORT_HOST_BUILD|convert)
  if (t.is_cpu() && dtype == paddle::DataType::BFLOAT16) {
    // Paddle 2.6 would cut the low bits off, where torch rounds.
    const auto wide = paddle::experimental::cast(t, paddle::DataType::FLOAT32);
    const auto narrow = paddle::empty(t.shape(), dtype, t.place());
    const auto* from = static_cast<const uint32_t*>(port::data(wide));
    std::transform(from, from + t.numel(), static_cast<uint16_t*>(port::data(narrow)), [](auto x) {
      return (x & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : (x + 0x7fff + (x >> 16 & 1)) >> 16;
    });
    return narrow;
  }
#endif
  return paddle::experimental::cast(t, dtype);
}

inline std::vector<int64_t> broadcast(std::vector<int64_t> a, std::vector<int64_t> b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = a[a.size() - b.size() + i];
    PD_CHECK(size == b[i] || size == 1 || b[i] == 1, "cannot broadcast ", a, " with ", b);
    if (size == 1) size = b[i];
  }
  return a;
}

// The result of an elementwise operation, one of whose operands has no elements.
inline paddle::Tensor hollow(const paddle::Tensor& a, const paddle::Tensor& b, phi::DataType type) {
  return port::allocate(port::broadcast(a.shape(), b.shape()), type, a.place());
}

inline paddle::Tensor plus(const paddle::Tensor& a, const paddle::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return port::hollow(a, b, a.dtype());
  return paddle::experimental::add(a, b);
}

inline paddle::Tensor minus(const paddle::Tensor& a, const paddle::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return port::hollow(a, b, a.dtype());
  return paddle::experimental::subtract(a, b);
}

inline paddle::Tensor times(const paddle::Tensor& a, const paddle::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return port::hollow(a, b, a.dtype());
  return paddle::experimental::multiply(a, b);
}

inline paddle::Tensor match(const paddle::Tensor& a, const paddle::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return port::hollow(a, b, paddle::DataType::BOOL);
  return paddle::experimental::equal(a, b);
}

inline paddle::Tensor differ(const paddle::Tensor& a, const paddle::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return port::hollow(a, b, paddle::DataType::BOOL);
  return paddle::experimental::not_equal(a, b);
}

// t[start:stop], which shares t's memory.
inline paddle::Tensor rows(const paddle::Tensor& t, int64_t start, int64_t stop = INT64_MAX) {
  auto sizes = t.shape();
  const int64_t size = sizes.at(0);
  const auto bound = [&](int64_t i) { return std::clamp<int64_t>(i < 0 ? i + size : i, 0, size); };
  sizes[0] = std::max<int64_t>(bound(stop) - bound(start), 0);
  if (port::product(sizes) == 0) return port::allocate(sizes, t.dtype(), t.place());
  return t.slice(bound(start), bound(stop));
}

// t[index], for an index without negative entries.
inline paddle::Tensor take_rows(const paddle::Tensor& t, const paddle::Tensor& index) {
  PD_CHECK(t.dims().size(), "a tensor without dimensions takes no index");
  auto sizes = index.shape();
  for (int i = 1; i < t.dims().size(); ++i) sizes.push_back(t.dims()[i]);
  if (port::product(sizes) == 0) return port::allocate(sizes, t.dtype(), t.place());
  const auto picked = paddle::experimental::index_select(t, paddle::reshape(index, {-1}));
  return paddle::reshape(picked, sizes);
}

// to[...] = from, for tensors of one dtype.
inline void overwrite(const paddle::Tensor& to, paddle::Tensor from) {
  auto sizes = to.shape();
  sizes.insert(sizes.begin(), std::max(from.dims().size() - to.dims().size(), 0), 1);
  PD_CHECK(port::broadcast(from.shape(), sizes) == sizes, from.shape(), " does not fit ", sizes);
  if (to.numel() == 0) return;
  if (from.numel() != to.numel()) from = paddle::experimental::expand(from, sizes);
  if (from.place() != to.place()) from = from.copy_to(to.place(), /*blocking=*/true);
#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
  if (to.is_gpu()) {
    return port::check_cuda(cudaMemcpyAsync(port::data(to), port::data(from), port::nbytes(to),
                                            cudaMemcpyDeviceToDevice, port::stream()));
  }
#endif
  std::memmove(port::data(to), port::data(from), port::nbytes(to));
}

// The argsort of 32-bit integers. Paddle 2's is not stable, so each key gets its position added.
template <class Tensor>
Tensor order_of(const Tensor& t) {
  const auto wide = paddle::DataType::INT64;
  if (t.numel() <= 1) return port::zeros(t.shape(), wide, t.place());
  if constexpr (!std::is_invocable_v<decltype(paddle::experimental::argsort), Tensor, int, bool>) {
    return std::get<1>(paddle::experimental::argsort(t, -1, false, /*stable=*/true));
  }
  const int64_t size = t.shape().back();
  auto keys = paddle::multiply(port::cast(t, wide), paddle::full({1}, size, wide, t.place()));
  keys = paddle::add(keys, paddle::experimental::cumsum(paddle::full({size}, 1, wide, t.place())));
  return std::get<1>(paddle::experimental::argsort(keys));
}

// The positions at which a vector of flags is true.
inline paddle::Tensor where_true(const paddle::Tensor& mask) {
  const auto found = mask.numel() ? paddle::experimental::nonzero(mask) : mask;
  if (found.numel() == 0) return port::allocate({0}, paddle::DataType::INT64, mask.place());
  return paddle::reshape(found, {-1});
}

}  // namespace port
