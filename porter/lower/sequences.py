"""Subscripts and methods of tuples, lists, shapes and dicts."""

from __future__ import annotations

from dataclasses import replace

from porter.lower import coerce, numbers
from porter.lower.primitives import compute
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Const,
    NotLowerable,
    Raised,
    Seq,
    Slice,
    Table,
    Value,
    describe,
    literal,
    type_of,
)

END = 2**63 - 1  # of a slice that has none


def subscript(trace: Trace, owner: Value, key: Value) -> Value:
    if isinstance(owner, Table):
        return trace.each(key, lambda side: _look_up(trace, owner.items, side, None))
    if isinstance(owner, Seq) and isinstance(key, Const) and isinstance(key.value, int):
        if not -len(owner.items) <= key.value < len(owner.items):
            raise Raised("index out of range")
        return owner.items[key.value]
    if not isinstance(key, Slice):
        return coerce.item(trace, coerce.as_ints(trace, owner), coerce.as_int(trace, key))
    bounds = [part.value for part in (key.start, key.stop, key.step) if isinstance(part, Const)]
    if len(bounds) != 3 or not all(isinstance(x, int | None) for x in bounds) or bounds[2] == 0:
        raise NotLowerable("a sequence is sliced at run-time positions")
    if isinstance(owner, Seq):
        return trace.sequence(owner.items[slice(*bounds)], owner.form)
    if key.step != NONE:
        raise NotLowerable("a shape is sliced with a step")
    ints, stop = coerce.as_ints(trace, owner), END if bounds[1] is None else bounds[1]
    return trace.part(ints, replace(compute("part", ints, bounds[0] or 0, stop), form=ints.form))


def _look_up(
    trace: Trace, items: tuple[tuple[object, Value], ...], key: Value, default: Value | None
) -> Value:
    if not items:
        if default is None:
            raise Raised("a key is not among those that the function accepts")
        return default
    (candidate, value), rest = items[0], items[1:]
    flag = coerce.truth(trace, numbers.compare(trace, "==", key, Const(candidate)))
    if isinstance(flag, bool):
        return value if flag else _look_up(trace, rest, key, default)
    return trace.fork(flag, lambda: value, lambda: _look_up(trace, rest, key, default))


def method(trace: Trace, owner: Value, name: str, args: list[Value]) -> Value:
    if isinstance(owner, Table) and name == "get" and args:
        return _look_up(trace, owner.items, args[0], args[1] if args[1:] else NONE)
    if isinstance(owner, Table) and name == "keys":
        return Seq(coerce.as_items(trace, owner), None)
    if type_of(owner) == "ints" and name == "numel":
        return product(trace, owner)
    raise NotLowerable(f"the method `{name}` of {describe(owner)} has no C++ form")


def product(trace: Trace, sizes: Value) -> Value:
    if isinstance(sizes, Seq):
        return numbers.reduce(trace, "*", [literal(1), *sizes.items])
    return compute("product", coerce.as_ints(trace, sizes))
