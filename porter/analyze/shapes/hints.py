"""The ``[shapes.<function>]`` tables of ``porter.toml``, which overrule the shape analysis."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from porter.diagnostics import PorterError
from porter.model.dtype import DTYPES
from porter.model.formula import Formula, Input, Items, apply, sort_of
from porter.model.op import SORTS
from porter.model.schema import Table, Tables
from porter.model.source import Binding, Result
from porter.rules.cpp.formulas import read_operator

_SYMBOLS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_SYMBOLS |= {ast.FloorDiv: "floor_div", ast.Mod: "floor_mod"}
_MEANINGS = {"shape": "a list of sizes", "dtype": "a dtype"}
_LONGEST = 1000  # characters


class _Hints(Table):
    results: Tables


class _Hint(Table):
    shape: Any = None
    dtype: Any = None


def apply_hint(
    binding: Binding, results: tuple[Result, ...] | None, hint: Mapping[str, Any]
) -> tuple[Result, ...]:
    """The results with the hint's formulas. ``results`` is None where their number is unknown."""
    try:
        rows = _Hints.checked(hint).results if "results" in hint else [hint]
        results = (Result("tensor"),) * len(rows) if results is None else results
        if len(rows) != len(results):
            raise ValueError(f"it describes {len(rows)} results, and there are {len(results)}")
        for result, row in zip(results, rows, strict=True):
            if _Hint.checked(row).model_fields_set and result.kind != "tensor":
                raise ValueError("it describes a result that is not a tensor")
        formulas = [{key: _formula(binding, key, row[key]) for key in row} for row in rows]
        return tuple(replace(r, **given) for r, given in zip(results, formulas, strict=True))
    except ValueError as error:
        raise PorterError(
            f"porter.toml: [shapes.{binding.name}] is not valid: {error}.",
            "See docs/shapes.md for the format.",
        ) from None


def _formula(binding: Binding, sort: str, given: object) -> Any:
    kinds = {parameter.name: parameter.kind for parameter in binding.parameters}

    def read(node: ast.expr) -> Formula:
        match node:
            case ast.Name(name) if kinds.get(name) in ("int", "bool", "ints"):
                return Input(name, SORTS[kinds[name]])
            case ast.Attribute(ast.Name(name), "shape" | "dtype" as of) if (
                kinds.get(name) == "tensor"
            ):
                return Input(name, of, of)
            case ast.List(items) | ast.Tuple(items):
                return Items(tuple(None if size == -1 else size for size in map(read, items)))
            case ast.Call(ast.Name("min" | "max" as name), [a, b], []):
                return apply(name, read(a), read(b))
        return read_operator(node, read, _SYMBOLS)

    text = "[" + ", ".join(map(str, given)) + "]" if isinstance(given, list) else str(given)
    if len(text) > _LONGEST:
        raise ValueError(f"a formula may have at most {_LONGEST} characters")
    try:
        formula = DTYPES.get(text) or read(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{text!r} is not a Python expression") from None
    if sort_of(formula) != sort:
        raise ValueError(f"{given!r} is not {_MEANINGS[sort]}")
    return formula
