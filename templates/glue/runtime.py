"""Calls this package's operators, in eager mode and in static graphs."""

import builtins
import ctypes
import functools
import numbers
import operator
import re
import sys
import warnings

import paddle
from paddle.base import core
from paddle.base.layer_helper import LayerHelper

from . import _build

# These functions build graphs themselves; to_static must not rewrite them.
paddle.jit.ignore_module([sys.modules[__name__]])

_run = getattr(paddle._C_ops, "_run_custom_op", None) or core.eager._run_custom_op
_eager = paddle.in_dynamic_mode
_FLOATS = (paddle.float32, paddle.float16, paddle.bfloat16, paddle.float64)
_FLOAT_NAMES = {"FP16", "BF16", "FP32", "FP64", "FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"}


def _in_legacy_graph():
    return not _eager() and not paddle.framework.in_pir_mode()


def _is_tensor(value):
    return hasattr(value, "stop_gradient")


def _is_floating(tensor):
    dtype = tensor.dtype  # graphs have dtypes of another class, and names are slow to get
    return dtype in _FLOATS or dtype.name in _FLOAT_NAMES


def in_autocast():
    tracer = paddle.base.framework._dygraph_tracer()
    return tracer is not None and tracer._amp_level != core.AmpLevel.O0


def call(name, inputs, attrs, outputs):
    """Runs an operator, or adds it to the graph being built, and returns its outputs."""
    _build.load_library()
    if _eager() or not _in_legacy_graph():
        try:
            return _run(name, *inputs.values(), *attrs.values())
        except RuntimeError as error:
            raise _as_in_the_original(error) from None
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


def operands(inputs, differentiable=(), optional=(), amp_dtype=None):
    """Prepares an operator's inputs.

    An input that gets no gradient is detached, or Paddle would drop the gradients of the tensors
    that it came from. A placeholder stands in for None, which static graphs cannot differentiate.
    """
    cast = amp_dtype is not None and in_autocast()
    prepared = {}
    for name, value in inputs.items():
        if value is None and name in optional:
            value = paddle.empty([1])
        elif name.endswith("@VECTOR"):
            value = [member.detach() for member in value]
        elif not _is_tensor(value):
            raise TypeError(f"{name} must be a tensor, not {type(value).__name__}")
        elif not value.stop_gradient and not (name in differentiable and _is_floating(value)):
            value = value.detach()
        if cast and _is_floating(value):
            value = value.astype(amp_dtype)
        prepared[name] = value
    if _eager() or not _in_legacy_graph():
        return prepared
    if not all(prepared[name].stop_gradient for name in differentiable):
        for name in differentiable:  # Paddle 2 builds a gradient operator only with every output
            if prepared[name].stop_gradient:
                prepared[name] = paddle.assign(prepared[name])
                prepared[name].stop_gradient = False
    return prepared


def finish(constant=(), differentiable=()):
    """Takes the outputs that have no gradient out of the graph."""
    for tensor in constant:
        tensor.stop_gradient = True
    for tensor in differentiable:
        if not _is_floating(tensor):
            tensor.stop_gradient = True


def needs_grad(tensor):
    return tensor is not None and not tensor.stop_gradient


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


class shortcut:
    """An ``apply`` that calls an operator. It serves one class, with the methods that it had."""

    def __init__(self, apply):
        self.apply = apply

    def __call__(self, *args, **kwargs):  # to_static decorates its own version of it again
        return self.apply(*args, **kwargs)

    def __set_name__(self, owner, name):
        self.owner, self.methods = owner, (owner.forward, owner.backward)

    def __get__(self, instance, owner):
        if owner is self.owner and (owner.forward, owner.backward) == self.methods:
            return self.apply
        return super(self.owner, owner).apply


def holds(module, name, value):
    """Whether a global of this package has the value that an operator was made with."""
    return _equal(getattr(sys.modules.get(__package__ + module), name, ...), value)


