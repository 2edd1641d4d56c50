"""Turns the compiler's errors into diagnostics, and finds the functions that each one stops."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from clang import cindex

from porter.diagnostics import Diagnostic, diagnose
from porter.model.native import Declaration, Unit
from porter.read.cpp.parse import file_name
from porter.read.cpp.sources import Sources

_MISSING_HEADER = re.compile(r"'(.*)' file not found")
_TORCH_MEMBER = re.compile(
    r"no (?:member|type|template) named '(\w+)' in (?:namespace )?"
    r"'((?:at|torch|c10|pybind11)\b[\w:]*)"
)
_TORCH_GLOBAL = re.compile(
    r"(?:undeclared identifier|unknown type name|no template named) "
    r"'((?:AT_|TORCH_|C10_|TH[CA-Z]|Py)\w+)'"
)
_HARMLESS = "is used but not defined in this translation unit"  # the prelude has no bodies


@dataclass(frozen=True)
class Problem:
    diagnostic: Diagnostic
    path: str
    offset: int
    source: str = ""  # set if it spoils all of this source's unit


def compiler_problems(unit: cindex.TranslationUnit, sources: Sources) -> Iterator[Problem]:
    source = unit.spelling
    for error in unit.diagnostics:
        if error.severity < cindex.Diagnostic.Error or _HARMLESS in error.spelling:
            continue
        # An error inside a library's template belongs to the code that instantiated it.
        places = [error.location, *(note.location for note in error.children)]
        place = next((p for p in places if file_name(p) in sources.files), None)
        path, offset = (file_name(place), place.offset) if place else (source, 0)
        location = sources.location(path, offset)
        line = sources.tokens(path).text[:offset].rpartition("\n")[2]
        is_foreign = error.location.is_in_system_header and (not place or "#" in line)
        if is_foreign and not _MISSING_HEADER.match(error.spelling):
            continue  # a header of GCC's that only GCC accepts
        if header := _MISSING_HEADER.match(error.spelling):
            yield Problem(diagnose("P203", location, name=header[1]), path, offset, source)
            return  # all that follows may be its consequence
        if member := _TORCH_MEMBER.match(error.spelling):
            diagnostic = diagnose("P201", location, name=f"{member[2]}::{member[1]}")
        elif name := _TORCH_GLOBAL.search(error.spelling):
            diagnostic = diagnose("P201", location, name=name[1])
        else:
            diagnostic = diagnose("P202", location, reason=error.spelling)
        if diagnostic.code == "P201" and re.match(r"\s*(using\b[^=]*$|namespace \w+ *=)", line):
            continue  # the line is dropped, and each use of the name is an error of its own
        yield Problem(diagnostic, path, offset, source)


@dataclass
class Blame:
    blocked: dict[str, list[Diagnostic]] = field(default_factory=lambda: defaultdict(list))
    flawed: set[tuple[str, int]] = field(default_factory=set)
    general: list[Diagnostic] = field(default_factory=list)


def assign(
    problems: Iterable[Problem], units: Sequence[Unit], lambdas: Sequence[tuple[str, str, int, int]]
) -> Blame:
    """``lambdas`` holds the key, file and span of each bound lambda."""
    blame = Blame()
    declarations = {(d.path, d.start): d for unit in units for d in unit.declarations}
    by_file: dict[str, list[Declaration]] = defaultdict(list)
    for declaration in declarations.values():
        by_file[declaration.path].append(declaration)
    for problem in problems:
        holders = [d for d in by_file[problem.path] if d.start <= problem.offset < d.end]
        keys = {k for k, path, a, b in lambdas if path == problem.path and a <= problem.offset < b}
        if holders and holders[0].is_binding_block:
            if not keys and problem.source:
                blame.general.append(problem.diagnostic)
        elif holders:
            blame.flawed.update((holder.path, holder.start) for holder in holders)
            keys = _stopped(holders[0], problem.offset, declarations.values())
        elif problem.source:
            blame.general.append(problem.diagnostic)
            spoiled = [d for u in units if u.source == problem.source for d in u.declarations]
            keys = {key for d in spoiled if d.path == problem.source for key, _, _ in d.bodies}
        for key in keys:
            if problem.diagnostic not in blame.blocked[key]:
                blame.blocked[key].append(problem.diagnostic)
    for found in blame.blocked.values():
        if any(diagnostic.code == "P201" for diagnostic in found):  # the rest follows from these
            found[:] = [diagnostic for diagnostic in found if diagnostic.code != "P202"]
    return blame


def _stopped(holder: Declaration, offset: int, everything: Iterable[Declaration]) -> set[str]:
    inside = {key for key, start, end in holder.bodies if start <= offset < end}
    if inside:
        return inside
    users = [other for other in everything if other.uses & holder.keys]
    return {key for declaration in [holder, *users] for key, _, _ in declaration.bodies}
