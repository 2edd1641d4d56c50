"""Sizes and dtypes as trees over a function's inputs. ``None`` is the value that is unknown.

``apply`` is the one evaluator: it works out what it can, and makes a node of the rest. A function
is an operator, a method of ``port::Shape`` such as ``.rank``, or a helper in ``port/shape.h``.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Union

from porter.model.dtype import DType

Sort = Literal["size", "flag", "shape", "dtype", "shapes", "dtypes", "other"]


@dataclass(frozen=True)
class Input:
    """A parameter, a tensor's shape or dtype, or whether an optional one is given."""

    name: str
    sort: Sort
    aspect: Literal["", "shape", "dtype", "given"] = ""


@dataclass(frozen=True)
class Items:
    """A list of known length. A list of sizes is a shape."""

    items: tuple[Any, ...]


@dataclass(frozen=True)
class Apply:
    function: str
    operands: tuple[Formula, ...]
    sort: Sort
    pieces: tuple[str, ...] = ()  # in place of a function: a row's own C++ around the operands
    weight: int = field(default=1, compare=False)


class Absent(enum.Enum):
    VALUE = 0  # an optional argument that was left out


Formula = Union[int, float, str, DType, Absent, Input, Items, Apply, None]  # noqa: UP007

_HEAVIEST = 600  # nodes; a larger formula helps no reader, and counts as unknown
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le,
    ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_ON_SIZES: dict[str, Callable[[int, int], int]] = {
    **_COMPARISONS, "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "%": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
    "floor_div": operator.floordiv, "floor_mod": operator.mod, "min": min, "max": max,
}  # fmt: skip
_RANK_FROM = {".with": 0, "slice": 0, "transpose": 0, "reshape": 1, "expand": 1}  # which operand


def sort_of(value: object) -> Sort | None:
    if isinstance(value, Input | Apply):
        return value.sort
    if isinstance(value, Items):
        sorts = {sort_of(item) for item in value.items}
        if all(item is None or is_size(item) for item in value.items):
            return "shape"
        return "shapes" if sorts == {"shape"} else "dtypes" if sorts == {"dtype"} else None
    if isinstance(value, float | str | Absent):
        return "other"
    return "size" if isinstance(value, int) else "dtype" if isinstance(value, DType) else None


def is_size(value: object) -> bool:
    return sort_of(value) in ("size", "flag")


def is_shape(value: object) -> bool:
    return sort_of(value) == "shape"


def of_sort(sort: Sort, value: Any) -> Formula:
    """The value if it is of that sort, and else the unknown."""
    return value if sort_of(value) == sort else None


def walk(formula: Formula) -> Iterator[Formula]:
    yield formula
    for part in getattr(formula, "operands", None) or getattr(formula, "items", ()):
        yield from walk(part)


def inputs(formula: Formula) -> list[Input]:
    return [node for node in walk(formula) if isinstance(node, Input)]


def evaluate(formula: Formula, given: Callable[[Input], Any]) -> Any:
    """The formula with each input replaced by what is ``given`` for it."""
    if isinstance(formula, Input):
        return given(formula)
    if isinstance(formula, Items):
        return Items(tuple(evaluate(item, given) for item in formula.items))
    if not isinstance(formula, Apply):
        return formula
    operands = [evaluate(operand, given) for operand in formula.operands]
    if formula.pieces:
        result: Formula = replace(formula, operands=tuple(map(_known, operands)))
    else:
        result = apply(formula.function, *operands)
    lacks = any(  # an unknown size is carried along, but nothing else is
        sort_of(old) in ("shape", "dtype", "shapes", "dtypes") and sort_of(new) != sort_of(old)
        for old, new in zip(formula.operands, operands, strict=True)
    )
    return None if lacks and getattr(result, "function", None) == formula.function else result


