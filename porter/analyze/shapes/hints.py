"""The ``[shapes.<function>]`` tables of ``porter.toml``, which overrule the shape analysis."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from porter.analyze.shapes import values as v
from porter.analyze.shapes.values import Value
from porter.diagnostics import PorterError
from porter.model.dtype import DTYPES
from porter.model.formula import Input, Items, apply, is_shape, is_size, sort_of
from porter.model.op import SORTS
from porter.model.source import Binding, Result

_SYMBOLS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "floor_div",
    ast.Mod: "floor_mod",
}
_LONGEST = 1000  # characters


def apply_hint(
    binding: Binding, results: tuple[Result, ...] | None, hint: Mapping[str, Any]
) -> tuple[Result, ...]:
    """The results with the hint's formulas. ``results`` is None where their number is unknown."""
    try:
        rows = hint["results"] if set(hint) == {"results"} else [hint]
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise ValueError("results must be a list of tables")
        if results is None:
            results = (Result("tensor"),) * len(rows)
        if len(rows) != len(results):
            raise ValueError(f"it describes {len(rows)} results, and there are {len(results)}")
        return tuple(_result(binding, *pair) for pair in zip(results, rows, strict=True))
    except ValueError as error:
        raise PorterError(
            f"porter.toml: [shapes.{binding.name}] is not valid: {error}.",
            "See docs/shapes.md for the format.",
        ) from None


def _result(binding: Binding, result: Result, row: Mapping[str, Any]) -> Result:
    if unknown := set(row) - {"shape", "dtype"}:
        raise ValueError(f"it has the unknown key {min(unknown)!r}")
    if row and result.kind != "tensor":
        raise ValueError("it describes a result that is not a tensor")
    if "shape" in row:
        shape = _evaluate(binding, row["shape"])
        if not is_shape(shape):
            raise ValueError(f"{row['shape']!r} is not a list of sizes")
        result = replace(result, shape=shape)
    if "dtype" in row:
        dtype = _evaluate(binding, row["dtype"])
        if sort_of(dtype) != "dtype":
            raise ValueError(f"{row['dtype']!r} is not a dtype")
        result = replace(result, dtype=dtype)
    return result


def _evaluate(binding: Binding, given: object) -> Any:
    text = "[" + ", ".join(map(str, given)) + "]" if isinstance(given, list) else str(given)
    if text in DTYPES:
        return DTYPES[text]
    if len(text) > _LONGEST:
        raise ValueError(f"a formula may have at most {_LONGEST} characters")
    try:
        return _Formula(binding).value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{text!r} is not a Python expression") from None


class _Formula:
    def __init__(self, binding: Binding) -> None:
        self._kinds = {parameter.name: parameter.kind for parameter in binding.parameters}

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=int(number)) if abs(number) < 2**63:
                return int(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return apply("-", 0, self._size(operand))
            case ast.Name(id=name) if self._kinds.get(name) in ("int", "bool", "ints"):
                return Input(name, SORTS[self._kinds[name]])
            case ast.Attribute(value=ast.Name(id=name), attr="shape" | "dtype" as aspect) if (
                self._kinds.get(name) == "tensor"
            ):
                return Input(name, aspect, aspect)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                sizes = map(self._size, items)
                return Items(tuple(None if size == -1 else size for size in sizes))
            case ast.Subscript(value=base, slice=ast.Slice(lower=low, upper=high, step=None)):
                whole = self.value(base)
                end = self._size(high) if high else v.rank(whole)
                return v.between(whole, self._size(low) if low else 0, end)
            case ast.Subscript(value=base, slice=index) if is_shape(whole := self.value(base)):
                return v.part(whole, self._size(index))
            case ast.BinOp(left=left, op=ast.Add(), right=right) if is_shape(self.value(left)):
                return v.joined(self.value(left), self.value(right))
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
                return apply(_SYMBOLS[type(op)], self._size(left), self._size(right))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[a, b], keywords=[]):
                return apply(name, self._size(a), self._size(b))
        raise ValueError(f"`{ast.unparse(node)}` is not a formula of the function's parameters")

    def _size(self, node: ast.expr) -> Value:
        value = self.value(node)
        if not is_size(value):
            raise ValueError(f"`{ast.unparse(node)}` is not an integer")
        return value
