"""Finds the bound functions that ``--only`` asks for."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from porter.diagnostics import PorterError
from porter.model.source import Binding, Package
from porter.read.python.source import parse

_DIRECTIONS = ("", "_forward", "_backward", "_fwd", "_bwd", "_grad")


def select_bindings(
    package: Package,
    bindings: Sequence[Binding],
    only: Sequence[str],
    extensions: Mapping[str, set[str]],
) -> set[str]:
    """A name is a function or class of a wrapper, a binding, or a forward and backward's stem.

    Failing that, it is one of the ``extensions``, which are given with their functions.
    """
    bound = {binding.name for binding in bindings}
    uses = [_uses(wrapper.text) for wrapper in package.wrappers]
    selected: set[str] = set()
    for name in only:
        found = bound & {name + direction for direction in _DIRECTIONS}
        if name not in bound:  # a stem also stands for whatever is called beside its forward
            callers = [words for module in uses for words in module.values() if words & found]
            found |= bound & {word for words in callers for word in words}
        found |= bound & _reach(name, uses, bound)
        if name in extensions and (name not in bound or not found):
            defined = rf"(?m)^(def|class) {re.escape(name)}\b"
            if not found or not any(re.search(defined, each.text) for each in package.wrappers):
                found = extensions[name]
        if not found:
            known = sorted(bound.union(*uses, extensions))
            similar = get_close_matches(name, known, 5)
            hint = f"Similar names: {', '.join(similar)}." if similar else "See `porter inspect`."
            raise PorterError(f"No operator is called {name!r}.", hint)
        selected |= found
    return selected


def used_bindings(package: Package, bindings: Sequence[Binding]) -> set[str]:
    """Those that the wrappers name. All, if they name none, and so look them up in another way."""
    bound = {binding.name for binding in bindings}
    words = {word for wrapper in package.wrappers for word in re.findall(r"\w+", wrapper.text)}
    return bound & words or bound


def _uses(text: str) -> dict[str, set[str]]:
    """The names that each top-level definition mentions."""
    uses: dict[str, set[str]] = {}
    for statement in parse(text).body:
        words = {getattr(n, "attr", None) or getattr(n, "id", "") for n in ast.walk(statement)}
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            uses[statement.name] = words
        elif isinstance(statement, ast.Assign):
            uses |= {
                target.id: words for target in statement.targets if isinstance(target, ast.Name)
            }
        elif isinstance(statement, ast.ImportFrom):
            uses |= {alias.asname: {alias.name} for alias in statement.names if alias.asname}
    return uses


def _reach(name: str, modules: Sequence[dict[str, set[str]]], bound: set[str]) -> set[str]:
    """What a definition mentions, directly or through others. Its own module is searched first."""
    reached: set[str] = set()
    pending = [(name, position) for position, uses in enumerate(modules) if name in uses]
    seen = set(pending)
    while pending:
        current, home = pending.pop()
        for word in modules[home][current]:
            reached.add(word)
            others = [i for i, uses in enumerate(modules) if word in uses and word not in bound]
            fresh = {(word, i) for i in ([home] if word in modules[home] else others)} - seen
            seen |= fresh
            pending += fresh
    return reached
