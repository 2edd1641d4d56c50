"""Turns a PyTorch C++/CUDA extension into a native PaddlePaddle operator, and proves parity."""

from porter.api import convert, inspect
from porter.build.loading import load
from porter.diagnostics import PorterError
from porter.model.manifest import Conversion
from porter.verify.api import verify
from porter.verify.case import Case, Made, Named
from porter.verify.report import Report

__version__ = "0.1.0"
__all__ = [
    "Case",
    "Conversion",
    "Made",
    "Named",
    "PorterError",
    "Report",
    "convert",
    "inspect",
    "load",
    "verify",
]
