"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""

import builtins
import functools
import inspect
import sys

import paddle

TENSOR_TYPES = (paddle.Tensor, paddle.static.Variable, paddle.base.libpaddle.pir.Value) + (
    (paddle.pir.OpResult,) if hasattr(paddle.pir, "OpResult") else ()
)


_PADDLE2 = paddle.__version__.startswith("2.")


_TRIED = []  # the call that to_static's default mode is trying on placeholders


def is_tensor(value):
    return isinstance(value, TENSOR_TYPES)


def is_gpu(x):
    if isinstance(x, paddle.Tensor) and paddle.in_dynamic_mode():
        return not x.place.is_cpu_place()  # operators copy pinned memory to the GPU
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


def _is_trial():
    trials = not _PADDLE2 and sys.modules.get("paddle.jit.sot.infer_meta")
    return trials and paddle.static.default_main_program() is trials.VariableCreator().main_program


def whole(function, fits=None):
    """One step of a graph. If that raises, or does not fit the call, it runs eagerly."""
    if _PADDLE2:
        return apart(function)

    @functools.wraps(function)
    def step(*args, **kwargs):
        if paddle.in_dynamic_mode() or _TRIED or not _is_trial():
            return function(*args, **kwargs)
        given = [x for x in paddle.utils.flatten([args, kwargs]) if is_tensor(x)]
        if builtins.any(not x.shape and x.dtype == paddle.int64 for x in given):
            raise TypeError("may be a Python integer")  # to_static tries again with its value
        _TRIED.append(function)
        try:
            result = function(*args, **kwargs)
            if fits is None or fits(given, result):
                return result
        except Exception:
            pass
        finally:
            _TRIED.clear()
        errors = paddle.jit.sot.utils.exceptions
        raise errors.BreakGraphError(errors.ForceBreak(reason_str=function.__name__))

    return paddle.jit.marker.unified(step)


def _are_plain(given, result):
    """Whether a helper gives in a graph what it gives eagerly.

    There a number becomes a tensor, and it is unknown whether a tensor will have elements.
    """
    results = result if type(result) in (list, tuple) else [result]
    tensors = builtins.all(is_tensor(y) and (y.shape or "FLOAT" in y.dtype.name) for y in results)
    return tensors and builtins.all(n > 0 for x in (*given, *results) for n in x.shape)


def apart(function):
    """Runs eagerly, between two graphs."""
    if not _PADDLE2 or sys.version_info < (3, 12):  # otherwise there is no such mode
        from paddle.jit.sot.utils import paddle_api_config as known

        if _PADDLE2:
            known.paddle_api_list.append(function)
        (known.break_graph_set if _PADDLE2 else known.break_graph_functions).add(function)
    return function


def untranslated(function, /, *args, **kwargs):
    """Calls it so that to_static sees nothing of what it runs."""
    translator = paddle.base.core.set_eval_frame(None)
    try:
        return function(*args, **kwargs)
    finally:
        paddle.base.core.set_eval_frame(translator)


def _mark_helpers(steps=()):
    """to_static may follow the tests of types, and so keep a graph whole across an operator."""
    for name, value in list(globals().items()):
        if name in steps:
            globals()[name] = whole(value, _are_plain)
        elif inspect.isfunction(value) and name not in ("is_tensor", "has_type", "is_grad_enabled"):
            apart(value)


# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    paddle.base.core.eval_frame_skip_file_prefix((__file__,))
_mark_helpers()
