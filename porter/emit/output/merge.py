"""Three-way merge of a hand-edited file with its newly generated text.

The common ancestor is only ever compared, never copied from, so a short digest of each of its
lines is all that a port has to keep.
"""

from __future__ import annotations

import difflib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

_DIGITS = 8


@dataclass(frozen=True)
class Conflict:
    line: int  # in the edited file
    edited: tuple[str, ...]
    generated: tuple[str, ...]


def _lines(text: str) -> list[str]:
    return text.split("\n")


def _digests(lines: Sequence[str]) -> list[str]:
    return [hashlib.sha256(line.encode()).hexdigest()[:_DIGITS] for line in lines]


def fingerprint(text: str) -> str:
    return "".join(_digests(_lines(text)))


def _kept_lines(base: list[str], lines: list[str]) -> dict[int, int]:
    """Where each surviving line of the ancestor now is."""
    matcher = difflib.SequenceMatcher(None, base, _digests(lines), autojunk=len(base) > 5000)
    return {a + i: b + i for a, b, size in matcher.get_matching_blocks() for i in range(size)}


def changed_lines(ancestor: str, edited: str) -> set[int]:
    """The numbers of the lines that are new, or that follow a deleted one."""
    base = [ancestor[i : i + _DIGITS] for i in range(0, len(ancestor), _DIGITS)]
    lines = _lines(edited)
    kept = _kept_lines(base, lines)
    was = {now: old for old, now in kept.items()} | {-1: -1}
    return {i + 1 for i in range(len(lines)) if i not in was or was[i] - was.get(i - 1, was[i]) > 1}


def merge(ancestor: str, edited: str, generated: str) -> tuple[str, list[Conflict]]:
    """Applies both sides' changes. ``ancestor`` is the ``fingerprint`` of the text they share.

    Changes conflict unless a line that both sides kept lies between them. With an empty
    ``ancestor``, every difference is a conflict.
    """
    ours, theirs = _lines(edited), _lines(generated)
    if not ancestor:
        changes = difflib.SequenceMatcher(None, ours, theirs).get_opcodes()
        return edited, [
            Conflict(a + 1, tuple(ours[a:b]), tuple(theirs[c:d]))
            for tag, a, b, c, d in changes
            if tag != "equal"
        ]
    base = [ancestor[i : i + _DIGITS] for i in range(0, len(ancestor), _DIGITS)]
    in_ours, in_theirs = _kept_lines(base, ours), _kept_lines(base, theirs)
    anchors = [(i, in_ours[i], in_theirs[i]) for i in in_ours if i in in_theirs]
    merged: list[str] = []
    conflicts = []
    start = (0, 0, 0)
    for end in [*anchors, (len(base), len(ours), len(theirs))]:
        old, mine, new = base[start[0] : end[0]], ours[start[1] : end[1]], theirs[start[2] : end[2]]
        if _digests(mine) == old:
            mine = new
        elif _digests(new) != old and mine != new:
            conflicts.append(Conflict(start[1] + 1, tuple(mine), tuple(new)))
        merged += mine + ours[end[1] : end[1] + 1]
        start = (end[0] + 1, end[1] + 1, end[2] + 1)
    return "\n".join(merged), conflicts
