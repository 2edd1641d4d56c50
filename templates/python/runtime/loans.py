"""The tensors that a bound function writes, keeps or returns."""

import ctypes
import functools

import paddle

from . import _build, _compat
from .calls import _eager, _in_legacy_graph, _is_tensor, _load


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
        addresses = [_address(x) if self._lends(x) else None for x in self.inputs]
        _library().port_lend((ctypes.c_void_p * len(addresses))(*addresses), len(addresses))

    def __exit__(self, *_):
        if _eager():
            _library().port_lend(None, 0)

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
def _library():
    _load()
    return ctypes.PyDLL(str(_compat.untranslated(_build.library_path)))


def _address(tensor):
    """In its Python object, a paddle::Tensor follows the header: see paddle/utils/pybind.h."""
    return id(tensor) + object.__basicsize__


def _flat(values):
    if isinstance(values, dict):
        values = list(values.values())
    if isinstance(values, (list, tuple)):
        return [x for value in values for x in _flat(value)]
    return [values]


def _overlap(a, b):
    return all(_is_tensor(x) and 0 not in x.shape for x in (a, b)) and a._is_shared_buffer_with(b)


def itself(result, *arguments):
    """The caller's own object, where the function returned the tensor that it was given."""
    for argument in arguments if _eager() else ():
        if _overlap(result, argument) and result.get_tensor() is argument.get_tensor():
            return argument
    return result


def store(target, value, may_resize=False):
    """Puts what an operator computed into the tensor that the caller passed for it."""
    if target is None or itself(value, target) is target:
        return
    if not _eager():
        if not (target.stop_gradient or may_resize):
            value = _with_gradient_of(target, value)
        _store_in_graph(target, value, may_resize)
    elif list(target.shape) != list(value.shape):
        target.get_tensor()._share_data_with(value.get_tensor())
    elif 0 not in target.shape:
        alias = target.detach()
        if alias.is_contiguous():
            alias.copy_(value, False)
        else:
            alias[...] = value


def _with_gradient_of(target, value):
    """torch does not see a kernel's write, so the gradient goes on to the earlier content."""
    if _in_legacy_graph():  # there both have one name, and so one gradient if they have any
        value = paddle.assign(value)
        value.stop_gradient = False
        return value
    nothing = target - target.detach()
    return value + paddle.where(nothing == 0, nothing, paddle.zeros_like(nothing))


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


def _store_in_graph(target, value, may_resize=False):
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
    outside = _compat.outlives_graph(target)
    if may_resize and (outside or kind.startswith(_RESHAPES)):
        sizes = zip(target.shape, value.shape, strict=False)
        if target.ndim != value.ndim or any(a != b and min(a, b) >= 0 for a, b in sizes):
            raise NotImplementedError(
                "In a static graph, an operator cannot resize a view, an input or a buffer. "
                "Give it a new tensor."
            )
        may_resize = False
    if kind.startswith(_RESHAPES):
        base = _source(target)
        _store_in_graph(base, paddle.reshape(value, paddle.shape(base)))
    if legacy:
        paddle.assign(value, target)
    elif target.ndim and not may_resize:  # unlike assign, this survives export
        target[:] = value
    else:  # what item assignment does, which needs dimensions and keeps their sizes
        replaced = paddle.jit.dy2static.parameter_recorder._global_inplace_map
        written = paddle._C_ops.assign_out_(value, target)
        replaced.add(paddle.static.default_main_program(), target, written)
    if outside:
        _compat.reserve(target)


def _block_of(tensor):
    if _in_legacy_graph():
        return tensor.block.idx
    maker = tensor.get_defining_op()
    return maker and maker.get_parent_block()
