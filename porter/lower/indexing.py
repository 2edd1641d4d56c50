"""Subscripts of tensors. Numbers and slices give views; index tensors give copies."""

from __future__ import annotations

from porter.lower import coerce
from porter.lower.code import bare
from porter.lower.tensors import Tensors
from porter.lower.trace import Trace
from porter.lower.values import NONE, Const, NotLowerable, Open, Scalar, Seq, Slice, Tensor, Value

_WHOLE = Slice(NONE, NONE, NONE)
_END = Scalar("int", "INT64_MAX", "port::Dim(INT64_MAX)")


def get(tensors: Tensors, tensor: Tensor, key: Value) -> Value:
    trace = tensors.trace
    parts = _parts(trace, key)
    indices = [part for part in parts if isinstance(part, Tensor)]
    if not indices:
        return _view(tensors, tensor, parts)
    shape = None
    shapes, dtypes = [i.shape or "" for i in indices], [i.dtype or "$" for i in indices]
    if indices == parts and tensor.shape and all(shapes) and "$" not in "".join(dtypes):
        listed = f"{{{', '.join(shapes)}}}, {{{', '.join(dtypes)}}}"
        shape = f"port::shape::index({tensor.shape}, {listed})"
    code = f"port::index({tensor.code}, {_subscript(trace, parts)})"
    return trace.tensor(code, Tensor("", shape, tensor.dtype))


def put(tensors: Tensors, tensor: Tensor, key: Value, value: Value) -> None:
    trace = tensors.trace
    parts, value = _parts(trace, key), trace.present(value)
    if not any(isinstance(part, Tensor) for part in parts):
        view = _view(tensors, tensor, parts)
        tensors.call("copy_" if isinstance(value, Tensor) else "fill_", [view, value], {})
        return
    source = value if isinstance(value, Tensor) else coerce.as_number(trace, value)
    if isinstance(source, Scalar):
        trace.scaled |= source.guessed
    trace.emit(f"port::index_put_({tensor.code}, {_subscript(trace, parts)}, {bare(source.code)});")
    trace.write(tensor)


def _parts(trace: Trace, key: Value) -> list[Value]:
    if isinstance(key, Seq) and key.form == "list":
        raise NotLowerable("a tensor is indexed with a list")
    parts = [trace.resolve(part) for part in (key.items if isinstance(key, Seq) else (key,))]
    for part in parts:
        if isinstance(part, Open):
            raise NotLowerable(f"`{part.name}` is used as an index before its type is known")
    return parts


def _subscript(trace: Trace, parts: list[Value]) -> str:
    def bound(value: Value) -> str:
        return "std::nullopt" if value == NONE else bare(coerce.as_int(trace, value).code)

    def text(part: Value) -> str:
        if isinstance(part, Slice):
            return f"port::Slice({', '.join(map(bound, (part.start, part.stop, part.step)))})"
        if part == Const(...):
            return '"..."'
        return part.code if isinstance(part, Tensor) else bound(part)

    return "{" + ", ".join(map(text, parts)) + "}"


def _view(tensors: Tensors, tensor: Value, parts: list[Value]) -> Value:
    """Axes before an ellipsis count from the front, those after it from the back."""
    split = parts.index(Const(...)) if Const(...) in parts else len(parts)
    for run, axis, step in ((parts[:split], 0, 1), (parts[split + 1 :][::-1], -1, -1)):
        for part in run:
            if part == NONE:
                tensor = tensors.call("unsqueeze", [tensor, Const(axis)], {})
            elif not isinstance(part, Slice):
                position = coerce.as_int(tensors.trace, part)
                tensor = tensors.call("select", [tensor, Const(axis), position], {})
                continue
            elif part != _WHOLE:
                start = Const(0) if part.start == NONE else part.start
                stop = _END if part.stop == NONE else part.stop
                bounds = [coerce.as_int(tensors.trace, bound) for bound in (start, stop)]
                tensor = tensors.call("slice", [tensor, Const(axis), *bounds, part.step], {})
            axis += step
    return tensor
