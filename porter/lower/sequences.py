"""Subscripts and methods of tuples, lists, shapes and dicts."""

from __future__ import annotations

from porter.lower import coerce, numbers
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Const,
    Ints,
    NotLowerable,
    Raised,
    Scalar,
    Seq,
    Slice,
    Table,
    Value,
    describe,
    literal,
)


def subscript(trace: Trace, owner: Value, key: Value) -> Value:
    if isinstance(owner, Table):
        return trace.each(key, lambda side: _look_up(trace, owner.items, side, None))
    if isinstance(owner, Seq) and isinstance(key, Const) and isinstance(key.value, int):
        if not -len(owner.items) <= key.value < len(owner.items):
            raise Raised("index out of range")
        return owner.items[key.value]
    if not isinstance(key, Slice):
        return coerce.item(coerce.as_ints(trace, owner), coerce.as_int(trace, key))
    bounds = [part.value for part in (key.start, key.stop, key.step) if isinstance(part, Const)]
    if len(bounds) != 3:
        raise NotLowerable("a sequence is sliced at run-time positions")
    if isinstance(owner, Seq):
        return Seq(owner.items[slice(*bounds)], owner.form)
    if key.step != NONE:
        raise NotLowerable("a shape is sliced with a step")
    ints = coerce.as_ints(trace, owner)
    start, stop = bounds[0] or 0, "INT32_MAX" if bounds[1] is None else bounds[1]
    formula = ints.formula and f"{ints.formula}.slice({start}, {stop})"
    return Ints(f"glue::slice({ints.code}, {start}, {stop})", formula, ints.replay)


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
        return Seq(coerce.as_items(trace, owner))
    if isinstance(owner, Seq | Ints) and name == "numel":
        return product(trace, owner)
    raise NotLowerable(f"the method `{name}` of {describe(owner)} has no C++ form")


def product(trace: Trace, sizes: Value) -> Value:
    if isinstance(sizes, Seq):
        total: Value = literal(1)
        for member in sizes.items:
            total = numbers.arithmetic(trace, "*", total, member)
        return total
    ints = coerce.as_ints(trace, sizes)
    formula = ints.formula and f"{ints.formula}.numel()"
    return Scalar("int", f"glue::product({ints.code})", formula, ints.replay)
