"""Calls this package's operators, in eager mode and in static graphs."""

import builtins
import functools
import re
import sys

import paddle
from paddle.base import core
from paddle.base.layer_helper import LayerHelper

from . import _build, _compat

_run = getattr(paddle._C_ops, "_run_custom_op", None) or core.eager._run_custom_op


_eager = paddle.in_dynamic_mode


_has_grad = paddle.is_grad_enabled


def _in_legacy_graph():
    return not _eager() and not paddle.framework.in_pir_mode()


@functools.lru_cache(typed=True)  # graphs have dtypes of another class, and names are slow to get
def _is_whole(dtype):
    return re.match("BOOL|U?INT", dtype.name)


@functools.cache
def _load():
    _compat.untranslated(_build.load_library)


def call(name, inputs, attrs, outputs, *, differentiable=None):
    """Runs an operator, or adds it to the graph being built, and returns its outputs."""
    _load()
    is_direct = _eager() and _has_grad()  # then the operator does what ``operands`` would
    if not is_direct and differentiable is not None:
        inputs = operands(inputs, differentiable)
    if is_direct or not _in_legacy_graph():
        try:
            return _run(name, *inputs.values(), *attrs.values())
        except Exception as error:
            if differentiable is not None:
                operands(inputs)  # names what is no tensor
            raise _as_in_the_original(error) if isinstance(error, RuntimeError) else error from None
    helper = LayerHelper(name)
    results = {output: helper.create_variable(dtype="float32") for output in outputs}
    helper.append_op(type=name, inputs=inputs, outputs=results, attrs=attrs)
    if core.has_grad_op_maker(name):
        return list(results.values())
    for result in results.values():
        result.stop_gradient = True
    # Paddle 2 asks for the gradient operator of whatever makes a model's output, constant or not.
    return [result.detach() for result in results.values()]


def _as_in_the_original(error):
    """A message from C++ starts with its exception's name. Paddle's own failures are OSErrors."""
    text = re.sub(r"^\(PreconditionNotMet\) | \(at \S+\)$", "", str(error).strip())
    named = re.match(r"\((\w+Error)\) ", text)
    kind = getattr(builtins, named[1], RuntimeError) if named else RuntimeError
    bases = (kind,) if issubclass(kind, OSError) else (kind, OSError)
    return type(kind.__name__, bases, {})(text[named.end() :] if named else text)


def operands(inputs, differentiable=()):
    """An input without a gradient is detached, or Paddle would drop those of its sources."""
    prepared, trained = dict(inputs), () if _eager() and not _has_grad() else differentiable
    for name, value in inputs.items():
        if not hasattr(value, "stop_gradient"):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}") from None
        if not value.stop_gradient and (name not in trained or _is_whole(value.dtype)):
            prepared[name] = value.detach()
    if _in_legacy_graph() and not all(prepared[name].stop_gradient for name in differentiable):
        for name in differentiable:  # Paddle 2 builds a gradient operator only with every output
            if prepared[name].stop_gradient:
                prepared[name] = paddle.assign(prepared[name])
                prepared[name].stop_gradient = False
    return prepared


class _Sealed(type):
    def __init__(cls, name, bases, members):
        if any(base.__bases__ != (object,) for base in bases):
            for member in members:
                cls._refuse(member)

    def __setattr__(cls, name, value):
        cls._refuse(name)
        super().__setattr__(name, value)

    def _refuse(cls, member):
        if member in ("forward", "backward", "setup_context"):
            raise TypeError(
                f"{cls.__name__} runs as a native operator, whose {member} cannot be replaced. "
                "Convert with --autograd pylayer."
            )


class Native(metaclass=_Sealed):
    """An autograd function whose forward and backward are an operator."""


# These functions build graphs themselves; to_static must not rewrite them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    _files = __file__, __file__.rpartition("_")[0] + "_ops.py"
    paddle.base.core.eval_frame_skip_file_prefix(_files)
