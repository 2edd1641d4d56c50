"""Whose a header is. torch's and CUDA's are told by name, since neither need be installed."""

from __future__ import annotations

import re

from porter.model.native import Family, File

_FAMILIES: dict[Family, str] = {
    "torch": r"(torch|ATen|c10|THC?|caffe2|pybind11)/.*|THC\w*\.(cu)?h|Python\.h",
    "cuda": r"(thrust|cub|cuda|crt|nv|nvtx3|cooperative_groups|cccl)/.*"
    r"|(cu(rand|blas|Complex|sparse|solver|fft|dnn|tensor|pti|file)|nccl|npp|optix|sm_\d+_"
    r"|nv(ml|rtc|jpeg|ToolsExt|PTX|Jit)|cuda_(runtime|fp\d|bf16|pipeline|awbarrier|occupancy)"
    r"|cuda[A-Z]|cuda\w*_(?=api|interop|types|stdint))\w*\.h(pp)?|cuda\.h"
    r"|(device|vector|driver|texture|surface)_\w*(types|functions|launch_parameters)\.h(pp)?"
    r"|(cooperative_groups|math_(constants|functions)|(builtin|library)_types|mma|common_functions"
    r"|host_(config|defines)|channel_descriptor)\.h|nvfunctional",
}


class LibraryFile(File):
    """A header of a library that the project carries with it."""


def header_family(name: str) -> Family | None:
    """Whose header it is, for those that porter declares itself. Python counts as torch."""
    return next((family for family, names in _FAMILIES.items() if re.fullmatch(names, name)), None)
