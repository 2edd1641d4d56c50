// Random tensors, drawn from Paddle's generator.
#pragma once

#include "port/elementwise.h"

namespace port {

inline paddle::Tensor rand(const Ints& size, const Options& options = {}) {
  if (port::product(size) == 0) return port::empty(size, options);
  const auto dtype = options.dtype(), wide = port::wide_type(dtype);
  // The largest number must stay below 1 when it is rounded to 16 bits.
  const float end = dtype == wide ? 1 : dtype == paddle::DataType::FLOAT16 ? 0x1.ffcp-1 : 0x1.fep-1;
  return port::convert(paddle::experimental::uniform(std::vector<int64_t>(size), wide, 0.0f, end, 0,
                                                     options.device()),
                       dtype);
}

inline paddle::Tensor randn(const Ints& size, const Options& options = {}) {
  if (port::product(size) == 0) return port::empty(size, options);
  const auto wide = port::wide_type(options.dtype());
  return port::convert(paddle::experimental::gaussian(std::vector<int64_t>(size), 0.0f, 1.0f, 0,
                                                      wide, options.device()),
                       options);
}

inline paddle::Tensor rand_like(const paddle::Tensor& t, const Options& options = {}) {
  return port::rand(t.shape(), options.over(port::options(t)));
}

inline paddle::Tensor randn_like(const paddle::Tensor& t, const Options& options = {}) {
  return port::randn(t.shape(), options.over(port::options(t)));
}

inline paddle::Tensor randperm(int64_t n, const Options& options = {}) {
  const Options wanted = options.over(paddle::DataType::INT64);
  if (n == 0) return port::empty(0, wanted);
  return paddle::experimental::randperm(n, wanted.dtype(), wanted.device());
}

inline paddle::Tensor bernoulli(const paddle::Tensor& t, const Operand& p) {
  return port::convert(port::lt(port::rand(t.shape(), t.place()), p), t.dtype());
}
inline paddle::Tensor bernoulli(const paddle::Tensor& t) { return port::bernoulli(t, t); }

inline paddle::Tensor randint(int64_t low, int64_t high, const Ints& size,
                              const Options& options = {}) {
  const Options wanted = options.over(paddle::DataType::INT64);
  PD_CHECK(low < high, "randint's range is empty");
  if (port::product(size) == 0) return port::empty(size, wanted);
  const auto below = [&](int64_t end) {
    return paddle::experimental::randint(0, end, std::vector<int64_t>(size),
                                         paddle::DataType::INT64, wanted.device());
  };
  const uint64_t span = uint64_t(high) - uint64_t(low);
  if (span <= INT32_MAX) return port::convert(port::add(below(span), low), wanted);
  PD_CHECK(span <= INT64_MAX, "randint's range is too wide");
  auto bits = below(1 << 21);  // Paddle draws 32-bit numbers
  for (int i = 0; i < 2; ++i) bits = port::add(below(1 << 21), bits, 1 << 21);
  return port::convert(port::add(port::remainder(bits, span), low), wanted);
}

inline paddle::Tensor multinomial(const paddle::Tensor& t, int64_t num_samples,
                                  bool replacement = false) {
  return paddle::experimental::multinomial(port::widen(t), num_samples, replacement);
}

inline paddle::Tensor uniform_(const paddle::Tensor& t, double from = 0, double to = 1) {
  return port::copy_(t, port::add(from, port::rand_like(t), to - from));
}

inline paddle::Tensor normal_(const paddle::Tensor& t, double mean = 0, double deviation = 1) {
  return port::copy_(t, port::add(mean, port::randn_like(t), deviation));
}

inline paddle::Tensor bernoulli_(const paddle::Tensor& t, double p = 0.5) {
  return port::copy_(t, port::bernoulli(t, p));
}

inline paddle::Tensor random_(const paddle::Tensor& t, int64_t from, int64_t to) {
  return port::copy_(t, port::randint(from, to, t.shape(), t.place()));
}

}  // namespace port
