// What an operator does to its results before Paddle gets them.
#pragma once

#include <cstdlib>

#include "port/copy.h"
#include "port/reduce.h"

namespace port {

// `t` as an operator's output: dense, from the start of its memory, and sharing none with `inputs`.
inline paddle::Tensor output(const paddle::Tensor& t,
                             const std::vector<paddle::Tensor>& inputs = {}) {
  PD_CHECK(t.defined(), "the operator's result is an undefined tensor");
  if (t.numel() == 0) return port::empty(t.shape(), port::options(t));
  const phi::DenseTensor& dense = port::storage(t);
  bool fresh = dense.meta().offset == 0 && port::is_contiguous(t);
  for (const auto& input : inputs) {
    fresh = fresh && !(input.defined() && dense.IsSharedWith(port::storage(input)));
  }
  return fresh ? port::dense(t) : port::clone(t, MemoryFormat::Contiguous);
}

// `g` as the gradient of `input`: zeros if undefined, else summed over broadcast axes and cast.
inline paddle::Tensor gradient(const paddle::Tensor& g, const paddle::Tensor& input) {
  if (!g.defined()) return port::new_zeros(input, input.shape());
  return port::convert(port::sum_to_size(g, input.shape()), input.dtype());
}

// Reads a double that travelled as a hexadecimal string, since an attribute would round it.
inline double exact(const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  PD_CHECK(!text.empty() && *end == '\0', "'", text, "' is not a number");
  return value;
}

}  // namespace port
