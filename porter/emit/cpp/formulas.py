"""Prints a formula as C++ over the types of ``port/shape.h``."""

from __future__ import annotations

import math
from collections.abc import Callable

from porter.model.dtype import DType
from porter.model.formula import Absent, Apply, Formula, Input, Items, is_shape, is_size
from porter.model.names import cpp_string

ATOM = 9
_PRECEDENCE = {
    "||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4, "+": 5, "-": 5,
    "*": 6, "/": 6, "%": 6,
}  # fmt: skip


def print_formula(formula: Formula, name: Callable[[Input], str], outer: int = 0) -> str:
    """``outer`` is the precedence that the text must have at least."""

    def inner(part: Formula, precedence: int = 0) -> str:
        return print_formula(part, name, precedence)

    def listed(*parts: Formula) -> str:
        return ", ".join(map(inner, parts))

    match formula:
        case Input():
            return name(formula)
        case Items(items):
            return "port::Shape" * is_shape(formula) + f"{{{listed(*items)}}}"
        case Apply(_, operands, _, (first, *pieces)):
            texts = (inner(a, ATOM) + piece for a, piece in zip(operands, pieces, strict=True))
            return f"({first}{''.join(texts)})"
        case Apply("==" | "!=" as symbol, (a, b)) if not is_size(a):
            return f"port::Dim({inner(a, ATOM)} {symbol} {inner(b, ATOM)})"
        case Apply(symbol, (a, b)) if level := _PRECEDENCE.get(symbol):
            left = 3 if level == 1 else 5 if level in (3, 4) else level  # where GCC wants brackets
            text = f"{inner(a, left)} {symbol} {inner(b, max(left, level + 1))}"
            return text if level >= outer else f"({text})"
        case Apply("!", (a,)):
            return f"!{inner(a, ATOM)}"
        case Apply("settled", (a,)):
            return inner(a, outer)
        case Apply("[]", (shape, axis)):
            return f"{inner(shape, ATOM)}[{inner(axis)}]"
        case Apply(method, (shape, *operands)) if method[0] == ".":
            return f"{inner(shape, ATOM)}{method}({listed(*operands)})"
        case Apply("unknown", operands):
            return f"port::Shape::unknown({listed(*operands)})"
        case Apply(function, operands):
            scope = "" if "::" in function else "port::shape::"
            return f"{scope}{function}({listed(*operands)})"
    unknown = formula is None or (isinstance(formula, float) and not math.isfinite(formula))
    return "port::Dim::unknown()" if unknown else print_constant(formula)


def print_constant(value: object) -> str:
    if isinstance(value, DType):
        return f"paddle::DataType::{value.name}"
    if isinstance(value, float) and not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "(-INFINITY)"
    if value is None or value is Absent.VALUE:
        return "std::nullopt"
    if isinstance(value, str):
        return cpp_string(value)
    return "INT64_MAX" if value == 2**63 - 1 else repr(value).lower()
