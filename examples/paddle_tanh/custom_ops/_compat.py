"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""

import functools
import sys

import paddle

_PADDLE2 = paddle.__version__.startswith("2.")


_TRIED = []  # the call that to_static's default mode is trying on placeholders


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


# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    paddle.base.core.eval_frame_skip_file_prefix((__file__,))
