// Type promotion, by torch's rules.
#pragma once

#include "paddle/phi/common/data_type.h"

namespace port {

inline bool is_floating_point(paddle::DataType dtype) {
  using D = paddle::DataType;
  return dtype == D::FLOAT32 || dtype == D::FLOAT64 || dtype == D::FLOAT16 || dtype == D::BFLOAT16;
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
