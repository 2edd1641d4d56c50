// CUDA for a host compiler: takes the place of the toolkit's headers.
#pragma once

#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CUDA_VERSION 12000
#define __DRIVER_TYPES_H__  // error-checking macros ask for this
#define __host__
#define __device__
#define __global__
#define __shared__ static  // for libraries' headers; a project's own are rewritten
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(n)
#define __builtin_assume(condition) void()
#define __builtin_align__ __align__
#define __align__(n) __attribute__((aligned(n)))

#include "atomics.h"
#include "beyond.h"
#include "half_math.h"
#include "launch.h"
#include "runtime.h"
#include "vectors.h"
#include "warp.h"

// Host files may define these names themselves.
#ifdef CUDA_ON_CPU_CUDACC
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#include "bits.h"
#include "intrinsics.h"
#include "torch_macros.h"
#endif
