// cuBLAS on Paddle's stream. Matrices are stored by columns. port/device.h includes this last.
#pragma once

#if defined(PADDLE_WITH_CUDA) || defined(PORTER_CUDA_ON_CPU)

namespace port {

template <class Status>
void check_blas(Status status) {
  if (status) throw std::runtime_error("cuBLAS failed with status " + std::to_string(status));
}

// This thread's handle for the current GPU, set to the current stream.
inline cublasHandle_t blas_handle() {
  thread_local std::map<int, cublasHandle_t> handles;
  cublasHandle_t& handle = handles[port::current_device()];
  if (!handle) port::check_blas(cublasCreate(&handle));
  port::check_blas(cublasSetStream(handle, port::stream()));
  return handle;
}

template <class T>
void bgemm(char transa, char transb, int64_t m, int64_t n, int64_t k, port::opmath_type<T> alpha,
           const T* a, int64_t lda, int64_t stridea, const T* b, int64_t ldb, int64_t strideb,
           port::opmath_type<T> beta, T* c, int64_t ldc, int64_t stridec, int64_t batches) {
  static_assert(std::is_floating_point_v<port::opmath_type<T>>, "gemm takes real matrices");
  if (std::max({m, n, k, lda, ldb, ldc, batches}) > INT_MAX) {
    throw std::runtime_error("a matrix is too large for cuBLAS");
  }
  const bool turns_a = transa != 'n' && transa != 'N', turns_b = transb != 'n' && transb != 'N';
  // cuBLAS checks the step between columns even where there is only one.
  const auto step = [](int64_t given, int64_t rows, int64_t columns) -> int {
    return columns > 1 ? given : std::max<int64_t>(rows, 1);
  };
  const auto type = sizeof(T) == 8            ? CUDA_R_64F
                    : sizeof(T) == 4          ? CUDA_R_32F
                    : std::is_same_v<T, Half> ? CUDA_R_16F
                                              : CUDA_R_16BF;
  port::check_blas(cublasGemmStridedBatchedEx(
      port::blas_handle(), turns_a ? CUBLAS_OP_T : CUBLAS_OP_N, turns_b ? CUBLAS_OP_T : CUBLAS_OP_N,
      m, n, k, &alpha, a, type, turns_a ? step(lda, k, m) : step(lda, m, k), stridea, b, type,
      turns_b ? step(ldb, n, k) : step(ldb, k, n), strideb, &beta, c, type, step(ldc, m, n),
      stridec, batches, sizeof(T) == 8 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
      CUBLAS_GEMM_DEFAULT));
}

template <class T>
void gemm(char transa, char transb, int64_t m, int64_t n, int64_t k, port::opmath_type<T> alpha,
          const T* a, int64_t lda, const T* b, int64_t ldb, port::opmath_type<T> beta, T* c,
          int64_t ldc) {
  port::bgemm<T>(transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

}  // namespace port

#endif
