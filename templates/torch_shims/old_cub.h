// The names that cub dropped in its version 3, which comes with CUDA 13.
#pragma once

#ifdef __NVCC__
#include <cub/version.cuh>

#if CUB_VERSION >= 300000
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/util_namespace.cuh>
#include <cuda/functional>
#include <cuda/ptx>
#include <cuda/std/functional>

CUB_NAMESPACE_BEGIN

using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;

template <typename Value, typename Operation, typename Iterator, typename = ptrdiff_t>
using TransformInputIterator = ::thrust::transform_iterator<Operation, Iterator, Value, Value>;
template <typename Value, typename = ptrdiff_t>
using CountingInputIterator = ::thrust::counting_iterator<Value>;
template <typename Value, typename = ptrdiff_t>
using ConstantInputIterator = ::thrust::constant_iterator<Value>;
template <typename = ptrdiff_t>
using DiscardOutputIterator = ::thrust::discard_iterator<>;

__device__ inline unsigned LaneId() { return ::cuda::ptx::get_sreg_laneid(); }
__device__ inline void CTA_SYNC() { __syncthreads(); }
__device__ inline void WARP_SYNC(unsigned members) { __syncwarp(members); }

CUB_NAMESPACE_END
#endif
#endif