def _equal(found, value):
    if value is ...:  # a function
        return callable(found)
    if not isinstance(found, type(value)) or isinstance(found, bool) != isinstance(value, bool):
        return False
    if isinstance(value, dict):
        return _equal(list(found.items()), list(value.items()))
    if isinstance(value, (list, tuple)):
        return len(found) == len(value) and all(map(_equal, found, value))
    return found == value


def watch(outputs, module, name, value):
    """Stops a backward pass that would compute with a global's earlier value."""

    def check(gradient):
        if not holds(module, name, value):
            message = f"{name} changed between forward and backward; use --autograd pylayer."
            warnings.warn(message, stacklevel=2)  # Paddle drops the text of a hook's exception
            raise RuntimeError(message)

    for output in outputs:
        if _eager() and not output.stop_gradient:
            output.register_hook(check)


def are_dense(*tensors):
    return not _eager() or all(x.is_contiguous() for x in tensors if _is_tensor(x))


def _constant(value):
    if _is_tensor(value) and not _eager():
        raise TypeError(
            "A size that is known only at run time cannot be an operator's attribute. "
            "Give that dimension a fixed size in the InputSpec."
        )
    return value.tolist() if _is_tensor(value) else value


def integer(value):
    return operator.index(_constant(value))


def signed(value):
    """A uint64 as the int64 with the same bits, which an attribute can hold."""
    value = integer(value)
    if not 0 <= value < 2**64:
        raise TypeError(f"{value} is not an unsigned integer of 64 bits")
    return value - 2**64 * (value >= 2**63)


def unsigned(value):
    """The reverse, for a result or a list of them. In a static graph it stays a tensor."""
    if isinstance(value, list):
        return [unsigned(item) for item in value]
    return value if _is_tensor(value) else value % 2**64


def integers(values):
    """One integer counts as a list of one."""
    values = _constant(values)
    items = [integer(value) for value in (values if hasattr(values, "__iter__") else [values])]
    if any(not -(2**31) <= number < 2**31 for number in items):
        raise OverflowError(f"{items} does not fit an attribute of 32-bit integers")
    return items


def real(value):
    if isinstance(value, (str, bytes)):
        raise TypeError("expected a number, not a string")
    return float(value if _eager() else _constant(value))


def exact(value):
    """A double as text, since a float attribute would round it."""
    return real(value).hex()


def scalar(value):
    """A number as text that says whether it is a flag, an integer or a float."""
    value = _constant(value)
    if isinstance(value, bool):
        return str(value)
    return str(int(value)) if isinstance(value, numbers.Integral) else exact(value)


def text(value):
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def number(box, kind):
    """The number that an operator returned in a tensor. In a static graph it stays a tensor."""
    if _eager():
        return kind(box.numpy()[0])
    return box.reshape([]).astype("bool") if kind is bool else box.reshape([])


def rows(packed):
    """The lists of lists that an operator returned as one list."""
    items = iter(packed)
    return [[next(items) for _ in range(int(next(items)))] for _ in range(int(next(items)))]


class Loan:
    """Gives the next operator the caller's own tensors, as an operator's inputs are only copies.

    A graph has no memory to lend, so there a call raises if the copies might give another result.
    """

    def __init__(self, inputs, written=(), strided=(), kept=(), viewed=()):
        self.inputs, self.written, self.strided = map(_flat, (inputs, written, strided))
        self.kept, self.viewed = _flat(kept), _flat(viewed)

    def __enter__(self):
        if not _eager():
            return self._check_graph()
        # In its Python object, a paddle::Tensor follows the header: see paddle/utils/pybind.h.
        addresses = [id(x) + object.__basicsize__ if self._lends(x) else None for x in self.inputs]
        _lend()((ctypes.c_void_p * len(addresses))(*addresses), len(addresses))

    def __exit__(self, *_):
        if _eager():
            _lend()(None, 0)

    def _lends(self, x):
        if not isinstance(x, paddle.Tensor):
            return False
        if 0 in x.shape or x.is_contiguous() or any(x is each for each in self.strided):
            return True
        return any(  # a copy would hide what is written through another argument
            _overlap(x, target) and sum(_overlap(each, target) for each in self.inputs) > 1
            for target in self.written
        )

    def _check_graph(self):
        bases = [_base(x) for x in self.inputs if x is not None]
        targets = [_base(x) for x in self.written if x is not None]
        problems = {
            "keep a tensor for later calls": any(x is not None for x in self.kept),
            "write into a tensor that it gets twice": any(
                sum(_is_same_value(base, target) for base in bases) > 1 for target in targets
            ),
            "read the memory around a view": any(
                x is not None and _maker(x).startswith(_PARTS) for x in self.viewed
            ),
        }
        for problem in filter(problems.get, problems):
            raise NotImplementedError(
                f"In a static graph, an operator cannot {problem}. Call it in eager mode."
            )


