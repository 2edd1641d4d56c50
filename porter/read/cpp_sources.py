"""The C++ files of a project: their text, and what their ``#include`` lines lead to."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from porter.cpp_tokens import Tokens
from porter.model import Location, Project, Variant
from porter.native import Include, header_family
from porter.read.text import read_source


class Sources:
    """Files are named by absolute, normalised paths, with links left unresolved."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.files: dict[str, Tokens] = {}
        self._includes: dict[tuple[str, tuple[str, ...]], list[Include]] = {}

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.project.base, path))

    def tokens(self, path: str) -> Tokens:
        if path not in self.files:
            self.files[path] = Tokens(read_source(self.project.base / path))
        return self.files[path]

    def shown(self, path: str) -> str:
        """The path as diagnostics give it."""
        return os.path.relpath(path, self.project.root).replace(os.sep, "/")

    def location(self, path: str, offset: int) -> Location:
        return Location(self.shown(path), self.tokens(path).line(offset))

    def includes(self, path: str, variant: Variant) -> list[Include]:
        """Every include of the file, whether or not an ``#if`` hides it."""
        key = (path, variant.include_dirs)
        if key not in self._includes:
            self._includes[key] = list(self._scan(path, variant))
        return self._includes[key]

    def _scan(self, path: str, variant: Variant) -> Iterable[Include]:
        tokens = self.tokens(path)
        for first, last in tokens.directives.items():
            match = re.match(r'#\s*include\s*([<"])([^>"]+)', tokens.source(first, last))
            if match:
                folders = [os.path.dirname(path)] if match[1] == '"' else []
                folders += map(self.absolute, variant.include_dirs)
                places = (os.path.normpath(os.path.join(folder, match[2])) for folder in folders)
                found = next(filter(self.is_own, places), None)
                yield Include(first, match[2], found, None if found else header_family(match[2]))

    def is_own(self, path: str) -> bool:
        """A port takes copies of these, so they must not reach far beyond the project."""
        reach = self.project.base.parents[:3]
        near = reach[-1] if len(self.project.base.parents) > 4 else self.project.base
        return path.startswith(os.path.join(near, "")) and os.path.isfile(path)

    def closure(self, source: str, variant: Variant) -> list[str]:
        """The source and every header of the project that it may include."""
        found = [source]
        for path in found:
            for include in self.includes(path, variant):
                if include.path and include.path not in found:
                    found.append(include.path)
        return found
