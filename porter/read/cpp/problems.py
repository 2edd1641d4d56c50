"""Finds the functions that each problem stops."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from porter.diagnostics import Diagnostic
from porter.model.native import ON_DEVICE, Declaration, File, Unit

_NEEDS_ITS_BODY = re.compile(rf"\b(auto|constexpr)\b|{ON_DEVICE.pattern}")


@dataclass(frozen=True)
class Problem:
    diagnostic: Diagnostic
    path: str
    offset: int
    source: str = ""  # set if it spoils all of this source's unit


@dataclass
class Blame:
    blocked: dict[str, list[Diagnostic]] = field(default_factory=lambda: defaultdict(list))
    flawed: set[tuple[str, int]] = field(default_factory=set)
    general: list[Diagnostic] = field(default_factory=list)
    from_outside: set[str] = field(default_factory=set)  # stopped by more than their own bodies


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
        bodies = (body for holder in holders for body in holder.bodies)
        blame.from_outside |= keys - {
            k for k, start, end in bodies if start <= problem.offset < end
        }
        for key in keys:
            if problem.diagnostic not in blame.blocked[key]:
                blame.blocked[key].append(problem.diagnostic)
    for found in blame.blocked.values():
        if any(diagnostic.code == "P201" for diagnostic in found):  # the rest follows from these
            found[:] = [each for each in found if each.code not in ("P202", "P206")]
    return blame


def writable(blame: Blame, units: Sequence[Unit], files: Mapping[str, File]) -> frozenset[str]:
    """The blocked functions that compile, and so do their callers, with a body that only throws."""
    fits: dict[str, bool] = {}
    for declaration in {each for unit in units for each in unit.declarations}:
        for key, first, last in (body for body in declaration.bodies if body[0] in blame.blocked):
            text = files[declaration.path].tokens.text
            is_plain = text[first] + text[last - 1] == "{}" and not declaration.is_binding_block
            is_plain = is_plain and not _NEEDS_ITS_BODY.search(text, declaration.start, first)
            fits[key] = fits.get(key, True) and is_plain
    return frozenset(key for key in fits if fits[key]) - blame.from_outside


def _stopped(holder: Declaration, offset: int, everything: Collection[Declaration]) -> set[str]:
    inside = {key for key, start, end in holder.bodies if start <= offset < end}
    if inside:
        return inside
    spoiled = [holder]
    for declaration in spoiled:  # a type or a variable spoils whatever is made of it
        if declaration is holder or not _is_function(declaration):
            spoiled += [d for d in everything if d.uses & declaration.keys and d not in spoiled]
    return {key for declaration in spoiled for key, _, _ in declaration.bodies}


def _is_function(declaration: Declaration) -> bool:
    return declaration.keys == {key for key, _, _ in declaration.bodies}
