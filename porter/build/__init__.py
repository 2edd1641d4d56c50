"""Builds an original with torch and its port with Paddle, for a GPU or for the CPU."""

from porter.build.frameworks import Framework, Gpu, Mode, choose_mode, find_gpu, probe
from porter.build.original import build_original
from porter.build.port import build_port
from porter.build.staging import Built, NeedsGpu, has_cuda
from porter.builder import BuildError

__all__ = [
    "BuildError",
    "Built",
    "Framework",
    "Gpu",
    "Mode",
    "NeedsGpu",
    "build_original",
    "build_port",
    "choose_mode",
    "find_gpu",
    "has_cuda",
    "probe",
]
