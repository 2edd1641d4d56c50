"""A lossless C++ lexer. The AST says what a name means; the tokens say where its operands lie."""

from __future__ import annotations

import bisect
import functools
import re
from typing import NamedTuple

_TOKEN = re.compile(
    r"""[ ]*(?:(?P<newline>\n)
    |(?P<skip>(?:[^\S\n]|\\[ \t]*\n)+|//(?:\\\n|[^\n])*|/\*.*?\*/)
    |(?P<string>(?:u8|[uUL])?(?:R"(?P<tag>[^\s()\\]{0,16})\(.*?\)(?P=tag)"
        |"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'))
    |(?P<number>\.?\d(?:[eEpP][+-]|'\w|[\w.])*)
    |(?P<name>[\w$]+)
    |(?P<mark><\s*<\s*<|<<=|\.\.\.|->|::|\+\+|--|<<|&&|\|\||\#\#|[-+*/%&|^<>=!]=|.))""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}
_NOT_OPERANDS = frozenset(
    {"return", "else", "do", "case", "throw", "new", "delete", "if", "while", "for", "switch"}
)
_PRECEDENCE = {
    mark: level
    for level, marks in enumerate(
        ["= += -= *= /= %= &= |= ^= <<= ? :", "||", "&&", "|", "^", "&", "== !="]
        + ["< > <= >=", "<<", "+ -", "* / %"]
    )
    for mark in marks.split()
}
_PREFIXES = frozenset({"-", "+", "!", "~", "*", "&", "++", "--"})
_NUMBER_TYPES = re.compile(r"\w+_t|T|int|long|float|double|bool|unsigned|short|char")


class Token(NamedTuple):
    kind: str  # name, number, string, mark or end
    text: str
    start: int
    end: int
    directive: int  # index of the ``#`` that opens its preprocessor line; -1 in plain code


class Tokens:
    """The tokens of one file. Indexing beyond either end gives an empty token."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._beyond = Token("end", "", len(text), len(text), -2)

    @functools.cached_property
    def items(self) -> list[Token]:
        return _lex(self.text)

    @functools.cached_property
    def starts(self) -> list[int]:
        return [token.start for token in self.items]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Token:
        return self.items[index] if 0 <= index < len(self.items) else self._beyond

    def at(self, offset: int) -> int:
        """The index of the first token that starts at or after the offset."""
        return bisect.bisect_left(self.starts, offset)

    def line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def source(self, first: int, last: int) -> str:
        return self.text[self[first].start : self[last].end] if first <= last else ""

    def is_pragma(self, index: int) -> bool:
        directive = self[index].directive
        return directive >= 0 and self[directive + 1].text == "pragma"

    @functools.cached_property
    def directives(self) -> dict[int, int]:
        """The last token of each preprocessor line, by its first."""
        return {t.directive: i for i, t in enumerate(self.items) if t.directive >= 0}

    @functools.cached_property
    def partner(self) -> dict[int, int]:
        """Each bracket's counterpart, in both directions; template brackets included."""
        pairs: dict[int, int] = {}
        stacks: dict[int, list[int]] = {}
        branches: list[list[int]] = []
        for index, token in enumerate(self.items):
            if token.kind != "mark":
                continue
            if token.directive == index:  # each branch of an #if starts from the same brackets
                word = self[index + 1].text
                if word.startswith("if"):
                    branches.append(list(stacks.get(-1, ())))
                elif word.startswith("el") and branches:
                    stacks[-1] = list(branches[-1])
                elif word == "endif" and branches:
                    branches.pop()
            stack = stacks.setdefault(token.directive, [])
            if token.text in ("(", "[", "{"):
                stack.append(index)
            elif stack and _CLOSERS.get(token.text) == self[stack[-1]].text:
                pairs[index] = stack.pop()
                pairs.setdefault(pairs[index], index)
        for index in reversed(range(len(self.items))):
            if self.items[index].text == "<" and self[index - 1].kind == "name":
                self._pair_angle(index, pairs)
        return pairs

    def _pair_angle(self, opening: int, pairs: dict[int, int]) -> None:
        index, is_doubtful = opening + 1, False
        while self[index].directive == self[opening].directive:
            text = self[index].text
            if text in (";", ")", "]", "}", "{", "<<<"):
                return
            is_doubtful |= text in ("||", "?", "<<") or (
                text == "&&" and self[index + 1].text not in (">", ",")
            )
            if text == ">":
                after = self[index + 1].text, self[index + 2].text
                is_no_operand = after == ("(", ")") or after[0] in ("<<<", ";", ",", ")")
                if is_no_operand or not (is_doubtful or self[index + 1].kind == "number"):
                    pairs[opening], pairs[index] = index, opening
                return
            index = max(pairs.get(index, index), index) + 1

    def split(self, opening: int, closing: int | None = None) -> list[tuple[int, int]]:
        """The first and last token of each comma-separated item inside a bracket."""
        closing = self.partner.get(opening, opening) if closing is None else closing
        items, first, index = [], opening + 1, opening + 1
        while index < closing:
            if self[index].text == ",":
                items.append((first, index - 1))
                first = index + 1
            index = max(self.partner.get(index, index), index) + 1
        return [*items, (first, closing - 1)] if first < closing else items

    def name_start(self, index: int) -> int:
        """Where the qualified name that ends at this token starts."""
        while self[index - 1].text == "::":
            before = self.partner.get(index - 2, index - 2) - (self[index - 2].text == ">")
            if not self._is_name(before) or self[before].directive != self[index].directive:
                return index - 1
            index = before
        return index

    def _is_name(self, index: int) -> bool:
        token = self[index]
        defined = token.directive >= 0 and index <= token.directive + 2
        return token.kind == "name" and token.text not in _NOT_OPERANDS and not defined

    def _ends_operand(self, index: int, directive: int) -> bool:
        token = self[index]
        if token.directive != directive:
            return False
        if token.text == ")" and index in self.partner:
            opening = self.partner[index]
            if directive >= 0 and opening == directive + 3:
                return self[opening].start > self[opening - 1].end  # else a macro's parameters
            if self[opening - 1].text in ("if", "while", "for", "switch", "constexpr"):
                return False
            return self._is_name(opening - 1) or not self._is_cast(opening)
        return token.kind in ("number", "string") or token.text == "]" or self._is_name(index)

    def _is_cast(self, opening: int) -> bool:
        closing = self.partner.get(opening, opening)
        if (
            self[opening].text != "("
            or self[opening - 1].text == ">"
            and opening - 1 in self.partner
        ):
            return False
        return self[closing - 1].text in ("*", "&") or all(
            _NUMBER_TYPES.fullmatch(self[i].text)
            for i in range(opening + 1, max(closing, opening + 2))
        )

    def postfix_start(self, last: int) -> int:
        """Where the expression such as ``a.b(c)[d]`` that ends at this token starts."""
        index, directive = last, self[last].directive
        while True:
            text = self[index].text
            if text in (")", "]", "}", ">") and index in self.partner:
                index = self.partner[index]
                templated = self[index - 1].text == ">" and index - 1 in self.partner
                if not templated and not self._ends_operand(index - 1, directive):
                    return index
                index -= 1
                continue
            index = self.name_start(index)
            index -= self[index - 1].text == "template"
            if self[index - 1].text not in (".", "->", "##"):
                return index
            index -= 2

    def left_operand(self, operator: int) -> int:
        """The first token of a binary operator's left operand."""
        level, directive = _PRECEDENCE[self[operator].text], self[operator].directive
        index = operator
        while True:
            index = self.postfix_start(index - 1)
            while True:
                before = index - 1
                if self[before].text in _PREFIXES and not (
                    self._ends_operand(before - 1, directive) or self[before - 1].text == ">"
                ):
                    index = before
                elif self[before].text == ")" and self._is_cast(self.partner.get(before, before)):
                    index = self.partner[before]
                else:
                    break
            if level == 0 or _PRECEDENCE.get(self[index - 1].text, -1) < level:
                return index
            index -= 1

    def right_operand(self, operator: int, *, unary: bool = False) -> int:
        """The last token of an operator's right operand."""
        level = len(_PRECEDENCE) if unary else _PRECEDENCE[self[operator].text]
        index, directive = operator + 1, self[operator].directive
        while self[index].directive == directive:
            text = self[index].text
            if self.partner.get(index, index) > index:
                index = self.partner[index] + 1
                continue
            binary = index > operator + 1 and self._ends_operand(index - 1, directive)
            if text in (";", ",", ")", "]", "}") or (
                level and binary and _PRECEDENCE.get(text, len(_PRECEDENCE) + 1) <= level
            ):
                break
            index += 1
        return index - 1

    def launch_end(self, opening: int) -> int:
        """The first ``>`` of the ``>>>`` that closes a launch configuration."""
        index = opening + 1
        while index < len(self) and [self[index + i].text for i in range(4)] != list(">>>("):
            skips = self[index].text != "<" or self[self.partner.get(index, index) + 1].text != ">"
            index = (max(self.partner.get(index, index), index) if skips else index) + 1
        return index


@functools.lru_cache(8)  # a finished file is read by several steps in a row
def _lex(text: str) -> list[Token]:
    tokens: list[Token] = []
    directive, line_is_empty = -1, True
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or "skip"
        if kind == "newline":
            directive, line_is_empty = -1, True
        elif kind != "skip":
            word = match[kind]
            if line_is_empty and word == "#":
                directive = len(tokens)
            line_is_empty = False
            if kind == "mark" and word.count("<") == 3:  # nvcc allows spaces in a launch's <<<
                word = "<< <" if tokens and tokens[-1].text == "operator" else "<<<"
            tokens.append(Token(kind, word, *match.span(kind), directive))
    return tokens
