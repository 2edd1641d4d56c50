// Bindings of the hyperbolic tangent.

#include <torch/extension.h>

#define CHECK_INPUT(x)                                   \
  do {                                                   \
    TORCH_CHECK(x.is_cuda(), #x " must be on the GPU");  \
    TORCH_CHECK(x.is_contiguous(), #x " must be dense"); \
  } while (0)

// Defined in tanh_cuda.cu.
torch::Tensor tanh_forward_cuda(const torch::Tensor& x);
torch::Tensor tanh_backward_cuda(const torch::Tensor& y, const torch::Tensor& y_grad);

torch::Tensor tanh_forward(const torch::Tensor& x) {
  CHECK_INPUT(x);
  return tanh_forward_cuda(x);
}

torch::Tensor tanh_backward(const torch::Tensor& y, const torch::Tensor& y_grad) {
  CHECK_INPUT(y);
  CHECK_INPUT(y_grad);
  TORCH_CHECK(y.numel() == y_grad.numel(), "y and y_grad must have the same size");
  return tanh_backward_cuda(y, y_grad);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("tanh_forward", &tanh_forward, "The hyperbolic tangent");
  m.def("tanh_backward", &tanh_backward, "Its gradient, from its result");
}
