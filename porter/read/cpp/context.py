"""What the rest of a project says about the names in one file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from porter.model.native import Edit
from porter.model.tokens import Tokens
from porter.read.cpp.marks import Mark

NAMESPACES = ("at", "torch", "c10")

_TORCH = rf"\s*(?:::)?(?:{'|'.join(NAMESPACES)})\b((?:\s*::\s*\w+)*)\s*;"
_OPENING = re.compile(rf"\b(?:using\s+(namespace\b)?|namespace\s+(\w+)\s*=){_TORCH}")


@dataclass
class Openings:
    """The ``using`` lines and namespace aliases that let torch's names go unqualified."""

    prefixes: set[str] = field(default_factory=set)  # such as "" and "indexing::"
    aliases: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str) -> Openings:
        found = cls()
        for is_namespace, alias, path in _OPENING.findall(text):
            name = re.sub(r"\s", "", path).removeprefix("::")
            if is_namespace:
                found.prefixes.add(f"{name}::" if name else "")
            else:
                found.aliases[alias or name.rpartition("::")[2]] = name
        return found

    def resolve(self, words: Sequence[str]) -> list[str]:
        """The torch names that a qualified name may stand for."""
        head, rest = words[0], list(words[1:])
        if head in NAMESPACES:
            return ["::".join(rest)]
        if head in self.aliases:
            return ["::".join(filter(None, [self.aliases[head], *rest]))]
        return [prefix + "::".join(words) for prefix in sorted(self.prefixes)]

    def update(self, other: Openings) -> None:
        self.prefixes |= other.prefixes
        self.aliases |= other.aliases


@dataclass(frozen=True)
class Rewritten:
    edits: tuple[Edit, ...]
    unported: list[Mark]  # the torch names that are still in the text


@dataclass(frozen=True)
class Context:
    marks: Mapping[int, Mark]  # by offset
    other: Set[int]  # offsets of torch-like names that the compiler resolved to something else
    shadowed: Set[str]
    own_members: Set[str]  # methods that the project's classes define
    openings: Openings
    unterminated: Set[str]  # macros that are used with no semicolon after them
    own_macros: Set[str]  # these hide torch's of the same name

    def resolve(self, words: Sequence[str]) -> list[str]:
        is_hidden = words[0] in self.shadowed and words[0] not in NAMESPACES
        return [] if is_hidden else self.openings.resolve(words)


def unterminated_macros(files: Iterable[Tokens]) -> set[str]:
    """torch's checks need no semicolon after them, nor then do macros that end in one."""
    found, tails = set(), set()
    for tokens in files:
        for opening, closing in tokens.partner.items():
            name, after = tokens[opening - 1], tokens[closing + 1]
            if opening > closing or name.kind != "name" or tokens[opening].text != "(":
                continue
            if name.directive >= 0 and opening - 1 <= name.directive + 2:
                continue
            if name.directive >= 0 and after.directive != name.directive:
                tails.add((tokens[name.directive + 2].text, name.text))
            elif after.text != ";":
                found.add(name.text)
    while more := {tail for macro, tail in tails if macro in found} - found:
        found |= more
    return found
