"""The types of bound functions' parameters and results, from clang's."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from clang.cindex import Type, TypeKind

from porter.model.source import MAPPINGS, POINTERS, SEQUENCES, CppType
from porter.read.cpp.parse import is_own

_REFERENCES: dict[int, Any] = {
    TypeKind.LVALUEREFERENCE.value: "&",
    TypeKind.RVALUEREFERENCE.value: "&&",
}
_ARITIES = dict.fromkeys((*SEQUENCES, *POINTERS, "optional"), 1)
_ARITIES |= dict.fromkeys(("pair", *MAPPINGS), 2)
_TORCH = re.compile(r"\b(at|torch|c10)::")


def cpp_type(type_: Type) -> CppType:
    value = type_.get_canonical()
    reference = _REFERENCES.get(value._kind_id, "")
    value = value.get_pointee() if reference else value
    const = bool(reference) and value.is_const_qualified()
    found = replace(_value_type(value), spelling=type_.spelling)
    return found if found.enum else replace(found, const=const, reference=reference)


def _value_type(value: Type) -> CppType:
    plain = value.spelling.removeprefix("const ").replace("(anonymous namespace)::", "")
    if value._kind_id == TypeKind.POINTER.value:
        return CppType("pointer", (_target(value.get_pointee()),))
    declaration = value.get_declaration()
    if value._kind_id == TypeKind.ENUM.value and is_own(declaration):
        # It travels as an integer, since the glue cannot see its declaration.
        return CppType("long", enum=plain)
    if value._kind_id == TypeKind.RECORD.value and is_own(declaration):
        return CppType("other") if _TORCH.search(plain) else CppType("object", record=plain)
    name = declaration.spelling or plain
    if plain.startswith("pybind11::"):
        return CppType("other")
    name = "vector" if name in ("ArrayRef", "IntArrayRef") else name
    count = value.get_num_template_arguments() if name == "tuple" else _ARITIES.get(name, 0)
    given = [value.get_template_argument_type(position) for position in range(count)]
    convert = _target if name.endswith("_ptr") else cpp_type
    arguments = tuple(convert(each) if each._kind_id else CppType("long") for each in given)
    length = re.search(r"(\d+)\w*>$", plain) if name == "array" else None
    return CppType(name, arguments, length=int(length[1]) if length else 0)


def _target(pointee: Type) -> CppType:
    return replace(cpp_type(pointee), const=pointee.is_const_qualified())
