#include "port/device.h"

#ifdef PADDLE_WITH_CUDA
#include "paddle/phi/api/include/context_pool.h"
#endif

namespace port {

#ifdef PADDLE_WITH_CUDA
cudaStream_t stream(int device) {
  const phi::GPUPlace place(device < 0 ? port::current_device() : device);
  return paddle::GetCurrentCUDAStream(place)->raw_stream();
}
#elif defined(PORTER_CUDA_ON_CPU)
cudaStream_t stream(int) { return nullptr; }
#endif

}  // namespace port
