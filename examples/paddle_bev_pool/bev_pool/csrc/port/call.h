// What an operator does around its kernel that Paddle does only for built-in ones.
#pragma once

#include "port/core.h"

// Paddle exports these, but their headers need oneDNN's. A build without oneDNN lacks them.
namespace phi {
struct OneDNNContextThreadLocals {
  struct Body {
    __attribute__((weak)) DataLayout get_cur_paddle_data_layout();
  };
  __attribute__((weak)) static Body& fetch();
};
namespace funcs {
__attribute__((weak)) void TransDataLayoutFromOneDNN(DataLayout from, DataLayout to,
                                                     const DenseTensor& in, DenseTensor* out,
                                                     Place place, bool always_copy);
}  // namespace funcs
}  // namespace phi

namespace port {

// The predictor hands on a convolution's result with its elements in oneDNN's own order.
inline paddle::Tensor from_onednn(const paddle::Tensor& t) {
  using Thread = phi::OneDNNContextThreadLocals;
  PD_CHECK(&phi::funcs::TransDataLayoutFromOneDNN && &Thread::fetch,
           "an input has oneDNN's layout; call disable_onednn() on the predictor's Config");
  const auto plain = paddle::empty({1}, t.dtype(), t.place());
  const auto order = Thread::fetch().get_cur_paddle_data_layout();
  phi::funcs::TransDataLayoutFromOneDNN(t.layout(), order, port::storage(t), &port::storage(plain),
                                        t.place(), false);
  port::storage(plain).set_strides(phi::DenseTensorMeta::calc_strides(plain.dims()));
  return plain;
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
      if (input.layout() == phi::DataLayout::ONEDNN) replace(input, port::from_onednn(input));
      if (input.is_gpu_pinned()) replace(input, input.copy_to(device(), /*blocking=*/true));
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

  // Backward needs only the sizes and type of this input, so a later change of it is no error.
  void unwatch(size_t position) {
    auto& input = context_.MutableInputAt(context_.InputRangeAt(position).first);
    if (!input.initialized()) return;
    const auto twin = paddle::empty({0}, input.dtype(), paddle::CPUPlace());
    Memory::share(port::storage(input), port::storage(twin));
    replace(input, twin);
  }

 private:
  // Assigning a tensor would share its count of changes too.
  struct Memory : phi::DenseTensor {
    static void share(const DenseTensor& from, DenseTensor& to) {
      to.*&Memory::meta_ = from.meta();
      to.*&Memory::holder_ = from.*&Memory::holder_;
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

  paddle::Place device() const {
#ifdef PADDLE_WITH_CUDA
    return paddle::GPUPlace(port::current_device());
#else
    return paddle::CPUPlace();
#endif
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
  bool on_gpu = false, on_cpu = false;
  for (const auto& t : tensors) {
    if (port::numel(t) > 1) (t.is_gpu() ? on_gpu : on_cpu) = true;
  }
  if (!on_gpu || !on_cpu) return;
  std::ostringstream places;
  for (const auto& t : tensors) places << ' ' << port::options(t).device();
  PD_THROW(function, " expects its tensors on one GPU, but got", places.str());
}

}  // namespace port
