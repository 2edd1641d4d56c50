"""The headers that take the place of the CUDA toolkit's, and of torch's CUDA headers."""

from __future__ import annotations

import contextlib
import fnmatch
import functools
import re
import site
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from porter.build import builder
from porter.build.builder import BuildError, Unit
from porter.build.staging import read_tree, stage
from porter.resources import TEMPLATES

CCCL_PACKAGE = "nvidia-cuda-cccl-cu12"
# By the file of ``templates/cuda_on_cpu`` that serves for them.
_HEADERS = {
    "cuda.h": (
        *("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "cuda_fp16.h", "cuda_bf16.h"),
        *("device_functions.h", "device_launch_parameters.h", "device_atomic_functions.h"),
        *("driver_types.h", "vector_types.h", "vector_functions.h", "builtin_types.h"),
        *("math_constants.h", "math_functions.h", "device_types.h", "library_types.h"),
        *("cuda_profiler_api.h", "cuda_device_runtime_api.h", "host_defines.h", "crt/*"),
        *("sm_[0-9][0-9]_*.h", "cuda_fp16.hpp", "cuda_bf16.hpp"),
        # Often included and never used. A statement that does use them needs a GPU.
        *("mma.h", "cudaTypedefs.h", "cuda_texture_types.h", "texture_*s.h", "surface_*s.h"),
        *("cusparse*.h", "cusolver*.h", "cufft*.h", "cudnn*.h", "nvrtc.h"),
    ),
    "fp8.h": ("cuda_fp8.h",),
    "complex_pairs.h": ("cuComplex.h",),
    "pipeline.h": ("cuda_pipeline.h", "cuda_pipeline_primitives.h"),
    "barrier.h": ("cuda/barrier", "cuda/pipeline"),
    "groups.h": ("cooperative_groups.h", "cooperative_groups/*"),
    "cub.h": ("cub/*", "ATen/cuda/cub*"),
    "thrust.h": ("thrust/system/cuda/execution_policy.h",),
    "cublas.h": ("cublas.h", "cublas_v2.h", "cublas_api.h", "cublasLt.h"),
    "curand.h": ("curand.h", "curand_kernel.h", "curand_*.h"),
    "torch.h": (
        *(f"ATen/cuda/CUDA{name}.h" for name in ("Context", "ContextLight", "Utils", "Event")),
        *(f"c10/cuda/CUDA{name}.h" for name in ("Guard", "Stream", "Exception", "Functions")),
        *(f"c10/cuda/CUDA{name}.h" for name in ("Macros", "MathCompat", "CachingAllocator")),
        *("ATen/cuda/Exceptions.h", "ATen/cuda/CUDADataType.h", "ATen/cuda/ThrustAllocator.h"),
        *("ATen/cuda/ATenCUDAGeneral.h", "ATen/cuda/CUDATensorMethods.cuh", "c10/cuda/CUDAEvent.h"),
    ),
    "torch_atomics.h": (
        *("ATen/cuda/Atomic.cuh", "ATen/cuda/CUDAApplyUtils.cuh"),
        "ATen/native/cuda/KernelUtils.cuh",
    ),
    "torch_warp.h": ("ATen/cuda/DeviceUtils.cuh",),
    "torch_blas.h": ("ATen/cuda/CUDABlas.h",),
    "torch_random.h": (
        *("ATen/cuda/CUDAGeneratorImpl.h", "ATen/cuda/CUDAGraphsUtils.cuh"),
        *("ATen/cuda/PhiloxCudaState.h", "ATen/cuda/PhiloxUtils.cuh"),
        "ATen/cuda/detail/UnpackRaw.cuh",
    ),
}
# On a GPU these come along with other headers, so code uses them without asking.
_IMPLIED = {
    re.compile(rb"\bthrust::cuda::par"): "cuda_on_cpu/thrust.h",
    re.compile(rb"\bthrust::complex\b"): "thrust/complex.h",
    re.compile(rb"\bthrust::(make_)?(pair|tuple)\b"): "thrust/tuple.h",
    re.compile(rb"\bthrust::(device|host|seq)\b"): "thrust/execution_policy.h",
    re.compile(rb"\bthrust::device_p(tr|ointer_cast)\b"): "thrust/device_ptr.h",
    **{
        re.compile(rf"\bthrust::{name}\b".encode()): f"thrust/{name}.h"
        for name in ("device_vector", "sequence", "sort")
    },
    **{
        re.compile(rf"\bthrust::(make_)?{kind}_iterator\b".encode()): (
            f"thrust/iterator/{kind}_iterator.h"
        )
        for kind in ("counting", "constant", "discard", "reverse", "transform", "zip")
    },
    re.compile(rb"\bcuda::(maximum|minimum|std::(plus|equal_to))\b"): "cuda/functional",
    re.compile(rb"\bcuda::std::numeric_limits\b"): "cuda/std/limits",
}
_CCCL_USE = re.compile(
    rb"\bthrust[:/]|ATen/native/cuda/|\bcuda::(std|m..imum)\b|[<\"]cuda/[\w/]+[>\"]"
)
_CCCL_FLAGS = (
    "-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP",
    "-DCCCL_DISABLE_FP16_SUPPORT",
    "-DCCCL_DISABLE_BF16_SUPPORT",
    "-DCCCL_DISABLE_NVFP8_SUPPORT",
)


def _forwarding(names: Iterable[str]) -> dict[str, bytes]:
    """A file for each of the names that the runtime serves."""
    return {
        name: f"#include <cuda_on_cpu/{own}>\n".encode()
        for name in names
        for own, patterns in _HEADERS.items()
        if ".." not in name and any(fnmatch.fnmatchcase(name, each) for each in patterns)
    }


@functools.cache
def _files() -> dict[str, bytes]:
    own = read_tree(TEMPLATES / "cuda_on_cpu")
    helper = (TEMPLATES / "csrc/port/onednn.h").read_bytes()
    own["onednn.h"] = helper.replace(b'#include "port/core.h"', b"")
    names = [name for patterns in _HEADERS.values() for name in patterns if "*" not in name]
    return {f"cuda_on_cpu/{name}": text for name, text in own.items()} | _forwarding(names)


def runtime_folder() -> Path:
    """Goes first on the include path."""
    return stage(_files())


def runtime_object() -> Path:
    command = (*builder.compiler(), "-std=c++17", "-fPIC", "-O2", "-w", "-fcf-protection=none")
    unit = Unit("cuda_on_cpu/runtime.cc", command)
    return builder.compile_unit(runtime_folder(), unit, "", lambda _: ())


@functools.cache
def cccl_folder() -> Path | None:
    """NVIDIA's thrust and ``cuda/std``, where they lie apart from the rest of a toolkit."""
    places = ("nvidia/cuda_cccl/include", "nvidia/cu13/include/cccl")
    folders = [
        Path(base, place) for place in places for base in (*site.getsitepackages(), *sys.path)
    ]
    with contextlib.suppress(BuildError):
        folders.append(builder.cuda_home() / "include/cccl")
    return next((each.absolute() for each in folders if (each / "thrust").is_dir()), None)


def include_flags(text: bytes, foreign: Collection[str], is_device: bool) -> list[str]:
    """For a unit, given all its own text and the headers that it wants from elsewhere."""
    served, uses_cccl = _forwarding(foreign), bool(_CCCL_USE.search(text))
    if not (is_device or served or uses_cccl or any(re.search("cuda|THC", n) for n in foreign)):
        return []
    flags = [f"-I{runtime_folder()}", *["-include", "cuda_on_cpu/cuda.h"] * is_device]
    if b"cuda_on_cpu::ptx" in text:
        flags += ["-include", "cuda_on_cpu/ptx.h"]
    if served.keys() - _files().keys():
        flags.append(f"-I{stage(served)}")
    if uses_cccl and (folder := cccl_folder()):
        flags += [*_CCCL_FLAGS, "-isystem", str(folder)]
        for use, header in _IMPLIED.items():
            flags += ["-include", header] * bool(use.search(text))
    return flags
