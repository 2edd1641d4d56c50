// The streams and guards of torch's stable ABI, which a CPU build of torch lacks or refuses.
#include "cublas.h"

#pragma GCC visibility push(hidden)
extern "C" {

int aoti_torch_get_current_device_index(int* index) { return *index = 0; }
int aoti_torch_get_current_cuda_stream(int, void** stream) { return *stream = nullptr, 0; }
int aoti_torch_get_current_stream(int, void** stream) { return *stream = nullptr, 0; }
int aoti_torch_stream_id(void*, int64_t* id) { return *id = 0; }
int aoti_torch_delete_stream(void*) { return 0; }
int aoti_torch_create_device_guard(int, void** guard) { return *guard = nullptr, 0; }
int aoti_torch_device_guard_set_index(void*, int) { return 0; }
int aoti_torch_delete_device_guard(void*) { return 0; }
int aoti_torch_create_cuda_guard(int, void** guard) { return *guard = nullptr, 0; }
int aoti_torch_cuda_guard_set_index(void*, int) { return 0; }
int aoti_torch_delete_cuda_guard(void*) { return 0; }
int torch_cuda_stream_synchronize(void*, int) { return 0; }

int torch_get_current_cuda_blas_handle(void** handle) {
  static cublasContext context;
  return *handle = &context, 0;
}

int torch_c10_cuda_check_msg(int status, const char*, const char*, uint32_t, bool, char** message) {
  const std::string text = std::string("CUDA error: ") + cudaGetErrorString(cudaError_t(status));
  return *message = status ? strdup(text.c_str()) : nullptr, 0;
}
void torch_c10_cuda_free_error_msg(char* message) { free(message); }
}
#pragma GCC visibility pop
