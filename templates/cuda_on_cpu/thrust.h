// thrust's policy for CUDA, as another name for its host back end.
#pragma once

#include <thrust/execution_policy.h>

#include "cuda.h"

namespace cuda_on_cpu {

struct Policy : thrust::device_execution_policy<Policy> {
  Policy on(cudaStream_t) const { return {}; }
  template <typename Allocator>
  Policy operator()(Allocator&&) const {
    return {};
  }
};

}  // namespace cuda_on_cpu

THRUST_NAMESPACE_BEGIN
namespace cuda {
constexpr ::cuda_on_cpu::Policy par{}, par_nosync{};
}
THRUST_NAMESPACE_END
