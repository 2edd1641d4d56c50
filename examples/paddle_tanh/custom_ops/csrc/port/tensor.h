// Paddle's tensor API, and the helpers that this port needs beside it.
#pragma once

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

// Makes a GPU the current one until the end of the scope.
class DeviceGuard {
 public:
  DeviceGuard(int index = -1) { set_index(index); }
  DeviceGuard(const DeviceGuard&) = delete;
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

inline bool is_contiguous(const paddle::Tensor& t) {
  if (!t.defined()) return true;
  const auto& meta = port::storage(t).meta();
  if (meta.strides.size() != meta.dims.size() || t.numel() == 0) return true;
  int64_t expected = 1;
  for (int i = meta.dims.size() - 1; i >= 0; expected *= meta.dims[i--]) {
    if (meta.dims[i] != 1 && meta.strides[i] != expected) return false;
  }
  return true;
}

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
      Twin::expire(port::storage(input));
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

  // Backward needs only the sizes and type of this input. So it gets a twin, which neither keeps
  // the input's memory nor notices a later change of it.
  void unwatch(size_t position) {
    auto& input = context_.MutableInputAt(context_.InputRangeAt(position).first);
    if (!input.initialized() || is_in_graph(input)) return;
    static const auto& blank = *new auto(paddle::empty({1}, input.dtype(), paddle::CPUPlace()));
    const auto twin = blank.slice(0, 1);  // the quickest way to a new tensor
    Twin::describe(port::storage(input), port::storage(twin));
    input.set_impl(twin.impl());
  }

 private:
  struct Twin : phi::DenseTensor {  // reaches its protected members
    struct Loan : phi::Allocation {
      using Allocation::Allocation, Allocation::size_;
    };
    static void describe(const DenseTensor& from, DenseTensor& to) {
      const auto& memory = *(from.*&Twin::holder_);
      to.*&Twin::meta_ = from.meta();
      to.*&Twin::holder_ = std::make_shared<Loan>(memory.ptr(), memory.size(), memory.place());
    }
    // Only hooks for saved tensors may read the memory. Afterwards, asking for it raises.
    static void expire(const DenseTensor& t) {
      if (auto* loan = dynamic_cast<Loan*>((t.*&Twin::holder_).get())) loan->size_ = 0;
    }
  };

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

// `t` itself if it has that dtype, else a copy that has.
inline paddle::Tensor cast(const paddle::Tensor& t, paddle::DataType dtype) {
  if (t.dtype() == dtype) return t;
  if (t.numel() == 0) return port::allocate(t.shape(), dtype, t.place());
  return paddle::experimental::cast(t, dtype);
}

inline paddle::Tensor empty_like(const paddle::Tensor& t) {
  PD_CHECK(t.defined(), "the tensor is undefined");
  return port::allocate(t.shape(), t.dtype(), t.place());
}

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
  return fresh ? t : paddle::experimental::assign(t);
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

}  // namespace port
