// On a GPU, a port of CUDA kernels never meets the order of elements that oneDNN gives a tensor.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "paddle/extension.h"
#include "paddle/phi/core/dense_tensor.h"

#include "cuda_on_cpu/onednn.h"

namespace cuda_on_cpu {

// The graph keeps the context for its next call, so the inputs are put back.
template <paddle::KernelFunc kernel>
void InPlainOrder(paddle::CustomOpKernelContext* context) {
  struct Replaced : std::vector<std::pair<paddle::Tensor*, std::shared_ptr<phi::TensorBase>>> {
    ~Replaced() {
      for (const auto& [input, given] : *this) input->set_impl(given);
    }
  } replaced;
  for (auto& input : *context->AllMutableInput()) {
    if (!input.initialized() || input.layout() != phi::DataLayout::ONEDNN) continue;
    replaced.emplace_back(&input, input.impl());
    input.set_impl(port::from_onednn(input).impl());
  }
  kernel(context);
}

}  // namespace cuda_on_cpu
