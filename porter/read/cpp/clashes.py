"""Finds the names that two extensions both define. A port links all of them into one library."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from porter.diagnostics import Diagnostic, diagnose
from porter.model.native import Declaration, Unit

Definitions = set[tuple[str, Declaration]]  # each with the source that compiles it


@dataclass
class Clashes:
    hidden: set[Declaration] = field(default_factory=set)  # to put in an unnamed namespace
    renamed: dict[str, dict[str, str]] = field(default_factory=dict)  # by extension
    diagnostics: list[Diagnostic] = field(default_factory=list)  # what neither can mend


def find_clashes(units: Sequence[Unit]) -> Clashes:
    """Hiding is preferred to renaming, as it leaves the code that uses the name alone."""
    readers: dict[str, set[str]] = defaultdict(set)
    definitions: dict[str, dict[str, Definitions]] = defaultdict(lambda: defaultdict(set))
    exported: dict[str, set[str]] = defaultdict(set)
    for unit in units:
        for path in unit.files:
            readers[path].add(unit.extension)
        for declaration in unit.declarations:
            exported[unit.extension] |= declaration.announces
            if declaration.is_binding_block:
                exported[unit.extension] |= declaration.uses
            elif declaration.linkage != "none":
                for name in declaration.names:
                    definitions[name][unit.extension].add((unit.source, declaration))
    clashes = Clashes()
    for name, by_extension in definitions.items():
        identifier = name.rpartition("::")[2]
        # CUDA sources come first and so keep their names.
        on_gpu = {e for e, own in by_extension.items() if any(s.endswith(".cu") for s, _ in own)}
        order = sorted(by_extension, key=lambda extension: extension not in on_gpu)
        for position, extension in enumerate(order):
            own = by_extension[extension]
            rivals = [other for other in order[:position] if _clash(own, by_extension[other])]
            if not rivals or not identifier.isidentifier():
                continue  # operators and destructors follow their class
            declarations = {declaration for _, declaration in own}
            if all(_can_hide(declaration, exported[extension]) for declaration in declarations):
                clashes.hidden |= declarations
            elif shared := [d.location for d in declarations if len(readers[d.path]) > 1]:
                names = f"{rivals[0]} and {extension}"
                clashes.diagnostics.append(diagnose("P220", min(shared), names=names))
            elif name.rpartition("::")[0] not in definitions:  # a method follows its class too
                renamed = clashes.renamed.setdefault(extension, {})
                renamed[identifier] = f"{identifier}_{_suffix(extension, order)}"
    return clashes


def _clash(ours: Definitions, theirs: Definitions) -> bool:
    """The linker picks one of two weak definitions, so those clash unless they are one text."""

    def identities(definitions: Definitions) -> dict[tuple[str, int], Declaration]:
        return {(s if d.linkage == "strong" else d.path, d.start): d for s, d in definitions}

    mine, rival = identities(ours), identities(theirs)
    taken = {_signature(key) for d in rival.values() for key in d.keys}
    own_keys = (key for place in mine.keys() - rival for key in mine[place].keys)
    return any(_signature(key) in taken for key in own_keys)


def _signature(key: str) -> tuple[str, str]:
    """The name and the parameters. A result's or a variable's type does not tell two apart."""
    return key.partition(" ")[0], key.partition("(")[2]


def _can_hide(declaration: Declaration, exported: set[str]) -> bool:
    is_function = len(declaration.keys) == len(declaration.bodies) == 1
    return is_function and not declaration.keys & exported


def _suffix(extension: str, extensions: Sequence[str]) -> str:
    short = extension.rpartition(".")[2]
    is_unique = sum(other.rpartition(".")[2] == short for other in extensions) == 1
    return re.sub(r"\W", "_", short if is_unique else extension).strip("_")
