"""How a port declares the functions that its operators call."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from porter.model.names import cpp_string
from porter.model.native import Forwarder
from porter.model.source import Binding, CppType, Implementation

_SPELLINGS = {
    "long": "int64_t", "unsigned long": "size_t", "Tensor": "paddle::Tensor",
    "Scalar": "port::Scalar", "basic_string": "std::string",
    "basic_string_view": "std::string_view", "Device": "port::Device",
    "ScalarType": "paddle::DataType", "Generator": "port::Generator",
}  # fmt: skip


def print_type(type_: CppType, enums: bool = False) -> str:
    """With ``enums``, these are themselves and not the integers that an operator takes."""
    text = _SPELLINGS.get(type_.name, type_.name)
    arguments = [print_type(each, enums) for each in type_.arguments]
    if type_.record or (enums and type_.enum):
        text = f"::{type_.record or type_.enum}"
    elif type_.name == "pointer":
        return f"{arguments[0]}*{' const' * type_.const}{type_.reference}"
    elif arguments or type_.name == "tuple":
        arguments += [str(type_.length)] * (type_.name == "array")
        text = f"{'port' if text == 'Dict' else 'std'}::{text}<{', '.join(arguments)}>"
    return f"{'const ' * type_.const}{text}{type_.reference}"


def print_signature(binding: Binding) -> str:
    """The type of a function that an operator could call."""
    return f"{print_type(binding.cpp_result)}({_types(binding)})"


def declarations(bindings: Iterable[Binding], guarded: bool) -> list[str]:
    """Prototypes. A build without CUDA gets throwing bodies for what it lacks."""
    targets = {(each.name, _types(b)): (b, each) for b in bindings for each in b.implementations}
    lacking = [(b, each) for b, each in targets.values() if guarded and each.needs_cuda]
    lines = [_prototype(*pair, ";") for pair in targets.values() if pair not in lacking]
    if lacking:
        body = ' {{\n  PD_THROW("{} needs a build with CUDA");\n}}'
        lines += ["#ifdef PADDLE_WITH_CUDA", *(_prototype(*pair, ";") for pair in lacking), "#else"]
        lines += [_prototype(b, each, body.format(b.title), "inline ") for b, each in lacking]
    return lines + ["#endif"] * bool(lacking)


def _types(binding: Binding) -> str:
    return ", ".join(print_type(parameter.cpp_type) for parameter in binding.parameters)


def _prototype(binding: Binding, target: Implementation, end: str, prefix: str = "") -> str:
    namespace, _, name = target.name.removeprefix("::").rpartition("::")
    text = f"{prefix}{print_type(binding.cpp_result)} {name}({_types(binding)}){end}"
    if target.serves:
        text = f"{prefix}void {name}(port::Exchange&){end}"
    return f"namespace {namespace} {{\n{text}\n}}" if namespace else text


def print_forwarder(forwarder: Forwarder, ported: Callable[[int, int], str]) -> str:
    """``ported`` gives the port's text for a span of the original."""
    serves, own = forwarder.serves, forwarder.name.rpartition("::")[2]
    converted = {} if serves else {n: _conversion(t) for t, n in forwarder.parameters}
    converted = {name: conversion for name, conversion in converted.items() if conversion}
    casts = "".join(
        f"\n  auto {n} = {conversion}({n}_given);" for n, conversion in converted.items()
    )
    body = ported(*forwarder.span).replace(f"\n{forwarder.margin}", "\n")
    if forwarder.callee:
        body = f"\n  {_statement(forwarder, body)};\n"
    elif casts:
        body = f"\n  {body.strip()}\n"
    listed = ", ".join(
        f"{print_type(type_, serves)} {name}{'_given' * (name in converted)}"
        for type_, name in forwarder.parameters
    )
    result = print_type(forwarder.result, serves)
    text = f"{result} {own}({listed}) {{{casts}{body}}}"
    if serves:
        text = f"static {result} {own}_call({listed}) {{{body}}}\n{_server(forwarder, own)}"
    if forwarder.closes:
        reopened = "".join(f"\nnamespace {part} {{".replace("  ", " ") for part in forwarder.closes)
        text = "}  // namespace\n" * len(forwarder.closes) + f"\n{text}\n{reopened}"
    return f"#ifdef PADDLE_WITH_CUDA\n{text}\n#endif" if forwarder.needs_cuda else text


def _conversion(type_: CppType) -> str:
    """What makes the original's type of the one that an operator has in its place."""
    if type_.fixed:
        return f"port::unpacked<{print_type(type_.fixed)}>"
    return f"static_cast<::{type_.enum}>" if type_.enum else ""


def _statement(forwarder: Forwarder, spanned: str) -> str:
    """``spanned`` is the callee's template arguments, or the whole call of its wrapper."""
    callee = forwarder.callee + spanned
    names = [
        f"std::move({name})" if type_.reference == "&&" else name
        for type_, name in forwarder.parameters
    ]
    match forwarder.form:
        case "wrapped":
            return f"return {spanned}({', '.join(names)})"
        case "get":
            return f"return self.{callee}"
        case "set":
            return f"self.{callee} = value"
        case "new":
            return f"return port::construct<::{callee}>({', '.join(names)})"
        case "method":
            return f"return self.{callee}({', '.join(names[1:])})"
    return f"return ::{callee}({', '.join(names)})"


def _server(forwarder: Forwarder, own: str) -> str:
    """Python needs the name of each class and enum that it may get."""
    named = dict.fromkeys(part.record or part.enum for part in forwarder.result.parts())
    lines = [f"exchange.label<::{name}>({cpp_string(name)});" for name in named if name]
    lines.append(f"exchange.serve({own}_call{', /*borrows=*/true' * forwarder.borrows});")
    return f"void {own}(port::Exchange& exchange) {{\n  " + "\n  ".join(lines) + "\n}"
