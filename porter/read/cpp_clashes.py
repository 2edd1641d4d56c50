"""Finds the names that two extensions both define. A port links all extensions into one library."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from porter.diagnostics import diagnose
from porter.model import Diagnostic
from porter.native import Declaration, Unit


def find_clashes(units: Sequence[Unit]) -> tuple[dict[str, dict[str, str]], list[Diagnostic]]:
    """For each extension, new identifiers for its clashing ones; and what renaming cannot mend."""
    readers: dict[str, set[str]] = defaultdict(set)
    definitions: dict[str, dict[str, set[tuple[str, Declaration]]]] = defaultdict(dict)
    for unit in units:
        for path in unit.files:
            readers[path].add(unit.extension)
        for declaration in unit.declarations:
            if declaration.linkage != "none" and not declaration.is_binding_block:
                for name in declaration.names:
                    found = definitions[name].setdefault(unit.extension, set())
                    found.add((unit.source, declaration))
    renamed: dict[str, dict[str, str]] = defaultdict(dict)
    diagnostics = []
    for name, by_extension in definitions.items():
        identifier = name.rpartition("::")[2]
        extensions = list(by_extension)
        for position, extension in enumerate(extensions):
            own = by_extension[extension]
            rivals = [e for e in extensions[:position] if _clash(own, by_extension[e])]
            if not rivals or not identifier.isidentifier():
                continue  # operators and destructors follow their class
            shared = [d for _, d in own if len(readers[d.path]) > 1]
            if shared:
                names = " and ".join([rivals[0], extension])
                diagnostics.append(diagnose("P220", shared[0].location, names=names))
            else:
                renamed[extension][identifier] = f"{identifier}_{_suffix(extension, extensions)}"
    return dict(renamed), diagnostics


def _suffix(extension: str, extensions: Sequence[str]) -> str:
    short = extension.rpartition(".")[2]
    is_unique = sum(other.rpartition(".")[2] == short for other in extensions) == 1
    return re.sub(r"\W", "_", short if is_unique else extension).strip("_")


def _clash(
    ours: set[tuple[str, Declaration]],
    theirs: set[tuple[str, Declaration]],
) -> bool:
    """The linker picks one of two weak definitions, so those clash unless they are one text."""
    return any(
        a.keys & b.keys
        and (source != other if a.linkage == "strong" else (a.path, a.start) != (b.path, b.start))
        and not (a.linkage == "weak" and (source, b) in ours)
        for source, a in ours
        for other, b in theirs
    )
