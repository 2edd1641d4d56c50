"""Joins the registrations of each name into a :class:`Binding`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from porter.diagnostics import Diagnostic, diagnose
from porter.model.native import Build, Forwarder, Unit
from porter.model.source import Binding, CppType, Implementation, Parameter, Result
from porter.model.tokens import Tokens
from porter.read.cpp.registrations import Registration, Target
from porter.read.cpp.schema import python_name

_DEVICES: dict[str, Literal["any", "cpu", "gpu"]] = {
    "CPU": "cpu",
    "CUDA": "gpu",
    "CatchAll": "any",
    "CompositeExplicitAutograd": "any",
    "CompositeImplicitAutograd": "any",
    "Autograd": "any",
    "AutogradCPU": "cpu",
    "AutogradCUDA": "gpu",
}


class Binder:
    def __init__(
        self,
        units: Sequence[Unit],
        renamed: Mapping[str, Mapping[str, str]],
        tokens: Callable[[str], Tokens],
    ) -> None:
        self.forwarders: list[Forwarder] = []
        self.owners: dict[str, str] = {}
        self.diagnostics: list[Diagnostic] = []
        self._renamed = renamed
        self._tokens = tokens
        self._defined: dict[tuple[str, Build], set[str]] = defaultdict(set)
        for unit in units:
            for declaration in unit.declarations:
                self._defined[unit.extension, unit.build] |= declaration.keys

    def bind(self, entries: Iterable[Registration]) -> tuple[Binding, ...]:
        groups: dict[tuple[str, str], list[Registration]] = defaultdict(list)
        for entry in entries:
            groups[entry.module, entry.name.split(".")[0]].append(entry)
        return tuple(self._binding(*name, group) for name, group in groups.items())

    def _binding(self, module: str, name: str, entries: list[Registration]) -> Binding:
        declared = next((e for e in entries if e.keywords), entries[0])
        chosen = self._choose(name, entries)
        blockers = [problem for entry in entries for problem in entry.problems]
        self.owners[f"{module}.{name}"] = (chosen or entries)[0].extension
        self.owners.setdefault(module, (chosen or entries)[0].extension)
        targets = [e.target for e in chosen if e.target]
        if not targets:
            reason = "nothing implements it for the CPU or for CUDA"
            blockers = blockers or [diagnose("P211", declared.location, name=name, reason=reason)]
            return Binding(
                name, module, declared.location, (), CppType("void"), (), (), "", tuple(blockers)
            )
        devices = [_DEVICES[entry.dispatch_key] for entry in chosen]
        if len(set(devices)) < len(devices) or len({e.name for e in chosen}) > 1:
            blockers.append(diagnose("P212", chosen[-1].location, name=name))
        target = targets[0]
        parameters = _parameters(target, declared.keywords)
        blockers += _type_problems(name, declared, parameters, target)
        implementations = []
        for entry, own in zip(chosen, targets, strict=True):
            implementations.append(self._implementation(name, entry, own, target))
            defined = any(own.key in self._defined[entry.extension, b] for b in entry.builds)
            if own.name and not defined:
                reason = f"no source defines `{own.name}` with this signature"
                blockers.append(diagnose("P211", entry.location, name=name, reason=reason))
        members = () if target.cpp_result.returns == "list" else target.cpp_result.members
        return Binding(
            name=name,
            module=module,
            location=declared.location,
            parameters=parameters,
            cpp_result=target.cpp_result,
            results=tuple(Result(each.kind, optional=each.optional) for each in members),
            implementations=tuple(implementations),
            doc=declared.doc,
            blockers=tuple(blockers),
        )

    def _choose(self, name: str, entries: list[Registration]) -> list[Registration]:
        """The registrations that a call from Python can arrive at first."""
        distinct: dict[tuple[str, str], Registration] = {}
        for entry in entries:
            key = entry.dispatch_key
            if key in _DEVICES and entry.target:
                # Of two registrations of one function, the first is tried first.
                distinct.setdefault((key, entry.target.key), entry)
            elif key not in _DEVICES and key != "Meta":
                self.diagnostics.append(diagnose("P216", entry.location, name=name, key=key))
        usable = list(distinct.values())
        with_cuda = [entry for entry in usable if "cuda" in entry.builds]
        autograd = [e for e in usable if e.dispatch_key.startswith("Autograd")]
        return autograd or with_cuda or usable

    def _implementation(
        self, name: str, entry: Registration, target: Target, signature: Target
    ) -> Implementation:
        device = _DEVICES[entry.dispatch_key]
        on_cpu = "cpu" in entry.builds and (
            not target.name or target.key in self._defined[entry.extension, "cpu"]
        )
        if target.is_linkable and _types(target) == _types(signature):
            renamed = self._renamed.get(entry.extension, {})
            called = "::".join(renamed.get(part, part) for part in target.name.split("::"))
        else:
            called = self._forward(name, entry, target, signature, on_cpu)
        return Implementation(called, device, not on_cpu, target.key)

    def _forward(
        self, name: str, entry: Registration, target: Target, signature: Target, on_cpu: bool
    ) -> str:
        taken = {forwarder.name.rpartition("::")[2] for forwarder in self.forwarders}
        stem = re.sub(r"\W|^(?=\d)", "_", name) + "_binding"
        own = next(n for i in range(len(taken) + 2) if (n := f"{stem}{i or ''}") not in taken)
        tokens, (start, end) = self._tokens(entry.path), target.text
        if target.name:  # the span is its template arguments
            last = tokens.at(end) - 1
            opening = tokens[tokens.partner.get(last, last)]
            start = opening.start if tokens[last].text == ">" else end
        else:  # the inside of a lambda's body
            start, end = start + 1, end - 1
        margin = re.search(r"\n([ \t]*)\Z", source := tokens.text[start:end])
        scope = (*entry.namespace, "")  # the glue cannot reach into an unnamed namespace
        forwarder = Forwarder(
            name="::".join([*scope[: scope.index("")], own]),
            extension=entry.extension,
            path=entry.path,
            offset=entry.offset,
            uses=target.uses,
            result=signature.cpp_result,
            parameters=tuple(
                (replace(declared.cpp_type, enum=p.cpp_type.enum), p.name or f"arg{i}")
                for i, (p, declared) in enumerate(
                    zip(target.parameters, signature.parameters, strict=False)
                )
            ),
            callee=target.name,
            span=(start, end),
            margin=margin[1] if margin and 'R"' not in source else "",
            closes=scope[scope.index("") : -1],
            needs_cuda=not on_cpu and bool(self._defined[entry.extension, "cpu"]),
        )
        self.forwarders.append(forwarder)
        return forwarder.name


def _types(target: Target) -> list[CppType]:
    return [target.cpp_result, *(parameter.cpp_type for parameter in target.parameters)]


def _parameters(
    target: Target, keywords: Sequence[tuple[str, str | None]]
) -> tuple[Parameter, ...]:
    parameters: list[Parameter] = []
    for position, parameter in enumerate(target.parameters):
        keyword, default = keywords[position] if position < len(keywords) else ("", None)
        name = python_name(keyword or parameter.name, position)
        while name in (other.name for other in parameters):
            name += "_"
        parameters.append(replace(parameter, name=name, default=default))
    return tuple(parameters)


def _type_problems(
    name: str, declared: Registration, parameters: Sequence[Parameter], target: Target
) -> list[Diagnostic]:
    odd = [(f"the parameter `{p.name}`", p.cpp_type) for p in parameters if p.kind == "other"]
    if any(each.kind == "other" or each.enum for each in target.cpp_result.members):
        odd.append(("its result", target.cpp_result))
    return [diagnose("P210", declared.location, name=name, what=w, type=t.spelling) for w, t in odd]
