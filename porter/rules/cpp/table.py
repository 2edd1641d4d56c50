"""The C++ rule table: the shipped rows, the user's, and the declarations made from them."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError, tomllib
from porter.model.op import Op, OpKind, OpParameter
from porter.rules.cpp.out_forms import out_forms
from porter.rules.cpp.row import plain_name, read_row

_HERE = Path(__file__).parent
_SLOT = re.compile(r"^\s*// rows: (\S+)$")
_MIRROR = re.compile(r"^(stable|headeronly)::")  # namespaces that offer all of ATen
_MEMBER_OPERATORS = {"operator[]": "const", "operator=": "&&"}


@dataclass(frozen=True)
class Declarations:
    """The torch API as libclang sees it."""

    text: str
    rows: Mapping[int, Op]  # by the line that declares each, counted from 1


class CppRules:
    def __init__(self, rules: Iterable[Op]) -> None:
        """A later rule replaces an earlier one with the same signature."""
        unique = {
            (r.kind, r.owner, r.name, bool(r.template), *(p.type for p in r.parameters)): r
            for r in rules
        }
        self.rules = tuple(unique.values())
        self._by_name: dict[str, list[Op]] = defaultdict(list)
        for rule in self.rules:
            self._by_name[rule.name].append(rule)
        self._declarations: Declarations | None = None

    def find(
        self,
        name: str,
        kind: OpKind | None = None,
        owner: str | None = None,
        arity: int | None = None,
    ) -> list[Op]:
        name = plain_name(name)
        name = name if name in self._by_name else _MIRROR.sub("", name)
        return [
            rule
            for rule in self._by_name.get(name, ())
            if kind in (None, rule.kind)
            and owner in (None, rule.owner)
            and (arity is None or rule.accepts(arity))
        ]

    def declarations(self) -> Declarations:
        if self._declarations is None:
            self._declarations = _declare(self.rules)
        return self._declarations


def load_cpp_rules(config: Mapping[str, Any] | None = None) -> CppRules:
    """The shipped rules, and over them the ``[[cpp]]`` rows of a ``porter.toml``."""
    rules = list(_shipped())
    classes = {match[1] for match in map(_SLOT.match, _skeleton()) if match}
    for number, row in enumerate((config or {}).get("cpp", ()), 1):
        try:
            for rule in read_row(row, "porter.toml", complete=False):
                if rule.owner and rule.owner not in classes:
                    raise ValueError(f"methods cannot be added to {rule.owner}")
                rules.append(rule)
        except ValueError as error:
            raise PorterError(
                f"porter.toml: [[cpp]] row {number} is not valid: {error}.",
                "See docs/supported-cpp.md for the format.",
            ) from None
    return CppRules(rules)


@functools.cache
def _shipped() -> tuple[Op, ...]:
    tables = [tomllib.loads(p.read_text("utf-8")) for p in sorted(_HERE.glob("*.toml"))]
    rules = [
        rule
        for each in tables
        for row in each["cpp"]
        for rule in read_row(row, each["subject"], True)
    ]
    return (*rules, *out_forms(rules))


@functools.cache
def primitives() -> CppRules:
    """The operations of a kernel that are not torch's."""
    rows = tomllib.loads((_HERE.parent / "primitives.toml").read_text("utf-8"))["cpp"]
    return CppRules(op for row in rows for op in read_row(row, "primitives", complete=True))


@functools.cache
def _skeleton() -> tuple[str, ...]:
    return tuple((_HERE / "skeleton.h").read_text("utf-8").splitlines())


def _declare(rules: Iterable[Op]) -> Declarations:
    slots: dict[str, list[Op]] = defaultdict(list)
    for rule in rules:
        if rule.kind in ("type", "constant", "macro"):
            slots[rule.kind + "s"] += [rule] if rule.declare else []
        else:
            slots["Tensor" if rule.name in _MEMBER_OPERATORS else rule.owner or "functions"] += [
                rule
            ]
    lines: list[str] = []
    rows = {}
    for line in _skeleton():
        lines.append(line)
        slot = _SLOT.match(line)
        for rule in slots[slot[1]] if slot else ():
            lines.append(" ".join(_declaration(rule).split()))
            rows[len(lines)] = rule
    return Declarations("\n".join(lines) + "\n", rows)


def _declaration(rule: Op) -> str:
    if rule.kind == "macro":
        names = ", ".join(p.name for p in rule.parameters)
        return f"#define {rule.name}{f'({names})' if names else ''} {rule.declare}"
    namespace, _, name = rule.name.rpartition("::")
    text = rule.declare
    if rule.kind not in ("type", "constant"):
        parameters = rule.parameters[1:] if name in _MEMBER_OPERATORS else rule.parameters
        listed = ", ".join(_parameter(parameter) for parameter in parameters)
        qualifier = _MEMBER_OPERATORS.get(name, "const" if rule.owner else "")
        template = f"template <{rule.template}> " if rule.template else ""
        text = f"{template}{rule.result} {name}({listed}) {qualifier};"
    return f"namespace {namespace} {{ {text} }}" if namespace else text


def _parameter(parameter: OpParameter) -> str:
    kind = "const Tensor&" if parameter.type == "Tensor" else parameter.type
    return f"{kind} {parameter.name}" + (f" = {parameter.default}" if parameter.default else "")
