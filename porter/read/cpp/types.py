"""The types of bound functions' parameters and results, from clang's."""

from __future__ import annotations

from typing import Any

from clang.cindex import Type, TypeKind

from porter.model.source import CppType
from porter.read.cpp.parse import is_own

_REFERENCES: dict[int, Any] = {
    TypeKind.LVALUEREFERENCE.value: "&",
    TypeKind.RVALUEREFERENCE.value: "&&",
}


def cpp_type(type_: Type) -> CppType:
    value = type_.get_canonical()
    reference = _REFERENCES.get(value._kind_id, "")
    value = value.get_pointee() if reference else value
    plain = value.spelling.removeprefix("const ")
    if value._kind_id == TypeKind.ENUM.value and is_own(value.get_declaration()):
        # It travels as an integer, since the glue cannot see its declaration.
        return CppType("long", enum=plain.replace("(anonymous namespace)::", ""), spelling=plain)
    name = value.get_declaration().spelling or plain
    name = "vector" if name in ("ArrayRef", "IntArrayRef") else name
    count = {"vector": 1, "optional": 1, "pair": 2, "tuple": value.get_num_template_arguments()}
    given = map(value.get_template_argument_type, range(count.get(name, 0)))
    arguments = tuple(cpp_type(each) if each._kind_id else CppType("long") for each in given)
    const = bool(reference) and value.is_const_qualified()
    return CppType(name, arguments, const, reference, spelling=type_.spelling)
