"""Decides which operators a port has: lowered autograd functions, then the remaining bindings."""

from __future__ import annotations

import ast
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from porter.diagnostics import Diagnostic, Location, PorterError, diagnose
from porter.lower.binding import lower_binding, lower_eager, with_loans
from porter.lower.function import lower
from porter.lower.offers import offered, wanted
from porter.lower.parameters import parameters_of
from porter.lower.scopes import Scopes, methods_of
from porter.lower.values import NotLowerable, Untyped
from porter.model.manifest import AutogradEntry, Offer
from porter.model.names import Names, operator_name, snake_case
from porter.model.operator import Operator
from porter.model.source import Binding, Package
from porter.rules.cpp.table import CppRules

_LOWERED_METHODS = ("forward", "backward", "setup_context")
_REWRITE = "write this line another way, or move it into the caller of `apply` or into C++"


@dataclass(frozen=True)
class Plan:
    bindings: tuple[Binding, ...]  # with every reason why one is not portable
    functions: tuple[Operator, ...]  # one for each lowered autograd function
    plain: tuple[Operator, ...]  # one for each binding that Python still calls
    autograd: tuple[AutogradEntry, ...]
    diagnostics: tuple[Diagnostic, ...]
    offers: tuple[Offer, ...] = ()

    @property
    def operators(self) -> tuple[Operator, ...]:
        return self.functions + self.plain


def plan_operators(
    package: Package,
    bindings: tuple[Binding, ...],
    rules: CppRules,
    places: Mapping[tuple[str, str], Location],
    config: Mapping[str, Any],
    lower_autograd: bool = True,
) -> Plan:
    """``places`` says where the classes that were derived from C++ stand in the original."""
    diagnostics: list[Diagnostic] = []
    plain: dict[Binding, Operator] = {}
    eager: dict[tuple[str, str], list[Binding]] = defaultdict(list)
    checked = []
    for binding in bindings:
        try:
            if not binding.blockers and binding.implementations and not binding.eager:
                plain[binding] = lower_binding(binding)
        except NotLowerable:
            binding = replace(binding, eager=f"its result is a `{binding.cpp_result.spelling}`")
        checked.append(binding)
        if binding.eager and binding.implementations and not binding.blockers:
            eager[binding.module, binding.name].append(binding)

    scopes = Scopes(package, tuple(checked))
    settings = config.get("operators", {})
    diagnostics += _check_settings(settings, scopes, package)
    functions, entries = [], []
    for module, node in scopes.classes():
        own = settings.get(node.name, {})
        reason = "--autograd pylayer was given" if not lower_autograd else ""
        reason = reason or 'porter.toml says autograd = "pylayer"' * (
            own.get("autograd") == "pylayer"
        )
        derived = None if module.path else places.get((module.name, node.name), module.location)
        where = derived or Location(module.location.file, node.lineno)
        try:
            if not reason:
                function = lower(scopes, rules, module, node, own.get("types", {}))
                functions.append(replace(function, location=where))
                if types := {each.name: each.guards[-1] for each in function.guarded}:
                    names = ", ".join(f"`{name}`" for name in types)
                    line = _setting(own, types)
                    diagnostics.append(
                        diagnose("P404", where, name=node.name, names=names, line=line)
                    )
        except NotLowerable as error:
            reason, remedy = str(error), error.remedy or _REWRITE
            if isinstance(error, Untyped):
                lines = [_setting(own, {error.parameter: word}) for word in ("Tensor", error.word)]
                table = f"under [operators.{node.name}] in porter.toml"
                remedy = f"put `{lines[0]}` or `{lines[1]}` {table}"
                reason += f"; `{lines[0]}` or `{lines[1]}` {table} settles it"
            where = derived or replace(where, line=error.line or node.lineno)
            diagnostics.append(diagnose("P401", where, name=node.name, reason=error, fix=remedy))
        except Exception as error:  # the other functions are still worth having
            if os.environ.get("PORTER_DEBUG"):
                raise
            reason = "porter failed on it"
            diagnostics.append(diagnose("P405", where, name=node.name, error=f"{error!r:.120}"))
        entries.append(
            AutogradEntry(node.name, module.name, "pylayer" if reason else "native", reason)
        )

    absorbed = {binding for function in functions for binding in function.bindings}
    absorbed -= {binding for each in functions if each.keeps_bindings for binding in each.bindings}
    mentioned = {*_names_in_use(scopes, functions), *wanted(settings)}
    kept = [
        with_loans(op, scopes)
        for binding, op in plain.items()
        if binding not in absorbed or binding.name in mentioned
    ]
    kept += [lower_eager(group, scopes) for group in eager.values()]
    taken = Names(["given", "load_library"])
    named = [_named(operator, package.name, taken) for operator in (*functions, *kept)]
    named, offers = offered(named, settings, scopes)
    for operator in named:
        if operator.entries and operator.bindings[0].unwritten:
            continue  # P222 covers it
        if operator.entries:
            reason = operator.bindings[0].eager
            diagnostics.append(
                diagnose("P217", operator.location, name=operator.function, reason=reason)
            )
        elif not operator.infers_shapes:
            diagnostics.append(diagnose("P403", operator.location, name=operator.function))
    count = len(functions)
    return Plan(
        tuple(checked),
        tuple(named[:count]),
        tuple(named[count:]),
        tuple(entries),
        tuple(diagnostics),
        offers,
    )


