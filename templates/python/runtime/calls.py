"""Calls an operator, in eager mode or in a static graph."""

import builtins
import functools
import re

import paddle
from paddle.base import core
from paddle.base.layer_helper import LayerHelper

from . import _build, _compat

_run = getattr(paddle._C_ops, "_run_custom_op", None) or core.eager._run_custom_op


_eager = paddle.in_dynamic_mode
_has_grad = paddle.is_grad_enabled


def _in_legacy_graph():
    return not _eager() and not paddle.framework.in_pir_mode()


def _is_tensor(value):
    return hasattr(value, "stop_gradient")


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


def with_placeholders(inputs, optional):
    """Static graphs cannot differentiate an operator that is given None."""
    return {**inputs, **{name: paddle.empty([1]) for name in optional if inputs[name] is None}}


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


def listed_operands(inputs, differentiable=()):
    """As ``operands``, where some inputs are lists. Those have no gradient."""
    lists = {k: [each.detach() for each in v] for k, v in inputs.items() if k.endswith("@VECTOR")}
    single = {name: value for name, value in inputs.items() if name not in lists}
    return {**inputs, **operands(single, differentiable), **lists}


def unmerged(inputs):
    """For an operator that draws random numbers. Paddle 3 makes one call of two equal ones."""
    if _eager() or _in_legacy_graph():
        return inputs
    name, value = next(iter(inputs.items()))
    first, *others = value if isinstance(value, list) else [value]
    constant = first if first.stop_gradient else paddle.zeros([], first.dtype)
    written = paddle._C_ops.assign_out_(constant, paddle.assign(constant))  # a write is not merged
    first = written if first.stop_gradient else first + written
    return {**inputs, name: [first, *others] if isinstance(value, list) else first}


def constant(*outputs):
    for tensor in outputs:
        tensor.stop_gradient = True


def finish(*outputs):
    """Takes the outputs that hold integers in this call out of the graph."""
    for tensor in outputs:
        if _is_whole(tensor.dtype):
            tensor.stop_gradient = True


def needs_grad(tensor):
    return tensor is not None and not tensor.stop_gradient


def keep(done):
    """A graph drops an operator whose result nothing reads, and with it its checks."""
    if not _eager():
        paddle.static.nn.control_flow.Assert(done.astype("bool"))


def require_eager(name):
    if not _eager():
        raise NotImplementedError(
            f"{name} is called for its side effect, which a graph would drop. Call it outside the "
            "graph, or use to_static without full_graph=True."
        )
