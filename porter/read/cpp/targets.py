"""What a registration hands to Python: a function, a lambda, or a member of a class."""

from __future__ import annotations

from dataclasses import dataclass, replace

from clang.cindex import Cursor, CursorKind, LinkageKind, Type

from porter.model.native import Form
from porter.model.source import CppType, Parameter
from porter.read.cpp import cursors
from porter.read.cpp.cursors import children_of, function_key, kind_of
from porter.read.cpp.declarations import DeclarationReader, key_of, token_span
from porter.read.cpp.parse import descendants, file_name, is_own
from porter.read.cpp.sources import Sources
from porter.read.cpp.types import cpp_type

_MAKERS = (CursorKind.LAMBDA_EXPR, CursorKind.CALL_EXPR)


@dataclass(frozen=True)
class Target:
    name: str  # qualified, unless it is a member of an object; empty for a lambda
    key: str
    parameters: tuple[Parameter, ...]
    cpp_result: CppType
    is_linkable: bool = False  # another file can declare it by name and call it
    text: tuple[int, int] = (0, 0)  # the span of a lambda's body, or of the name with its arguments
    uses: frozenset[str] = frozenset()
    form: Form = "call"
    is_abstract: bool = False  # a method that only other classes define

    @property
    def types(self) -> tuple[CppType, ...]:
        return self.cpp_result, *(parameter.cpp_type for parameter in self.parameters)

    @property
    def is_function(self) -> bool:
        """Whether ``key`` names one of the project's."""
        return self.form in ("call", "wrapped", "method") and not self.is_abstract


def find(cursor: Cursor, kind: CursorKind) -> list[Cursor]:
    return [cursor] * (kind_of(cursor) == kind) + descendants(cursor, [kind])


class TargetReader:
    def __init__(self, sources: Sources, declarations: DeclarationReader) -> None:
        self._sources = sources
        self._declarations = declarations

    def callable(self, argument: Cursor, owner: CppType | None = None) -> Target | None:
        """``owner`` is the class on which it is bound."""
        for node in [argument, *descendants(argument, _MAKERS)]:
            if kind_of(node) == CursorKind.LAMBDA_EXPR:
                return self._lambda(node)
            if _is_wrapper(node):
                return self._wrapped(node)
        return self._named(argument, owner)

    def _named(self, argument: Cursor, owner: CppType | None) -> Target | None:
        for reference in reversed(find(argument, CursorKind.DECL_REF_EXPR)):
            function = reference.referenced
            if is_own(function) and kind_of(function) in cursors.FUNCTIONS:
                text = reference.extent.start.offset, reference.extent.end.offset
                uses = self._declarations.uses(argument) | {function_key(function)}
                target = _target(function, function.get_definition() or function, text, uses)
                if kind_of(function) == CursorKind.FUNCTION_DECL or function.is_static_method():
                    return target
                if owner is None:
                    return None
                own = _self(owner, const=function.is_const_method())
                parameters = (own, *target.parameters)
                target = replace(target, is_abstract=function.is_pure_virtual_method())
                return replace(target, name=function.spelling, parameters=parameters, form="method")
        return None

    def field(self, argument: Cursor, owner: CppType, sets: bool) -> Target | None:
        form: Form = "set" if sets else "get"
        for reference in find(argument, CursorKind.DECL_REF_EXPR):
            if kind_of(field := reference.referenced) == CursorKind.FIELD_DECL:
                held, key = cpp_type(field.type), f"{form} {key_of(field)}"
                seen = replace(held, const=True, reference="&")
                if not sets:
                    return Target(field.spelling, key, (_self(owner, True),), seen, form=form)
                parameters = _self(owner, False), Parameter("value", seen)
                return Target(field.spelling, key, parameters, CppType("void"), form=form)
        return None

    def _wrapped(self, call: Cursor) -> Target | None:
        """``wrapper(&function)``, where the project's wrapper gives something to call."""
        inner = next(filter(None, (self._named(x, None) for x in call.get_arguments())), None)
        tokens, given = self._sources.tokens(file_name(call.location)), call.type.get_canonical()
        first, last = token_span(tokens, call)
        members = children_of(given.get_declaration())
        signature = next((m.type for m in members if m.spelling == "operator()"), None)
        signature = (signature or given.get_pointee()).get_canonical()
        types = list(map(cpp_type, cursors.parameters_of(signature)))
        is_written_out = call.spelling in tokens.source(first, last)
        if not (inner and is_written_out and types) or len(types) != len(inner.parameters):
            return None
        return replace(
            inner,
            parameters=tuple(map(Parameter, (p.name for p in inner.parameters), types)),
            cpp_result=cpp_type(signature.get_result()),
            is_linkable=False,
            text=(tokens[first].start, tokens[last].end),
            uses=inner.uses | self._declarations.uses(call) | {function_key(call.referenced)},
            form="wrapped",
        )

    def _lambda(self, cursor: Cursor) -> Target | None:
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


def constructor(signature: Type, record: Type) -> Target:
    """For ``py::init<...>()``, whose type is ``signature``."""
    owner, declaration = cpp_type(record), record.get_declaration()
    count = max(signature.get_num_template_arguments(), 0)
    types = [cpp_type(signature.get_template_argument_type(each)) for each in range(count)]
    members = children_of(declaration) or children_of(cursors.template_of(declaration))
    made = [each for each in members if kind_of(each) == CursorKind.CONSTRUCTOR]
    named = ([p.spelling for p in each.get_arguments()] for each in made)
    names = next((each for each in named if len(each) == count), [""] * count)
    return Target(
        name=owner.record,
        key=f"new {signature.spelling}",
        parameters=tuple(map(Parameter, names, types)),
        cpp_result=CppType("pointer", (owner,), spelling=owner.spelling),
        uses=frozenset(map(function_key, made)),
        form="new",
    )


def _is_wrapper(node: Cursor) -> bool:
    callee = node.referenced if kind_of(node) == CursorKind.CALL_EXPR else None
    return callee is not None and kind_of(callee) == CursorKind.FUNCTION_DECL and is_own(callee)


def _self(owner: CppType, const: bool) -> Parameter:
    return Parameter("self", replace(owner, const=const, reference="&"))


def _target(named: Cursor, function: Cursor, text: tuple[int, int], uses: set[str]) -> Target:
    is_lambda = named.kind == CursorKind.LAMBDA_EXPR
    parameters = tuple(Parameter(p.spelling, cpp_type(p.type)) for p in function.get_arguments())
    return Target(
        name="" if is_lambda else _qualified(named),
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


def _qualified(function: Cursor) -> str:
    """A static method of a template's instance needs the template's arguments too."""
    parent = function.semantic_parent
    if kind_of(parent) in cursors.RECORDS and (record := cpp_type(parent.type).record):
        return f"{record}::{function.spelling}"
    return cursors.qualified_name(function)
