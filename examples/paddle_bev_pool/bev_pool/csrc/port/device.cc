#include "port/device.h"

#ifdef PADDLE_WITH_CUDA
#include "paddle/phi/api/include/tensor.h"
#endif

namespace port {

#ifdef PADDLE_WITH_CUDA
cudaStream_t stream(int device) {
  // Tensor::stream() gives the current device's stream, whatever the tensor.
  if (device < 0) return paddle::Tensor().stream();
  const int previous = port::current_device();
  port::check_cuda(cudaSetDevice(device));
  const cudaStream_t result = paddle::Tensor().stream();
  port::check_cuda(cudaSetDevice(previous));
  return result;
}
#elif defined(PORTER_CUDA_ON_CPU)
cudaStream_t stream(int) { return nullptr; }
#endif

}  // namespace port
