"""The names, defaults and constants in a binding block, as Python spells them."""

from __future__ import annotations

import json
import math
import re

from clang.cindex import Cursor, CursorKind

from porter.model.dtype import DTYPES
from porter.read.cpp import cursors
from porter.read.cpp.cursors import children_of, kind_of
from porter.read.cpp.declarations import token_span
from porter.read.cpp.parse import file_name, is_prelude, spelled
from porter.read.cpp.schema import python_literal
from porter.read.cpp.sources import Sources
from porter.read.cpp.targets import find
from porter.read.cpp.types import cpp_type

_WRAPPERS = ("cast", "bool_", "int_", "float_", "str")
_KEEP_TEXT = ("schema", "basic_string", "c_str", *_WRAPPERS)


def string_of(cursor: Cursor, sources: Sources) -> str | None:
    """None unless it is one literal, or a constant that holds one."""
    literals = find(cursor, CursorKind.STRING_LITERAL)
    if any(call.spelling not in _KEEP_TEXT for call in find(cursor, CursorKind.CALL_EXPR)):
        return None
    if not literals and (names := find(cursor, CursorKind.DECL_REF_EXPR)):
        is_variable = kind_of(variable := names[0].referenced) == CursorKind.VAR_DECL
        value = cursors.initializer_of(variable) if is_variable else None
        return None if value is None else string_of(value, sources)
    if not literals and cpp_type(cursor.type).name == "basic_string":
        return ""
    if len(literals) != 1:
        return None
    text = literals[0].spelling
    path, offset = spelled(literals[0].location, cursor._tu)
    if path in sources.files:  # libclang was given ASCII only
        tokens = sources.tokens(path)
        written = tokens[tokens.at(offset)].text
        text = written if len(written) == len(text) and not written.isascii() else text
    try:
        return str(json.loads(text, strict=False))
    except ValueError:
        return str(text[1:-1])


def literal_of(value: Cursor, sources: Sources) -> str | None:
    """None if only running the code would tell. A dtype or a device is given by its name."""
    tokens = sources.tokens(file_name(value.location))
    text = tokens.source(*token_span(tokens, value))
    if literal := python_literal(text):
        return literal
    calls, names = find(value, CursorKind.CALL_EXPR), find(value, CursorKind.DECL_REF_EXPR)
    if "pybind11::" in value.type.get_canonical().spelling and names and not calls:
        is_variable = kind_of(variable := names[0].referenced) == CursorKind.VAR_DECL
        held = cursors.initializer_of(variable) if is_variable else None
        return None if held is None else literal_of(held, sources)
    if calls and calls[0].spelling in _WRAPPERS and is_prelude(calls[0].referenced):
        literal = literal_of(next(calls[0].get_arguments()), sources)
        return repr(float(literal)) if literal and calls[0].spelling == "float_" else literal
    type_ = cpp_type(value.type)
    if type_.name == "ScalarType":
        dtype = DTYPES.get(text.rpartition("::")[2].removeprefix("k").lower())
        return repr(dtype.python) if dtype else None
    if type_.name in ("Device", "DeviceType"):
        device = re.fullmatch(r"(?:[\w:]*Device\s*\()?[\w:]*?k?(CPU|CUDA)\)?", text)
        return repr(device[1].lower()) if device else None
    if type_.kind not in ("bool", "int", "float", "double"):
        string = string_of(value, sources)
        return None if string is None else repr(string)
    is_implicit = kind_of(value) == CursorKind.UNEXPOSED_EXPR
    folded = map(cursors.constant_of, [value, *children_of(value)[: int(is_implicit)]])
    number = next((number for number in folded if number is not None), None)
    if isinstance(number, int) and type_.is_uint64:
        number %= 2**64
    if number is None:
        return None
    if math.isinf(number):  # no literal names it, but this one rounds to it
        return "1e999" if number > 0 else "-1e999"
    return python_literal(repr(bool(number) if type_.kind == "bool" else number))