def without(aspect: str, formula: Formula) -> Formula:
    """What is left where the inputs' shapes, or their dtypes, cannot be seen."""
    result: Formula = evaluate(formula, lambda name: None if name.aspect == aspect else name)
    return result


def apply(function: str, *operands: Any) -> Any:
    match function, operands:
        case "&&" | "||", (int(constant), other) | (other, int(constant)):
            return int(bool(constant)) if bool(constant) == (function == "||") else truth(other)
        case "&&" | "||", (a, b):
            known = [side if is_size(side) else None for side in (a, b)]  # one side may decide
            return _node(function, "flag", *known) if known != [None, None] else None
        case "!", (Apply("!", (inner,)),):
            return truth(inner)
        case "!", (a,):
            return (
                int(not a) if isinstance(a, int) else _node("!", "flag", a) if is_size(a) else None
            )
        case "<<" | ">>", (a, int(bits)) if 0 <= bits < 62:
            return apply("*" if function == "<<" else "floor_div", a, 2**bits)
        case "&" | "|", (int(a), int(b)):
            return a & b if function == "&" else a | b
        case "==" | "!=", (a, b) if sort_of(a) == sort_of(b) in ("dtype", "other", "shape"):
            if isinstance(a, DType | str) and isinstance(b, DType | str):
                return int(_COMPARISONS[function](a, b))
            if a == b and sort_of(a) == "dtype":
                return int(function == "==")
            return None if float in (type(a), type(b)) else _node(function, "flag", a, b)
        case "+", (a, b) if is_shape(a) and is_shape(b):
            if isinstance(a, Items) and isinstance(b, Items):
                return Items(a.items + b.items)
            return b if a == Items(()) else a if b == Items(()) else _node("+", "shape", a, b)
        case _, (a, b) if function in _ON_SIZES:
            return _on_sizes(function, a, b) if is_size(a) and is_size(b) else None
        case "abs", (a,):
            return apply("max", a, apply("-", 0, a))
        case "pick", (condition, a, b):
            return _pick(condition if is_size(condition) else None, a, b)
        case "unknown", (count,):
            return (
                Items((None,) * count) if count in range(65) else count and _shape(function, count)
            )
        case "[]" | ".rank" | ".numel" | ".slice" | ".with", (shape, *rest):
            return _method(function, shape, *rest) if is_shape(shape) else None
        case "result_type", (a, a_shape, b, b_shape) if a == b or a_shape == b_shape:
            return apply("promote", a, b)
        case "promote" | "port::promote", (a, b) if a == b or None in (a, b):
            return a if a == b else None
    if not function.rpartition("::")[2].isidentifier() or not operands:
        return None
    if sort_of(operands[0]) in ("dtype", "dtypes"):
        return _node(function, "dtype", *operands)
    return _rearranged(function, *operands) or _shape(function, *operands)


def truth(value: Any) -> Any:
    """A size as a condition."""
    return value if sort_of(value) == "flag" else apply("!=", value, 0)


def _known(value: Any) -> Formula:
    return value if sort_of(value) else None


def _node(function: str, sort: Sort, *operands: Any) -> Apply | None:
    known = tuple(map(_known, operands))
    parts = [part for each in known for part in getattr(each, "items", [each])]
    weight = 1 + sum(getattr(part, "weight", 1) for part in parts)
    return Apply(function, known, sort, weight=weight) if weight <= _HEAVIEST else None


def _shape(function: str, *operands: Any) -> Apply | None:
    return _node(function, "shape", *operands)


def _on_sizes(function: str, a: Any, b: Any) -> Formula:
    if b == 0 and function in ("/", "%", "floor_div", "floor_mod"):
        return None
    if isinstance(a, int) and isinstance(b, int):
        folded = int(_ON_SIZES[function](a, b))
        return folded if abs(folded) < 2**63 else None
    if (function, b) in (("+", 0), ("-", 0), ("*", 1), ("/", 1)):
        return _known(a)
    if (function, a) in (("+", 0), ("*", 1)):
        return _known(b)
    return _node(function, "flag" if function in _COMPARISONS else "size", a, b)


