"""Reads the calls in a binding block: pybind11, ``TORCH_LIBRARY`` and ``RegisterOperators``."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from clang.cindex import Cursor, CursorKind, LinkageKind

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.model.native import Build
from porter.model.source import CppType, Enumeration, Parameter
from porter.read.cpp import cursors
from porter.read.cpp.cursors import children_of, function_key, kind_of
from porter.read.cpp.declarations import DeclarationReader, body_of, is_binding_block, token_span
from porter.read.cpp.parse import descendants, file_name, is_own, is_prelude, spelled
from porter.read.cpp.schema import python_literal, schema_parameters
from porter.read.cpp.sources import Sources
from porter.read.cpp.types import cpp_type

_REGISTERING = ("def", "impl", "op", "RegisterOperators")


@dataclass(frozen=True)
class Target:
    """The function or lambda that a registration names."""

    name: str  # qualified; empty for a lambda
    key: str
    parameters: tuple[Parameter, ...]
    cpp_result: CppType
    is_linkable: bool  # another file can declare it by name and call it
    text: tuple[int, int]  # the span of a lambda's body, or of the name with template arguments
    uses: frozenset[str]


@dataclass
class Registration:
    extension: str
    module: str
    name: str
    location: Location
    path: str
    offset: int
    namespace: tuple[str, ...] = ()  # an unnamed namespace is ""
    dispatch_key: str = "CatchAll"
    target: Target | None = None
    keywords: list[tuple[str, str | None]] = field(default_factory=list)  # with Python defaults
    doc: str = ""
    problems: list[Diagnostic] = field(default_factory=list)
    builds: set[Build] = field(default_factory=set)  # those of its extension that make it


class RegistrationReader:
    def __init__(self, sources: Sources, declarations: DeclarationReader, extension: str) -> None:
        self._sources = sources
        self._declarations = declarations
        self._extension = extension
        self.registrations: list[Registration] = []
        self.enumerations: list[Enumeration] = []
        self.diagnostics: list[Diagnostic] = []

    def read(self, block: Cursor) -> None:
        if block.spelling.startswith("PyInit_"):
            return
        body = body_of(block)
        for statement in children_of(body) if body is not None else [block]:
            calls = _find(statement, CursorKind.CALL_EXPR)
            names = {call.spelling for call in calls}
            if "enum_" in names and not names & {"class_", "def_submodule"}:
                self._read_enumeration(statement, calls)
                continue
            if names & {"class_", "def_submodule", "value", "export_values"}:
                self._refuse(statement, "only functions of the module itself become operators")
                continue
            registering = [
                call
                for call in reversed(calls)
                if call.spelling in _REGISTERING
                and call.referenced is not None
                and is_prelude(call.referenced)
                and call.referenced.displayname.count("const char *")
            ]
            for call in registering:
                self._register(block, call)
            passes_on = any(c.referenced and is_binding_block(c.referenced) for c in calls)
            if calls and not (registering or passes_on or names & {"doc", "set_python_module"}):
                self.diagnostics.append(diagnose("P214", self._location(statement)))

    def _location(self, cursor: Cursor) -> Location:
        return Location(self._sources.shown(file_name(cursor.location)), cursor.location.line)

    def _refuse(self, cursor: Cursor, reason: str) -> None:
        self.diagnostics.append(diagnose("P213", self._location(cursor), reason=reason))

    def _read_enumeration(self, statement: Cursor, calls: list[Cursor]) -> None:
        scope, label, *_ = next(c for c in calls if c.spelling == "enum_").get_arguments()
        name, members = self._string(label) or "", []
        for call in reversed(calls):
            if call.spelling == "value":
                label, value, *_ = call.get_arguments()
                members.append((self._string(label) or "", cursors.constant_of(value)))
        known = [(word, number) for word, number in members if isinstance(number, int)]
        words = [name, *(word for word, _ in members)]
        if cpp_type(scope.type).name != "module_" or not known or known != members:
            self._refuse(statement, "an enum must list its values in one statement, on the module")
        elif not all(word.isidentifier() and not word.startswith("_") for word in words):
            self._refuse(statement, "an enum's names must be public Python identifiers")
        else:
            exported = any(call.spelling == "export_values" for call in calls)
            self.enumerations.append(Enumeration(name, self._extension, tuple(known), exported))

    def _register(self, block: Cursor, call: Cursor) -> None:
        first, *rest = call.get_arguments()
        label = self._string(first)
        if label is None:
            self._refuse(call, "its name is not a string literal")
            return
        annotations = descendants(block, [CursorKind.ANNOTATE_ATTR])
        _, library, key, *_ = (annotations[0].spelling.split() if annotations else []) + [""] * 3
        namespace, _, name = label.partition("(")[0].strip().rpartition("::")
        is_pybind = call.referenced.semantic_parent.spelling == "module_"
        if not is_pybind and not (namespace or library):
            self._refuse(call, "it lies outside the TORCH_LIBRARY block")
            return
        entry = Registration(
            extension=self._extension,
            module=self._extension if is_pybind else f"torch.ops.{namespace or library}",
            name=name,
            location=self._location(first),
            path=file_name(block.location),
            offset=block.location.offset,
            namespace=_namespace(block),
            dispatch_key=key or "CatchAll",
        )
        if "(" in label:
            for keyword, default in schema_parameters(label):
                self._add_keyword(entry, keyword, default, None)
        if rest and (is_pybind or "Tag" not in rest[0].type.spelling):
            entry.target = self._target(rest[0])
            if entry.target is None:
                reason = "it is neither a function nor a lambda without captures"
                entry.problems.append(diagnose("P211", entry.location, name=name, reason=reason))
        for extra in rest[1:]:
            if cpp_type(extra.type).name == "arg":
                self._read_keyword(entry, extra)
            elif (doc := self._string(extra)) is not None:
                entry.doc = doc
        self.registrations.append(entry)

    def _string(self, cursor: Cursor) -> str | None:
        literals = _find(cursor, CursorKind.STRING_LITERAL)
        if not literals and (names := _find(cursor, CursorKind.DECL_REF_EXPR)):
            literals = _find(names[0].referenced, CursorKind.STRING_LITERAL)
        if len(literals) != 1:
            return None
        text = literals[0].spelling
        path, offset = spelled(literals[0].location, cursor._tu)
        if path in self._sources.files:  # libclang was given ASCII only
            tokens = self._sources.tokens(path)
            written = tokens[tokens.at(offset)].text
            text = written if len(written) == len(text) and not written.isascii() else text
        try:
            return str(json.loads(text, strict=False))
        except ValueError:
            return str(text[1:-1])

    def _read_keyword(self, entry: Registration, argument: Cursor) -> None:
        literals = _find(argument, CursorKind.STRING_LITERAL)
        keyword = (self._string(literals[0]) or "") if literals else ""
        calls = _find(argument, CursorKind.CALL_EXPR)
        assignment = next((call for call in calls if call.spelling == "operator="), None)
        if assignment is None:
            self._add_keyword(entry, keyword, None, None)
            return
        value = list(assignment.get_arguments())[-1]
        tokens = self._sources.tokens(file_name(value.location))
        self._add_keyword(entry, keyword, tokens.source(*token_span(tokens, value)), value)

    def _add_keyword(
        self, entry: Registration, keyword: str, text: str | None, value: Cursor | None
    ) -> None:
        default = None if text is None else python_literal(text)
        if default is None and value is not None:
            folded = (cursors.constant_of(node) for node in [value, *children_of(value)[:1]])
            number = next((number for number in folded if number is not None), None)
            if number is not None and kind_of(value) != CursorKind.CALL_EXPR:
                is_flag = cpp_type(value.type).kind == "bool"
                default = python_literal(repr(bool(number) if is_flag else number))
        if default is None and text is not None:
            problem = diagnose("P215", entry.location, name=entry.name, parameter=keyword)
            entry.problems.append(problem)
        entry.keywords.append((keyword, default))

    def _target(self, argument: Cursor) -> Target | None:
        if lambdas := _find(argument, CursorKind.LAMBDA_EXPR):
            return self._lambda_target(lambdas[0])
        for reference in reversed(_find(argument, CursorKind.DECL_REF_EXPR)):
            function = reference.referenced
            if is_own(function) and kind_of(function) in cursors.FUNCTIONS:
                definition = function.get_definition()
                text = reference.extent.start.offset, reference.extent.end.offset
                uses = self._declarations.uses(argument) | {function_key(function)}
                return _target(function, definition or function, text, uses)
        return None

    def _lambda_target(self, cursor: Cursor) -> Target | None:
        children = children_of(cursor)
        tokens = self._sources.tokens(file_name(cursor.location))
        body = children[-1].extent
        is_written_out = tokens[tokens.at(body.start.offset)].text == "{"
        if not is_written_out or any(kind_of(c) == CursorKind.VARIABLE_REF for c in children):
            return None
        members = children_of(cursor.type.get_declaration())
        operator = next((m for m in members if m.spelling == "operator()"), None)
        if operator is None or kind_of(operator) != CursorKind.CXX_METHOD:
            return None
        text = body.start.offset, body.end.offset
        return _target(cursor, operator, text, self._declarations.uses(cursor))


def _find(cursor: Cursor, kind: CursorKind) -> list[Cursor]:
    return [cursor] * (kind_of(cursor) == kind) + descendants(cursor, [kind])


def _namespace(cursor: Cursor) -> tuple[str, ...]:
    names: list[str] = []
    while (cursor := cursor.lexical_parent) is not None:
        if kind_of(cursor) == CursorKind.NAMESPACE:
            names.insert(0, "" if cursor.is_anonymous() else cursor.spelling)
    return tuple(names)


def _target(named: Cursor, function: Cursor, text: tuple[int, int], uses: set[str]) -> Target:
    is_lambda = named.kind == CursorKind.LAMBDA_EXPR
    parameters = tuple(Parameter(p.spelling, cpp_type(p.type)) for p in function.get_arguments())
    return Target(
        name="" if is_lambda else cursors.qualified_name(named),
        key=function_key(named),
        parameters=parameters,
        cpp_result=cpp_type(function.result_type),
        is_linkable=named.kind == CursorKind.FUNCTION_DECL
        and not any(each.cpp_type.enum for each in parameters)
        and named.linkage == LinkageKind.EXTERNAL
        and named.mangled_name.startswith("_Z")
        and cursors.template_of(named) == named
        and not cursors.is_inline(function),
        text=text,
        uses=frozenset(uses),
    )
