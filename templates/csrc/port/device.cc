#include "port/device.h"

// arguments: 0
#ifdef PADDLE_WITH_CUDA
#include "paddle/phi/api/include/tensor.h"
cudaStream_t port::stream() { return paddle::Tensor().stream(); }
#endif