def _pick(condition: Formula, a: Any, b: Any) -> Any:
    """Under an unknown condition it is ``a`` for a dtype, and else what the two agree on."""
    if isinstance(condition, int) or a == b:
        return b if condition == 0 else a
    if sort_of(a) == sort_of(b) and (sort := sort_of(a)) in ("shape", "dtype"):
        return _node("pick", sort, condition, a, b)
    if not all(side is None or is_size(side) for side in (a, b)):
        return None
    if (a, b) == (1, 0):
        return truth(condition)
    if condition is None and (None in (a, b) or (isinstance(a, int) and isinstance(b, int))):
        return None
    return _node("pick", "size", condition, a, b)


def _method(name: str, shape: Any, *operands: Any) -> Any:
    match name, shape, operands:
        case ".rank", Items(items), ():
            return len(items)
        case ".rank", Apply("unknown", (count,)), ():
            return count
        case ".rank", Apply("pick", (_, a, b)), () if apply(name, a) == apply(name, b):
            return apply(name, a)
        case ".rank", Apply(function, parts), () if function in _RANK_FROM:
            return apply(name, parts[_RANK_FROM[function]])
        case ".numel", Items(items), ():
            return apply("*", apply(name, Items(items[:-1])), items[-1]) if items else 1
        case "[]", Items(items), (int(axis),):
            return items[axis] if -len(items) <= axis < len(items) else None
        case ".with", Items(items), (int(axis), size) if -len(items) <= axis < len(items):
            return Items((*items[:axis], _known(size), *items[axis:][1:]))
        case ".slice", Items(items), (int(start), int(end)):
            return Items(items[start:end])
        case ".slice", _, (start, end) if end is not None and start in (0, end):
            if start == end or end == apply(".rank", shape):
                return Items(()) if start == end else shape
    if name == ".with":
        return _shape(name, shape, *operands)
    sort: Sort = "shape" if name == ".slice" else "size"
    return _node(name, sort, shape, *operands) if all(map(is_size, operands)) else None


def _rearranged(helper: str, shape: Any, *given: Any) -> Any:
    """What a helper gives, where that can be written out size by size."""
    wanted = given[0] if given else None
    if helper == "broadcast":
        return shape if wanted in (shape, Items(())) else None
    if helper in ("reshape", "expand") and isinstance(wanted, Input):
        return wanted if wanted.aspect == "shape" else None
    if helper in ("reshape", "expand") and isinstance(wanted, Items):
        others = Items(tuple(size for size in wanted.items if size != -1))
        if all(map(_is_settled, others.items)) and (helper == "reshape" or others == wanted):
            missing = apply("/", apply(".numel", shape), apply(".numel", others))
            return Items(tuple(missing if size == -1 else size for size in wanted.items))
    if not isinstance(shape, Items):
        return None
    sizes = list(shape.items)
    count = len(sizes) + (helper == "unsqueeze")
    numbers = wanted.items if isinstance(wanted, Items) else given
    if not all(isinstance(axis, int) and -count <= axis < count for axis in numbers):
        return None
    match helper, [axis % count for axis in numbers]:
        case "permute", axes:
            sizes = [sizes[axis] for axis in axes]
        case "transpose", [a, b]:
            sizes[a], sizes[b] = sizes[b], sizes[a]
        case "unsqueeze", [axis]:
            sizes.insert(axis, 1)
        case "select", [axis]:
            del sizes[axis]
        case _:
            return None
    return Items(tuple(sizes))


def _is_settled(size: Formula) -> bool:
    """False where it may be the -1 that asks ``view`` to work a size out."""
    if isinstance(size, int):
        return size >= 0
    picks = any(getattr(node, "function", "") == "pick" for node in walk(size))
    return size is not None and not picks and all(name.aspect for name in inputs(size))
