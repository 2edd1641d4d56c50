"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""

import functools
import sys

import paddle

TENSOR_TYPES = (paddle.Tensor, paddle.static.Variable, paddle.base.libpaddle.pir.Value) + (
    (paddle.pir.OpResult,) if hasattr(paddle.pir, "OpResult") else ()
)


def is_tensor(value):
    return isinstance(value, TENSOR_TYPES)


def is_gpu(x):
    if isinstance(x, paddle.Tensor) and paddle.in_dynamic_mode():
        return x.place.is_gpu_place()
    return paddle.get_device().startswith("gpu")


def gpu_place(index=None):
    if index is None:
        current = paddle.get_device()
        index = int(current.partition(":")[2]) if current.startswith("gpu:") else 0
    return paddle.CUDAPlace(index)


def gpu_available():
    return paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0


def cuda_version():
    return paddle.version.cuda() if paddle.is_compiled_with_cuda() else None


def _method(function, name=None):
    """Marks a helper that replaces a method: other receivers than tensors keep their own."""

    @functools.wraps(function)
    def method(*args, **kwargs):
        if args and not is_tensor(args[0]) and hasattr(args[0], name or function.__name__):
            return getattr(args[0], name or function.__name__)(*args[1:], **kwargs)
        out = kwargs.pop("out", None)
        aliases = {"axis": "dim", "keepdims": "keepdim"}
        kwargs = {aliases.get(key, key): value for key, value in kwargs.items()}
        result = function(*args, **kwargs)
        return result if out is None else _write(out, result)

    method.__name__ = name or function.__name__
    return method


def _type_name(dtype):
    """The name of a type, such as float32, from any of its spellings."""
    if dtype in (float, int, bool):
        return {float: "float64", int: "int64", bool: "bool"}[dtype]
    name = paddle.base.data_feeder.convert_dtype(dtype)
    return "bfloat16" if name == "uint16" else name


def _is_floating(x):
    return "float" in _type_name(x.dtype)


def _cast(x, dtype):
    if dtype is None or _type_name(x.dtype) == _type_name(dtype):
        return x
    # Paddle would keep integers in the graph, and then fail to sum their gradients.
    differentiable = _is_floating(x) and "float" in _type_name(dtype)
    return (x if differentiable or x.stop_gradient else x.detach()).astype(dtype)


def _is_empty(x):
    return 0 in list(x.shape)


def _tracked(x):
    recording = paddle.is_grad_enabled() or not paddle.in_dynamic_mode()
    return recording and is_tensor(x) and not x.stop_gradient


def _write(x, value):
    """Stores ``value`` in ``x``, so that every view of ``x`` shows it."""
    if _is_empty(x):
        return x
    if _is_floating(value) and not _is_floating(x):
        raise TypeError(f"A floating result cannot be stored in a tensor of {_type_name(x.dtype)}.")
    value = _cast(value, x.dtype)
    if not paddle.in_dynamic_mode():
        x[...] = value
        return value
    if _tracked(x) or _tracked(value):
        x[...] = value
    else:
        with paddle.no_grad():
            paddle.assign(
                value.broadcast_to(x.shape) if value.shape != x.shape else value, x.detach()
            )
    return x


def _floating(x):
    return x if _is_floating(x) else _cast(x, paddle.get_default_dtype())


def _real(name):
    """A function that torch computes in floating point, also for integers."""
    function = getattr(paddle, name, None) or getattr(paddle.nn.functional, name)
    return _method(lambda input: input if _is_empty(input) else function(_floating(input)), name)


tanh = _real("tanh")


# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
