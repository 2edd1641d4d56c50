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
#define CUDA_ON_CPU_DROP(...)

namespace nvcuda::wmma {
struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };
namespace precision {
using tf32 = float;
}

template <typename Use, int m, int n, int k, typename T, typename Layout = void>
struct fragment {
  enum { num_elements = 8 };
  T x[num_elements];
};
}  // namespace nvcuda::wmma

using cufftHandle = int;
using cudnnHandle_t = struct cudnnContext*;
using cusparseHandle_t = struct cusparseContext*;
using cusolverDnHandle_t = struct cusolverDnContext*;
using cudaTextureObject_t = unsigned long long;
using cudaSurfaceObject_t = unsigned long long;
using cudaArray_t = struct cudaArray*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
struct cudaIpcMemHandle_t {
  char reserved[64];
};
