"""Cuts a unit into its declarations at namespace level, and finds what each one uses."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from clang.cindex import Cursor, CursorKind, LinkageKind, TranslationUnit, TypeKind

from porter.model.native import Declaration
from porter.model.tokens import Tokens
from porter.read.cpp import cursors
from porter.read.cpp.cursors import CLASSES, FUNCTIONS, children_of, function_key, kind_of
from porter.read.cpp.parse import descendants, file_name, is_own
from porter.read.cpp.sources import Sources

_ALIASES = (CursorKind.TYPEDEF_DECL, CursorKind.TYPE_ALIAS_DECL, CursorKind.ENUM_DECL)
_REFERENCES = (
    CursorKind.CALL_EXPR,
    CursorKind.DECL_REF_EXPR,
    CursorKind.MEMBER_REF_EXPR,
    CursorKind.OVERLOADED_DECL_REF,
    CursorKind.TEMPLATE_REF,
    CursorKind.TYPE_REF,
)

# A macro before a declaration that expands to nothing, and so lies outside its extent.
_SPECIFIER = re.compile(r"\w+[ \t]+|(\w+_(API|EXPORT|INLINE)|__\w+__)\s+")

Observer = Callable[[Cursor, Cursor | None], None]
"""Is shown each reference, with the declaration that it leads to."""


@dataclass
class Span:
    """The cursors that one stretch of a file declares."""

    path: str
    start: int
    end: int
    cursors: list[Cursor] = field(default_factory=list)


def token_span(tokens: Tokens, cursor: Cursor) -> tuple[int, int]:
    """The first and last token of a cursor, taking in the whole of any macro that it ends in."""
    extent = cursor.extent
    first = tokens.at(extent.start.offset)
    last = max(tokens.at(extent.end.offset) - 1, first)
    if tokens[last].text not in (")", "}", ";") and tokens[last + 1].start == extent.end.offset:
        last += tokens[last + 1].kind == "name"
    if tokens[last].kind == "name" and tokens[last + 1].text == "(":
        last = tokens.partner.get(last + 1, last)
    return first, last


def spans(unit: TranslationUnit, sources: Sources) -> list[Span]:
    found: list[Span] = []
    for cursor, outer in _top_level(unit.cursor, sources):
        path = file_name(outer.location)
        tokens = sources.tokens(path)
        first, last = token_span(tokens, outer)
        previous = found[-1] if found and found[-1].path == path else None
        if previous and previous.start <= tokens[first].start < previous.end:
            span = previous
        else:
            while tokens[first - 1].directive < 0 and _SPECIFIER.fullmatch(
                tokens.text, tokens[first - 1].start, tokens[first].start
            ):
                first -= 1
            span = Span(path, tokens[first].start, 0)
            found.append(span)
        span.end = max(span.end, tokens[last + (tokens[last + 1].text == ";")].end)
        span.cursors.append(cursor)
    return found


def _top_level(scope: Cursor, sources: Sources) -> Iterator[tuple[Cursor, Cursor]]:
    """Each declaration, and the cursor whose text holds it: itself, or its ``extern "C"``."""
    for cursor in filter(is_own, children_of(scope)):
        if _is_instantiation(cursor):
            continue
        if kind_of(cursor) not in cursors.SCOPES:
            yield cursor, cursor
            continue
        tokens = sources.tokens(file_name(cursor.location))
        first = tokens.at(cursor.extent.start.offset)
        braced = tokens[first].text != "extern" or tokens[first + 2].text == "{"
        for inner, outer in _top_level(cursor, sources):
            yield inner, outer if braced else cursor


def _is_instantiation(cursor: Cursor) -> bool:
    """libclang lists these among the unit's declarations, at their template's place."""
    template = cursors.template_of(cursor)
    if template == cursor:
        return False
    return any(cursor.location == t.location for t in (template, template.get_definition()) if t)


def key_of(declaration: Cursor) -> str:
    if kind_of(declaration) in FUNCTIONS:
        return function_key(declaration)
    name = cursors.qualified_name(declaration)
    if declaration.linkage == LinkageKind.INTERNAL:
        return f"{file_name(declaration.location)}:{name}"
    return name


def body_of(function: Cursor) -> Cursor | None:
    children = children_of(function)
    return next((c for c in children if kind_of(c) == CursorKind.COMPOUND_STMT), None)


def is_binding_block(cursor: Cursor) -> bool:
    """Whether it exists only to hand functions to Python."""
    if kind_of(cursor) == CursorKind.VAR_DECL:
        spelling = cursor.type.get_canonical().spelling
        return "RegisterOperators" in spelling or "torch::class_<" in spelling
    return kind_of(cursor) == CursorKind.FUNCTION_DECL and bool(
        cursor.spelling.startswith("PyInit_")
        or re.search(r"pybind11::module_|torch::Library\b", cursor.type.get_canonical().spelling)
    )


class DeclarationReader:
    """Reads the declarations of one unit."""

    def __init__(self, sources: Sources, observe: Observer) -> None:
        self._sources = sources
        self._observe = observe
        self._keys: dict[int, tuple[str, ...]] = {}  # by the address of the declaration
        self._instances: dict[int, set[str]] = {}
        self._worth_reading: dict[int, bool] = {}  # by template

    def read(self, span: Span, lost: Iterable[str] = ()) -> Declaration:
        """``lost`` are the keys that it uses where the tree has a gap."""
        names, keys, uses, registers = [], set(), set(lost), set()
        bodies, linkages, announces = [], set(), set()
        for cursor in span.cursors:
            uses |= self.uses(cursor)
            kind = kind_of(cursor)
            if not cursor.is_definition():
                if kind in FUNCTIONS:
                    announces.add(function_key(cursor))
                continue
            if kind in FUNCTIONS or kind in CLASSES or kind in (CursorKind.VAR_DECL, *_ALIASES):
                names.append(cursors.qualified_name(cursor))
                keys |= set(self._keys_of(cursor))
                linkages.add(_linkage(cursor))
            members = descendants(cursor, FUNCTIONS) if kind in CLASSES else [cursor]
            for member in members:
                if kind_of(member) in FUNCTIONS and (body := body_of(member)) is not None:
                    extent = body.extent
                    bodies.append((function_key(member), extent.start.offset, extent.end.offset))
        if any(map(_runs_at_startup, span.cursors)):
            registers = {key for cursor in span.cursors for key in _addresses(cursor)} or {""}
        return Declaration(
            span.path,
            span.start,
            span.end,
            self._sources.location(span.path, span.start),
            tuple(names),
            frozenset(keys | {key for key, _, _ in bodies}),
            frozenset(uses),
            frozenset(registers),
            "strong" if "strong" in linkages else "weak" if "weak" in linkages else "none",
            tuple(bodies),
            any(map(is_binding_block, span.cursors)),
            frozenset(announces),
        )

    def uses(self, cursor: Cursor) -> set[str]:
        """The keys of what the code names, also within the templates that it instantiates."""
        found: set[str] = set()
        for reference in descendants(cursor, _REFERENCES):
            if kind_of(reference) == CursorKind.OVERLOADED_DECL_REF:
                targets = cursors.overloads_of(reference)
            else:
                targets = [cursors.referenced(reference)]
            self._observe(reference, targets[0] if targets else None)
            for target in targets:
                if target is not None and (keys := self._keys_of(target)):
                    found.update(keys)
                    if kind_of(target) in FUNCTIONS:
                        found |= self._instance_uses(target)
        return found

    def read_instantiations(self, unit: TranslationUnit) -> None:
        """Shows the observer those that nothing in the unit calls: the explicit ones."""
        for cursor in filter(is_own, children_of(unit.cursor)):
            is_worth = kind_of(cursor) in FUNCTIONS and self._may_hide_torch(cursor)
            if is_worth and _is_instantiation(cursor):
                self._instance_uses(cursor)

    def _instance_uses(self, function: Cursor) -> set[str]:
        """Only an instantiation knows the types of the expressions in a template."""
        if (address := function.data[0]) not in self._instances:
            self._instances[address] = set()
            if self._may_hide_torch(function) and (definition := function.get_definition()):
                self._instances[address] = self.uses(definition)
        return self._instances[address]

    def _may_hide_torch(self, function: Cursor) -> bool:
        """Device code holds no tensors, and a plain lambda is read where it stands."""
        template = cursors.template_of(function)
        if template == function:
            return False
        if (address := template.data[0]) not in self._worth_reading:
            is_generic = kind_of(template) == CursorKind.FUNCTION_TEMPLATE
            is_inline = cursors.is_lambda_call(function) and not is_generic
            self._worth_reading[address] = not (is_inline or cursors.runs_on_device(template))
        return self._worth_reading[address]

    def _keys_of(self, target: Cursor) -> tuple[str, ...]:
        """The key of one of the project's globals, and for a member also that of its class."""
        if target.data[0] in self._keys:
            return self._keys[target.data[0]]
        keys: tuple[str, ...] = ()
        if kind_of(target) != CursorKind.PARM_DECL and is_own(target):
            parent = target.semantic_parent
            if parent is not None and kind_of(parent) in CLASSES:
                keys = (key_of(target), key_of(parent))
            elif parent is not None and kind_of(parent) not in FUNCTIONS:
                keys = (key_of(target),)
        self._keys[target.data[0]] = keys
        return keys


