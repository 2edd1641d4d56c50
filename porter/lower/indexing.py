"""Subscripts of tensors. Numbers and slices give views; index tensors give copies."""

from __future__ import annotations

from porter.lower import coerce
from porter.lower.direct import picked
from porter.lower.primitives import call
from porter.lower.sequences import END
from porter.lower.tensors import LEFT_OUT, Tensors
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Const,
    NotLowerable,
    Open,
    Seq,
    Slice,
    Tensor,
    Untyped,
    Value,
    literal,
    type_of,
)
from porter.model.dtype import DType
from porter.model.formula import Items, apply
from porter.model.kernel import Expression

_WHOLE = Slice(NONE, NONE, NONE)


def get(tensors: Tensors, tensor: Tensor, key: Value) -> Value:
    trace = tensors.trace
    parts = _parts(trace, key)
    indices = [part for part in parts if isinstance(part, Tensor)]
    if not indices:
        return _view(tensors, tensor, parts)
    shape = None
    if (
        indices == parts
        and tensor.shape
        and all(i.shape and isinstance(i.dtype, DType) for i in indices)
    ):
        shapes, dtypes = (
            Items(tuple(i.shape for i in indices)),
            Items(tuple(i.dtype for i in indices)),
        )
        shape = apply("index", tensor.shape, shapes, dtypes)
    if len(parts) == 1 and (rows := picked(trace, tensor, indices[0])):
        return trace.tensor(rows, shape, tensor.dtype, dense=True)
    return trace.tensor(call("index", tensor.code, _subscript(trace, parts)), shape, tensor.dtype)


def put(tensors: Tensors, tensor: Tensor, key: Value, value: Value) -> None:
    trace = tensors.trace
    parts, value = _parts(trace, key), trace.present(value)
    if not any(isinstance(part, Tensor) for part in parts):
        view = _view(tensors, tensor, parts)
        tensors.call("copy_" if isinstance(value, Tensor) else "fill_", [view, value], {})
        return
    source = value if isinstance(value, Tensor) else coerce.as_number(trace, value)
    trace.scaled.update(trace.doubts(source))
    trace.do(call("index_put_", tensor.code, _subscript(trace, parts), source.code))
    trace.write(tensor)


def _parts(trace: Trace, key: Value) -> list[Value]:
    if isinstance(key, Seq) and key.form not in ("tuple", "size"):
        raise NotLowerable("a tensor is indexed with a list")
    parts = [trace.path.resolve(part) for part in (key.items if isinstance(key, Seq) else (key,))]
    for part in parts:
        if isinstance(part, Open):
            raise Untyped(part.name, "int")
        if type_of(part) == "bool" and not trace.doubts(part):
            raise NotLowerable("a tensor is indexed with a flag")
    return parts


def _subscript(trace: Trace, parts: list[Value]) -> Expression:
    def bound(value: Value) -> Expression:
        return LEFT_OUT if value == NONE else coerce.as_int(trace, value).code

    def code(part: Value) -> Expression:
        if isinstance(part, Slice):
            return call("span", *map(bound, (part.start, part.stop, part.step)))
        if part == Const(...):
            return literal("...").code
        return part.code if isinstance(part, Tensor) else bound(part)

    return call("subscript", *map(code, parts))


def _view(tensors: Tensors, tensor: Value, parts: list[Value]) -> Value:
    """Axes before an ellipsis count from the front, those after it from the back."""
    split = parts.index(Const(...)) if Const(...) in parts else len(parts)
    for run, axis, step in ((parts[:split], 0, 1), (parts[split + 1 :][::-1], -1, -1)):
        for part in run:
            if part == NONE:
                tensor = tensors.call("unsqueeze", [tensor, Const(axis)], {}, method=True)
            elif not isinstance(part, Slice):
                position = coerce.as_int(tensors.trace, part)
                tensor = tensors.call("select", [tensor, Const(axis), position], {}, method=True)
                continue
            elif part != _WHOLE:
                start = Const(0) if part.start == NONE else part.start
                stop = Const(END) if part.stop == NONE else part.stop
                bounds = [coerce.as_int(tensors.trace, bound) for bound in (start, stop)]
                tensor = tensors.call(
                    "slice", [tensor, Const(axis), *bounds, part.step], {}, method=True
                )
            axis += step
    return tensor
