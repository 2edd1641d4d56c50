"""Python templates that are a library of definitions, of which a port gets those that it uses."""

from __future__ import annotations

import ast
import functools
import re
import symtable
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from porter.resources import TEMPLATES

# A statement of a formatted template, with its comments. Parsing them all takes far longer.
_DEFINITION = re.compile(
    r"^(?:[#@].*\n(?:[ )].*\n)*)*(?:(?:def|class) (?P<named>\w+)|(?P<assigned>\w+) = ).*\n"
    r"(?:\n*[ )\]}].*\n)*",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Helper:
    text: str
    file: str = ""

    @functools.cached_property
    def node(self) -> ast.stmt:
        return ast.parse(self.text).body[0]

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
        modules.update(re.findall(r"(?m)^import ([\w.]+)$", text))
        for match in _DEFINITION.finditer(text):
            helpers[match["named"] or match["assigned"]] = Helper(match[0].strip(), file)
    return Library(helpers, frozenset(modules))
