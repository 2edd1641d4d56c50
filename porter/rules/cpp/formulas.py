"""Reads the formulas of rows, which are written as C++ over ``port/shape.h``."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

from porter.model.dtype import DType
from porter.model.formula import Apply, Formula, Input, Items, Sort, apply, is_size, sort_of
from porter.model.op import SORTS, Type

_FIELD = re.compile(r"\$\{(\w+)(?:\.(\w+))?\}")
_AS_PYTHON = {
    "port::Shape{": "[", "{": "[", "}": "]", "::": "__", ".with(": ".with_(", "&&": " and ",
    "||": " or ", "!=": "!=", "!": "~",
}  # fmt: skip
_SYMBOLS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Mod: "%", ast.And: "&&",
    ast.Or: "||", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">",
    ast.GtE: ">=",
}  # fmt: skip


def read_formula(text: str, sort: Sort, kinds: Mapping[str, Type]) -> Formula:
    """``kinds`` are those of the row's parameters. C++ beyond plain calls is kept as it is."""
    names = tuple(_input(match[1], match[2] or "", kinds) for match in _FIELD.finditer(text))
    return _parse(text, sort, names) if text else None


def _input(name: str, aspect: Any, kinds: Mapping[str, Type]) -> Input:
    kind = kinds.get(name, "other")
    sorts: dict[str, Any] = {"": SORTS.get(kind, "size"), "given": "flag"}
    return Input(name, sorts.get(aspect, aspect + "s" * (kind == "tensors")), aspect)


@functools.cache
def _parse(text: str, sort: Sort, names: tuple[Input, ...]) -> Formula:
    pieces = tuple(_FIELD.split(text)[::3])
    python = "".join(f"{piece}_{i}" for i, piece in enumerate(pieces[:-1])) + pieces[-1]
    python = re.sub("|".join(map(re.escape, _AS_PYTHON)), lambda m: _AS_PYTHON[m[0]], python)

    def read(node: ast.expr) -> Formula:
        match node:
            case ast.Name(name) if name in (f"_{i}" for i in range(len(names))):
                return names[int(name[1:])]
            case ast.Name(name) if name.removeprefix("paddle__DataType__") in DType.__members__:
                return DType[name.rpartition("__")[2]]
            case ast.List(items):
                return Items(tuple(map(read, items)))
            case ast.UnaryOp(ast.Invert(), flag):
                return apply("!", read(flag))
            case ast.Call(ast.Name("port__Dim" | "port__Dim__unknown"), given):
                return read(given[0]) if given else None
            case ast.Call(ast.Attribute(shape, "rank" | "numel" | "slice" | "with_" as name), args):
                return apply("." + name.rstrip("_"), *map(read, [shape, *args]))
            case ast.Call(ast.Name(name), args) if name.startswith(("port__", "glue__")):
                return apply(
                    re.sub("^port::[sS]hape::", "", name.replace("__", "::")), *map(read, args)
                )
        return read_operator(node, read, _SYMBOLS)

    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        found = read(ast.parse(python.strip(), mode="eval").body)
        if sort_of(found) == sort or (sort == "size" and is_size(found)):
            return found
    return Apply("", names, sort, pieces)


def read_operator(
    node: ast.expr, read: Callable[[ast.expr], Formula], symbols: Mapping[type, str]
) -> Formula:
    """The syntax that rows and shape hints share. ``read`` reads an operand."""
    found: Formula = None
    match node:
        case ast.Constant(int(number)) if abs(number) < 2**63:
            found = int(number)
        case ast.UnaryOp(ast.USub(), size):
            found = apply("-", 0, read(size))
        case ast.Subscript(shape, ast.Slice(start, end, None)):
            bounds = [
                read(start) if start else 0,
                read(end) if end else apply(".rank", read(shape)),
            ]
            found = apply(".slice", read(shape), *bounds)
        case ast.Subscript(shape, axis):
            found = apply("[]", read(shape), read(axis))
        case ast.BinOp(a, symbol, b) | ast.Compare(a, [symbol], [b]) | ast.BoolOp(symbol, [a, b]):
            found = apply(symbols.get(type(symbol), "?"), read(a), read(b))
    if found is None:
        raise ValueError(f"`{ast.unparse(node)}` is not a formula of the function's parameters")
    return found
