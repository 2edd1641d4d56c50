// Paddle's tensor API, and the helpers that this port needs beside it.
#pragma once

#include <cstring>
#include <numeric>
#include <optional>

#include "paddle/extension.h"
#include "device.h"

// With PADDLE_WITH_CUDA this header would need cuDNN's and cuBLAS's, for nothing that is used here.
#pragma push_macro("PADDLE_WITH_CUDA")
#undef PADDLE_WITH_CUDA
#include "paddle/phi/core/dense_tensor.h"
#pragma pop_macro("PADDLE_WITH_CUDA")

// Lets a message show a shape, or a tensor.
template <>
inline void common::ErrorMessage::build_string(const std::vector<int64_t>& sizes) {
  oss << '[';
  for (size_t i = 0; i < sizes.size(); ++i) oss << (i ? ", " : "") << sizes[i];
  oss << ']';
}
template <>
inline void common::ErrorMessage::build_string(const paddle::Tensor& t) {
  if (!t.defined()) return build_string("an undefined tensor");
  build_string("a tensor of ", t.dtype(), " with shape ", t.shape());
}

namespace port {

inline int gpu_index(const paddle::Place& place) {
  return place.GetType() == paddle::AllocationType::GPU ? place.GetDeviceId() : -1;
}

inline std::optional<paddle::Place> device_of(const std::optional<paddle::Tensor>& t) {
  return t && t->defined() ? std::optional<paddle::Place>(t->place()) : std::nullopt;
}

// Makes a GPU the current one until the end of the scope.
class DeviceGuard {
 public:
  DeviceGuard(int index = -1) { set_index(index); }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard(const paddle::Place& place) : DeviceGuard(port::gpu_index(place)) {}
  template <class T>
  DeviceGuard(const std::optional<T>& place) : DeviceGuard(place ? port::gpu_index(*place) : -1) {}
  void set_index(int index) {
    if (index < 0 || index == port::current_device()) return;
    if (previous_ < 0) previous_ = port::current_device();
    port::check_cuda(cudaSetDevice(index));
  }
  ~DeviceGuard() {
    if (previous_ >= 0) cudaSetDevice(previous_);
  }

 private:
  int previous_ = -1;
};

// The size of a DenseTensor depends on how Paddle was built, so the helpers never construct one.
inline phi::DenseTensor& storage(const paddle::Tensor& t) {
  PD_CHECK(t.defined(), "the tensor is undefined");
  return *static_cast<phi::DenseTensor*>(t.impl().get());
}

template <class Sizes = std::vector<int64_t>>
int64_t product(const Sizes& sizes) {
  return std::accumulate(std::begin(sizes), std::end(sizes), int64_t{1}, std::multiplies<>());
}

inline int64_t nbytes(const paddle::Tensor& t) { return t.numel() * phi::SizeOf(t.dtype()); }

template <class T>
constexpr paddle::DataType dtype_of() {
  using Known = std::conditional_t<std::is_same_v<T, long long>, int64_t, T>;
  return phi::CppTypeToDataType<Known>::Type();
}

// A writable pointer to the first element, or null if there is none. Checks the dtype.
template <class T = void>
T* data(const paddle::Tensor& t) {
  phi::DenseTensor& dense = port::storage(t);
  if constexpr (!std::is_void_v<T>) {
    const paddle::DataType expected = port::dtype_of<std::remove_const_t<T>>();
    PD_CHECK(t.dtype() == expected, "expected a tensor of ", expected, ", but got ", t.dtype());
  }
  return dense.numel() ? static_cast<T*>(dense.data()) : nullptr;
}

// One call of a kernel. Eager mode saves for backward what the context holds when it ends. A graph
// keeps the context for the next call, so there the inputs are put back.
class Call {
 public:
  explicit Call(paddle::CustomOpKernelContext* context) : context_(*context) {}
  ~Call() {
    for (const auto& [input, given] : replaced_) input->set_impl(given);
  }

  // Selects the inputs' GPU, and makes each input one that the kernel can read.
  void begin() {
    select_gpu();
    for (auto& input : *context_.AllMutableInput()) {
      if (!input.initialized()) continue;
      PD_CHECK(input.layout() != phi::DataLayout::ONEDNN, "these kernels need a GPU predictor");
      if (input.is_gpu_pinned()) replace(input, input.copy_to(paddle::DefaultGPUPlace(), true));
    }
  }

  // A graph on a GPU takes every result to be there. The last ones, `kept`, only backward reads.
  void end(size_t kept) {
    auto& outputs = *context_.AllMutableOutput();
    for (size_t i = 0; gpu_ && i + kept < outputs.size(); ++i) {
      if (is_in_graph(outputs[i]) && outputs[i].initialized() && outputs[i].is_cpu()) {
        port::storage(outputs[i]) = port::storage(outputs[i].copy_to(*gpu_, /*blocking=*/true));
      }
    }
  }

 private:
  static bool is_in_graph(const paddle::Tensor& t) { return !t.get_autograd_meta(); }

  // A tensor of one element may only stand in for None, so larger ones decide.
  void select_gpu() {
    bool is_decided = false;
    for (const auto& input : *context_.AllMutableInput()) {
      if (!input.initialized() || !input.is_gpu()) continue;
      const bool decides = input.numel() > 1;
      PD_CHECK(!decides || !is_decided || input.place() == *gpu_,
               "expected all tensors on one GPU, but got ", *gpu_, " and ", input.place());
      if (!is_decided) gpu_ = input.place();
      is_decided |= decides;
    }
    if (gpu_) guard_.set_index(gpu_->GetDeviceId());
  }

  void replace(paddle::Tensor& input, const paddle::Tensor& other) {
    if (is_in_graph(input)) replaced_.emplace_back(&input, input.impl());
    input.set_impl(other.impl());
  }

  paddle::CustomOpKernelContext& context_;
  std::vector<std::pair<paddle::Tensor*, std::shared_ptr<phi::TensorBase>>> replaced_;
  std::optional<paddle::Place> gpu_;
  DeviceGuard guard_;
};

// Memory of the host that reached a kernel would break the CUDA context for good.
inline void check_together(const char* function, const std::vector<paddle::Tensor>& tensors) {
  const paddle::Tensor* first = nullptr;
  for (const auto& t : tensors) {
    if (!t.defined() || t.numel() <= 1) continue;
    if (!first) first = &t;
    PD_CHECK(t.is_gpu() == first->is_gpu(), function, " expects its tensors on one GPU, but got ",
             first->place(), " and ", t.place());
  }
}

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
  if (size && t.is_gpu()) port::check_cuda(cudaMemsetAsync(port::data(t), 0, size, port::stream()));
  return t;
}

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

inline paddle::Tensor minus(const paddle::Tensor& a, const paddle::Tensor& b) {
  if (a.numel() == 0 || b.numel() == 0) return port::hollow(a, b, a.dtype());
  return paddle::experimental::subtract(a, b);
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
  if (to.is_gpu()) {
    return port::check_cuda(cudaMemcpyAsync(port::data(to), port::data(from), port::nbytes(to),
                                            cudaMemcpyDeviceToDevice, port::stream()));
  }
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

// Paddle 2 hands over a gradient without elements on no device.
inline void place_if_empty(const paddle::Tensor& g, const paddle::Tensor& input) {
  if (g.numel() > 0) return;
  port::storage(g) = port::storage(port::allocate(g.shape(), g.dtype(), input.place()));
}

}  // namespace port
