// cuBLAS's products, on the BLAS that NumPy has loaded; see blas.cc.
#pragma once

#include "complex_pairs.h"

#define CUBLAS_VER_MAJOR 12
#define CUBLAS_VERSION 120000

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16,
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasFillMode_t { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER };
enum cublasSideMode_t { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT };
enum cublasDiagType_t { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasAtomicsMode_t { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED };
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH,
  CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16,
};
enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_ALGO0,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99,
  CUBLAS_GEMM_DFALT_TENSOR_OP = 99,
  CUBLAS_GEMM_ALGO0_TENSOR_OP,
};
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_16F_PEDANTIC,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_64F_PEDANTIC,
  CUBLAS_COMPUTE_32I,
  CUBLAS_COMPUTE_32I_PEDANTIC,
  CUBLAS_COMPUTE_32F_FAST_16F,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
};
using cublasDataType_t = cudaDataType;
using cublasLtHandle_t = struct cublasLtContext*;

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST;
  cublasAtomicsMode_t atomics = CUBLAS_ATOMICS_NOT_ALLOWED;
};
using cublasHandle_t = cublasContext*;

#pragma GCC visibility push(hidden)
namespace cuda_on_cpu {

// Stored by columns, which are `pitch` elements apart.
struct Matrix {
  const void* data;
  cudaDataType type;
  long long pitch;
  cublasOperation_t operation = CUBLAS_OP_N;
};

// The type of alpha and beta.
struct Scalars {
  cudaDataType type;

  Scalars(cudaDataType type) : type(type) {}
  Scalars(cublasComputeType_t compute)
      : type(compute <= CUBLAS_COMPUTE_16F_PEDANTIC             ? CUDA_R_16F
             : compute / 2 == CUBLAS_COMPUTE_64F / 2            ? CUDA_R_64F
             : compute / 2 == CUBLAS_COMPUTE_32I / 2            ? CUDA_R_32I
                                                                : CUDA_R_32F) {}
};

size_t size_of(cudaDataType type);
cublasStatus_t gemm(int m, int n, int k, Scalars scalars, const void* alpha, Matrix a, Matrix b,
                    const void* beta, Matrix c);
void* blas_function(char letter, const char* name);

// BLAS is built with integers of 32 or of 64 bits. The wider ones serve as arguments for both.
inline long long widened(int value) { return value; }
template <typename T>
T widened(T value) {
  return value;
}

template <typename Result, typename... Arguments>
Result blas(char letter, const char* name, Arguments... arguments) {
  using Function = Result (*)(decltype(cuda_on_cpu::widened(arguments))...);
  return reinterpret_cast<Function>(blas_function(letter, name))(
      cuda_on_cpu::widened(arguments)...);
}

constexpr int kByColumns = 102, kAsItIs = 111;  // CBLAS's names for these

}  // namespace cuda_on_cpu

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, size_t) {
  return CUBLAS_STATUS_SUCCESS;
}
inline const char* cublasGetStatusString(cublasStatus_t status) {
  return status ? "an unsupported value or parameter was passed to the function" : "success";
}
inline const char* cublasGetStatusName(cublasStatus_t status) {
  return status ? "CUBLAS_STATUS_INVALID_VALUE" : "CUBLAS_STATUS_SUCCESS";
}

#define CUDA_ON_CPU_SETTING(Name, T, member)                               \
  inline cublasStatus_t cublasSet##Name(cublasHandle_t handle, T value) {  \
    return handle->member = value, CUBLAS_STATUS_SUCCESS;                  \
  }                                                                        \
  inline cublasStatus_t cublasGet##Name(cublasHandle_t handle, T* value) { \
    return *value = handle->member, CUBLAS_STATUS_SUCCESS;                 \
  }
CUDA_ON_CPU_SETTING(Stream, cudaStream_t, stream)
CUDA_ON_CPU_SETTING(MathMode, cublasMath_t, math)
CUDA_ON_CPU_SETTING(PointerMode, cublasPointerMode_t, pointers)
CUDA_ON_CPU_SETTING(AtomicsMode, cublasAtomicsMode_t, atomics)
#undef CUDA_ON_CPU_SETTING

