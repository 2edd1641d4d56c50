"""Reads one row of a C++ table as operations. ``docs/supported-cpp.md`` describes the keys."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from porter.model.dtype import DType
from porter.model.formula import Absent, Formula, Items, Sort
from porter.model.op import FIELD, Op, OpParameter, Type
from porter.model.schema import Flag, Table, Text, Texts
from porter.model.tokens import Tokens
from porter.rules.cpp.formulas import read_formula

_SPECS = (
    "index", "name", "list", "tensor", "options", "dtype", "constant", "dims", "held", "meta",
    "unsure", "body",
)  # fmt: skip
_KEYS = ("method", "function", "both", "operator", "type", "constant", "macro")
_NAMESPACE = re.compile(r"^(::)?(at|torch|c10)::")
_SIGNATURE = re.compile(
    r"(?:template\s*<(?P<template>.*?)>\s+)?(?P<result>[^()]+?[\s*&])"
    r"(?P<name>operator[^\s(]+|[\w:]+)\((?P<parameters>.*)\)",
    re.DOTALL,
)
_TYPES: dict[str, Type] = {
    "Tensor": "tensor", "TensorList": "tensors", "IntArrayRef": "ints", "int64_t": "int",
    "OptionalIntArrayRef": "ints", "Scalar": "number", "ScalarType": "dtype", "Device": "place",
    "std::string": "string", "string_view": "string", "TensorOptions": "options",
    **{name: name for name in get_args(Type) if name != "float"},
}  # fmt: skip


class _Row(Table):
    method: Text = ""
    function: Text = ""
    both: Text = ""
    operator: Text = ""
    type: Text = ""
    constant: Text = ""
    macro: Text = ""
    names: Annotated[
        list[str] | dict[str, str] | Literal["dtypes"],
        Field(description="a list or a table of strings"),
    ] = ["@"]
    declare: Text = ""
    paddle: Texts = []
    offers: Annotated[dict[str, str], Field(description="a table of strings")] = {}
    shape: Texts = []
    dtype: Texts = []
    default_dtype: Text = ""
    value: Text = ""
    view: Flag = False
    writes: Texts = []
    resizes: Flag = False
    layout: Annotated[
        Literal["dense", "kept", "unknown"], Field(description="dense, kept or unknown")
    ] = "unknown"
    gradient: Texts = []
    cuda: Flag = False
    sample: Text = ""
    note: Text = ""


def plain_name(name: str) -> str:
    return _NAMESPACE.sub("", name)


def read_row(table: Mapping[str, Any], subject: str, complete: bool) -> Iterator[Op]:
    """What a ``complete`` row does not say is false; for any other row it is unknown.

    Raises ValueError for a malformed one.
    """
    row = _Row.checked(table)
    keys = [key for key in _KEYS if key in table]
    if len(keys) != 1:
        raise ValueError(f"it needs exactly one of the keys {', '.join(_KEYS)}")
    names = {each.value: each.name for each in DType} if row.names == "dtypes" else row.names
    for name in names:
        value = names[name] if isinstance(names, dict) else name
        fields = {key: _filled(given, name, value) for key, given in table.items()}
        op = _signature(keys[0], fields[keys[0]].strip(), "paddle" in fields)
        op = _described(op, fields, subject, complete)
        yield op
        if row.both:
            yield replace(op, kind="function", owner="", parameters=op.operands, self_first=True)


def _filled(given: Any, name: str, value: str) -> Any:
    if isinstance(given, list):
        return tuple(_filled(item, name, value) for item in given)
    return given.replace("@@", value).replace("@", name) if isinstance(given, str) else given


def _described(op: Op, fields: Mapping[str, Any], subject: str, complete: bool) -> Op:
    kinds = {operand.name: operand.kind for operand in op.operands}

    def listed(key: str, default: Any = ()) -> Any:
        return (fields[key],) if isinstance(fields.get(key), str) else fields.get(key, default)

    patterns, offers = listed("paddle", op.paddle), fields.get("offers", {})
    for _, _, spec in FIELD.findall(" ".join([*patterns, *offers.values()])):
        if spec and spec not in _SPECS:
            raise ValueError(f"the spec {spec!r} is not one of {', '.join(_SPECS)}")
    tensors = [name for name, kind in kinds.items() if kind in ("tensor", "tensors")]
    writes = tensors if op.returns == ("void",) else tensors[: op.name.endswith(("_", "_out"))]
    sorts: dict[Type, Sort] = {
        "ints": "shape",
        "dtype": "dtype",
        "number": "dtype",
        "options": "dtype",
    }
    sort = sorts.get(op.returns[0], "size") if op.returns else "dtype"
    gives_tensors = not set(op.returns) <= {"bool", "int", "double", "dtype", "place", "string"}
    if "self" in listed("writes") and op.returns == ("tensor",):  # in place, it gives its operand
        fields = {"shape": "${self.shape}", "dtype": "${self.dtype}", "view": True, **fields}
    view = fields.get("view", None if gives_tensors and not complete else False)
    return replace(
        op,
        paddle=patterns,
        offers=offers,
        shape=tuple(read_formula(text, "shape", kinds) for text in listed("shape")),
        dtype=tuple(read_formula(text, "dtype", kinds) for text in listed("dtype")),
        default_dtype=read_formula(fields.get("default_dtype", ""), "dtype", kinds),
        value=read_formula(fields.get("value", ""), sort, kinds),
        view=view,
        writes=listed("writes", () if complete or "resizes" in fields else tuple(writes)),
        layout=fields.get("layout", "kept" if complete and not view else "unknown"),
        gradient=listed("gradient", None),
        subject=subject,
        **{k: fields[k] for k in ("declare", "resizes", "cuda", "sample", "note") if k in fields},
    )


def _signature(key: Any, text: str, has_pattern: bool) -> Op:
    if key in ("type", "constant", "macro"):
        match = re.fullmatch(r"([\w:]+)(?:\((.*)\))?", text)
        if not match or not has_pattern:
            raise ValueError(f"a {key} needs a name and a 'paddle' replacement")
        parameters = tuple(OpParameter(name, "") for name in _split(match[2] or ""))
        return Op(key, plain_name(match[1]), (), parameters=parameters)
    match = _SIGNATURE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a signature such as 'Tensor exp(Tensor self)'")
    name, owner, result = plain_name(match["name"]), "", match["result"].strip()
    is_method = key in ("method", "both")
    if is_method:
        owner, _, name = name.rpartition("::")
    helper = "port::" + name.rpartition("::")[2] + ("<{template}>" if match["template"] else "")
    members = re.fullmatch(r"std::tuple<(.*)>", result)
    return Op(
        "method" if is_method else key,
        name,
        (helper + ("({self}, {args})" if is_method else "({args})"),),
        owner=(owner or "Tensor") if is_method else "",
        result=result,
        returns=tuple(map(_kind, _split(members[1]) if members else [result])) or ("other",),
        parameters=tuple(map(_parameter, _split(match["parameters"]))),
        template=match["template"] or "",
    )


@functools.cache
def _split(text: str) -> list[str]:
    tokens = Tokens(f"({text})")
    return [tokens.source(first, last) for first, last in tokens.split(0)]


@functools.cache
def _kind(declared: str) -> Type:
    plain = re.sub(r"^(?:\w+::)?optional<(.*)>$", r"\1", declared.rstrip("& "))
    return _TYPES.get(plain_name(plain), "other")


@functools.cache
def _parameter(text: str) -> OpParameter:
    if text == "...":  # fits any argument, and worse than a function of the project's own does
        return OpParameter(text, "")
    declaration, _, default = map(str.strip, text.partition("="))
    match = re.fullmatch(r"(.*[\s*&])(\w+|\.\.\.)", declaration)
    if not match:
        raise ValueError(f"the parameter {text!r} needs a type and a name")
    declared = plain_name(re.sub(r"^const\s+(.*?)\s*&$", r"\1", match[1].strip()))
    value: Formula = {"true": 1, "false": 0}.get(default)
    if re.fullmatch(r"-?\d+", default):
        value = int(default)
    elif default == "{}" or default.endswith("nullopt"):
        value = Items(()) if declared == "IntArrayRef" else Absent.VALUE
    return OpParameter(match[2], declared, default or None, _kind(declared), value)
