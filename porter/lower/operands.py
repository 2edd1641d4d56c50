"""Fits Python arguments to the parameters of an operation."""

from __future__ import annotations

from dataclasses import replace

from porter.lower import coerce
from porter.lower.primitives import compute
from porter.lower.trace import Trace
from porter.lower.values import NONE, Choice, Open, Operand, Scalar, Seq, Value, type_of
from porter.model.formula import Absent
from porter.model.op import Op, Type

_ALSO_TAKES: dict[Type, tuple[Type, ...]] = {
    "ints": ("int", "int_or_ints"),
    "int": ("number",),
    "bool": ("int",),
    "double": ("int", "number"),
    "number": ("bool", "int", "double"),
}
_ALIASES = {"dims": "dim", "axis": "dim", "shape": "size", "keepdims": "keepdim", "input": "self"}


def _fits(trace: Trace, value: Value, kind: Type) -> bool:
    if isinstance(value, Choice):
        return _fits(trace, value.otherwise if value.then == NONE else value.then, kind)
    if isinstance(value, Open) or trace.doubts(value):
        return kind != "other"
    return type_of(value) in (kind, *_ALSO_TAKES.get(kind, ()))


def arrange(
    trace: Trace, op: Op, args: list[Value], keywords: dict[str, Value]
) -> dict[str, Value] | None:
    """The arguments by parameter name, or None if the call does not fit this signature."""
    kinds = {parameter.name: parameter.kind for parameter in op.operands}
    names = list(kinds)
    lists = [position for position, name in enumerate(names) if kinds[name] == "ints"]
    if lists and len(args) > lists[0] + 1:  # view(2, 3)
        spread = args[lists[0] :]
        later = {kinds[name] for name in names[lists[0] + 1 :]} - {"options", "other"}
        if not later and all(_fits(trace, value, "int") for value in spread):
            args = [*args[: lists[0]], Seq(tuple(spread))]
    if len(args) > len(names):
        return None
    given = dict(zip(names, args, strict=False))
    keywords = {key: value for key, value in keywords.items() if value != NONE}
    options = next((name for name in names if kinds[name] == "options"), None)
    if options and options not in given and {"dtype", "device"} & set(keywords):
        given[options] = _options(trace, keywords.pop("dtype", NONE), keywords.pop("device", NONE))
    for key, value in keywords.items():
        key = next((n for n in names if _ALIASES.get(n, n) == _ALIASES.get(key, key)), "")
        if not key or key in given:
            return None
        given[key] = value
    given = {name: value for name, value in given.items() if value != NONE}
    complete = all(each.name in given or each.default is not None for each in op.operands)
    return given if complete and all(_fits(trace, v, kinds[n]) for n, v in given.items()) else None


def _options(trace: Trace, dtype: Value, device: Value) -> Scalar:
    options = replace(compute("options"), formula=Absent.VALUE)
    if dtype != NONE:
        options = compute("with_dtype", options, coerce.as_type(trace, dtype, "dtype"))
    if device != NONE:
        options = compute("with_device", options, coerce.as_type(trace, device, "place"))
    return options


def convert(trace: Trace, op: Op, given: dict[str, Value]) -> list[Operand | None]:
    """Up to the last that is given. None stands for one that is left out."""
    values: list[Operand | None] = []
    for parameter in op.operands:
        value = given.get(parameter.name)
        if value and parameter.kind == "ints" and type_of(value) == "int":
            value = Seq((value,))
        values.append(coerce.as_type(trace, value, parameter.kind) if value else None)
    while values and values[-1] is None:
        values.pop()
    return values
