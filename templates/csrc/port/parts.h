// Complex tensors and their parts. Views of the parts share the memory, as in torch.
#pragma once

#include "port/elementwise.h"

namespace port {

inline paddle::Tensor view_as_real(const paddle::Tensor& t) {
  PD_CHECK(port::is_complex(t.dtype()), "expected a complex tensor, but got one of ", t.dtype());
  return port::view_dtype(port::unsqueeze(t, -1), port::real_type(t.dtype()));
}

inline paddle::Tensor view_as_complex(const paddle::Tensor& t) {
  const auto dtype = port::complex_type(t.dtype());
  PD_CHECK(port::real_type(dtype) == t.dtype() && port::size(t, -1) == 2,
           "view_as_complex takes pairs of floats or doubles");
  return port::select(port::view_dtype(t, dtype), -1, 0);
}

inline paddle::Tensor real(const paddle::Tensor& t) {
  return port::is_complex(t.dtype()) ? port::select(port::view_as_real(t), -1, 0) : t;
}

inline paddle::Tensor imag(const paddle::Tensor& t) {
  return port::select(port::view_as_real(t), -1, 1);
}

inline paddle::Tensor complex(const paddle::Tensor& real, const paddle::Tensor& imag) {
  const auto sizes = port::broadcast(real.shape(), imag.shape());
  return port::view_as_complex(
      port::stack({port::expand(real, sizes), port::expand(imag, sizes)}, -1));
}

inline paddle::Tensor conj_physical(const paddle::Tensor& t) {
  if (!port::is_complex(t.dtype())) return t;
  return port::complex(port::real(t), port::neg(port::imag(t)));
}

}  // namespace port
