// CUDA's four modes of rounding, by the endings of its intrinsics.
#pragma once

#include <fenv.h>
#include <math.h>

#include <limits>

namespace cuda_on_cpu {

template <int kMode>
struct Rounding {
  // The barriers keep the compiler from moving the arithmetic out of the mode.
  template <typename Compute>
  static auto of(Compute compute) {
    if (kMode == FE_TONEAREST) return compute();
    fesetround(kMode);
    asm volatile("" : : "r"(&compute) : "memory");
    auto result = compute();
    asm volatile("" : : "r"(&result) : "memory");
    fesetround(FE_TONEAREST);
    return result;
  }

  // Saturates, and takes NaN for 0.
  template <typename T>
  static T whole(double a) {
    using Limits = std::numeric_limits<T>;
    a = kMode == FE_TONEAREST ? rint(a) : falls(a) ? floor(a) : ceil(a);
    return a != a               ? 0
           : a <= Limits::min() ? Limits::min()
           : a >= Limits::max() ? Limits::max()
                                : T(a);
  }

  // To a 16-bit float: the nearest one, or its neighbour if that lies on the wrong side.
  template <typename T>
  static T narrow(double a) {
    T nearest = a;
    const double found = float(nearest);
    if (kMode != FE_TONEAREST && (falls(a) ? found > a : found < a)) {
      nearest.bits += fabs(found) > fabs(a) ? -1 : 1;
    }
    return nearest;
  }

  static bool falls(double a) { return kMode == FE_DOWNWARD || (kMode == FE_TOWARDZERO && a > 0); }
};

constexpr Rounding<FE_TONEAREST> rn{};
constexpr Rounding<FE_TOWARDZERO> rz{};
constexpr Rounding<FE_DOWNWARD> rd{};
constexpr Rounding<FE_UPWARD> ru{};

}  // namespace cuda_on_cpu
