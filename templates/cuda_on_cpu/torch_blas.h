// torch's typed wrappers of cuBLAS.
#pragma once

#include <ATen/OpMathType.h>

#include "torch.h"

namespace at::cuda::blas {
inline namespace aten_on_cpu {

template <typename T>
void bgemm(char a_op, char b_op, int64_t m, int64_t n, int64_t k, opmath_type<T> alpha, const T* a,
           int64_t lda, int64_t a_stride, const T* b, int64_t ldb, int64_t b_stride,
           opmath_type<T> beta, T* c, int64_t ldc, int64_t c_stride, int64_t batch) {
  const auto op = [](char letter) {
    return tolower(letter) == 'n'   ? CUBLAS_OP_N
           : tolower(letter) == 't' ? CUBLAS_OP_T
                                    : CUBLAS_OP_C;
  };
  const cudaDataType type = ScalarTypeToCudaDataType(CppTypeToScalarType<T>::value);
  const cudaDataType scalars = ScalarTypeToCudaDataType(CppTypeToScalarType<opmath_type<T>>::value);
  TORCH_CUDABLAS_CHECK(cublasGemmStridedBatchedEx(
      getCurrentCUDABlasHandle(), op(a_op), op(b_op), m, n, k, &alpha, a, type, lda, a_stride, b,
      type, ldb, b_stride, &beta, c, type, ldc, c_stride, batch, scalars, CUBLAS_GEMM_DEFAULT));
}

template <typename T>
void gemm(char a_op, char b_op, int64_t m, int64_t n, int64_t k, opmath_type<T> alpha, const T* a,
          int64_t lda, const T* b, int64_t ldb, opmath_type<T> beta, T* c, int64_t ldc) {
  bgemm<T>(a_op, b_op, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);
}

}  // namespace aten_on_cpu
}  // namespace at::cuda::blas