@functools.cache
def _lend():
    _build.load_library()
    return ctypes.PyDLL(str(_build.library_path())).port_lend


def _flat(values):
    return [x for value in values for x in (value if isinstance(value, (list, tuple)) else [value])]


def _overlap(a, b):
    return all(_is_tensor(x) and 0 not in x.shape for x in (a, b)) and a._is_shared_buffer_with(b)


def itself(result, *arguments):
    """The caller's own object, where the function returned the tensor that it was given."""
    for argument in arguments if _eager() else ():
        if _overlap(result, argument) and result.get_tensor() is argument.get_tensor():
            return argument
    return result


def store(target, value):
    """Puts what an operator computed into the tensor that the caller passed for it."""
    if target is None or itself(value, target) is target:
        return
    if not _eager():
        _store_in_graph(target, value)
    elif list(target.shape) != list(value.shape):
        target.get_tensor()._share_data_with(value.get_tensor())
    elif 0 not in target.shape:
        alias = target.detach()
        if alias.is_contiguous():
            alias.copy_(value, False)
        else:
            alias[...] = value


_RESHAPES = ("reshape", "flatten", "squeeze", "unsqueeze", "share_data", "view_shape")
_PARTS = ("slice", "strided_slice", "split", "unbind", "transpose", "expand")


def _maker(tensor):
    """The name of the operator that gives this value in a graph."""
    if _in_legacy_graph():
        return tensor.op.type if tensor.op else ""
    maker = tensor.get_defining_op()
    return maker.name().removeprefix("pd_op.") if maker else ""


def _source(view):
    if not _in_legacy_graph():
        return view.get_defining_op().operand_source(0)
    return view.block.var(view.op.input("X" if "X" in view.op.input_names else "Input")[0])


def _base(tensor):
    return _base(_source(tensor)) if _maker(tensor).startswith(_RESHAPES + _PARTS) else tensor


def _is_same_value(a, b):
    return a.name == b.name if _in_legacy_graph() else a.is_same(b)


def _store_in_graph(target, value):
    """A graph has no views, so a write must be repeated on the tensor that the view came from."""
    legacy, kind = _in_legacy_graph(), _maker(target)
    if kind.startswith(_PARTS):
        raise NotImplementedError(
            "In a static graph, an operator cannot write into a part of a tensor. "
            "Give it a tensor of its own, and assign that to the part."
        )
    if _block_of(target) != _block_of(value):  # export would drop the whole branch
        raise NotImplementedError(
            "In a static graph, an operator cannot write into a tensor made outside the branch "
            "or loop that calls it. Allocate the tensor there, and assign it to its name."
        )
    if kind.startswith(_RESHAPES):
        base = _source(target)
        _store_in_graph(base, paddle.reshape(value, paddle.shape(base)))
    if legacy:
        paddle.assign(value, target)
    elif target.ndim:  # unlike assign, this survives export
        target[:] = value
    else:  # what item assignment does, which takes no tensor without dimensions
        replaced = paddle.jit.dy2static.parameter_recorder._global_inplace_map
        written = paddle._C_ops.assign_out_(value, target)
        replaced.add(paddle.static.default_main_program(), target, written)


def _block_of(tensor):
    if _in_legacy_graph():
        return tensor.block.idx
    maker = tensor.get_defining_op()
    return maker and maker.get_parent_block()
