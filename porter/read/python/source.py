"""One Python file of the original, and edits to it that keep every line number."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from porter.diagnostics import PorterError
from porter.read.text import read_source
from porter.rules.python.table import GAP


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes in the user's strings
        return ast.parse(text)


def dotted(node: ast.AST) -> str | None:
    """``a.b.c`` for a chain of attributes on a name."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def strings(node: ast.AST) -> list[str]:
    constants = (n.value for n in ast.walk(node) if isinstance(n, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def loaded(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that are read anywhere below ``nodes``."""
    names = (n for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def same_scope(node: ast.AST) -> Iterator[ast.AST]:
    """``node`` and what lies below it, without the insides of functions and classes."""
    yield node
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from same_scope(child)


def bound(statement: ast.AST) -> list[str]:
    """The names that a statement binds in its own scope."""
    names = []
    for node in same_scope(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(local_name(node))
    return names


def local_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


class Source:
    """A parsed module. Raises SyntaxError as ``ast.parse`` does."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text if text.endswith("\n") or not text else text + "\n"
        self.tree = parse(self.text)
        self.nodes = list(ast.walk(self.tree))
        self.is_package = path.name == "__init__.py"

    @cached_property
    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        found = [n for n in self.nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        return sorted(found, key=lambda node: node.lineno)

    @cached_property
    def absolute(self) -> dict[str, str]:
        """Local name -> dotted name, for the absolute imports."""
        names: dict[str, str] = {}
        for node in self.imports:
            for alias in node.names:
                if isinstance(node, ast.Import):
                    full = alias.name if alias.asname else local_name(alias)
                    names.setdefault(local_name(alias), full)
                elif not node.level:
                    names.setdefault(local_name(alias), f"{node.module}.{alias.name}")
        return names

    @cached_property
    def packages(self) -> set[str]:
        """The top-level packages of the absolute imports."""
        return {name.partition(".")[0] for name in self.absolute.values()}

    @cached_property
    def imported_words(self) -> set[str]:
        """Each part of what is imported, by a statement or by a call that is given the name."""
        names = [alias.name for node in self.imports for alias in node.names]
        names += [getattr(node, "module", None) or "" for node in self.imports]
        for node in self.nodes:
            if isinstance(node, ast.Call) and re.search("import|load", dotted(node.func) or ""):
                names += [word for argument in node.args[:1] for word in strings(argument)]
        return {word for name in names for word in name.split(".")}

    def qualified(self, node: ast.AST) -> str:
        """What an expression such as ``F.pad`` stands for; empty if it is no imported name."""
        head, dot, rest = (dotted(node) or "").partition(".")
        full = self.absolute[head] + dot + rest if head in self.absolute else ""
        return full.replace("torch.classes.", "torch.ops.")  # a port keeps both in one module

    @cached_property
    def attributes(self) -> dict[str, set[str]]:
        """Dotted expression -> the attributes that are taken of it."""
        found: dict[str, set[str]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
                found.setdefault(owner, set()).add(node.attr)
        return found

    @cached_property
    def exported(self) -> list[str] | None:
        """The content of ``__all__``."""
        found = [s for s in self.tree.body if "__all__" in bound(s)]
        return [name for statement in found for name in strings(statement)] if found else None

    @cached_property
    def globals(self) -> list[str]:
        return list(dict.fromkeys(name for s in self.tree.body for name in bound(s)))


def read_module(path: Path) -> Source | None:
    """None if the file is not Python."""
    try:
        return Source(path, read_source(path))
    except (PorterError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None


class Edits:
    """Replacements in a source. Lines that disappear become ``GAP`` comments."""

    def __init__(self, source: Source) -> None:
        self._lines = source.text.encode().split(b"\n")
        self._data = source.text.encode()
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self._edits: list[tuple[int, int, str]] = []
        blocks = (getattr(n, f, ()) for n in source.nodes for f in ("body", "orelse", "finalbody"))
        self._firsts = {block[0] for block in blocks if isinstance(block, list) and block}
        self.appended = ""

    def _span(self, node: ast.stmt | ast.expr) -> tuple[int, int]:
        decorators = getattr(node, "decorator_list", ())
        first = decorators[0].lineno if decorators else node.lineno
        last, column = node.end_lineno or first, node.end_col_offset or 0
        return self._starts[first - 1] + node.col_offset, self._starts[last - 1] + column

    def touched(self, node: ast.stmt | ast.expr) -> bool:
        """Whether the node lies in text that has been replaced."""
        start, end = self._span(node)
        return any(low <= start and end <= high for low, high, _ in self._edits)

    def _add(self, start: int, end: int, text: str) -> None:
        if not any(low <= start and end <= high for low, high, _ in self._edits):
            self._edits = [e for e in self._edits if not (start <= e[0] and e[1] <= end)]
            self._edits.append((start, end, text))

    def expression(self, node: ast.expr, text: str) -> None:
        start, end = self._span(node)
        breaks = self._data.count(b"\n", start, end)
        self._add(start, end, f"({text}{chr(10) * breaks})" if breaks else text)

    def statement(self, node: ast.stmt, lines: list[str], comments: bool = False) -> None:
        """Puts simple statements, or nothing, in a statement's place.

        With ``comments``, the comment lines right above it go as well.
        """
        start, end = self._span(node)
        row = self._data.count(b"\n", 0, start)
        before = self._data[self._starts[row] : start]
        after = self._data[end : self._data.index(b"\n", end)].strip()
        if before.strip() or after.startswith(b";"):
            breaks = self._data.count(b"\n", start, end)
            self._add(start, end, ("; ".join(lines) or "pass") + " \\\n" * breaks)
            return
        if not lines:
            end = self._data.index(b"\n", end)
            lines = ["pass"] if before and node in self._firsts else []
            while comments and not before and row and self._lines[row - 1].startswith(b"#"):
                row -= 1
                start = self._starts[row]
        room = self._data.count(b"\n", start, end) + 1
        if len(lines) > room:
            lines = [*lines[: room - 1], "; ".join(lines[room - 1 :])]
        padded = [GAP] * (room - len(lines)) + lines
        self._add(start, end, ("\n" + before.decode()).join(padded))

    def block(self, statements: list[ast.stmt], line: str) -> None:
        """Puts one simple statement in the place of several that follow each other."""
        start, end = self._span(statements[0])[0], self._span(statements[-1])[1]
        self._add(start, end, line + f"\n{GAP}" * self._data.count(b"\n", start, end))

    def text(self) -> str:
        data = self._data
        for start, end, text in sorted(self._edits, reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return data.decode() + self.appended
