"""Joins the registrations of each name into a :class:`Binding`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from porter.diagnostics import Diagnostic, diagnose
from porter.model.native import Build, Forwarder, Unit
from porter.model.source import Binding, CppType, Implementation, Parameter, Result
from porter.model.tokens import Tokens
from porter.read.cpp.registrations import Registration
from porter.read.cpp.schema import python_name
from porter.read.cpp.targets import Target

_DEVICES: dict[str, Literal["any", "cpu", "gpu"]] = {
    "CPU": "cpu",
    "CUDA": "gpu",
    "CatchAll": "any",
    "CompositeExplicitAutograd": "any",
    "CompositeExplicitAutogradNonFunctional": "any",
    "CompositeImplicitAutograd": "any",
    "Autograd": "any",
    "AutogradCPU": "cpu",
    "AutogradCUDA": "gpu",
}
_ELEMENTS = {"int": CppType("long"), "float": CppType("double"), "double": CppType("double")}
_FREE = ("call", "wrapped")  # the forms that call a function outside any object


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
        self._classes: dict[str, Registration] = {}  # by C++ name
        self._defined: dict[tuple[str, Build], set[str]] = defaultdict(set)
        for unit in units:
            for declaration in unit.declarations:
                self._defined[unit.extension, unit.build] |= declaration.keys

    def bind(self, entries: Iterable[Registration]) -> tuple[Binding, ...]:
        groups: dict[tuple[str, str], list[Registration]] = defaultdict(list)
        for entry in _in_their_modules(list(entries)):
            name = entry.name.partition(".")[0] if _is_operator(entry) else entry.name
            groups[entry.module, name].append(entry)
            self.owners.setdefault(entry.module, entry.extension)
            self._classes |= {each.record: entry for each in entry.types[:1]}
        return tuple(b for (_, name), group in groups.items() for b in self._bindings(name, group))

    def _bindings(self, name: str, entries: list[Registration]) -> list[Binding]:
        """All that goes by one name: a function with its overloads, or a class with its members."""
        members: dict[tuple[str, str], list[Registration]] = defaultdict(list)
        for entry in entries:
            members[entry.role, entry.member].append(entry)
        signatures = []
        for group in members.values():
            chosen = self._choose(name, group)
            if _is_operator(group[0]) or len(chosen) < 2:
                signatures.append((group, chosen))
            else:
                signatures += [([entry], [entry]) for entry in chosen]
        eager = "it is overloaded" * (len(signatures) > 1)
        eager = "it is a class" if entries[0].role == "class" else eager
        first, *others = (self._binding(name, *signature, eager) for signature in signatures)
        rest = [entry for entry in entries if not _is_autograd(entry)]
        if rest and not others and any(map(_is_autograd, signatures[0][1])):
            below = self._binding(f"_cpp_{name}", rest, self._choose(name, rest), "")
            first = replace(first, below=replace(below, internal=True))
        return [first, *(replace(each, internal=True) for each in others)]

    def _binding(
        self, name: str, entries: list[Registration], chosen: list[Registration], eager: str
    ) -> Binding:
        declared = next((e for e in [*chosen, *entries] if e.keywords), entries[0])
        module, role = declared.module, declared.role
        self.owners[f"{module}.{name}"] = (chosen or entries)[0].extension
        binding = Binding(name, module, declared.location, (), CppType("void"), (), ())
        binding = replace(binding, doc=declared.doc, role=role, member=declared.member)
        if role == "class":
            record, *bases = declared.types
            known = (self._classes.get(base.record) for base in bases)
            names = tuple(base.name for base in known if base and base.module == module)
            return replace(binding, cpp_result=record, bases=names, eager=eager)
        if role in ("module", "constant", "enum"):
            return replace(binding, value=entries[-1].value, internal=True)
        used = [e for e in entries if e.dispatch_key in _DEVICES]
        blockers = [problem for entry in used for problem in entry.problems]
        targets = [e.target for e in chosen if e.target]
        if not targets:
            reason = "nothing implements it for the CPU or for CUDA"
            blockers = blockers or [diagnose("P211", declared.location, name=name, reason=reason)]
            return replace(binding, blockers=tuple(blockers), eager=eager)
        devices = [_DEVICES[entry.dispatch_key] for entry in chosen]
        if len(set(devices)) < len(devices):
            blockers.append(diagnose("P212", chosen[-1].location, name=name))
        eager = eager or "a wrapper calls it" * any(each.form == "wrapped" for each in targets)
        listed = list(map(_as_attributes, targets))
        eager = eager or _beyond_operators(listed[0], declared)
        targets = targets if eager else listed
        target = targets[0]
        binding = replace(
            binding, parameters=_parameters(target, declared), cpp_result=target.cpp_result
        )
        blockers += self._type_problems(binding)
        implementations = []
        for entry, own in zip(chosen, targets, strict=True):
            implementations.append(self._implementation(name, entry, own, target, bool(eager)))
            defined = any(own.key in self._defined[entry.extension, b] for b in entry.builds)
            if own.name and own.form in _FREE and not defined:
                reason = f"no source defines `{own.name}` with this signature"
                blockers.append(diagnose("P211", entry.location, name=name, reason=reason))
        members = () if target.cpp_result.returns == "list" else target.cpp_result.members
        return replace(
            binding,
            results=tuple(Result(each.kind, optional=each.optional) for each in members),
            implementations=tuple(implementations),
            blockers=tuple(blockers),
            eager=eager,
        )

    def _type_problems(self, binding: Binding) -> Iterator[Diagnostic]:
        typed = [
            (f"the parameter `{p.name}`", p.cpp_type, "unique_ptr") for p in binding.parameters
        ]
        if binding.returns != "none":
            typed.append(("its result", binding.cpp_result, ""))
        for what, type_, banned in typed:
            records = {part.record for part in type_.parts() if part.record}
            is_banned = any(part.name == banned for part in type_.parts())
            if is_banned or not type_.crosses or records - set(self._classes):
                place, name = binding.location, binding.title
                yield diagnose("P210", place, name=name, what=what, type=type_.spelling)

    def _choose(self, name: str, entries: list[Registration]) -> list[Registration]:
        """The registrations that a call from Python can arrive at first."""
        distinct: dict[tuple[object, ...], Registration] = {}
        for entry in entries:
            key = entry.dispatch_key
            if key in _DEVICES and entry.target:
                # Of two registrations of one function, the first is tried first.
                distinct.setdefault((key, entry.target.key, entry.target.types), entry)
            elif key not in (*_DEVICES, "Meta", "BackendSelect", "ADInplaceOrView"):
                self.diagnostics.append(diagnose("P216", entry.location, name=name, key=key))
        usable = list(distinct.values())
        with_cuda = [entry for entry in usable if "cuda" in entry.builds]
        autograd = list(filter(_is_autograd, usable))
        return autograd or with_cuda or usable

    def _implementation(
        self, name: str, entry: Registration, target: Target, signature: Target, serves: bool
    ) -> Implementation:
        device = _DEVICES[entry.dispatch_key]
        on_cpu = "cpu" in entry.builds and (
            not (target.name and target.form in _FREE)
            or target.key in self._defined[entry.extension, "cpu"]
        )
        if target.is_linkable and target.types == signature.types and not serves:
            renamed = self._renamed.get(entry.extension, {})
            called = "::".join(renamed.get(part, part) for part in target.name.split("::"))
        else:
            called = self._forward(name, entry, target, signature, on_cpu, serves)
        return Implementation(called, device, not on_cpu, target.key * target.is_function, serves)

    def _forward(
        self,
        name: str,
        entry: Registration,
        target: Target,
        signature: Target,
        on_cpu: bool,
        serves: bool,
    ) -> str:
        taken = {forwarder.name.rpartition("::")[2] for forwarder in self.forwarders}
        words = (name, target.form * (entry.role == "setter"), entry.member.strip("_"), "binding")
        stem = re.sub(r"\W|^(?=\d)", "_", "_".join(filter(None, words)))
        own = next(n for i in range(len(taken) + 2) if (n := f"{stem}{i or ''}") not in taken)
        tokens, (start, end) = self._tokens(entry.path), target.text
        if target.name and target.form in ("call", "method"):  # the span is its template arguments
            last = tokens.at(end) - 1
            opening = tokens[tokens.partner.get(last, last)]
            is_template = tokens[last].text == ">" and "operator" not in target.name
            start = opening.start if is_template else end
        elif not target.name:  # the inside of a lambda's body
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
            form=target.form,
            serves=serves,
            borrows=entry.borrows,
        )
        self.forwarders.append(forwarder)
        return forwarder.name


def _is_operator(entry: Registration) -> bool:
    return entry.module.startswith("torch.ops.")


def _is_autograd(entry: Registration) -> bool:
    return entry.dispatch_key.startswith("Autograd")


def _in_their_modules(entries: list[Registration]) -> Iterator[Registration]:
    """A function that is handed a submodule binds into that, and not into the extension."""
    passes = {(e.extension, e.passed_to): e for e in entries if e.passed_to}

    def module(entry: Registration, depth: int = 0) -> str:
        caller = passes.get((entry.extension, entry.block))
        if caller is None or _is_operator(entry) or depth > len(passes):
            return entry.module
        return module(caller, depth + 1) + entry.module.removeprefix(entry.extension)

    return (replace(entry, module=module(entry)) for entry in entries if not entry.passed_to)


def _parameters(target: Target, declared: Registration) -> tuple[Parameter, ...]:
    parameters: list[Parameter] = []
    keywords = declared.keywords
    for position, parameter in enumerate(target.parameters):
        keyword, default = keywords[position] if position < len(keywords) else ("", None)
        name = python_name(keyword or parameter.name, position)
        while name in (other.name for other in parameters):
            name += "_"
        parameters.append(
            replace(parameter, name=name, default=default, count=declared.counts.get(keyword, 0))
        )
    return tuple(parameters)


def _as_attributes(target: Target) -> Target:
    """A tuple or an array of numbers becomes a list, which an attribute can hold.

    An attribute is constant, so the function gets a copy of one that it may change.
    """
    parameters = []
    for parameter in target.parameters:
        given = parameter.cpp_type
        plain = (each for each in given.arguments if not (each.enum or each.optional))
        kinds = [_ELEMENTS.get(each.kind) for each in plain]
        is_alike = len(set(kinds)) == 1 and len(kinds) == len(given.arguments)
        if given.name in ("tuple", "pair", "array") and is_alike and kinds[0]:
            fixed = replace(given, const=False, reference="")
            listed = CppType("vector", (kinds[0],), True, "&", spelling=given.spelling, fixed=fixed)
            parameter = replace(parameter, cpp_type=listed)
        elif given.reference and not (given.const or given.optional or given.kind == "tensor"):
            parameter = replace(parameter, cpp_type=replace(given, reference=""))
        parameters.append(parameter)
    is_linkable = target.is_linkable and tuple(parameters) == target.parameters
    return replace(target, parameters=tuple(parameters), is_linkable=is_linkable)


def _beyond_operators(target: Target, declared: Registration) -> str:
    """What it has that no input, attribute or output of an operator can stand for."""
    for parameter in _parameters(target, declared):
        is_mixed = parameter.kind == "doubles" and _has_scalar(parameter.cpp_type)
        is_absent_list = parameter.kind == "tensors" and parameter.optional
        if parameter.kind == "other" or is_mixed or is_absent_list:
            return f"its parameter `{parameter.name}` is a `{parameter.cpp_type.spelling}`"
    if any(
        each.kind == "other" or each.enum or _has_scalar(each) for each in target.cpp_result.members
    ):
        return f"its result is a `{target.cpp_result.spelling}`"
    return ""


def _has_scalar(type_: CppType) -> bool:
    """Whether it holds a number that is whole or not as each call has it."""
    return any(part.name == "Scalar" for part in type_.parts())