#define CUDA_ON_CPU_SHAPE \
  cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m, int n, int k

inline cublasStatus_t cublasGemmEx(CUDA_ON_CPU_SHAPE, const void* alpha, const void* a,
                                   cudaDataType a_type, int lda, const void* b, cudaDataType b_type,
                                   int ldb, const void* beta, void* c, cudaDataType c_type, int ldc,
                                   cuda_on_cpu::Scalars scalars, cublasGemmAlgo_t) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  return cuda_on_cpu::gemm(m, n, k, scalars, alpha, {a, a_type, lda, a_op}, {b, b_type, ldb, b_op},
                           beta, {c, c_type, ldc});
}

inline cublasStatus_t cublasSgemmEx(CUDA_ON_CPU_SHAPE, const float* alpha, const void* a,
                                    cudaDataType a_type, int lda, const void* b,
                                    cudaDataType b_type, int ldb, const float* beta, void* c,
                                    cudaDataType c_type, int ldc) {
  return cublasGemmEx(handle, a_op, b_op, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
                      c_type, ldc, CUDA_R_32F, CUBLAS_GEMM_DEFAULT);
}

inline cublasStatus_t cublasGemmBatchedEx(CUDA_ON_CPU_SHAPE, const void* alpha,
                                          const void* const a[], cudaDataType a_type, int lda,
                                          const void* const b[], cudaDataType b_type, int ldb,
                                          const void* beta, void* const c[], cudaDataType c_type,
                                          int ldc, int batch, cuda_on_cpu::Scalars scalars,
                                          cublasGemmAlgo_t algorithm) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int i = 0; i < batch && !status; ++i) {
    status = cublasGemmEx(handle, a_op, b_op, m, n, k, alpha, a[i], a_type, lda, b[i], b_type, ldb,
                          beta, c[i], c_type, ldc, scalars, algorithm);
  }
  return status;
}

inline cublasStatus_t cublasGemmStridedBatchedEx(
    CUDA_ON_CPU_SHAPE, const void* alpha, const void* a, cudaDataType a_type, int lda,
    long long a_stride, const void* b, cudaDataType b_type, int ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int ldc, long long c_stride, int batch,
    cuda_on_cpu::Scalars scalars, cublasGemmAlgo_t algorithm) {
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
  for (int i = 0; i < batch && !status; ++i) {
    const auto at = [i](const void* data, cudaDataType type, long long stride) {
      return (char*)data + i * stride * cuda_on_cpu::size_of(type);
    };
    status = cublasGemmEx(handle, a_op, b_op, m, n, k, alpha, at(a, a_type, a_stride), a_type, lda,
                          at(b, b_type, b_stride), b_type, ldb, beta, at(c, c_type, c_stride),
                          c_type, ldc, scalars, algorithm);
  }
  return status;
}

#define CUDA_ON_CPU_GEMM(L, T, type)                                                               \
  inline cublasStatus_t cublas##L##gemm(CUDA_ON_CPU_SHAPE, const T* alpha, const T* a, int lda,    \
                                        const T* b, int ldb, const T* beta, T* c, int ldc) {       \
    return cublasGemmEx(handle, a_op, b_op, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c,   \
                        type, ldc, type, CUBLAS_GEMM_DEFAULT);                                     \
  }                                                                                                \
  inline cublasStatus_t cublas##L##gemmBatched(CUDA_ON_CPU_SHAPE, const T* alpha,                  \
                                               const T* const a[], int lda, const T* const b[],    \
                                               int ldb, const T* beta, T* const c[], int ldc,      \
                                               int batch) {                                        \
    return cublasGemmBatchedEx(handle, a_op, b_op, m, n, k, alpha, (const void* const*)a, type,    \
                               lda, (const void* const*)b, type, ldb, beta, (void* const*)c, type, \
                               ldc, batch, type, CUBLAS_GEMM_DEFAULT);                             \
  }                                                                                                \
  inline cublasStatus_t cublas##L##gemmStridedBatched(                                             \
      CUDA_ON_CPU_SHAPE, const T* alpha, const T* a, int lda, long long a_stride, const T* b,      \
      int ldb, long long b_stride, const T* beta, T* c, int ldc, long long c_stride, int batch) {  \
    return cublasGemmStridedBatchedEx(handle, a_op, b_op, m, n, k, alpha, a, type, lda, a_stride,  \
                                      b, type, ldb, b_stride, beta, c, type, ldc, c_stride, batch, \
                                      type, CUBLAS_GEMM_DEFAULT);                                  \
  }
