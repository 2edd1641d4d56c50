// Hands cuBLAS's calls to a CBLAS in the process. Both frameworks import NumPy, which brings one.
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <vector>

#include "cublas.h"

// Python has these even where glibc keeps them in a library of their own.
#pragma weak dlopen
#pragma weak dlsym

namespace cuda_on_cpu {
namespace {

struct Library {
  void* handle;
  std::string prefix, suffix;
};

Library find_library() {
  std::vector<std::string> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* paths) {
        static_cast<std::vector<std::string>*>(paths)->push_back(info->dlpi_name);
        return 0;
      },
      &loaded);
  for (const std::string& path : loaded) {
    if (path.find("_multiarray_umath") == std::string::npos) continue;
    void* numpy = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    for (const std::string prefix : {"scipy_cblas_", "cblas_"}) {
      for (const std::string suffix : {"64_", "_64", ""}) {
        if (dlsym(numpy, (prefix + "sgemm" + suffix).c_str())) return {numpy, prefix, suffix};
      }
    }
  }
  needs_gpu("cuBLAS", "Without a NumPy that has a BLAS, the code");
}

// Calls `visit` with the data as a pointer to its real type.
template <typename Visit>
void typed(const void* data, cudaDataType type, Visit visit) {
  switch (type) {
    case CUDA_R_8I: return visit((int8_t*)data);
    case CUDA_R_32I: return visit((int32_t*)data);
    case CUDA_R_16F: return visit((__half*)data);
    case CUDA_R_16BF: return visit((__nv_bfloat16*)data);
    case CUDA_R_32F: return visit((float*)data);
    case CUDA_R_64F: return visit((double*)data);
    default: needs_gpu("cuBLAS with this mix of types", "The code");
  }
}

// A dense copy of a matrix, in a type that BLAS has.
template <typename T>
std::vector<T> unpacked(Matrix matrix, long long rows, long long columns) {
  std::vector<T> copy(rows * columns + 1);
  typed(matrix.data, matrix.type, [&](auto* data) {
    for (long long i = 0; i < rows * columns; ++i) {
      copy[i] = double(data[i / rows * matrix.pitch + i % rows]);
    }
  });
  return copy;
}

template <typename T>
void real_gemm(int m, int n, int k, cudaDataType scalars, const void* alpha, Matrix a, Matrix b,
               const void* beta, Matrix c) {
  const int a_rows = a.operation ? k : m, b_rows = b.operation ? n : k;
  const T factor = unpacked<T>({alpha, scalars, 1}, 1, 1)[0];
  const T kept = unpacked<T>({beta, scalars, 1}, 1, 1)[0];
  std::vector<T> result = kept ? unpacked<T>(c, m, n) : std::vector<T>(size_t(m) * n);
  blas<void>(sizeof(T) == 4 ? 's' : 'd', "gemm", kByColumns, kAsItIs + a.operation,
             kAsItIs + b.operation, m, n, k, factor,
             unpacked<T>(a, a_rows, a.operation ? m : k).data(), std::max(a_rows, 1),
             unpacked<T>(b, b_rows, b.operation ? k : n).data(), std::max(b_rows, 1), kept,
             result.data(), m);
  typed(c.data, c.type, [&](auto* data) {
    for (long long i = 0; i < (long long)m * n; ++i) data[i / m * c.pitch + i % m] = result[i];
  });
}

}  // namespace

void* blas_function(char letter, const char* name) {
  static const Library library = find_library();
  return dlsym(library.handle, (library.prefix + letter + name + library.suffix).c_str());
}

size_t size_of(cudaDataType type) {
  size_t size = type == CUDA_C_32F ? 8 : 16;
  if (type != CUDA_C_32F && type != CUDA_C_64F) {
    typed(nullptr, type, [&](auto* data) { size = sizeof *data; });
  }
  return size;
}

cublasStatus_t gemm(int m, int n, int k, Scalars scalars, const void* alpha, Matrix a, Matrix b,
                    const void* beta, Matrix c) {
  if (m < 0 || n < 0 || k < 0 || a.pitch < std::max(a.operation ? k : m, 1) ||
      b.pitch < std::max(b.operation ? n : k, 1) || c.pitch < std::max(m, 1)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  if (!m || !n) return CUBLAS_STATUS_SUCCESS;
  if ((c.type == CUDA_C_32F || c.type == CUDA_C_64F) && a.type == c.type && b.type == c.type) {
    blas<void>(c.type == CUDA_C_32F ? 'c' : 'z', "gemm", kByColumns, kAsItIs + a.operation,
               kAsItIs + b.operation, m, n, k, alpha, a.data, a.pitch, b.data, b.pitch, beta,
               c.data, c.pitch);
  } else if (scalars.type == CUDA_R_64F || scalars.type == CUDA_R_32I) {
    real_gemm<double>(m, n, k, scalars.type, alpha, a, b, beta, c);
  } else {
    real_gemm<float>(m, n, k, scalars.type, alpha, a, b, beta, c);
  }
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace cuda_on_cpu
