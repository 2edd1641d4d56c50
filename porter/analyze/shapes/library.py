"""The values of calls into torch, whose rows carry formulas, and into the standard containers."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from porter.analyze.shapes import values as v
from porter.analyze.shapes.values import Value
from porter.model import ir
from porter.model.dtype import OF_NUMBERS, is_whole
from porter.model.formula import Absent, Input, Items, apply, is_shape, is_size, sort_of
from porter.model.op import Op, OpParameter

_LISTS = frozenset({"vector", "DimVector", "ArrayRef", "initializer_list", "array"})
_WRAPPERS = frozenset({"Scalar", "TensorIndex", "basic_string", "function", "__normal_iterator"})
_WHOLE_SLICE = (("start", v.ABSENT), ("stop", v.ABSENT), ("step", v.ABSENT))
_OWN_SHAPE = Input("self", "shape", "shape")
_identities = itertools.count()


def new_tensor(shape: Value, dtype: Value, tracked: bool) -> v.Tensor:
    return v.Tensor(shape, dtype, frozenset({next(_identities)}), tracked)


class RuleCall:
    """Evaluates a row's formulas for one call."""

    def __init__(self, op: Op, operands: Sequence[ir.Expression], values: Sequence[Value]) -> None:
        self._op = op
        self._parameters = {each.name: each for each in op.operands}
        self._values: dict[str, Value] = {each.name: each.value for each in op.operands}
        self._values.update(zip(self._parameters, values, strict=False))
        self._operands = dict(zip(self._parameters, operands, strict=False))

    def result(self, type_: ir.Type) -> Value:
        op, first = self._op, v.present(next(iter(self._values.values()), None))
        if op.value is not None:
            return op.infer(op.value, self._given)
        if type_.base_name == "TensorOptions" or op.owner == "TensorOptions":
            return self._options(type_, first)
        if op.owner == "ArrayRef":
            return container_query(op.name, first, list(self._values.values())[1:], None)
        tensors = [self._tensor(position) for position in range(len(op.returns))]
        if type_.category != "tensor":
            return Items(tuple(tensors)) if type_.base_name in ("tuple", "pair") else None
        tensor = tensors[0]
        if isinstance(first, v.Tensor) and (op.resizes or "self" in op.writes):
            return replace(tensor, identities=first.identities)
        if isinstance(first, v.Tensor) and op.view is not False and op.shape[:1] == (_OWN_SHAPE,):
            # contiguous() and to() return the very object when they have nothing to do.
            return replace(tensor, identities=tensor.identities | first.identities)
        return tensor

    def _tensor(self, position: int) -> v.Tensor:
        shape, dtype = self._op.infer_tensor(position, self._given)
        declared = [each.type for each in self._op.operands]
        if not self._op.shape and declared == ["Tensor", "Indices"]:
            shape = self._indexed()
        sources = self._values if self._op.gradient is None else self._op.gradient
        tracked = any(v.is_tracked(self._values.get(name)) for name in sources)
        return new_tensor(shape, dtype, tracked and not is_whole(dtype))

    def _indexed(self) -> Value:
        """``t.index({...})`` with numbers and slices, or with tensors whose dtypes are fixed."""
        tensor, indices = map(v.present, self._values.values())
        shape, items = _aspect(tensor, "shape"), getattr(indices, "items", (None,))
        if not is_shape(shape):
            return None
        if not all(is_size(item) or isinstance(item, v.Record) for item in items):
            shapes, dtypes = (_aspect(indices, name) for name in ("shape", "dtype"))
            known = sort_of(shapes) == "shapes" and all(map(is_whole, dtypes.items))
            return apply("index", shape, shapes, dtypes) if known else None
        axis = 0
        for index in items:
            if not isinstance(index, v.Record):
                shape = shape and apply("select", shape, axis)
            elif index.fields != _WHOLE_SLICE:
                start, stop, step = (_optional(v.part(index, name)) for name, _ in _WHOLE_SLICE)
                step = 1 if step is Absent.VALUE else step
                shape = shape and apply("slice", shape, axis, start, stop, step)
            axis += isinstance(index, v.Record)
        return shape  # type: ignore[no-any-return]

    def _options(self, type_: ir.Type, first: Value) -> Value:
        if self._op.owner == "Tensor":
            return _aspect(first, "dtype")  # type: ignore[no-any-return]
        dtypes = [name for name, each in self._parameters.items() if each.kind == "dtype"]
        if dtypes or (self._op.name == "dtype" and type_.base_name == "TensorOptions"):
            return self._values[dtypes[0]] if dtypes else None
        kept = type_.base_name in ("TensorOptions", "ScalarType")
        return (first if self._op.owner else Absent.VALUE) if kept else None

    def _given(self, name: Input) -> Value:
        given = self._values.get(name.name)
        kind = self._parameters.get(name.name, OpParameter("", "")).kind
        if name.aspect == "given":
            if isinstance(given, v.Maybe):
                return given.given
            return given and int(given is not Absent.VALUE)
        value = v.present(given) if kind == "tensor" else _optional(given)
        if not name.aspect or kind == "options" or value is Absent.VALUE:
            return value
        if kind == "number":
            operand = self._operands.get(name.name)
            return Items(()) if name.aspect == "shape" else _number_type(operand)
        return _aspect(value, name.aspect)  # type: ignore[no-any-return]


