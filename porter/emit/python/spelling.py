"""Keeps rewritten code valid where its new spelling would clash with its surroundings."""

from __future__ import annotations

import io
import itertools
import keyword
import tokenize
from collections.abc import Sequence
from typing import cast

import libcst as cst

_KEYWORDS = frozenset(keyword.kwlist) - {"True", "False", "None"}
_LITERALS = (tokenize.STRING, tokenize.NUMBER)


def spaced(text: str) -> str:
    """Parts each keyword from an expression that touches it, as in ``assert(x)``.

    That expression may come to begin or end with a letter.
    """
    lines = text.split("\n")
    pairs = itertools.pairwise(tokenize.generate_tokens(io.StringIO(text).readline))
    for left, right in reversed([pair for pair in pairs if pair[0].end == pair[1].start]):
        opens = right.string in ("(", "[", "{", "-", "+", "~") or right.type in _LITERALS
        closes = left.string in (")", "]", "}") or left.type in _LITERALS
        if (opens and left.string in _KEYWORDS) or (closes and right.string in _KEYWORDS):
            row, column = right.start
            lines[row - 1] = f"{lines[row - 1][:column]} {lines[row - 1][column:]}"
    return "\n".join(lines)


class _Requoted(cst.CSTTransformer):
    def __init__(self, quotes: Sequence[str]) -> None:
        self.quotes = quotes

    def _fits(self, literal: str) -> bool:
        return not any(mark in literal for mark in (*self.quotes, "\\"))

    def leave_SimpleString(
        self, original_node: cst.SimpleString, updated_node: cst.SimpleString
    ) -> cst.BaseExpression:
        value = updated_node.evaluated_value
        if self._fits(updated_node.value) or not isinstance(value, str):
            return updated_node
        for quote in "'\"":
            if self._fits(quote + value) and quote not in value and value.isprintable():
                return cst.SimpleString(f"{quote}{value}{quote}")
        return cst.parse_expression(f"bytes({list(value.encode())}).decode()")


def fit_for_fstring(node: cst.BaseExpression, quotes: Sequence[str]) -> cst.BaseExpression:
    """Before Python 3.12, a field holds no backslash, and no quote of the strings around it."""
    return cast(cst.BaseExpression, node.visit(_Requoted(quotes)))
