// Views: tensors that share another's memory, so that a write to one is a write to both.
#pragma once

#include "port/core.h"

namespace port {

// Gives `t` other sizes and strides, and moves its start by `shift` elements.
inline paddle::Tensor restride(const paddle::Tensor& t, const std::vector<int64_t>& sizes,
                               const std::vector<int64_t>& strides, int64_t shift = 0) {
  auto meta = port::storage(t).meta();
  meta.dims = common::make_ddim(sizes);
  meta.strides = common::make_ddim(strides);
  if (port::product(sizes)) meta.offset += shift * port::element_size(t);
  port::storage(t).set_meta(meta);
  return t;
}

inline paddle::Tensor alias(const paddle::Tensor& t) {
  auto result = paddle::empty({0}, paddle::DataType::FLOAT32, paddle::CPUPlace());
  port::storage(result) = port::storage(t);
  return result;
}

// Makes `t`, and every copy of its handle, a view of `source`.
inline paddle::Tensor set_(const paddle::Tensor& t, const paddle::Tensor& source) {
  port::storage(t) = port::storage(source);
  return t;
}

}  // namespace port
