"""The hyperbolic tangent as a CUDA extension."""

import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it.

from . import _ops, _runtime


class Tanh(_runtime.Native):
    @staticmethod
    def apply(x):
        return _ops.tanh(x)


def tanh_op(x):
    """The hyperbolic tangent of each element of a float32 or float64 tensor on the GPU."""
    return Tanh.apply(x)
