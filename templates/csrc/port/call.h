// What an operator does around its kernel that Paddle does only for built-in ones.
#pragma once

#include "port/core.h"
#include "port/onednn.h"

namespace port {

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
#if PORT_USES(unwatch)
      Twin::expire(port::storage(input));
#endif
#if PORT_USES(PORT_HOST_BUILD)
      if (input.layout() == phi::DataLayout::ONEDNN) replace(input, port::from_onednn(input));
#else
      PD_CHECK(input.layout() != phi::DataLayout::ONEDNN, "these kernels need a GPU predictor");
#endif
#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)
      if (input.is_gpu_pinned()) replace(input, input.copy_to(paddle::DefaultGPUPlace(), true));
#else
      if (input.is_gpu_pinned()) replace(input, input.copy_to(paddle::CPUPlace(), true));
#endif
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

#if PORT_USES(unwatch)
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

#endif
 private:
#if PORT_USES(unwatch)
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

#endif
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

}  // namespace port
