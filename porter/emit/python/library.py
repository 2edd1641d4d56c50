"""Python templates that are a library of definitions, of which a port gets those that it uses."""

from __future__ import annotations

import ast
import functools
import symtable
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from porter.resources import TEMPLATES


@dataclass(frozen=True)
class Helper:
    text: str
    node: ast.stmt
    file: str = ""

    @functools.cached_property
    def uses(self) -> set[str]:
        return _globals_read(symtable.symtable(self.text, "helper", "exec"))


def _globals_read(scope: symtable.SymbolTable) -> set[str]:
    names = {s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()}
    return names.union(*map(_globals_read, scope.get_children()))


@dataclass(frozen=True)
class Library:
    helpers: Mapping[str, Helper]
    modules: frozenset[str]  # that the helpers import

    def reach(self, wanted: Iterable[str]) -> set[str]:
        """These names, and all that their definitions use."""
        pending, used = list(wanted), {"sys"}
        while pending:
            if (name := pending.pop()) not in used:
                used.add(name)
                pending += self.helpers[name].uses if name in self.helpers else ()
        return used

    def module(self, header: str, wanted: Iterable[str], imports: str, footer: str) -> str:
        """``imports`` follow those of the standard library and NumPy."""
        used = self.reach(wanted)
        standard = sorted(used & self.modules - {"numpy", "paddle"})
        text = f"{header}\n" + "".join(f"import {name}\n" for name in standard)
        text += "\n" + "import numpy\n" * ("numpy" in used) + imports
        parts = [helper.text for name, helper in self.helpers.items() if name in used]
        gap = "\n" * parts[0].startswith(("def ", "class ", "@"))
        return f"{text}\n\n{gap}" + "\n\n\n".join([*parts, footer])


@functools.cache
def read_library(folder: str, files: tuple[str, ...]) -> Library:
    helpers, modules = {}, {"sys"}
    for file in files:
        text = (TEMPLATES / "python" / folder / f"{file}.py").read_text(encoding="utf-8")
        lines = text.splitlines()
        end = 0
        for node in ast.parse(text).body:
            source, end = "\n".join(lines[end : node.end_lineno]).strip(), node.end_lineno or 0
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.Assign):
                helpers[ast.unparse(node.targets[0])] = Helper(source, node, file)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                helpers[node.name] = Helper(source, node, file)
    return Library(helpers, frozenset(modules))
