#pragma once

namespace cuda_on_cpu {

// Stands in for GPUPlace, whose constructor takes a device's index.
template <typename Place>
struct AnyIndex : Place {
  AnyIndex() = default;
  template <typename Index>
  explicit AnyIndex(const Index&) {}
};

}  // namespace cuda_on_cpu