def _setting(own: Mapping[str, Any], types: Mapping[str, str]) -> str:
    """The line of ``porter.toml`` that declares these types too."""
    pairs = {**own.get("types", {}), **types}.items()
    listed = ", ".join(
        f'{name if name.isascii() else repr(name)} = "{word}"' for name, word in pairs
    )
    return f"types = {{ {listed} }}"


def _check_settings(
    settings: Mapping[str, Any], scopes: Scopes, package: Package
) -> Iterator[Diagnostic]:
    parameters = {b.name: [p.name for p in b.parameters] for b in scopes.bindings.values()}
    for _, node in scopes.classes():
        found = parameters_of(methods_of(node)) if "forward" in methods_of(node) else []
        parameters.setdefault(node.name, []).extend(argument.arg for argument in found)
    for name, own in settings.items():
        if name not in parameters:
            yield from [diagnose("P406", Location("porter.toml"), name=name)] * (
                not package.left_out
            )
        elif strange := set(own.get("types", ())) - set(parameters[name]):
            raise PorterError(
                f"porter.toml: [operators.{name}] {min(strange)!r} is no parameter.",
                f"Its parameters are {', '.join(parameters[name])}.",
            )


def _named(operator: Operator, package: str, names: Names) -> Operator:
    stem = snake_case(operator.function).removeprefix("_cpp_")
    python_name = names.fresh(stem.removesuffix("_function"))
    name = names.fresh(operator_name(package, python_name))
    entries = [replace(each, python_name=python_name) for each in operator.entries]
    for position, entry in enumerate(entries):
        binding = entry.binding
        if entries[1:] or binding.member:
            words = python_name, "set" * (binding.role == "setter"), binding.member.strip("_")
            entries[position] = replace(entry, python_name=names.fresh("_".join(words)))
    return replace(operator, name=name, python_name=python_name, entries=tuple(entries))


def _names_in_use(scopes: Scopes, functions: list[Operator]) -> Iterator[str]:
    """The names and strings in the Python that stays Python."""
    lowered = {
        (function.module, function.function) for function in functions if not function.keeps_class
    }
    for module, tree in scopes.trees.items():
        pending: list[ast.AST] = [tree]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.ClassDef) and (module, node.name) in lowered:
                pending += [m for m in node.body if getattr(m, "name", "") not in _LOWERED_METHODS]
            else:
                pending += ast.iter_child_nodes(node)
            if isinstance(node, ast.alias):
                yield node.name
            elif isinstance(node, ast.Attribute):
                yield node.attr
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