CUDA_ON_CPU_GEMM(H, __half, CUDA_R_16F)
CUDA_ON_CPU_GEMM(S, float, CUDA_R_32F)
CUDA_ON_CPU_GEMM(D, double, CUDA_R_64F)
CUDA_ON_CPU_GEMM(C, cuFloatComplex, CUDA_C_32F)
CUDA_ON_CPU_GEMM(Z, cuDoubleComplex, CUDA_C_64F)
#undef CUDA_ON_CPU_GEMM
#undef CUDA_ON_CPU_SHAPE

#define CUDA_ON_CPU_VECTORS(L, letter, T)                                                          \
  inline cublasStatus_t cublas##L##gemv(cublasHandle_t, cublasOperation_t op, int m, int n,        \
                                        const T* alpha, const T* a, int lda, const T* x, int dx,   \
                                        const T* beta, T* y, int dy) {                             \
    if (m < 0 || n < 0 || lda < m || lda < 1 || !dx || !dy) return CUBLAS_STATUS_INVALID_VALUE;    \
    cuda_on_cpu::blas<void>(letter, "gemv", cuda_on_cpu::kByColumns, cuda_on_cpu::kAsItIs + op, m, \
                            n, *alpha, a, lda, x, dx, *beta, y, dy);                               \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  inline cublasStatus_t cublas##L##ger(cublasHandle_t, int m, int n, const T* alpha, const T* x,   \
                                       int dx, const T* y, int dy, T* a, int lda) {                \
    if (m < 0 || n < 0 || lda < m || lda < 1 || !dx || !dy) return CUBLAS_STATUS_INVALID_VALUE;    \
    cuda_on_cpu::blas<void>(letter, "ger", cuda_on_cpu::kByColumns, m, n, *alpha, x, dx, y, dy, a, \
                            lda);                                                                  \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  inline cublasStatus_t cublas##L##axpy(cublasHandle_t, int n, const T* alpha, const T* x, int dx, \
                                        T* y, int dy) {                                            \
    cuda_on_cpu::blas<void>(letter, "axpy", n, *alpha, x, dx, y, dy);                              \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  inline cublasStatus_t cublas##L##scal(cublasHandle_t, int n, const T* alpha, T* x, int dx) {     \
    cuda_on_cpu::blas<void>(letter, "scal", n, *alpha, x, dx);                                     \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  inline cublasStatus_t cublas##L##copy(cublasHandle_t, int n, const T* x, int dx, T* y, int dy) { \
    cuda_on_cpu::blas<void>(letter, "copy", n, x, dx, y, dy);                                      \
    return CUBLAS_STATUS_SUCCESS;                                                                  \
  }                                                                                                \
  inline cublasStatus_t cublas##L##dot(cublasHandle_t, int n, const T* x, int dx, const T* y,      \
                                       int dy, T* result) {                                        \
    return *result = cuda_on_cpu::blas<T>(letter, "dot", n, x, dx, y, dy), CUBLAS_STATUS_SUCCESS;  \
  }                                                                                                \
  inline cublasStatus_t cublas##L##nrm2(cublasHandle_t, int n, const T* x, int dx, T* result) {    \
    return *result = cuda_on_cpu::blas<T>(letter, "nrm2", n, x, dx), CUBLAS_STATUS_SUCCESS;        \
  }                                                                                                \
  inline cublasStatus_t cublas##L##asum(cublasHandle_t, int n, const T* x, int dx, T* result) {    \
    return *result = cuda_on_cpu::blas<T>(letter, "asum", n, x, dx), CUBLAS_STATUS_SUCCESS;        \
  }
CUDA_ON_CPU_VECTORS(S, 's', float)
CUDA_ON_CPU_VECTORS(D, 'd', double)
#undef CUDA_ON_CPU_VECTORS

#pragma GCC visibility pop
