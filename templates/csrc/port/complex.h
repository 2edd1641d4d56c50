// Complex numbers with the memory layout of Paddle's, for the host and for kernels.
#pragma once

#include <cmath>

#include "port/macros.h"

namespace port {

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  using value_type = T;
  T real_ = 0, imag_ = 0;

  Complex() = default;
  PORT_HOST_DEVICE constexpr Complex(T real, T imag = 0) : real_(real), imag_(imag) {}
  template <class U>
  PORT_HOST_DEVICE constexpr Complex(const Complex<U>& other) : Complex(other.real_, other.imag_) {}
  template <class Dtype>
  static constexpr Dtype dtype() {
    return sizeof(T) == 4 ? Dtype::COMPLEX64 : Dtype::COMPLEX128;
  }

  PORT_HOST_DEVICE constexpr T real() const { return real_; }
  PORT_HOST_DEVICE constexpr T imag() const { return imag_; }
  PORT_HOST_DEVICE void real(T value) { real_ = value; }
  PORT_HOST_DEVICE void imag(T value) { imag_ = value; }
  PORT_HOST_DEVICE explicit operator bool() const { return real_ || imag_; }
  PORT_HOST_DEVICE Complex operator-() const { return {-real_, -imag_}; }

  PORT_HOST_DEVICE friend Complex operator+(Complex a, Complex b) {
    return {a.real_ + b.real_, a.imag_ + b.imag_};
  }
  PORT_HOST_DEVICE friend Complex operator-(Complex a, Complex b) { return a + -b; }
  PORT_HOST_DEVICE friend Complex operator*(Complex a, Complex b) {
    return {a.real_ * b.real_ - a.imag_ * b.imag_, a.real_ * b.imag_ + a.imag_ * b.real_};
  }
  PORT_HOST_DEVICE friend Complex operator*(Complex a, T b) { return {a.real_ * b, a.imag_ * b}; }
  PORT_HOST_DEVICE friend Complex operator*(T a, Complex b) { return b * a; }
  PORT_HOST_DEVICE friend Complex operator/(Complex a, T b) { return {a.real_ / b, a.imag_ / b}; }
  // The divisor is scaled first, so that its square does not overflow.
  PORT_HOST_DEVICE friend Complex operator/(Complex a, Complex b) {
    if (b.imag_ == 0) return a / b.real_;
    const T scale = std::fmax(std::fabs(b.real_), std::fabs(b.imag_));
    const Complex unit = b / scale;
    const T square = unit.real_ * unit.real_ + unit.imag_ * unit.imag_;
    return a * Complex(unit.real_, -unit.imag_) / square / scale;
  }
  PORT_HOST_DEVICE friend bool operator==(Complex a, Complex b) { return !(a != b); }
  PORT_HOST_DEVICE friend bool operator!=(Complex a, Complex b) {
    return a.real_ != b.real_ || a.imag_ != b.imag_;
  }

  PORT_HOST_DEVICE Complex& operator+=(Complex other) { return *this = *this + other; }
  PORT_HOST_DEVICE Complex& operator-=(Complex other) { return *this = *this - other; }
  PORT_HOST_DEVICE Complex& operator*=(Complex other) { return *this = *this * other; }
  PORT_HOST_DEVICE Complex& operator*=(T other) { return *this = *this * other; }
  PORT_HOST_DEVICE Complex& operator/=(Complex other) { return *this = *this / other; }
};

}  // namespace port

// with: Complex real|imag|abs|arg|norm|conj|exp|log
namespace std {
template <class T>
PORT_HOST_DEVICE T real(const port::Complex<T>& z) { return z.real_; }
template <class T>
PORT_HOST_DEVICE T imag(const port::Complex<T>& z) { return z.imag_; }
template <class T>
PORT_HOST_DEVICE T abs(const port::Complex<T>& z) { return hypot(z.real_, z.imag_); }
template <class T>
PORT_HOST_DEVICE T arg(const port::Complex<T>& z) { return atan2(z.imag_, z.real_); }
template <class T>
PORT_HOST_DEVICE T norm(const port::Complex<T>& z) { return z.real_ * z.real_ + z.imag_ * z.imag_; }
template <class T>
PORT_HOST_DEVICE port::Complex<T> conj(const port::Complex<T>& z) { return {z.real_, -z.imag_}; }
template <class T>
PORT_HOST_DEVICE port::Complex<T> log(const port::Complex<T>& z) { return {log(abs(z)), arg(z)}; }
template <class T>
PORT_HOST_DEVICE port::Complex<T> exp(const port::Complex<T>& z) {
  return exp(z.real_) * port::Complex<T>(cos(z.imag_), sin(z.imag_));
}
}  // namespace std
