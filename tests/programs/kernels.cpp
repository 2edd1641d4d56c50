#include <torch/extension.h>

using torch::Tensor;

Tensor scale(Tensor x, double factor) {
  auto in = x.contiguous();
  auto out = torch::empty_like(in);
  for (int64_t i = 0; i < in.numel(); ++i) out.data_ptr<float>()[i] = in.data_ptr<float>()[i] * factor;
  return out;
}

// Reads memory in order, so it tells a transposed tensor from a dense one.
Tensor ramp(Tensor x, int64_t step) {
  TORCH_CHECK(x.is_contiguous(), "x must be contiguous");
  auto out = torch::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) out.data_ptr<float>()[i] = x.data_ptr<float>()[i] + i * step;
  return out;
}

// Adds each element to the next, so it shows whether the two tensors are one.
void carry(Tensor from, Tensor to) {
  TORCH_CHECK(from.is_contiguous() && to.is_contiguous(), "the tensors must be contiguous");
  TORCH_CHECK(from.numel() == to.numel(), "the tensors must be of one size");
  for (int64_t i = 1; i < to.numel(); ++i) to.data_ptr<float>()[i] += from.data_ptr<float>()[i - 1];
}

Tensor halve_in_place(Tensor x) {
  auto rows = x.accessor<float, 2>();
  for (int64_t i = 0; i < x.size(0); ++i) {
    for (int64_t j = 0; j < x.size(1); ++j) rows[i][j] /= 2;
  }
  return x;
}

Tensor same(Tensor x) { return x; }

Tensor first_column(Tensor x, int64_t row_stride) {
  auto out = torch::empty({x.size(0), 1}, x.options());
  for (int64_t i = 0; i < x.size(0); ++i) out.data_ptr<float>()[i] = x.data_ptr<float>()[i * row_stride];
  return out;
}

Tensor blend(Tensor x, c10::optional<Tensor> other, bool negate) {
  at::NoGradGuard no_grad;
  auto out = other.has_value() ? x + other.value() : x.clone();
  return negate ? -out : out;
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("scale", &scale);
  m.def("ramp", &ramp);
  m.def("carry", &carry);
  m.def("halve_in_place", &halve_in_place);
  m.def("same", &same);
  m.def("first_column", &first_column);
  m.def("blend", &blend);
}
