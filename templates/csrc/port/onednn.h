// The predictor on the CPU hands on a convolution's result in oneDNN's own order of elements.
#pragma once

#include "port/core.h"

// with: from_onednn
// Paddle exports these, but their headers need oneDNN's. A build without oneDNN lacks them.
namespace phi {
struct OneDNNContextThreadLocals {
  struct Body {
    __attribute__((weak)) DataLayout get_cur_paddle_data_layout();
  };
  __attribute__((weak)) static Body& fetch();
};
namespace funcs {
__attribute__((weak)) void TransDataLayoutFromOneDNN(DataLayout from, DataLayout to,
                                                     const DenseTensor& in, DenseTensor* out,
                                                     Place place, bool always_copy);
}  // namespace funcs
}  // namespace phi

namespace port {

inline paddle::Tensor from_onednn(const paddle::Tensor& t) {
  using Thread = phi::OneDNNContextThreadLocals;
  PD_CHECK(&phi::funcs::TransDataLayoutFromOneDNN && &Thread::fetch,
           "an input has oneDNN's layout; call disable_onednn() on the predictor's Config");
  const auto plain = paddle::empty({1}, t.dtype(), t.place());
  auto* dense = static_cast<phi::DenseTensor*>(plain.impl().get());
  phi::funcs::TransDataLayoutFromOneDNN(t.layout(), Thread::fetch().get_cur_paddle_data_layout(),
                                        *static_cast<phi::DenseTensor*>(t.impl().get()), dense,
                                        t.place(), false);
  dense->set_strides(phi::DenseTensorMeta::calc_strides(plain.dims()));
  return plain;
}

}  // namespace port
