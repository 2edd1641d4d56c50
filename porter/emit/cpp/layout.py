"""Lays out the lines that porting made longer or shorter. Other lines are left as they are."""

from __future__ import annotations

import re
from typing import NamedTuple

from porter.model.tokens import Token, Tokens

_WIDTH = 100
_PORTED = re.compile(r"\b(port|paddle)::|\b(PD|PORT)_[A-Z]")
_CONTINUED = re.compile(r"(?m)^[ \t]*#(?:.*\\\n)+.*")


class _Bracket(NamedTuple):
    column: int | None  # where its items line up, if one follows it on its line
    margin: int  # the indentation that its line had
    moved: bool


def lay_out(text: str, original: str) -> str:
    if 'R"' in text:  # a raw string may span lines
        return text
    return _CONTINUED.sub(_align_backslashes, _Layout(text, set(original.splitlines())).run())


class _Layout:
    def __init__(self, text: str, untouched: set[str]) -> None:
        self._tokens = Tokens(text)
        self._untouched = untouched
        self._open: list[_Bracket] = []
        self._lines: list[str] = []

    def run(self) -> str:
        tokens, start = self._tokens, 0
        for line in tokens.text.split("\n"):
            items = tokens.items[tokens.at(start) : tokens.at(start + len(line))]
            margin = len(line) - len(line.lstrip(" "))
            if items and items[0].directive < 0:
                self._add(line, [item._replace(start=item.start - start) for item in items], margin)
            else:
                self._lines.append(line)
            start += len(line) + 1
        return "\n".join(self._lines)

    def _add(self, line: str, items: list[Token], margin: int) -> None:
        """``items`` start at their columns."""
        shift = 0
        if self._open and items[0].start == margin and items[0].text not in ")]}":
            column, outer, moved = self._open[-1]
            if moved and column is not None and margin > outer + 4:  # it was lined up
                shift = column - margin
        is_ported = line not in self._untouched and bool(_PORTED.search(line))
        line = " " * (margin + shift) + line[margin:]
        items = [item._replace(start=item.start + shift) for item in items]
        cut = self._cut(items) if is_ported and len(line) > _WIDTH else None
        for position, item in enumerate(items[:cut]):
            if item.text in ("(", "[", "{"):
                column = item.start + 1 if position + 1 < len(items) else None
                moved = bool(shift or (is_ported and _PORTED.search(line, 0, item.start)))
                self._open.append(_Bracket(column, margin, moved))
            elif item.text in (")", "]", "}") and self._open:
                self._open.pop()
        if cut is None:
            self._lines.append(line)
            return
        rest = items[cut].start
        indent = self._open[-1].column or margin + 4
        indent = indent if indent < _WIDTH // 2 else margin + 4
        self._open[-1] = self._open[-1]._replace(column=indent, moved=True)
        self._lines.append(line[:rest].rstrip())
        moved_items = [item._replace(start=item.start - rest + indent) for item in items[cut:]]
        self._add(" " * indent + line[rest:], moved_items, indent)

    def _cut(self, items: list[Token]) -> int | None:
        """The token to start a new line with: after the last of the outermost commas that fit."""
        depth, best = len(self._open), None
        for position, item in enumerate(items[:-1]):
            depth += (item.text in ("(", "[", "{")) - (item.text in (")", "]", "}"))
            is_inside = depth > 0 and item.text == "," and item.start < _WIDTH
            if is_inside and (best is None or depth <= best[0]):
                best = depth, position + 1
        return best[1] if best else None


def _align_backslashes(macro: re.Match[str]) -> str:
    *lines, last = macro[0].split("\n")
    if not _PORTED.search(macro[0]) or not all(line.endswith(" \\") for line in lines):
        return macro[0]
    bare = [line[:-1].rstrip() for line in lines]
    if any(line.count('"') % 2 for line in bare) or not any(
        line.endswith("  \\") for line in lines
    ):
        return macro[0]
    width = max(map(len, bare))
    return "\n".join([*(f"{line:{width}} \\" for line in bare), last])
