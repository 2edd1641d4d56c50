// What every library gets linked in.
#include "blas.cc"
#include "scheduler.cc"
#include "torch_stable.cc"

// A port asks Paddle for its stream, and a Paddle without CUDA has none.
namespace port {
cudaStream_t stream() { return nullptr; }
}  // namespace port
