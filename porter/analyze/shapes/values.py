"""What the shape analysis knows of a value: a formula, or one of these. ``None`` is nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from porter.model import formula, ir
from porter.model.formula import Apply, Formula, Items, apply, is_shape, sort_of


@dataclass(frozen=True)
class Record:
    fields: tuple[tuple[str, Value], ...] = ()


@dataclass(frozen=True)
class Tensor:
    shape: Value
    dtype: Value
    identities: frozenset[int]  # the objects that it may be, which ``resize_`` would change
    tracked: bool = False  # torch's own operations made it from an argument, so it has a gradient


@dataclass(frozen=True)
class Maybe:
    """An optional, or a tensor that may be undefined."""

    given: Value
    value: Value


@dataclass(frozen=True)
class Place:
    """A variable or a part of one; as a value, a reference or a pointer to it."""

    frame: int
    name: str
    path: tuple[Value, ...] = ()  # field names and indices

    def part(self, step: Value) -> Place:
        return Place(self.frame, self.name, (*self.path, step))


@dataclass(frozen=True)
class Position:
    """An iterator, or a pointer into an array."""

    items: Value
    index: Value
    place: Place | None  # of the items, if they can be changed through it


@dataclass(frozen=True, eq=False)
class Closure:
    tree: ir.Lambda
    frame: int
    function: ir.Function
    copied: Mapping[tuple[int, str], Value]  # the variables when it was made, if it copies any


Value = Formula | Record | Tensor | Maybe | Place | Position | Closure  # options are their dtype
ABSENT = Maybe(0, None)


def present(value: Value) -> Value:
    while isinstance(value, Maybe):
        value = value.value
    return value


def truth(value: Value) -> Value:
    """The value as a condition: 0, 1, or a formula that gives one of them."""
    if isinstance(value, Maybe):
        return value.given
    return int(bool(value)) if isinstance(value, float) else formula.truth(value)


def rank(value: Value) -> Value:
    return len(value.items) if isinstance(value, Items) else apply(".rank", value)


def part(value: Value, step: Value) -> Value:
    """A field or an element; negative indices count from the end."""
    if isinstance(value, Record):
        return next((field for name, field in value.fields if name == step), None)
    if isinstance(value, Items) and isinstance(step, int):
        return value.items[step] if -len(value.items) <= step < len(value.items) else None
    return apply("[]", value, step)


def with_part(value: Value, step: Value, new: Value) -> Value:
    if isinstance(step, str):
        known = dict(value.fields) if isinstance(value, Record) else {}
        return Record(tuple(sorted({**known, step: new}.items())))
    if isinstance(value, Items) and isinstance(step, int) and 0 <= step < len(value.items):
        return Items((*value.items[:step], new, *value.items[step + 1 :]))
    if isinstance(value, Items):
        at = [apply("==", step, index) for index in range(len(value.items))]
        return Items(tuple(pick(here, new, old) for here, old in zip(at, value.items, strict=True)))
    return apply(".with", value, step, new)


def between(value: Value, start: Value, end: Value) -> Value:
    if start is not None and start == end:
        return Items(())
    if isinstance(value, Items) and isinstance(start, int) and isinstance(end, int):
        return Items(value.items[start:end])
    return apply(".slice", value, start, end)


def joined(first: Value, second: Value) -> Value:
    if isinstance(first, Items) and isinstance(second, Items):
        return Items(first.items + second.items)
    return apply("+", first, second)


def pick(condition: Value, a: Value, b: Value, *, widen: bool = False) -> Value:
    """``a`` if the condition holds, else ``b``. To ``widen`` is to keep only what they share."""
    if isinstance(condition, int):
        return a if condition else b
    if a == b:
        return a

    def inner(first: Value, second: Value) -> Value:
        return pick(condition, first, second, widen=widen)

    if isinstance(a, Maybe) or isinstance(b, Maybe):
        a, b = (one if isinstance(one, Maybe) else Maybe(_given(one), one) for one in (a, b))
        value = b.value if a.given == 0 else a.value if b.given == 0 else inner(a.value, b.value)
        return Maybe(inner(a.given, b.given), value)
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        identities, tracked = a.identities | b.identities, a.tracked or b.tracked
        return Tensor(inner(a.shape, b.shape), inner(a.dtype, b.dtype), identities, tracked)
    if isinstance(a, Items) and isinstance(b, Items) and len(a.items) == len(b.items):
        return Items(tuple(map(inner, a.items, b.items)))
    if isinstance(a, Record) and isinstance(b, Record):
        return Record(tuple((name, inner(field, part(b, name))) for name, field in a.fields))
    return _either(condition, a, b, widen)


def _either(condition: Any, a: Any, b: Any, widen: bool) -> Value:
    if widen and sort_of(a) == "dtype" and a in formula.walk(b):
        # After one round of a loop, promoting again changes nothing.
        return a if getattr(a, "function", "") == "settled" else Apply("settled", (b,), "dtype")
    is_dtype_choice = sort_of(a) == "dtype" and isinstance(condition, Apply)
    if is_dtype_choice and formula.without("shape", condition) is None:
        # InferDtype takes the first: not the early return.
        condition, a, b = apply("!", condition), b, a
    chosen = None if widen else apply("pick", condition, a, b)
    return blank(a) if chosen is None and is_shape(a) and rank(a) == rank(b) else chosen


def _given(value: Value) -> Value:
    return None if value is None else 1


def blank(value: Value) -> Value:
    """A list of the same length, of which nothing else is known."""
    if isinstance(value, Items):
        return Items((None,) * len(value.items))
    return apply("unknown", rank(value))


def is_tracked(value: Value) -> bool:
    value = present(value)
    if isinstance(value, Items):
        return any(map(is_tracked, value.items))
    return isinstance(value, Tensor) and value.tracked


def map_tensors(value: Value, change: Callable[[Tensor], Tensor]) -> Value:
    match value:
        case Tensor():
            return change(value)
        case Maybe():
            return replace(value, value=map_tensors(value.value, change))
        case Items(items):
            return Items(tuple(map_tensors(item, change) for item in items))
        case Record(fields):
            return Record(tuple((name, map_tensors(field, change)) for name, field in fields))
    return value
