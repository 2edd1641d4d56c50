"""The cost of running a CUDA kernel on the CPU, against the same arithmetic as a plain loop."""

from __future__ import annotations

import ctypes
import statistics
import timeit
from collections.abc import Iterator

import numpy as np

from benchmarks.measure import Row
from porter.build import builder, emulation, staging
from porter.build.tokens import Tokens

_SOURCE = b"""
#define EXPORTED extern "C" __attribute__((visibility("default")))
__global__ void kernel(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = ARITHMETIC;
}
EXPORTED void launched(const float* x, float* y, int n) { kernel<<<n / 256, 256>>>(x, y, n); }
EXPORTED void looped(const float* x, float* y, int n) {
  for (int i = 0; i < n; ++i) y[i] = ARITHMETIC;
}
"""


def _compiled(arithmetic: str) -> ctypes.CDLL:
    tokens = Tokens(_SOURCE.replace(b"ARITHMETIC", arithmetic.encode()))
    emulation.rewrite_kernels(tokens)
    root = staging.stage({"kernel.cu": tokens.render()})
    flags = emulation.unit_flags(root, "kernel.cu", (), ())
    unit = builder.Unit("kernel.cu", (*emulation.host_command(["-std=c++17"]), *flags))
    objects = builder.compile_units(root, [unit], "", lambda _: ())
    return ctypes.CDLL(str(builder.link([*objects, emulation.runtime_object()], [])))


def kernels() -> Iterator[Row]:
    x = np.random.default_rng(0).standard_normal(1 << 22, dtype="float32")
    y = np.empty_like(x)

    def milliseconds(function: ctypes._NamedFuncPointer) -> float:
        times = timeit.repeat(lambda: function(x.ctypes, y.ctypes, x.size), number=1, repeat=9)
        return statistics.median(times) * 1000

    for arithmetic in ("tanhf(x[i])", "2 * x[i] + 1"):
        library = _compiled(arithmetic)
        times = milliseconds(library.launched), milliseconds(library.looped)
        yield Row(f"A kernel of `{arithmetic}` on the CPU", *times, 2, "ms")