def _optional(value: Value) -> Value:
    if isinstance(value, v.Maybe):
        return Absent.VALUE if value.given == 0 else v.present(value) if value.given == 1 else None
    return value


def _aspect(value: Value, aspect: str) -> Any:
    """The shape or the dtype of a tensor, or of each in a list."""
    if isinstance(value, Items):
        parts = tuple(_aspect(v.present(item), aspect) for item in value.items)
        return None if None in parts else Items(parts)
    return getattr(value, aspect, None) if isinstance(value, v.Tensor) else None


def _number_type(operand: ir.Expression | None) -> Value:
    while isinstance(operand, ir.Call) and operand.constructs and operand.arguments:
        operand = operand.arguments[0]
    return OF_NUMBERS.get(operand.type.category) if operand else None


def construct(call: ir.Call, values: Sequence[Value]) -> Value:
    """A new object of one of the libraries' classes."""
    name = call.type.base_name
    first = values[0] if values else None
    given = call.arguments[0].type if values else ir.UNKNOWN
    if call.type.category == "tensor":
        return first if values else v.ABSENT
    if name == "optional":
        if not values or given.base_name == "nullopt_t":
            return v.ABSENT
        return first if given.base_name == "optional" else v.Maybe(1, first)
    if name == "Slice":
        bounds = [*values, v.ABSENT, v.ABSENT, v.ABSENT]
        return v.Record(tuple(zip(("start", "stop", "step"), bounds, strict=False)))
    if name == "TensorOptions":
        return first if given.base_name in ("ScalarType", "TensorOptions") else Absent.VALUE
    if name in ("tuple", "pair"):
        converts = len(values) == 1 and given.base_name in ("tuple", "pair")
        return first if converts else Items(tuple(values)) if values else None
    if name in _LISTS:
        return _new_list(call, values)
    return first if name in _WRAPPERS else None


def _new_list(call: ir.Call, values: Sequence[Value]) -> Value:
    if not values:
        return None if call.type.base_name == "array" else Items(())
    first, given = values[0], call.arguments[0].type
    if given.base_name in _LISTS or given.category == "array":
        return first if len(values) == 1 else None
    if isinstance(first, v.Position) and len(values) == 2:
        last = values[1]
        end = last.index if isinstance(last, v.Position) else apply("+", first.index, last)
        return v.between(first.items, first.index, end)
    if call.type.base_name == "ArrayRef":
        return Items((first,)) if len(values) == 1 else None
    if isinstance(first, int) and 0 <= first <= 64:
        element = call.type.arguments[0].category if call.type.arguments else ""
        zeros: dict[str, Value] = {"int": 0, "tensor": v.ABSENT}
        fill = values[1] if len(values) > 1 else zeros.get(element)
        return Items((fill,) * first)
    return None


def container_query(
    name: str, items: Value, values: Sequence[Value], place: v.Place | None
) -> Value:
    """The result of a method that leaves its container or optional as it is."""
    if name in ("begin", "cbegin", "data", "end", "cend"):
        index = v.rank(items) if name.endswith("end") else 0
        return v.Position(items, index, None if name[0] == "c" else place)
    if isinstance(items, v.Maybe):
        if name == "value_or":
            return v.pick(items.given, items.value, values[0] if values else None)
        if name in ("has_value", "operator bool"):
            return items.given
        return items.value if name == "value" else None
    if name == "slice" and values:
        whole = len(values) < 2 or values[1] == -1
        end = v.rank(items) if whole else apply("+", values[0], values[1])
        return v.between(items, values[0], end)
    if name in ("size", "empty"):
        return v.rank(items) if name == "size" else apply("==", v.rank(items), 0)
    if name in ("at", "front", "back"):
        return v.part(items, values[0] if values else 0 if name == "front" else -1)
    return items if name == "vec" else None


def container_update(name: str, items: Value, values: Sequence[Value]) -> Value:
    """A container after a method that may change it."""
    first = values[0] if values else None
    if name in ("reserve", "shrink_to_fit"):
        return items
    if name in ("push_back", "emplace_back") and len(values) == 1:
        return v.joined(items, Items((first,)))
    if name == "append" and len(values) == 1:
        return v.joined(items, first)
    if name == "pop_back":
        return v.between(items, 0, apply("-", v.rank(items), 1))
    if name == "clear":
        return Items(())
    if not isinstance(first, v.Position) or name not in ("insert", "erase"):
        return None
    before, rest = v.between(items, 0, first.index), first.index
    last = values[-1]
    if name == "erase":
        ranged = len(values) == 2 and isinstance(last, v.Position)
        rest = getattr(last, "index", None) if ranged else apply("+", rest, 1)
    elif len(values) == 2:
        before = v.joined(before, last if isinstance(last, Items) else Items((last,)))
    elif len(values) == 3 and isinstance(values[1], v.Position) and isinstance(last, v.Position):
        before = v.joined(before, v.between(last.items, values[1].index, last.index))
    else:
        return None
    return v.joined(before, v.between(items, rest, v.rank(items)))
