"""Decides which operators a port has: lowered autograd functions, then the remaining bindings."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.lower.binding import lower_binding
from porter.lower.function import lower
from porter.lower.scopes import Scopes
from porter.lower.values import NotLowerable
from porter.model.manifest import AutogradEntry
from porter.model.names import Names, operator_name, snake_case
from porter.model.operator import Operator
from porter.model.source import Binding, Package
from porter.rules.cpp.table import CppRules

_LOWERED_METHODS = ("forward", "backward", "setup_context")


@dataclass(frozen=True)
class Plan:
    bindings: tuple[Binding, ...]  # with every reason why one is not portable
    functions: tuple[Operator, ...]  # one for each lowered autograd function
    plain: tuple[Operator, ...]  # one for each binding that Python still calls
    autograd: tuple[AutogradEntry, ...]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def operators(self) -> tuple[Operator, ...]:
        return self.functions + self.plain


def plan_operators(
    package: Package,
    bindings: tuple[Binding, ...],
    rules: CppRules,
    places: Mapping[tuple[str, str], Location],
    lower_autograd: bool = True,
) -> Plan:
    """``places`` says where the classes that were derived from C++ stand in the original."""
    diagnostics: list[Diagnostic] = []
    plain: dict[Binding, Operator] = {}
    checked = []
    for binding in bindings:
        try:
            if not binding.blockers and binding.implementations:
                plain[binding] = lower_binding(binding)
        except NotLowerable as error:
            diagnostics.append(diagnose("P402", binding.location, name=binding.name, reason=error))
            binding = replace(binding, blockers=(diagnostics[-1],))
        checked.append(binding)

    scopes = Scopes(package, tuple(checked))
    functions, entries = [], []
    for module, node in scopes.classes():
        reason = "--autograd pylayer was given"
        derived = None if module.path else places.get((module.name, node.name), module.location)
        try:
            if lower_autograd:
                function = lower(scopes, rules, module, node)
                functions.append(replace(function, location=derived or function.location))
                reason = ""
        except NotLowerable as error:
            reason = str(error)
            where = derived or Location(module.location.file, error.line or node.lineno)
            diagnostics.append(diagnose("P401", where, name=node.name, reason=reason))
        entries.append(
            AutogradEntry(node.name, module.name, "pylayer" if reason else "native", reason)
        )

    absorbed = {binding for function in functions for binding in function.bindings}
    mentioned = set(_names_in_use(scopes, functions))
    kept = [
        op for binding, op in plain.items() if binding not in absorbed or binding.name in mentioned
    ]
    names = Names(["given", "load_library"])
    named = [_named(operator, package.name, names) for operator in (*functions, *kept)]
    for operator in named:
        if not operator.infers_shapes:
            diagnostics.append(diagnose("P403", operator.location, name=operator.function))
    count = len(functions)
    return Plan(
        tuple(checked),
        tuple(named[:count]),
        tuple(named[count:]),
        tuple(entries),
        tuple(diagnostics),
    )


def _named(operator: Operator, package: str, names: Names) -> Operator:
    stem = snake_case(operator.function).removeprefix("_cpp_")
    python_name = names.fresh(stem.removesuffix("_function"))
    name = names.fresh(operator_name(package, python_name))
    return replace(operator, name=name, python_name=python_name)


def _names_in_use(scopes: Scopes, functions: list[Operator]) -> Iterator[str]:
    """The names and strings in the Python that stays Python."""
    lowered = {(function.module, function.function) for function in functions}
    for module, tree in scopes.trees.items():
        for statement in tree.body:
            parts: list[ast.stmt] = [statement]
            if isinstance(statement, ast.ClassDef) and (module, statement.name) in lowered:
                parts = [
                    m for m in statement.body if getattr(m, "name", "") not in _LOWERED_METHODS
                ]
            for node in (node for part in parts for node in ast.walk(part)):
                if isinstance(node, ast.alias):
                    yield node.name
                elif isinstance(node, ast.Attribute):
                    yield node.attr
                elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield node.value
