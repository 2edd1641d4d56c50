"""What the project's own macros mean for the rewriting."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from porter.model.tokens import Tokens
from porter.read.cpp.marks import Mark

_RESERVED = re.compile(r"AT_|TORCH_|C10_|TH[CA-Z]")  # defined only for other versions of torch


def own_macros(tokens: Tokens) -> set[str]:
    """Those that the file defines whether or not torch has one of that name."""
    names = (tokens[first + 2].text for first, _ in _definitions(tokens))
    asked = set(re.findall(r"(?:ifndef|defined)[\s(]+(\w+)", tokens.text))
    return {name for name in names if name not in asked and not _RESERVED.match(name)}


def follow_aliases(files: Mapping[str, Tokens], marks: Mapping[str, dict[int, Mark]]) -> None:
    """After ``#define DATA data_ptr``, the calls to rewrite are where ``DATA`` stands."""
    aliases: dict[str, Mark] = {}
    for path in [path for path in files if marks.get(path)]:
        tokens = files[path]
        for first, last in _definitions(tokens):
            mark = marks[path].get(tokens[last].start)
            if mark and mark.rules and tokens.name_start(last) == first + 3:
                aliases[tokens[first + 2].text] = marks[path].pop(tokens[last].start)
    for path, tokens in files.items():
        for index, token in enumerate(tokens.items if aliases else ()):
            if token.text in aliases and tokens[index + 1].text in ("<", "("):
                marks[path][token.start] = aliases[token.text]


def _definitions(tokens: Tokens) -> Iterator[tuple[int, int]]:
    return ((a, b) for a, b in tokens.directives.items() if tokens[a + 1].text == "define")
