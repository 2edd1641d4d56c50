"""Lays out the lines that porting made longer or shorter. Other lines are left as they are."""

from __future__ import annotations

from typing import NamedTuple

from porter.emit.cpp.sites import spliced
from porter.emit.cpp.words import is_ported
from porter.model.native import Edit
from porter.model.tokens import Token, Tokens

_WIDTH = 100


class _Bracket(NamedTuple):
    column: int | None  # where its items line up, if one follows it on its line
    margin: int  # the indentation that its line had
    moved: bool


def lay_out(text: str, original: str) -> str:
    tokens = Tokens(text)
    if any(token.kind == "string" and "\n" in token.text for token in tokens.items):
        return text
    macros = [
        (tokens.text.rfind("\n", 0, tokens[first].start) + 1, tokens[last].end)
        for first, last in tokens.directives.items()
        if any(is_ported(tokens, index) for index in range(first, last))
    ]
    aligned = spliced(text, [Edit(a, b, _align_backslashes(text[a:b])) for a, b in macros])
    return _Layout(Tokens(aligned) if aligned != text else tokens, set(original.splitlines())).run()


class _Layout:
    def __init__(self, tokens: Tokens, untouched: set[str]) -> None:
        self._tokens = tokens
        self._ported = {t.end for i, t in enumerate(tokens.items) if is_ported(tokens, i)}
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
        ported = [item.end in self._ported and line not in self._untouched for item in items]
        line = " " * (margin + shift) + line[margin:]
        items = [item._replace(start=item.start + shift) for item in items] if shift else items
        cut = self._cut(items) if any(ported) and len(line) > _WIDTH else None
        for position, item in enumerate(items[:cut]):
            if item.text in ("(", "[", "{"):
                column = item.start + 1 if position + 1 < len(items) else None
                moved = bool(shift) or any(ported[:position])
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


def _align_backslashes(macro: str) -> str:
    *lines, last = macro.split("\n")
    bare = [line[:-1].rstrip() for line in lines]
    gaps = [len(line) - len(text) - 1 for line, text in zip(lines, bare, strict=True)]
    if not gaps or min(gaps) < 1 or max(gaps) < 2 or any(line[-1] != "\\" for line in lines):
        return macro  # they were not lined up
    width = max(map(len, bare))
    return "\n".join([*(f"{line:{width}} \\" for line in bare), last])
