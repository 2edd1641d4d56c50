// What only a GPU can run. Its types exist, so that the functions which take them compile.
#pragma once

#include <stdexcept>
#include <string>

namespace cuda_on_cpu {

[[noreturn]] inline void needs_gpu(const char* feature, const char* file = "A kernel",
                                   int line = 0) {
  std::string place = file[0] == '.' && file[1] == '/' ? file + 2 : file;
  if (line) place += ":" + std::to_string(line);
  throw std::runtime_error(place + " uses " + feature + ", which needs a GPU.");
}

}  // namespace cuda_on_cpu

#define CUDA_ON_CPU_PTX(...) ::cuda_on_cpu::needs_gpu("inline PTX", __FILE__, __LINE__)

namespace nvcuda::wmma {}
using cudaTextureObject_t = unsigned long long;
using cudaSurfaceObject_t = unsigned long long;
using cudaArray_t = struct cudaArray*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
struct cudaIpcMemHandle_t {
  char reserved[64];
};
