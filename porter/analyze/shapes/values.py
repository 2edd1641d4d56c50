"""What the shape analysis knows of a value. ``None`` means nothing; see also ``porter.model``."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Union

from porter.model import ir

UNKNOWN_DIM = "port::Dim::unknown()"
_LONGEST = 1500  # characters; a longer formula helps no reader, and counts as unknown
_NOT, _ATOM = 7, 9
_FLAGS = (1, 2, 3, 4, _NOT)  # the precedences of the operators that give 0 or 1
_PRECEDENCE = {
    **{"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4},
    **{"+": 5, "-": 5, "*": 6, "/": 6, "%": 6},
}
_FOLD: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "&": operator.and_, "|": operator.or_},
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "%": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
}


@dataclass(frozen=True)
class Count:
    """A formula of type ``port::Dim``."""

    text: str
    precedence: int = _ATOM
    is_flag: bool = False  # it is 0 or 1


@dataclass(frozen=True)
class Sizes:
    """A formula of type ``port::Shape``, whose rank is not known here."""

    text: str
    rank: Value = None  # a shorter formula for its rank


@dataclass(frozen=True)
class DType:
    text: str
    settled: bool = False  # after one round of a loop; promoting again changes nothing


@dataclass(frozen=True)
class Text:
    """A string parameter."""

    text: str


@dataclass(frozen=True)
class Items:
    """A vector, array or tuple of known length."""

    items: tuple[Value, ...]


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
class Options:
    dtype: Value = None
    has_dtype: bool = False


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


Value = Union[  # noqa: UP007 (the members refer to this name)
    int, float, str, Count, Sizes, DType, Text, Items, Record, Tensor, Options, Maybe,
    Place, Position, Closure, None,
]  # fmt: skip
ABSENT = Maybe(0, None)


def count(text: str, precedence: int = _ATOM) -> Count | None:
    return Count(text, precedence, precedence in _FLAGS) if len(text) <= _LONGEST else None


def sizes(text: str, rank: Value = None) -> Sizes | None:
    return Sizes(text, rank) if len(text) <= _LONGEST else None


def dim_text(value: Value, precedence: int = 0) -> str:
    if isinstance(value, Count):
        return value.text if value.precedence >= precedence else f"({value.text})"
    return str(int(value)) if isinstance(value, int) else UNKNOWN_DIM


def operand_text(value: Value) -> str:
    """The number, safe to put beside any operator."""
    return dim_text(value, _ATOM)


def shape_text(value: Value) -> str | None:
    if isinstance(value, Items):
        return "port::Shape{" + ", ".join(map(dim_text, value.items)) + "}"
    return value.text if isinstance(value, Sizes) else None


def dtype_text(value: Value) -> str | None:
    return value.text if isinstance(value, DType) else None


def present(value: Value) -> Value:
    while isinstance(value, Maybe):
        value = value.value
    return value


def truth(value: Value) -> Value:
    """The value as a condition: 0, 1, or a formula that gives one of them."""
    if isinstance(value, Maybe):
        return value.given
    if isinstance(value, Count):
        return value if value.is_flag else binary("!=", value, 0)
    return int(bool(value)) if isinstance(value, int | float) else None


def negate(condition: Value) -> Value:
    if isinstance(condition, Count):
        return count("!" + operand_text(condition), _NOT)
    return int(not condition) if isinstance(condition, int) else None


def binary(symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("&&", "||"):
        decisive = symbol == "||"
        for one, other in ((left, right), (right, left)):
            if isinstance(one, int):
                return int(decisive) if bool(one) == decisive else other
    if symbol in ("==", "!=") and isinstance(left, str | Text) and isinstance(right, str | Text):
        return _compare_strings(symbol, left, right)
    if symbol in ("==", "!=") and isinstance(left, DType) and isinstance(right, DType):
        if left.text == right.text:
            return int(symbol == "==")
        flag = count(f"port::Dim({left.text} {symbol} {right.text})")
        return flag and replace(flag, is_flag=True)
    if symbol in ("<<", ">>") and isinstance(right, int) and 0 <= right < 62:
        if symbol == "<<":
            return binary("*", left, 2**right)
        return left >> right if isinstance(left, int) else function("floor_div", left, 2**right)
    if not isinstance(left, int | Count) or not isinstance(right, int | Count):
        return None
    if symbol in ("/", "%") and right == 0:
        return None
    if isinstance(left, int) and isinstance(right, int):
        folded = int(_FOLD[symbol](left, right)) if symbol in _FOLD else None
        return folded if folded is not None and abs(folded) < 2**63 else None
    if (symbol, right) in (("+", 0), ("-", 0), ("*", 1), ("/", 1)):
        return left
    if (symbol, left) in (("+", 0), ("*", 1)):
        return right
    if symbol not in _PRECEDENCE:
        return None
    level = _PRECEDENCE[symbol]
    inner = 3 if level == 1 else 5 if level in (3, 4) else level  # where GCC suggests brackets
    return count(
        f"{dim_text(left, inner)} {symbol} {dim_text(right, max(inner, level + 1))}", level
    )


def function(name: str, left: Value, right: Value) -> Value:
    """One of the functions of two sizes in ``port::shape``."""
    if not isinstance(left, int | Count) or not isinstance(right, int | Count):
        return None
    if name in ("min", "max") and isinstance(left, int) and isinstance(right, int):
        return min(left, right) if name == "min" else max(left, right)
    return count(f"port::shape::{name}({dim_text(left)}, {dim_text(right)})")


def _compare_strings(symbol: str, left: str | Text, right: str | Text) -> Value:
    if isinstance(left, str) and isinstance(right, str):
        return int((left == right) == (symbol == "=="))
    text, literal = (left, right) if isinstance(left, Text) else (right, left)
    if isinstance(text, Text) and isinstance(literal, str) and literal.isidentifier():
        return Count(f'port::Dim(std::string({text.text}) {symbol} "{literal}")', is_flag=True)
    return None


def rank(value: Value) -> Value:
    if isinstance(value, Sizes):
        return value.rank or count(f"{value.text}.rank()")
    return len(value.items) if isinstance(value, Items) else None


def product(value: Value) -> Value:
    if not isinstance(value, Items):
        return count(f"{value.text}.numel()") if isinstance(value, Sizes) else None
    total: Value = 1
    for item in value.items:
        total = binary("*", total, item)
    return total


def part(value: Value, step: Value) -> Value:
    """A field or an element; negative indices count from the end."""
    if isinstance(value, Record):
        return next((field for name, field in value.fields if name == step), None)
    if isinstance(value, Items) and isinstance(step, int):
        return value.items[step] if -len(value.items) <= step < len(value.items) else None
    if isinstance(step, int | Count) and is_shape(value):
        return count(f"{shape_text(value)}[{dim_text(step)}]")
    return None


def with_part(value: Value, step: Value, new: Value) -> Value:
    if isinstance(step, str):
        known = dict(value.fields) if isinstance(value, Record) else {}
        return Record(tuple(sorted({**known, step: new}.items())))
    if isinstance(value, Items) and isinstance(step, int) and 0 <= step < len(value.items):
        return Items((*value.items[:step], new, *value.items[step + 1 :]))
    if isinstance(value, Items):
        at = [binary("==", step, index) for index in range(len(value.items))]
        return Items(tuple(pick(here, new, old) for here, old in zip(at, value.items, strict=True)))
    if isinstance(value, Sizes):
        return sizes(f"{value.text}.with({dim_text(step)}, {dim_text(new)})", rank(value))
    return None


def is_shape(value: Value) -> bool:
    if isinstance(value, Items):
        return all(item is None or isinstance(item, int | Count) for item in value.items)
    return isinstance(value, Sizes)


def between(value: Value, start: Value, end: Value) -> Value:
    if start == 0 and end is not None and end == rank(value):
        return value
    if start is not None and start == end:
        return Items(())
    if isinstance(value, Items) and isinstance(start, int) and isinstance(end, int):
        return Items(value.items[start:end])
    if is_shape(value) and isinstance(start, int | Count) and isinstance(end, int | Count):
        return sizes(f"{shape_text(value)}.slice({dim_text(start)}, {dim_text(end)})")
    return None


def joined(first: Value, second: Value) -> Value:
    if Items(()) in (first, second):
        return second if first == Items(()) else first
    if isinstance(first, Items) and isinstance(second, Items):
        return Items(first.items + second.items)
    if is_shape(first) and is_shape(second):
        return sizes(f"({shape_text(first)} + {shape_text(second)})")
    return None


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
    if isinstance(a, Options) and isinstance(b, Options):
        return Options(inner(a.dtype, b.dtype), a.has_dtype or b.has_dtype)
    if widen and isinstance(a, DType) and isinstance(b, DType) and a.text in b.text:
        return a if a.settled else DType(b.text, settled=True)
    same_rank = rank(a) if rank(a) == rank(b) else None
    chosen = None if widen else _choice(condition, a, b)
    if isinstance(chosen, Sizes):
        return replace(chosen, rank=same_rank)
    if chosen is None and isinstance(same_rank, Count):
        return blank(a)
    return chosen


def _given(value: Value) -> Value:
    return None if value is None else 1


def _choice(condition: Value, a: Value, b: Value) -> Value:
    start = f"port::shape::pick({dim_text(condition)}, "
    if isinstance(a, DType) and isinstance(b, DType):
        if ".shape}" in start:  # InferDtype sees no shapes; an early return is the rare case
            start, a, b = f"port::shape::pick({UNKNOWN_DIM}, ", b, a
        text = f"{start}{a.text}, {b.text})"
        return DType(text) if len(text) <= _LONGEST else None
    if ".dtype}" in start and (a, b) != (1, 0):  # nor does InferShape see dtypes
        condition, start = None, f"port::shape::pick({UNKNOWN_DIM}, "
    if is_shape(a) and is_shape(b):
        return sizes(f"{start}{shape_text(a)}, {shape_text(b)})")
    if not all(one is None or isinstance(one, int | Count) for one in (a, b)):
        return None
    if (a, b) == (1, 0) and isinstance(condition, Count):
        return condition
    if condition is None and (None in (a, b) or (isinstance(a, int) and isinstance(b, int))):
        return None
    return count(f"{start}{dim_text(a)}, {dim_text(b)})")


def blank(value: Value) -> Value:
    """A list of the same length, of which nothing else is known."""
    if isinstance(value, Items):
        return Items((None,) * len(value.items))
    length = rank(value)
    return sizes(f"port::Shape::unknown({dim_text(length)})", length) if length else None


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
