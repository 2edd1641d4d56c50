"""A C++ file as a list of tokens that can be changed in place. Line numbers never move."""

from __future__ import annotations

import functools
import itertools
import re

_TOKEN = re.compile(
    r"""(?P<gap>(?:[ \t\r\f\v]|\\\r?\n|//(?:\\\r?\n|[^\n])*|/\*.*?\*/|\n)+)
    | (?:u8|[uUL])?R"(?P<tag>[^\s()\\]{0,16})\(.*?\)(?P=tag)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])* | \w+ | :: | -> | [=!]= | \#\# | && | \|\| | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPENERS = {closer: opener for opener, closer in _CLOSERS.items()}


class Tokens:
    """Indexing gives the original tokens; changes go to ``output``."""

    def __init__(self, source: bytes) -> None:
        self.words: list[str] = []
        self.gaps = [""]  # the space and comments before each token, and after the last
        text = source.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
        for match in _TOKEN.finditer(text):
            if match["gap"]:
                self.gaps[-1] += match[0]
            else:
                self.words.append(match[0])
                self.gaps.append("")
        self.output = list(self.words)

    def __len__(self) -> int:
        return len(self.words)

    def __getitem__(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def find(self, *words: str) -> list[int]:
        return [index for index, word in enumerate(self.words) if word in words]

    @functools.cached_property
    def lines(self) -> list[int]:
        """Of each token, counted from 1."""
        before = zip(["", *self.words], self.gaps, strict=True)
        breaks = (word.count("\n") + gap.count("\n") for word, gap in before)
        return [1 + count for count in itertools.accumulate(breaks)]

    def text(self, start: int, end: int) -> str:
        """Some tokens, on one line."""
        spaced = (" " * bool(self.gaps[i]) + self.words[i] for i in range(start, end))
        return "".join(spaced).strip()

    def starts_line(self, index: int) -> bool:
        return index == 0 or "\n" in re.sub(r"\\\r?\n", "", self.gaps[index])

    def partner(self, index: int) -> int:
        """The matching bracket, or a position just outside the file if there is none."""
        word = self[index]
        other, step = (_CLOSERS[word], 1) if word in _CLOSERS else (_OPENERS[word], -1)
        depth = 0
        while self[index]:
            depth += (self[index] == word) - (self[index] == other)
            if depth == 0:
                break
            index += step
        return index

    def enclosing(self, index: int) -> int:
        """The innermost open bracket at a token, or -1 if its statement has none."""
        index -= 1
        while self[index] not in ("", ";", "#", *_CLOSERS):
            index = (self.partner(index) if self[index] in _OPENERS else index) - 1
        return index if self[index] in _CLOSERS else -1

    def postfix_start(self, last: int) -> int:
        """Where an expression such as ``a::b<c>(d).e[f]`` begins, given its last token."""
        index = last
        while index > 0:
            word, before = self[index], index - 1
            if word in (")", "]", ">"):
                index = self._template_start(index) if word == ">" else self.partner(index)
                before = index - 1
                if not self._is_name(before) and (word == ">" or self[before] not in ")]"):
                    return index
                index = before
            elif self[before] in (".", "->", "##"):
                index -= 2
            elif self[before] == "::":
                if not self._is_name(before - 1) and self[before - 1] != ">":
                    return before
                index -= 2
            else:
                break
        return max(index, 0)

    def _is_name(self, index: int) -> bool:
        keywords = ("if", "else", "for", "while", "do", "return")
        return self[index].isidentifier() and self[index] not in keywords

    def _template_start(self, index: int) -> int:
        depth = 0
        while self[index]:
            if self[index] in (")", "]"):
                index = self.partner(index)
            depth += (self[index] == ">") - (self[index] == "<")
            if depth == 0:
                break
            index -= 1
        return index

    def render(self) -> bytes:
        pairs = zip(self.gaps, [*self.output, ""], strict=True)
        return "".join(gap + word for gap, word in pairs).encode("latin-1")
