// Bindings of the hyperbolic tangent.

#include "port/tensor.h"

#define CHECK_INPUT(x)                                     \
  do {                                                     \
    PD_CHECK(x.is_gpu(), #x " must be on the GPU");        \
    PD_CHECK(port::is_contiguous(x), #x " must be dense"); \
  } while (0)

// Defined in tanh_cuda.cu.
paddle::Tensor tanh_forward_cuda(const paddle::Tensor& x);
paddle::Tensor tanh_backward_cuda(const paddle::Tensor& y, const paddle::Tensor& y_grad);

paddle::Tensor tanh_forward(const paddle::Tensor& x) {
  CHECK_INPUT(x);
  return tanh_forward_cuda(x);
}

paddle::Tensor tanh_backward(const paddle::Tensor& y, const paddle::Tensor& y_grad) {
  CHECK_INPUT(y);
  CHECK_INPUT(y_grad);
  PD_CHECK(y.numel() == y_grad.numel(), "y and y_grad must have the same size");
  return tanh_backward_cuda(y, y_grad);
}
