// Type promotion, by torch's rules.
#pragma once

#include "paddle/phi/common/data_type.h"

namespace port {

inline bool is_floating_point(paddle::DataType dtype) {
  using D = paddle::DataType;
  // After FLOAT16 come the other small floats, of which Paddle 3 has more.
  return dtype == D::FLOAT32 || dtype == D::FLOAT64 || dtype >= D::FLOAT16;
}

inline bool is_complex(paddle::DataType dtype) {
  return dtype == paddle::DataType::COMPLEX64 || dtype == paddle::DataType::COMPLEX128;
}

inline paddle::DataType real_type(paddle::DataType dtype) {
  using D = paddle::DataType;
  return dtype == D::COMPLEX64 ? D::FLOAT32 : dtype == D::COMPLEX128 ? D::FLOAT64 : dtype;
}

inline paddle::DataType complex_type(paddle::DataType dtype) {
  using D = paddle::DataType;
  return dtype == D::FLOAT64 || dtype == D::COMPLEX128 ? D::COMPLEX128 : D::COMPLEX64;
}

// 0 for bool, 1 for integers, 2 for floats, 3 for complex numbers.
inline int category(paddle::DataType dtype) {
  if (port::is_complex(dtype)) return 3;
  return port::is_floating_point(dtype) ? 2 : dtype != paddle::DataType::BOOL;
}

inline paddle::DataType promote(paddle::DataType a, paddle::DataType b) {
  if (a == b) return a;
  if (port::category(a) + port::category(b) == 5) {
    return port::promote(port::complex_type(a), port::complex_type(b));
  }
  if (port::category(a) != port::category(b)) return port::category(a) > port::category(b) ? a : b;
  if (phi::SizeOf(a) != phi::SizeOf(b)) return phi::SizeOf(a) > phi::SizeOf(b) ? a : b;
  return port::is_floating_point(a) ? paddle::DataType::FLOAT32 : paddle::DataType::INT16;
}

// A number beside a tensor, or a 0-dim tensor beside another, counts only if of a higher category.
inline paddle::DataType promote_weak(paddle::DataType strong, paddle::DataType weak) {
  if (port::is_complex(weak) && port::is_floating_point(strong)) return port::complex_type(strong);
  return port::category(weak) > port::category(strong) ? weak : strong;
}

inline paddle::DataType sum_type(paddle::DataType dtype) {
  return port::category(dtype) >= 2 ? dtype : paddle::DataType::INT64;
}

// A dtype that holds every value of `dtype`, and that all of Paddle's operators take.
inline paddle::DataType wide_type(paddle::DataType dtype) {
  if (phi::SizeOf(dtype) >= 4) return dtype;
  return port::is_floating_point(dtype) ? paddle::DataType::FLOAT32 : paddle::DataType::INT32;
}

}  // namespace port
