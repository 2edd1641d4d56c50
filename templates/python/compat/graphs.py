"""What to_static may do with a function in its default mode, which translates bytecode.

That mode fails inside many of these functions. So each is either one step of its graph, or runs
eagerly between two graphs.
"""

import builtins
import functools
import inspect
import sys

import paddle

from .core import _PADDLE2, _TRIED, is_tensor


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
        given = [x for x in paddle.utils.flatten([args, kwargs]) if isinstance(x, paddle.pir.Value)]
        if [x for x in given if not x.shape and x.dtype == paddle.int64]:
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
