// Tried first in place of torch's umbrella headers, whose neural-network, data and JIT parts take
// most of a file's compile time. A file that needs those is compiled again with the real headers.
#pragma once

#include <ATen/Parallel.h>
#include <torch/library.h>
#include <torch/types.h>
#include <torch/version.h>

#include <iostream>

#ifdef PORTER_USES_PYBIND
#include <torch/csrc/utils/pybind.h>
#endif

#ifdef PORTER_USES_AUTOGRAD
#include <torch/csrc/autograd/custom_function.h>
#include <torch/csrc/autograd/grad_mode.h>
#include <torch/utils.h>
#endif

#ifdef PORTER_USES_REGISTRY
#include <ATen/core/op_registration/op_registration.h>
#endif
