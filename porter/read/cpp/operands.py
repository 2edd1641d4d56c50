"""Finds what torch's types do without a token to show it, and their Paddle forms would not."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from clang.cindex import Cursor, CursorKind, TypeKind

from porter.model.op import Op
from porter.model.tokens import Tokens
from porter.read.cpp.cursors import kind_of
from porter.read.cpp.parse import file_name, is_own, spelled
from porter.read.cpp.sources import Sources
from porter.rules.cpp.table import CppRules

_UNPRINTABLE = re.compile(
    r"(const )?(at::MemoryFormat$|std::(optional|pair|set|map)<"
    r"|(at::ArrayRef|std::vector)<(?!long>))"
)
_LIST = re.compile(r"(const )?(std::initializer_list|std::vector|at::ArrayRef)<")


@dataclass(frozen=True)
class Operand:
    """An expression that becomes a list of ``element`` or a device, or that a message shows."""

    path: str
    start: int
    end: int
    use: Literal["list", "device", "message"]
    element: str = ""


class Operands:
    def __init__(self, sources: Sources, rules: CppRules) -> None:
        self._sources = sources
        self._macros = {rule.name for rule in rules.rules if rule.kind == "macro"}
        self._lenient: set[tuple[str, int]] = set()  # where a helper converts by itself

    def of(self, call: Cursor, callee: Cursor, rule: Op | None) -> Iterator[Operand]:
        """Those in one call of torch's. A call must be seen before its arguments."""
        if rule and rule.owner != "ArrayRef":
            for parameter, argument in zip(rule.parameters, call.get_arguments(), strict=False):
                if parameter.type in ("IntArrayRef", "Device") and rule.subject != "porter.toml":
                    self._lenient.add(spelled(argument.extent.start, call._tu))
        elif callee.spelling in ("fail", "note"):
            for argument in call.get_arguments():
                shown = _UNPRINTABLE.match(argument.type.get_canonical().spelling)
                if shown and (span := self._span(argument)) and self._is_macro_argument(*span):
                    yield Operand(*span, "message")
        elif kind_of(callee) == CursorKind.CONSTRUCTOR and callee.spelling.startswith("ArrayRef"):
            taken = [each.type.get_canonical().spelling for each in callee.get_arguments()]
            for argument in call.get_arguments() if taken and not _LIST.match(taken[0]) else ():
                if (span := self._span(argument)) and span[:2] not in self._lenient:
                    element = call.type.get_canonical().get_template_argument_type(0)
                    yield Operand(*span, "list", element.spelling)
        elif kind_of(callee) == CursorKind.CONSTRUCTOR and callee.spelling == "Device":
            for argument in call.get_arguments():
                is_implicit = (
                    argument.extent == call.extent
                    and argument.type.get_canonical().kind == TypeKind.ENUM
                )
                if is_implicit and (span := self._span(argument)) and span[:2] not in self._lenient:
                    yield Operand(*span, "device")

    def _span(self, expression: Cursor) -> tuple[str, int, int] | None:
        extent, unit = expression.extent, expression._tu
        path, start = spelled(extent.start, unit)
        if path not in self._sources.files:
            return None
        tokens = self._sources.tokens(path)
        first = tokens.at(start)
        if tokens[first].directive < 0:
            other, after = spelled(extent.end, unit)
            return (path, start, tokens[tokens.at(after) - 1].end) if other == path else None
        if tokens[first - 1].text in ("(", ","):  # an argument in a macro's body
            items = tokens.split(_enclosing(tokens, first))
            return next(((path, start, tokens[b].end) for a, b in items if a == first), None)
        used = file_name(extent.start)  # it starts with a macro
        return (
            (used, extent.start.offset, extent.end.offset) if used in self._sources.files else None
        )

    def _is_macro_argument(self, path: str, start: int, end: int) -> bool:
        tokens = self._sources.tokens(path)
        first = tokens.at(start)
        opening = _enclosing(tokens, first)
        is_whole = (first, tokens.at(end) - 1) in tokens.split(opening)
        return is_whole and tokens[opening - 1].text in self._macros


def _enclosing(tokens: Tokens, index: int) -> int:
    """The bracket that is open at this token."""
    index -= 1
    while index > 0 and tokens.partner.get(index, index) <= index:
        index = tokens.partner.get(index, index) - 1
    return index


def leaves_undefined(reference: Cursor, target: Cursor) -> bool:
    """Whether this use of a declaration may give a tensor that is undefined."""
    kind = kind_of(target)
    if kind == CursorKind.FIELD_DECL:
        return "at::Tensor" in target.type.get_canonical().spelling and is_own(target)
    if reference.kind != CursorKind.CALL_EXPR:
        return False
    if kind != CursorKind.CONSTRUCTOR and target.spelling != "resize":
        return False
    owner = target.semantic_parent.type.get_canonical().spelling
    parameters = [each.type.get_canonical().spelling for each in target.get_arguments()]
    if owner.startswith("std::vector<at::Tensor"):
        return parameters[:1] == ["unsigned long"]
    is_empty = owner.startswith(("at::Tensor", "std::array<", "std::tuple<", "std::pair<"))
    return is_empty and not parameters and bool(re.search(r"at::Tensor\b", owner))
