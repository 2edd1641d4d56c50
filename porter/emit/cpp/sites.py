"""Replaces runs of a file's tokens, inner ones first, and keeps everything around them."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from porter.emit.cpp.patterns import Code
from porter.model.native import Edit
from porter.model.tokens import Tokens

Render = Callable[[int, int], Code]
"""The rewritten text between two offsets."""

_LEADING = re.compile(r"(?:\s|\\\n)*")
_LAMBDA_HEAD = re.compile(r"\(?\s*\[[&=]\]\s*(?:\(\s*\)\s*)?\{(?=([ \t]*\\?\n[ \t]*)?)")


@dataclass(frozen=True)
class Site:
    """Tokens that are replaced as a whole. Sites nest as the expressions do."""

    first: int
    last: int
    names: range  # the tokens that it accounts for
    render: Callable[[Render], Code | None]


def fixed(first: int, last: int, replacement: Code | str | None) -> Site:
    code = Code(replacement) if isinstance(replacement, str) else replacement
    return Site(first, last, range(first, last + 1), lambda _: code)


def arguments(tokens: Tokens, opening: int, text: Render) -> list[Code]:
    """The rewritten arguments of a call, with the white space and comments around each."""
    return [text(tokens[a - 1].end, tokens[b + 1].start) for a, b in tokens.split(opening)]


class Splicer:
    def __init__(self, tokens: Tokens, sites: Iterable[Site]) -> None:
        self._tokens = tokens
        self._sites = sorted(sites, key=lambda site: (site.first, -site.last))
        self._starts = [tokens[site.first].start for site in self._sites]
        self.done: list[Site] = []
        self.failed: list[Site] = []

    def edits(self, start: int, end: int, within: int = -1) -> Iterator[tuple[Edit, Code]]:
        index = max(bisect.bisect_left(self._starts, start), within + 1)
        while index < len(self._sites) and self._starts[index] < end:
            site = self._sites[index]
            stop = self._tokens[site.last].end
            if self._starts[index] >= start and stop <= end:
                code = site.render(functools.partial(self._code, within=index))
                (self.done if code else self.failed).append(site)
                if code:
                    yield Edit(self._starts[index], stop, code.text), code
                    start = stop
            index += 1

    def _code(self, start: int, end: int, within: int) -> Code:
        source = self._tokens.text[start:end]
        before = source.removesuffix(_LEADING.sub("", source, count=1))
        last_line = source.rstrip().rpartition("\n")[2]
        needs_break = "//" in last_line or last_line.endswith("\\")
        after = "" if needs_break else source[max(len(source.rstrip()), len(before)) :]
        start, end = start + len(before), end - len(after)
        found = list(self.edits(start, end, within))
        if [edit[:2] for edit, _ in found] == [(start, end)]:
            return Code(found[0][1].text, found[0][1].forms, before, after)
        text = spliced(self._tokens.text, [edit for edit, _ in found], start, end)
        return Code(text, self._forms(start, end, text), before, after)

    def _forms(self, start: int, end: int, text: str) -> dict[str, str]:
        """The specs that fit, as the original shows. ``text`` is its rewritten form."""
        tokens = self._tokens
        first, last = tokens.at(start), tokens.at(end) - 1
        items = tokens.items[first : last + 1]
        if not items or (items[0].start, items[-1].end) != (start, end):
            return {}
        if first == last and items[0].text.isdigit():
            return {"index": text}
        if items[0].text == "{" and tokens.partner.get(first) == last > first + 1:
            return {"list": text}
        if all(
            t.text in (".", "->", "::") if i % 2 else t.kind == "name" for i, t in enumerate(items)
        ):
            return {"name": text}
        # Paddle's dispatch macros drop a lambda's result, and name the type data_t.
        head = _LAMBDA_HEAD.match(tokens.text, start, end)
        if head and not any(
            t.text == "data_t" or (t.text == "return" and tokens[i + 1].text != ";")
            for i, t in enumerate(items, first)
        ):
            return {
                "body": f"{head[0]}{head[1] or ' '}using scalar_t = data_t;{text[len(head[0]) :]}"
            }
        return {}


def spliced(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """A span of the text with the edits in it. An edit inside another is ignored."""
    pieces, end = [], len(text) if end is None else end
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.start < edit.end, -edit.end)):
        if edit.start >= start and edit.end <= end:
            pieces += [text[start : edit.start], edit.text]
            start = edit.end
    return "".join(pieces) + text[start:end]
