"""Finds what the syntax tree lacks of a function in which clang met an error."""

from __future__ import annotations

import bisect
import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from clang.cindex import Cursor, CursorKind, TypeKind

from porter.model.tokens import Tokens
from porter.read.cpp import cursors
from porter.read.cpp.parse import descendants, file_name

# Half, BFloat16 and the accessors have the same members in a port, so they need no rewriting.
TORCH_VALUE = re.compile(
    r"\b(?:at|c10|torch|pybind11)::(?!Half\b|BFloat16\b|complex\b|\w*Accessor|\w+PtrTraits)\w"
)
_VARIABLES = (CursorKind.VAR_DECL, CursorKind.PARM_DECL)
_NAMING = (CursorKind.DECL_REF_EXPR, CursorKind.MEMBER_REF_EXPR, CursorKind.VARIABLE_REF)

Macros = Mapping[str, list[tuple[str, Tokens, range]]]  # the file and tokens of each one's bodies


@dataclass(frozen=True)
class Word:
    path: str
    tokens: Tokens
    index: int

    @property
    def text(self) -> str:
        return self.tokens[self.index].text

    @property
    def offset(self) -> int:
        return self.tokens[self.index].start

    @property
    def is_in_macro(self) -> bool:
        return self.tokens[self.index].directive >= 0

    @property
    def is_member(self) -> bool:
        return self.tokens[self.dot].text in (".", "->")

    @property
    def dot(self) -> int:
        return self.index - 1 - (self.tokens[self.index - 1].text == "template")


def macros_of(files: Mapping[str, Tokens]) -> Macros:
    found: dict[str, list[tuple[str, Tokens, range]]] = {}
    for path, tokens in files.items():
        for first, last in tokens.directives.items():
            if tokens[first + 1].text == "define":
                body = path, tokens, range(first + 3, last + 1)
                found.setdefault(tokens[first + 2].text, []).append(body)
    return found


def _free_words(path: str, tokens: Tokens, body: range) -> list[Word]:
    """A macro's words but for its parameters, whose arguments stand where it is used."""
    has_parameters = tokens[body.start].start == tokens[body.start - 1].end
    listed = tokens.split(body.start) if has_parameters else []
    parameters = {tokens[first].text for first, _ in listed}
    return [Word(path, tokens, index) for index in body if tokens[index].text not in parameters]


class Gaps:
    """Compares a function, or another declaration, with its text."""

    def __init__(self, cursor: Cursor, tokens: Tokens, span: range, macros: Macros) -> None:
        self._cursor = cursor
        self._path = file_name(cursor.location)
        self._tokens = tokens
        self._span = span
        self._macros = macros
        self.errors: list[int] = []  # their offsets

    @functools.cached_property
    def on_device(self) -> bool:
        return cursors.runs_on_device(self._cursor)

    @functools.cached_property
    def handles_torch(self) -> bool:
        """Whether one of its values has a type of torch's."""
        if self.on_device:
            return False
        typed = descendants(self._cursor, [*_VARIABLES, CursorKind.CALL_EXPR, *_NAMING])
        types = {each.type.data[0]: each.type for each in (self._cursor, *typed)}
        spellings = [type_.get_canonical().spelling for type_ in types.values()]
        text = self._tokens.source(self._span.start, self._span.stop - 1)
        return any(map(TORCH_VALUE.search, [text, *spellings]))

    @functools.cached_property
    def lost(self) -> list[Word]:
        """The names for which the tree has no node. In a macro, that may be any of them."""
        return [
            word
            for word in filter(self.is_compiled, self.words)
            if word.is_in_macro or word.offset not in self._seen
        ]

    def is_compiled(self, word: Word) -> bool:
        """False in a branch of an ``#if`` that has left neither a node nor an error."""
        return word.is_in_macro or bisect.bisect(self._branches, word.offset) in self._taken

    @functools.cached_property
    def words(self) -> list[Word]:
        """The names in its text, and in the macros that it uses."""
        tokens = self._tokens
        found = [Word(self._path, tokens, i) for i in self._span if tokens[i].directive < 0]
        expanded = set()
        for word in found:
            if word.text in self._macros and word.text not in expanded:
                expanded.add(word.text)
                for path, file, body in self._macros[word.text]:
                    found += _free_words(path, file, body)
        return [word for word in found if word.tokens[word.index].kind == "name"]

    def lost_torch_values(self) -> Iterator[Word]:
        for word in self.lost:
            is_written = not (word.is_in_macro or word.is_member)
            if is_written and any(map(_is_torch, self._variables.get(word.text, ()))):
                yield word

    def doubtful_members(self) -> Iterator[Word]:
        """The names after a dot whose object may be torch's."""
        for word in self.words:
            if word.is_member:
                root = word.tokens[word.tokens.postfix_start(word.dot - 1)].text
                known = self._variables.get(root)
                if not known or any(_is_torch(each) or _is_open(each) for each in known):
                    yield word

    @functools.cached_property
    def _seen(self) -> set[int]:
        nodes = descendants(self._cursor, [*_VARIABLES, *_NAMING, CursorKind.OVERLOADED_DECL_REF])
        seen = {cursors.written_offset(node) for node in (self._cursor, *nodes)}
        for variable in filter(cursors.is_invalid, self._declared):
            seen -= set(map(cursors.written_offset, descendants(variable, _NAMING)))
        return seen

    @functools.cached_property
    def _branches(self) -> list[int]:
        return [self._tokens[index].start for index in self._span if self._starts_branch(index)]

    @functools.cached_property
    def _taken(self) -> set[int]:
        return {bisect.bisect(self._branches, offset) for offset in (*self._seen, *self.errors)}

    @functools.cached_property
    def _declared(self) -> list[Cursor]:
        return descendants(self._cursor, _VARIABLES)

    @functools.cached_property
    def _variables(self) -> dict[str, list[Cursor]]:
        found: dict[str, list[Cursor]] = {}
        for variable in self._declared:
            found.setdefault(variable.spelling, []).append(variable)
        return found

    def _starts_branch(self, index: int) -> bool:
        is_directive = self._tokens[index].directive == index
        return is_directive and self._tokens[index + 1].text.startswith(("if", "el", "endif"))


def _is_torch(variable: Cursor) -> bool:
    return bool(TORCH_VALUE.search(variable.type.get_canonical().spelling))


def _is_open(variable: Cursor) -> bool:
    """Whether its type depends on a template's parameter, or on something that did not parse."""
    type_ = variable.type.get_canonical()
    type_ = type_.get_pointee() if type_.get_pointee()._kind_id else type_
    kinds = (TypeKind.AUTO.value, TypeKind.DEPENDENT.value, TypeKind.UNEXPOSED.value)
    return type_._kind_id in kinds or cursors.is_invalid(variable)