def _linkage(cursor: Cursor) -> Literal["none", "weak", "strong"]:
    """Strong definitions collide when linked twice. Weak ones silently replace each other."""
    if cursor.linkage != LinkageKind.EXTERNAL or cursor.kind in _ALIASES:
        return "none"
    if cursor.kind in CLASSES or cursor.kind == CursorKind.FUNCTION_TEMPLATE:
        return "weak"
    templated = cursor.semantic_parent.kind in cursors.CLASS_TEMPLATES
    return "weak" if templated or cursors.is_inline(cursor) else "strong"


def _runs_at_startup(cursor: Cursor) -> bool:
    if kind_of(cursor) != CursorKind.VAR_DECL or not cursor.is_definition():
        return False
    record = cursor.type.get_canonical()
    if record._kind_id == TypeKind.RECORD.value and is_own(record.get_declaration()):
        return not record.is_pod()
    calls = (call.referenced for call in descendants(cursor, [CursorKind.CALL_EXPR]))
    return record.is_pod() and any(c is not None and is_own(c) for c in calls)


def _addresses(cursor: Cursor) -> set[str]:
    """The functions that the code names without calling them."""
    named: dict[str, int] = {}
    for node in descendants(cursor, [CursorKind.DECL_REF_EXPR, CursorKind.CALL_EXPR]):
        target = node.referenced
        if target is not None and kind_of(target) == CursorKind.FUNCTION_DECL and is_own(target):
            key = function_key(target)
            named[key] = named.get(key, 0) + (1 if node.kind == CursorKind.DECL_REF_EXPR else -1)
    return {key for key, count in named.items() if count > 0}
