"""Reads the formulas of rows, which are written as C++ over ``port/shape.h``."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping
from typing import Any

from porter.model.dtype import DType
from porter.model.formula import Apply, Formula, Input, Items, Sort, apply, is_size, sort_of
from porter.model.op import SORTS, Type

_FIELD = re.compile(r"\$\{(\w+)(?:\.(\w+))?\}")
_AS_PYTHON = {
    "::": "__", "{": "[", "}": ",]", "{}": "[()]", "&&": " and ", "||": " or ", "!": "~",
    ".with(": ".with_(",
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
    python = re.sub(
        r"::|\{\}|[{}]|&&|\|\||!(?!=)|\.with\(", lambda match: _AS_PYTHON[match[0]], python
    )
    try:
        found = _tree(ast.parse(python.strip(), mode="eval").body, names)
    except (SyntaxError, ValueError, RecursionError):
        found = None
    if sort_of(found) == sort or (sort == "size" and is_size(found)):
        return found
    return Apply("", names, sort, pieces)


def _tree(node: ast.expr, names: tuple[Input, ...]) -> Formula:
    def each(*nodes: ast.expr) -> list[Formula]:
        return [_tree(node, names) for node in nodes]

    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(name) if name in (f"_{i}" for i in range(len(names))):
            return names[int(name[1:])]
        case ast.Name(name) if name.removeprefix("paddle__DataType__") in DType.__members__:
            return DType[name.rpartition("__")[2]]
        case ast.Subscript(ast.Name("port__Shape"), ast.Tuple(items)) | ast.List(items):
            return Items(tuple(each(*items)))
        case ast.Subscript(shape, axis):
            return apply("[]", *each(shape, axis))
        case ast.UnaryOp(ast.USub() | ast.Invert() as op, value):
            operands = each(value)
            return apply("-", 0, *operands) if isinstance(op, ast.USub) else apply("!", *operands)
        case (
            ast.BinOp(a, symbol, b) | ast.Compare(a, [symbol], [b]) | ast.BoolOp(symbol, [a, b])
        ) if type(symbol) in _SYMBOLS:
            return apply(_SYMBOLS[type(symbol)], *each(a, b))
        case ast.Call(ast.Name("port__Dim__unknown"), []):
            return None
        case ast.Call(ast.Name("port__Dim"), [size]):
            return _tree(size, names)
        case ast.Call(ast.Name("port__Shape__unknown"), [count]):
            return apply("unknown", *each(count))
        case ast.Call(ast.Attribute(shape, "rank" | "numel" | "slice" | "with_" as name), args):
            return apply("." + name.rstrip("_"), *each(shape, *args))
        case ast.Call(ast.Name(name), args) if re.fullmatch(r"(port|glue)__[a-z]\w*", name):
            return apply(name.replace("__", "::").removeprefix("port::shape::"), *each(*args))
    raise ValueError("not a plain formula")
