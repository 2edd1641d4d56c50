"""The C++ types that can cross a binding: their kinds, and how a port spells them."""

from __future__ import annotations

from clang.cindex import Type, TypeKind

from porter.model.source import Kind
from porter.read.cpp.parse import is_own

_INTEGERS = {
    "char", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned int",
    "long", "unsigned long", "long long", "unsigned long long",
}  # fmt: skip
_SPELLINGS = {
    "long": "int64_t",
    "unsigned long": "size_t",
    "Tensor": "paddle::Tensor",
    "Scalar": "port::Scalar",
    "basic_string": "std::string",
    "basic_string_view": "std::string_view",
}
_RECORDS: dict[str, Kind] = {
    "Tensor": "tensor",
    "Scalar": "double",
    "basic_string": "string",
    "basic_string_view": "string",
}
_LISTS: dict[Kind, Kind] = {
    "tensor": "tensors",
    "int": "ints",
    "float": "doubles",
    "double": "doubles",
    "ints": "int_rows",
    "doubles": "double_rows",
}
_REFERENCES = {TypeKind.LVALUEREFERENCE.value: "&", TypeKind.RVALUEREFERENCE.value: "&&"}


def _value(type_: Type) -> Type:
    type_ = type_.get_canonical()
    return type_.get_pointee() if type_._kind_id in _REFERENCES else type_


def name_of(type_: Type) -> str:
    """A built-in type's spelling, or a class's name without namespace and arguments."""
    value = _value(type_)
    name = str(value.get_declaration().spelling or value.spelling.removeprefix("const "))
    return {"ArrayRef": "vector", "IntArrayRef": "vector"}.get(name, name)


def arguments_of(type_: Type) -> list[Type]:
    value = _value(type_)
    count = 1 if name_of(value) == "vector" else value.get_num_template_arguments()
    return [value.get_template_argument_type(index) for index in range(count)]


def is_optional(type_: Type) -> bool:
    return name_of(type_) == "optional"


def enum_of(type_: Type) -> str:
    """The qualified name of an enum that the project declares, or else nothing."""
    value = _value(type_)
    if value._kind_id != TypeKind.ENUM.value or not is_own(value.get_declaration()):
        return ""
    return str(value.spelling.removeprefix("const ").replace("(anonymous namespace)::", ""))


def kind_of(type_: Type) -> Kind:
    """An optional has the kind of its content."""
    name = name_of(type_)
    if name in _INTEGERS or enum_of(type_):
        return "int"
    if name in ("optional", "vector"):
        (content,) = arguments_of(type_)
        if content._kind_id == TypeKind.INVALID.value:
            return "ints"
        if is_optional(content) or enum_of(content):
            return "other"
        return kind_of(content) if name == "optional" else _LISTS.get(kind_of(content), "other")
    plain: dict[str, Kind] = {"bool": "bool", "float": "float", "double": "double"}
    return plain.get(name) or _RECORDS.get(name, "other")


def port_type(type_: Type) -> str:
    """An enum travels as an integer, since the glue cannot see its declaration."""
    if enum_of(type_):
        return "int64_t"
    name = name_of(type_)
    if name in ("optional", "vector", "tuple", "pair"):
        known = [item for item in arguments_of(type_) if item._kind_id != TypeKind.INVALID.value]
        text = f"std::{name}<{', '.join(map(port_type, known)) or 'int64_t'}>"
    else:
        text = _SPELLINGS.get(name, name)
    reference = _REFERENCES.get(type_.get_canonical()._kind_id, "")
    const = "const " if reference and _value(type_).is_const_qualified() else ""
    return f"{const}{text}{reference}"
