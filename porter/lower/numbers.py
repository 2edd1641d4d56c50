"""Python's operators on everything but tensors."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from porter.lower import coerce
from porter.lower.primitives import compute, negate
from porter.lower.trace import Trace, as_dynamic
from porter.lower.values import (
    NONE,
    Choice,
    Const,
    NotLowerable,
    Retype,
    Scalar,
    Seq,
    Value,
    describe,
    literal,
    type_of,
)
from porter.model.kernel import operands_of
from porter.rules.python.table import TORCH_VERSION

# Python's name of each operator, which for the comparisons is torch's too.
NAMES = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "&": "and", "|": "or", "^": "xor", "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt",
    ">=": "ge",
}  # fmt: skip
_FUNCTIONS = {"//": "floor_div", "%": "floor_mod", "**": "pow", "min": "min", "max": "max"}
_LARGEST_CONSTANT = 4096  # for exponents and repeat counts, which could exhaust memory


def arithmetic(trace: Trace, symbol: str, left: Value, right: Value) -> Value:
    """``symbol`` may also be ``min`` or ``max``."""
    left, right = trace.present(left), trace.present(right)
    if symbol not in NAMES and symbol not in _FUNCTIONS:
        raise NotLowerable(f"the operator {symbol} is used on numbers")
    if _is_sequence(left) or _is_sequence(right):
        return _sequences(trace, symbol, left, right)
    if isinstance(left, Const) and isinstance(right, Const) and symbol in NAMES:
        return _fold(symbol, left.value, right.value)
    a, b = coerce.as_number(trace, left), coerce.as_number(trace, right)
    if symbol in ("min", "max") and (a.type != b.type or a.type in ("bool", "number")):
        chosen = compute(symbol, as_dynamic(a), as_dynamic(b))  # it keeps the type that it has
        return replace(chosen, given=a.given | b.given)
    if symbol in ("%", "&", "|", "^"):
        a, b = (x if x.type in ("bool", "int") else coerce.as_int(trace, x) for x in (a, b))
    first = coerce.as_double(trace, a) if symbol == "/" else coerce.as_static(trace, a)
    result = compute(_FUNCTIONS.get(symbol, f"operator{symbol}"), first, coerce.as_static(trace, b))
    if "number" in (a.type, b.type) and "double" not in (a.type, b.type) and symbol != "/":
        result = compute("like", result, a, b)
    return replace(result, given=a.given | b.given)


def reduce(trace: Trace, symbol: str, values: Sequence[Value]) -> Value:
    return functools.reduce(functools.partial(arithmetic, trace, symbol), values)


def _fold(symbol: str, left: Any, right: Any) -> Const:
    grows = symbol == "**" or (symbol in "*%" and str in (type(left), type(right)))
    numbers = [abs(v) for v in (left, right) if isinstance(v, int)]
    if grows and max(numbers, default=0) > _LARGEST_CONSTANT:
        raise NotLowerable(f"the operator {symbol} is used on these constants")
    if TORCH_VERSION in (left, right) and isinstance(left, str) and isinstance(right, str):
        left, right = (_version(each) if symbol not in "+%" else each for each in (left, right))
    compute = getattr(operator, f"__{NAMES[symbol]}__")
    try:
        return Const(compute(left, right))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise NotLowerable(f"a constant expression fails: {error}") from None


def _version(text: str) -> list[int]:
    """``torch.__version__`` compares by its numbers."""
    return [*map(int, re.findall(r"\d+", text)), 0, 0][:3]


def _is_sequence(value: Value) -> bool:
    return isinstance(value, Seq) or (isinstance(value, Scalar) and value.type == "ints")


def _sequences(trace: Trace, symbol: str, left: Value, right: Value) -> Value:
    if symbol == "*":
        items, count = (left, right) if _is_sequence(left) else (right, left)
        if isinstance(items, Seq) and isinstance(count, Const) and isinstance(count.value, int):
            if count.value > _LARGEST_CONSTANT:
                raise NotLowerable("a sequence is too long to unroll")
            return trace.sequence(coerce.as_items(trace, items) * count.value, items.form)
    if symbol != "+":
        raise NotLowerable(f"the operator {symbol} is used on a sequence")
    if isinstance(left, Seq) and isinstance(right, Seq):
        return trace.sequence(left.items + right.items, left.form)
    a, b = coerce.as_ints(trace, left), coerce.as_ints(trace, right)
    return replace(compute("join", a, b), given=a.given | b.given, form=a.form or b.form)


def compare(trace: Trace, symbol: str, left: Value, right: Value) -> Value:
    left, right = trace.path.resolve(left), trace.path.resolve(right)
    if isinstance(left, Choice):
        return _simplified(trace.each(left, lambda side: compare(trace, symbol, side, right)), left)
    if isinstance(right, Choice):
        return _simplified(
            trace.each(right, lambda side: compare(trace, symbol, left, side)), right
        )
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(symbol, left.value, right.value)
    if symbol in ("==", "!=") and (same := _equal(trace, left, right)) is not None:
        return same if symbol == "==" else logical_not(same)
    a, b = (coerce.as_static(trace, coerce.as_number(trace, side)) for side in (left, right))
    rank = None
    if symbol in ("==", "!=") and a.rank and a.type == "int" and isinstance(b.formula, int):
        rank = (a.rank[0], b.formula, symbol == "==")
    return replace(compute(f"operator{symbol}", a, b), rank=rank)


def _simplified(result: Value, choice: Choice) -> Value:
    condition, true, false = choice.condition, literal(True).code, literal(False).code
    sides = operands_of("operator?", result.code) if isinstance(result, Scalar) else ()
    if sides == (condition.code, true, false):
        return condition
    return negate(condition) if sides == (condition.code, false, true) else result


def _equal(trace: Trace, left: Value, right: Value) -> Value | None:
    """Equality of anything but numbers."""
    if NONE in (left, right):
        return coerce.is_none(trace, right if left == NONE else left)
    types = {type_of(left), type_of(right)}
    kind = next((each for each in ("ints", "string", "dtype", "place") if each in types), None)
    if kind in ("dtype", "place") and len(types) > 1:
        raise NotLowerable(f"{describe(left)} is compared with {describe(right)}")
    if kind is None:
        return None
    a, b = (coerce.as_type(trace, side, kind) for side in (left, right))  # type: ignore[arg-type]
    if kind == "ints" and (shared := {n for n, _ in a.given} & {n for n, _ in b.given}):
        raise Retype("tensor", *shared)  # to compare parts of one thing is likelier of a tensor
    if kind == "ints" and not _same_form(trace, a, b):
        return Const(False)
    return compute("operator==", a, b)


def _same_form(trace: Trace, *sequences: Any) -> bool:
    """A list never equals a tuple. A parameter is guarded to be what it is compared with."""
    forms = {"list" if each.form == "list" else "tuple" for each in sequences if each.form}
    for unknown in (each for each in sequences if not each.form):
        if not unknown.given:
            raise NotLowerable("what may be a list or a tuple is compared")
        trace.ask(unknown, f"int or {min(forms, default='tuple')}")
    return len(forms) < 2


def logical_not(flag: Value) -> Value:
    if isinstance(flag, Const):
        return Const(not flag.value)
    assert isinstance(flag, Scalar)
    return negate(flag)


def connect(trace: Trace, symbol: str, *flags: bool | Scalar) -> Value:
    """``&&`` or ``||`` of flags that are all safe to evaluate."""
    neutral = symbol == "&&"
    open_flags = [flag for flag in flags if isinstance(flag, Scalar)]
    if (not neutral) in flags or not open_flags:
        return Const(neutral != ((not neutral) in flags))
    left, *others = open_flags
    for right in others:
        claims = [flag.rank for flag in (left, right) if flag.rank and flag.rank[2] == neutral]
        tested = trace.inputs.get(trace.presence.get(left.code, ""))
        if tested and right.rank and right.rank[0] == tested.code:
            claims.append(right.rank)  # `x is not None and x.dim() != 4`
        left = replace(compute(f"operator{symbol}", left, right), rank=next(iter(claims), None))
    return left
