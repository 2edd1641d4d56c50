"""Fits Python arguments to the C++ parameters of a rule."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from porter.lower import coerce
from porter.lower.code import bare
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Ints,
    NotLowerable,
    Open,
    Scalar,
    Seq,
    Tensor,
    Value,
)
from porter.rules.cpp.table import Rule, RuleParameter

_SCALAR_DTYPES = {"bool": "BOOL", "int": "INT64", "float": "FLOAT32"}
_ACCEPTS = {
    "Tensor": {"tensor"},
    "TensorList": {"tensors"},
    "IntArrayRef": {"ints", "int"},
    "int64_t": {"int"},
    "int": {"int"},
    "bool": {"bool", "int"},
    "double": {"float", "int"},
    "Scalar": {"float", "int", "bool"},
    "ScalarType": {"dtype"},
    "Device": {"place"},
    "std::string": {"string"},
    "string_view": {"string"},
    "TensorOptions": {"options"},
}
_ALIASES = {"dims": "dim", "axis": "dim", "shape": "size", "keepdims": "keepdim", "input": "self"}
_LONGEST_FORMULA = 4000


@dataclass(frozen=True)
class Options:
    """The ``dtype`` and ``device`` keywords of a factory."""

    dtype: Scalar | None
    place: Scalar | None


@dataclass
class Operands:
    """The arguments of one call: C++ texts, and the formulas that a result's may name."""

    texts: list[str] = field(default_factory=list)
    formulas: dict[str, str | None] = field(default_factory=dict)
    values: dict[str, Value] = field(default_factory=dict)
    replay: bool = True


def fill_formula(formula: str | None, formulas: Mapping[str, str | None]) -> str | None:
    if not formula or any(not formulas.get(key) for key in re.findall(r"\$\{(.*?)\}", formula)):
        return None
    filled = re.sub(r"\$\{(.*?)\}", lambda match: str(formulas[match[1]]), formula)
    return filled if len(filled) <= _LONGEST_FORMULA else None


def tensor_formulas(name: str, tensor: Tensor) -> dict[str, str | None]:
    return {f"{name}.shape": tensor.shape, f"{name}.dtype": tensor.dtype}


def plain_type(parameter: RuleParameter) -> str:
    kind = re.sub(r"^const |&$", "", parameter.type).strip()
    return re.sub(r"^(?:\w+::)?optional<(.*)>$", r"\1", kind).replace("OptionalInt", "Int")


def _kind(value: Value | Options) -> str:
    if isinstance(value, Choice):
        return _kind(value.otherwise if value.then == NONE else value.then)
    if isinstance(value, Const):
        names = {bool: "bool", int: "int", float: "float", str: "string"}
        return names.get(type(value.value), "none")
    if isinstance(value, Seq):
        return "tensors" if "tensor" in map(_kind, value.items) else "ints"
    if isinstance(value, Scalar):
        return "open" if value.guessed else value.kind
    return {Tensor: "tensor", Ints: "ints", Open: "open", Options: "options"}.get(type(value), "")


def arrange(
    trace: Trace,
    parameters: tuple[RuleParameter, ...],
    args: list[Value],
    keywords: dict[str, Value],
) -> dict[str, Value | Options] | None:
    """The arguments by parameter name, or None if the call does not fit this signature."""
    names = [parameter.name for parameter in parameters]
    types = {parameter.name: plain_type(parameter) for parameter in parameters}
    lists = [position for position, name in enumerate(names) if types[name] == "IntArrayRef"]
    if lists and len(args) > lists[0] + 1:  # view(2, 3)
        spread = args[lists[0] :]
        later = {types[name] for name in names[lists[0] + 1 :]} - {"TensorOptions", "MemoryFormat"}
        if not later and all(_kind(value) in ("int", "open") for value in spread):
            args = [*args[: lists[0]], Seq(tuple(spread))]
    if len(args) > len(names):
        return None
    given: dict[str, Value | Options] = dict(zip(names, args, strict=False))
    keywords = {key: value for key, value in keywords.items() if value != NONE}
    options = next((name for name in names if types[name] == "TensorOptions"), None)
    if options and options not in given and {"dtype", "device"} & set(keywords):
        given[options] = _options(trace, keywords.pop("dtype", NONE), keywords.pop("device", NONE))
    for key, value in keywords.items():
        key = next((n for n in names if _ALIASES.get(n, n) == _ALIASES.get(key, key)), "")
        if not key or key in given:
            return None
        given[key] = value
    given = {name: value for name, value in given.items() if value != NONE}
    for parameter in parameters:
        if parameter.name not in given:
            if parameter.default is None:
                return None
            continue
        accepted = _ACCEPTS.get(types[parameter.name])
        if not accepted or _kind(given[parameter.name]) not in {"open", *accepted}:
            return None
    return given


