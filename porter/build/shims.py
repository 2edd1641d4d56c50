"""What lets an old original compile with today's torch, CUDA toolkit and standard library."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from porter.build import builder, staging
from porter.resources import TEMPLATES

_TORCH_HEADERS = ("torch/", "ATen/", "c10/", "THC/", "TH/")
_OLD_CUB = re.compile(
    rb"\bcub::(Sum|Max|Min|Difference|Division|(In)?[Ee]quality|LaneId|CTA_SYNC|WARP_SYNC"
    rb"|(Transform|Counting|Constant)InputIterator|DiscardOutputIterator)\b"
)
_OWN_CUB = re.compile(rb"\bnamespace\s+cub\s*\{")
_OWN_LERP = re.compile(rb"\b(float|double)\s+lerp\s*\(")
_OWN_THC = re.compile(rb"\b(THCCeilDiv|THCRoundUp)\s*\(\w+\s+\w+,\s*\w+\s+\w+\)\s*\{")
_OLD_APIS = {
    "the THC headers": re.compile(rb"#\s*include\s*[<\"]THC/"),
    "dispatch on Tensor.type()": re.compile(rb"AT_DISPATCH\w+\([^\"]*?\.type\(\)\s*,"),
    "AT_CHECK": re.compile(rb"\bAT_CHECK\b"),
    "CHECK_EQ and its kin": re.compile(rb"\bCHECK_(EQ|NE|[LG][TE])\b"),
    "AT_DISPATCH_ALL_TYPES_AND_HALF": re.compile(rb"\bAT_DISPATCH_ALL_TYPES_AND_HALF\b"),
    "the names that cub has dropped": _OLD_CUB,
    "a lerp of its own": _OWN_LERP,
}
# Older standard libraries brought these along with other headers.
_LOST_HEADERS = {
    "algorithm": re.compile(rb"\bstd::((stable_)?sort|find(_if)?|(min|max)_element)\b"),
    "array": re.compile(rb"\bstd::array\b"),
    "functional": re.compile(rb"\bstd::function\b"),
    "limits": re.compile(rb"\bstd::numeric_limits\b"),
    "memory": re.compile(rb"\bstd::((unique|shared)_ptr|make_(unique|shared))\b"),
    "stdexcept": re.compile(rb"\bstd::((runtime|logic)_error|invalid_argument|out_of_range)\b"),
}
_MOVED_HEADERS = {
    "THC/THC.h": ["old_thc.h"],
    "THC/THCGeneral.h": ["old_thc.h"],
    "THC/THCAtomics.cuh": ["old_thc.h"],
    "THC/THCNumerics.cuh": ["old_thc.h"],
    "THC/THCDeviceUtils.cuh": ["old_thc.h", "ATen/cuda/DeviceUtils.cuh"],
    "ATen/CUDAGeneratorImpl.h": ["ATen/cuda/CUDAGeneratorImpl.h"],
}


def notes(sources: Collection[bytes]) -> list[str]:
    old = [name for name, use in _OLD_APIS.items() if any(map(use.search, sources))]
    return [f"The original was given shims for {', '.join(old)}."] if old else []


def flags(root: Path, source: str, include_dirs: Sequence[str]) -> list[str]:
    """The compiler's flags for one of the original's files."""
    names, foreign = builder.included(root, source, include_dirs)
    text = b"\n".join((root / name).read_bytes() for name in sorted(names))
    folder, headers = _folder(), ["old_standard.h"]
    searched = [folder, folder / "own_lerp"] if _OWN_LERP.search(text) else [folder]
    if _OLD_CUB.search(text) and not _OWN_CUB.search(text):
        headers.append("old_cub.h")
    if any(name.startswith(_TORCH_HEADERS) and not _is_stable(name) for name in foreign):
        headers.append("old_aten.h")
    elif not source.endswith(".c"):
        lost = (header for header, use in _LOST_HEADERS.items() if use.search(text))
        headers += [header for header in lost if header not in foreign]
    forced = [word for header in headers for word in ("-include", header)]
    own = (f"-DPORTER_OWN_{name.decode()}" for name in _OWN_THC.findall(text))
    return [*(f"-I{each}" for each in searched), *own, *forced]


def _is_stable(header: str) -> bool:
    """Code for the stable ABI needs no shims, and may forbid the rest of torch's headers."""
    return header.startswith(
        ("torch/csrc/stable/", "torch/headeronly/", "torch/csrc/inductor/aoti_torch/")
    )


def _folder() -> Path:
    files = staging.read_tree(TEMPLATES / "torch_shims")
    for name, headers in _MOVED_HEADERS.items():
        files[name] = "".join(f"#include <{header}>\n" for header in headers).encode()
    return staging.stage(files)
