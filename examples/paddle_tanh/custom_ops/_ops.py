"""One function for each operator in csrc/port_ops.cc."""

from . import _compat, _runtime


@_compat.whole
def tanh(x):
    """The operator for Tanh."""
    [y] = _runtime.call("custom_ops_tanh_op", {"x": x}, {}, ["y"], differentiable=["x"])
    return y
