// torch's CUDA generator: a seed, and how many of its Philox numbers are used up.
#pragma once

#include <ATen/CPUGeneratorImpl.h>

#include <mutex>
#include <tuple>

#include "torch.h"

namespace at {
inline namespace aten_on_cpu {

struct PhiloxCudaState {
  struct Payload {
    uint64_t val = 0;
    int64_t* ptr = nullptr;
  };
  Payload seed_, offset_;
  uint64_t offset_intragraph_ = 0;
  bool captured_ = false;

  PhiloxCudaState() = default;
  PhiloxCudaState(uint64_t seed, uint64_t offset) : seed_{seed}, offset_{offset} {}
};

// A view of a CPU generator. Its position comes from that one's numbers, so seeding repeats it.
struct CUDAGeneratorImpl : CPUGeneratorImpl {
  std::pair<uint64_t, uint64_t> philox_engine_inputs(uint64_t) {
    return {current_seed(), uint64_t(random()) * 4};
  }
  PhiloxCudaState philox_cuda_state(uint64_t increment) {
    const auto [seed, offset] = philox_engine_inputs(increment);
    return {seed, offset};
  }
};

}  // namespace aten_on_cpu

namespace cuda::detail {
static inline const Generator& getDefaultCUDAGenerator(DeviceIndex = -1) {
  return at::detail::getDefaultCPUGenerator();
}
}  // namespace cuda::detail

namespace cuda::philox {
inline std::tuple<uint64_t, uint64_t> unpack(PhiloxCudaState state) {
  return {state.seed_.val, state.offset_.val};
}
}  // namespace cuda::philox

}  // namespace at
