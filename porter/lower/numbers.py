"""Python's operators on everything but tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from porter.lower import coerce
from porter.lower.code import bare
from porter.lower.trace import Trace, negate
from porter.lower.values import (
    Choice,
    Const,
    Ints,
    NotLowerable,
    Open,
    Scalar,
    Seq,
    Value,
    describe,
)

_FOLD: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_LARGEST_CONSTANT = 4096  # for exponents and repeat counts, which could exhaust memory


def arithmetic(trace: Trace, symbol: str, left: Value, right: Value) -> Value:
    left, right = trace.present(left), trace.present(right)
    if _is_sequence(left) or _is_sequence(right):
        return _sequences(trace, symbol, left, right)
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(symbol, left.value, right.value)
    a, b = coerce.as_number(trace, left), coerce.as_number(trace, right)
    replay = a.replay and b.replay
    floats = [number for number in (a, b) if number.kind == "float"]
    if symbol == "/":
        return Scalar("float", f"(double({bare(a.code)}) / {b.code})", None, replay)
    if floats:
        guessed = a.guessed | b.guessed if all(n.guessed for n in floats) else frozenset()
        call = {"//": "std::floor({} / double({}))", "**": "std::pow({}, {})"}.get(symbol)
        if call is None and symbol not in "+-*":
            raise coerce.refuse(floats[0], "int")
        code = (call or f"({{}} {symbol} {{}})").format(a.code, b.code)
        return Scalar("float", code, None, replay, guessed)
    if symbol in ("//", "%"):
        name = "floor_div" if symbol == "//" else "floor_mod"
        return integer_call(f"glue::{name}", f"port::shape::{name}", a, b)
    if symbol == "**":
        return integer_call("glue::power", None, a, b)
    if symbol not in _FOLD:
        raise NotLowerable(f"the operator {symbol} is used on numbers")
    known = a.formula and b.formula and symbol in "+-*"
    formula = f"({a.formula} {symbol} {b.formula})" if known else None
    return Scalar("int", f"({a.code} {symbol} {b.code})", formula, replay)


def integer_call(function: str, in_formulas: str | None, a: Scalar, b: Scalar) -> Scalar:
    known = in_formulas and a.formula and b.formula
    formula = f"{in_formulas}({a.formula}, {b.formula})" if known else None
    code = f"{function}({bare(a.code)}, {bare(b.code)})"
    return Scalar("int", code, formula, a.replay and b.replay)


def _fold(symbol: str, left: Any, right: Any) -> Const:
    grows = symbol == "**" or (symbol in "*%" and str in (type(left), type(right)))
    numbers = [abs(v) for v in (left, right) if isinstance(v, int)]
    if symbol not in _FOLD or (grows and max(numbers, default=0) > _LARGEST_CONSTANT):
        raise NotLowerable(f"the operator {symbol} is used on these constants")
    try:
        return Const(_FOLD[symbol](left, right))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise NotLowerable(f"a constant expression fails: {error}") from None


def _is_sequence(value: Value) -> bool:
    return isinstance(value, Seq) or (isinstance(value, Ints) and not value.or_int)


def _sequences(trace: Trace, symbol: str, left: Value, right: Value) -> Value:
    if symbol == "*":
        items, count = (left, right) if _is_sequence(left) else (right, left)
        if isinstance(items, Seq) and isinstance(count, Const) and isinstance(count.value, int):
            return Seq(items.items * min(count.value, _LARGEST_CONSTANT))
    if symbol != "+":
        raise NotLowerable(f"the operator {symbol} is used on a sequence")
    if isinstance(left, Seq) and isinstance(right, Seq):
        return Seq(left.items + right.items)
    a, b = coerce.as_ints(trace, left), coerce.as_ints(trace, right)
    formula = a.formula and b.formula and f"({a.formula} + {b.formula})"
    return Ints(f"glue::join({a.code}, {b.code})", formula, a.replay and b.replay)


def compare(trace: Trace, symbol: str, left: Value, right: Value) -> Value:
    left, right = trace.resolve(left), trace.resolve(right)
    if isinstance(left, Choice) or isinstance(right, Choice):
        choice = left if isinstance(left, Choice) else right
        assert isinstance(choice, Choice)
        result = trace.each(
            choice,
            lambda side: compare(
                trace, symbol, *((side, right) if choice is left else (left, side))
            ),
        )
        return _simplified(result, choice.condition)
    if isinstance(left, Const) and isinstance(right, Const):
        return _fold(symbol, left.value, right.value)
    if symbol in ("==", "!=") and (same := _equal(trace, left, right)) is not None:
        return same if symbol == "==" else logical_not(same)
    a, b = coerce.as_number(trace, left), coerce.as_number(trace, right)
    exact = a.formula and b.formula and "float" not in (a.kind, b.kind)
    formula = f"({a.formula} {symbol} {b.formula})" if exact else None
    rank = None
    if symbol in ("==", "!=") and a.rank and a.kind == "int" and b.code.isdigit():
        rank = (a.rank[0], int(b.code), symbol == "==")
    return Scalar(
        "bool", f"({a.code} {symbol} {b.code})", formula, a.replay and b.replay, rank=rank
    )


def _simplified(result: Value, condition: Scalar) -> Value:
    code = getattr(result, "code", None)
    if code == f"({condition.code} ? true : false)":
        return condition
    return negate(condition) if code == f"({condition.code} ? false : true)" else result


def _equal(trace: Trace, left: Value, right: Value) -> Value | None:
    """Equality of anything but numbers."""
    if Const(None) in (left, right):
        return coerce.is_none(trace, right if left == Const(None) else left)
    kinds = {_kind(left), _kind(right)}
    a: Scalar | Ints
    b: Scalar | Ints
    if "ints" in kinds:
        a, b = coerce.as_ints(trace, left), coerce.as_ints(trace, right)
        return Scalar("bool", f"({a.code} == {b.code})", None, a.replay and b.replay)
    if "string" in kinds:
        a, b = coerce.as_string(trace, left), coerce.as_string(trace, right)
    elif kinds & {"dtype", "place"}:
        if len(kinds) > 1 or not isinstance(left, Scalar) or not isinstance(right, Scalar):
            raise NotLowerable(f"{describe(left)} is compared with {describe(right)}")
        a, b = left, right
    else:
        return None
    formula = a.formula and b.formula and f"port::Dim({a.formula} == {b.formula})"
    return Scalar("bool", f"({a.code} == {b.code})", formula, a.replay and b.replay)


def _kind(value: Value) -> str:
    if isinstance(value, Const):
        return "string" if isinstance(value.value, str) else "number"
    if _is_sequence(value):
        return "ints"
    return value.kind if isinstance(value, Scalar) else "open" if isinstance(value, Open) else ""


def logical_not(flag: Value) -> Value:
    if isinstance(flag, Const):
        return Const(not flag.value)
    assert isinstance(flag, Scalar)
    return negate(flag)


def connect(symbol: str, left: bool | Scalar, right: bool | Scalar) -> bool | Scalar:
    """``&&`` or ``||`` of two flags that are both safe to evaluate."""
    neutral = symbol == "&&"
    for constant, other in ((left, right), (right, left)):
        if isinstance(constant, bool):
            return other if constant == neutral else constant
    assert isinstance(left, Scalar) and isinstance(right, Scalar)
    formula = left.formula and right.formula and f"({left.formula} {symbol} {right.formula})"
    claims = [flag.rank for flag in (left, right) if flag.rank and flag.rank[2] == neutral]
    if right.rank and left.code == f"has_{right.rank[0]}":  # `x is not None and x.dim() != 4`
        claims.append(right.rank)
    code = f"({left.code} {symbol} {right.code})"
    return Scalar(
        "bool", code, formula, left.replay and right.replay, rank=next(iter(claims), None)
    )
