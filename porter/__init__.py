"""Turns a PyTorch C++/CUDA extension into a native PaddlePaddle operator, and proves parity."""

from porter.conversion import Conversion, convert, inspect
from porter.diagnostics import PorterError
from porter.loading import load
from porter.verify import Case, Report, verify

__version__ = "0.1.0"
__all__ = ["Case", "Conversion", "PorterError", "Report", "convert", "inspect", "load", "verify"]
