"""The C++ files of a project: their text, and what their ``#include`` lines lead to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from porter.diagnostics import Location, PorterError
from porter.model.headers import header_family
from porter.model.native import Include
from porter.model.source import Project, Variant
from porter.model.tokens import Tokens
from porter.read.cpp.libraries import Libraries
from porter.read.limits import MAX_EXPRESSION_MARKS
from porter.read.text import read_source
from porter.read.tree import relative

_HEADERS = (".h", ".hh", ".hpp", ".cuh", ".inl")


class Sources:
    """Files are named by absolute, normalised paths, with links left unresolved."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.files: dict[str, Tokens] = {}  # the project's own
        self.libraries: dict[str, Tokens] = {}  # those of the header libraries that it carries
        built = (source for each in project.extensions for source in each.build.sources)
        self._libraries = Libraries(map(self.absolute, built))
        self._closures: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        self._includes: dict[tuple[str, tuple[str, ...]], list[Include]] = {}

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.project.base, path))

    def tokens(self, path: str) -> Tokens:
        if path not in self.files and path not in self.libraries:
            made = self.project.generated.get(path)
            text = made.text if made else read_source(self.project.base / path)
            if not made and self._libraries.holds(path, text):
                self.libraries[path] = Tokens(text)
            else:
                self.files[path] = Tokens(text)
                self._refuse_long_expressions(path)
        return (self.files if path in self.files else self.libraries)[path]

    def _refuse_long_expressions(self, path: str) -> None:
        """A chain of operators is a tree as deep as it is long, and overflows libclang's stack."""
        marks = 0
        for token in self.files[path].items:
            marks += token.kind == "mark"
            if token.text in (";", ",", "{", "}", "#"):
                marks = 0
            elif marks > MAX_EXPRESSION_MARKS:
                place = self.location(path, token.start)
                raise PorterError(
                    f"{place.file}:{place.line}: an expression has more than "
                    f"{MAX_EXPRESSION_MARKS:,} operators and brackets.",
                    "Split it into several statements.",
                )

    def shown(self, path: str) -> str:
        """The path as diagnostics give it."""
        return relative(path, self.project.root)

    def location(self, path: str, offset: int) -> Location:
        return self.place(path, self.tokens(path).line(offset))

    def place(self, path: str, line: int) -> Location:
        """A line of a generated file is shown where its text comes from."""
        made = self.project.generated.get(path)
        return made.place(line) if made else Location(self.shown(path), line)

    def includes(self, path: str, variant: Variant) -> list[Include]:
        """Every include of the file, whether or not an ``#if`` hides it."""
        key = (path, variant.include_dirs)
        if key not in self._includes:
            self._includes[key] = list(self._scan(path, variant))
        return self._includes[key]

    def _scan(self, path: str, variant: Variant) -> Iterable[Include]:
        for first, line in self._directives(path):
            match = re.match(r'#\s*include\s*([<"])([^>"]+)', line)
            if match:
                folders = [os.path.dirname(path)] if match[1] == '"' else []
                folders += self.own_folders(variant)
                places = (os.path.normpath(os.path.join(folder, match[2])) for folder in folders)
                found = None if os.path.isabs(match[2]) else next(filter(self.is_own, places), None)
                yield Include(first, match[2], found, None if found else header_family(match[2]))

    def _directives(self, path: str) -> Iterable[tuple[int, str]]:
        """Each with the index of its ``#``. A library is not worth lexing, so there, its offset."""
        tokens = self.tokens(path)
        if path in self.libraries:
            return ((m.start(1), m[1]) for m in re.finditer(r"(?m)^[ \t]*(#.*)", tokens.text))
        return ((first, tokens.source(first, last)) for first, last in tokens.directives.items())

    def own_folders(self, variant: Variant) -> list[str]:
        """The project's include folders. Absolute ones hold installed libraries."""
        return [self.absolute(f) for f in variant.include_dirs if not os.path.isabs(f)]

    def is_own(self, path: str) -> bool:
        """A port takes copies of these, so beyond the project's folder only headers count."""
        is_inside = path.startswith(os.path.join(self.project.base, ""))
        is_file = path in self.project.generated or os.path.isfile(path)
        return (is_inside or path.endswith(_HEADERS)) and is_file

    def closure(self, source: str, variant: Variant) -> list[str]:
        """The source and every header of the project that it may include."""
        key = (source, variant.include_dirs)
        if key not in self._closures:
            found, seen = [source], {source}
            for path in found:
                for include in self.includes(path, variant):
                    if include.path and include.path not in seen:
                        seen.add(include.path)
                        found.append(include.path)
            self._closures[key] = found
        return list(self._closures[key])
