// Type promotion, by torch's rules.
#pragma once

#include "paddle/phi/common/data_type.h"

namespace port {

inline bool is_floating_point(paddle::DataType dtype) {
  using D = paddle::DataType;
  return dtype == D::FLOAT32 || dtype == D::FLOAT64 || dtype == D::FLOAT16 || dtype == D::BFLOAT16;
}

// 0 for bool, 1 for integers, 2 for floats.
inline int category(paddle::DataType dtype) {
  return port::is_floating_point(dtype) ? 2 : dtype != paddle::DataType::BOOL;
}

inline paddle::DataType promote(paddle::DataType a, paddle::DataType b) {
  if (a == b) return a;
  if (port::category(a) != port::category(b)) return port::category(a) > port::category(b) ? a : b;
  if (phi::SizeOf(a) != phi::SizeOf(b)) return phi::SizeOf(a) > phi::SizeOf(b) ? a : b;
  return port::is_floating_point(a) ? paddle::DataType::FLOAT32 : paddle::DataType::INT16;
}

// A number beside a tensor, or a 0-dim tensor beside another, counts only if of a higher category.
inline paddle::DataType promote_weak(paddle::DataType strong, paddle::DataType weak) {
  return port::category(weak) > port::category(strong) ? weak : strong;
}

inline paddle::DataType floating_type(paddle::DataType dtype) {
  return port::is_floating_point(dtype) ? dtype : paddle::DataType::FLOAT32;
}

inline paddle::DataType sum_type(paddle::DataType dtype) {
  return port::is_floating_point(dtype) ? dtype : paddle::DataType::INT64;
}

// A dtype that holds every value of `dtype`, and that all of Paddle's operators take.
inline paddle::DataType wide_type(paddle::DataType dtype) {
  if (phi::SizeOf(dtype) >= 4) return dtype;
  return port::is_floating_point(dtype) ? paddle::DataType::FLOAT32 : paddle::DataType::INT32;
}

}  // namespace port
