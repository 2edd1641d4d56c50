"""How a port declares the functions that its operators call."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from porter.model.native import Forwarder
from porter.model.source import Binding, CppType, Implementation

_SPELLINGS = {
    "long": "int64_t", "unsigned long": "size_t", "Tensor": "paddle::Tensor",
    "Scalar": "port::Scalar", "basic_string": "std::string",
    "basic_string_view": "std::string_view",
}  # fmt: skip


def print_type(type_: CppType) -> str:
    text = _SPELLINGS.get(type_.name, type_.name)
    if type_.arguments:
        text = f"std::{text}<{', '.join(map(print_type, type_.arguments))}>"
    return f"{'const ' * type_.const}{text}{type_.reference}"


def declarations(bindings: Iterable[Binding], guarded: bool) -> list[str]:
    """Prototypes. A build without CUDA gets throwing bodies for what it lacks."""
    targets = {(each.name, _types(b)): (b, each) for b in bindings for each in b.implementations}
    lacking = [(b, each) for b, each in targets.values() if guarded and each.needs_cuda]
    lines = [_prototype(*pair, ";") for pair in targets.values() if pair not in lacking]
    if lacking:
        body = ' {{\n  PD_THROW("{} needs a build with CUDA");\n}}'
        lines += ["#ifdef PADDLE_WITH_CUDA", *(_prototype(*pair, ";") for pair in lacking), "#else"]
        lines += [_prototype(b, each, body.format(b.name), "inline ") for b, each in lacking]
    return lines + ["#endif"] * bool(lacking)


def _types(binding: Binding) -> str:
    return ", ".join(print_type(parameter.cpp_type) for parameter in binding.parameters)


def _prototype(binding: Binding, target: Implementation, end: str, prefix: str = "") -> str:
    namespace, _, name = target.name.removeprefix("::").rpartition("::")
    text = f"{prefix}{print_type(binding.cpp_result)} {name}({_types(binding)}){end}"
    return f"namespace {namespace} {{\n{text}\n}}" if namespace else text


def print_forwarder(forwarder: Forwarder, ported: Callable[[int, int], str]) -> str:
    """``ported`` gives the port's text for a span of the original."""
    names = [name + "_number" * bool(type_.enum) for type_, name in forwarder.parameters]
    casts = "".join(
        f"\n  auto {name} = static_cast<::{type_.enum}>({name}_number);"
        for type_, name in forwarder.parameters
        if type_.enum
    )
    body = ported(*forwarder.span).replace(f"\n{forwarder.margin}", "\n")
    if forwarder.callee:
        arguments = ", ".join(name for _, name in forwarder.parameters)
        body = f"\n  return ::{forwarder.callee}{body}({arguments});\n"
    elif casts:
        body = f"\n  {body.strip()}\n"
    listed = (f"{print_type(p[0])} {n}" for p, n in zip(forwarder.parameters, names, strict=True))
    own = forwarder.name.rpartition("::")[2]
    text = f"{print_type(forwarder.result)} {own}({', '.join(listed)}) {{{casts}{body}}}"
    if forwarder.closes:
        reopened = "".join(f"\nnamespace {part} {{".replace("  ", " ") for part in forwarder.closes)
        text = "}  // namespace\n" * len(forwarder.closes) + f"\n{text}\n{reopened}"
    return f"#ifdef PADDLE_WITH_CUDA\n{text}\n#endif" if forwarder.needs_cuda else text
