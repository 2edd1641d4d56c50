#include "device.h"

#ifdef PADDLE_WITH_CUDA
#include "paddle/phi/api/include/tensor.h"
cudaStream_t port::stream() { return paddle::Tensor().stream(); }
#endif