def _options(trace: Trace, dtype: Value, device: Value) -> Options:
    return Options(
        None if dtype == NONE else as_dtype(trace, dtype),
        None if device == NONE else as_place(trace, device),
    )


def as_dtype(trace: Trace, value: Value) -> Scalar:
    value = trace.present(value)
    if not isinstance(value, Scalar) or value.kind != "dtype":
        raise NotLowerable("a dtype is not known from a tensor or a constant")
    return value


def as_place(trace: Trace, value: Value) -> Scalar:
    value = trace.present(value)
    if value == Const("cpu"):
        return Scalar("place", "paddle::CPUPlace()")
    if value == Const("cuda"):
        return Scalar("place", "glue::current_gpu()")
    if not isinstance(value, Scalar) or value.kind != "place":
        raise NotLowerable("a device is not known from a tensor or a constant")
    return value


def convert(
    trace: Trace,
    rule: Rule,
    parameters: tuple[RuleParameter, ...],
    given: Mapping[str, Value | Options],
) -> Operands:
    operands = Operands()
    last = max((i for i, p in enumerate(parameters) if p.name in given), default=-1)
    for position, parameter in enumerate(parameters):
        if parameter.name in given:
            text = _convert(trace, parameter, given[parameter.name], operands)
        else:
            text = _default(parameter, operands)
        if position <= last:
            operands.texts.append(text)
    if "options.dtype" not in operands.formulas:
        operands.formulas["options.dtype"] = fill_formula(rule.default_dtype, operands.formulas)
    return operands


def _default(parameter: RuleParameter, operands: Operands) -> str:
    text = parameter.default or "{}"
    if re.fullmatch(r"-?\d+|true|false", text):
        operands.formulas[parameter.name] = f"port::Dim({text})"
    if plain_type(parameter) == "IntArrayRef" and text == "{}":
        operands.formulas[parameter.name] = "port::Shape{}"
    return "{}" if "nullopt" in text else text


def _convert(
    trace: Trace, parameter: RuleParameter, value: Value | Options, operands: Operands
) -> str:
    name, kind, formulas = parameter.name, plain_type(parameter), operands.formulas
    if isinstance(value, Options):
        text = "port::Options()"
        for key, part in (("dtype", value.dtype), ("device", value.place)):
            if part is not None:
                text += f".{key}({part.code})"
                operands.replay &= part.replay
        if value.dtype:
            formulas["options.dtype"] = value.dtype.formula
        return text
    if kind == "TensorList":
        tensors = [coerce.as_tensor(trace, member) for member in coerce.as_items(trace, value)]
        for aspect in ("shape", "dtype"):
            known = [getattr(tensor, aspect) for tensor in tensors]
            formulas[f"{name}.{aspect}"] = "{" + ", ".join(known) + "}" if all(known) else None
        operands.replay = False
        return "{" + ", ".join(tensor.code for tensor in tensors) + "}"
    result: Tensor | Ints | Scalar
    if kind == "Tensor":
        result = coerce.as_tensor(trace, value)
        formulas.update(tensor_formulas(name, result))
    elif kind == "IntArrayRef":
        value = Seq((value,)) if _kind(value) == "int" else value
        result = coerce.as_ints(trace, value)
        formulas[name] = result.formula
    else:
        result = _scalar(trace, kind, value)
        whole = result.kind in ("int", "bool") or kind in ("Scalar", "double")
        formulas[name] = result.formula if result.kind != "float" else None
        formulas[name] = formulas[name] or (UNKNOWN if whole else None)
        if result.kind in _SCALAR_DTYPES:
            formulas[f"{name}.dtype"] = f"paddle::DataType::{_SCALAR_DTYPES[result.kind]}"
            formulas[f"{name}.shape"] = "port::Shape{}"
    operands.values[name] = value if isinstance(value, Seq) else result
    operands.replay &= result.replay
    return bare(result.code).removeprefix("std::vector<int64_t>")


def _scalar(trace: Trace, kind: str, value: Value) -> Scalar:
    if kind in ("int64_t", "int"):
        return coerce.as_int(trace, value)
    if kind in ("Scalar", "double"):
        return coerce.as_number(trace, value)
    converters = {"bool": coerce.as_flag, "ScalarType": as_dtype, "Device": as_place}
    return converters.get(kind, coerce.as_string)(trace, value)
