"""Reads the calls in a binding block: pybind11, ``TORCH_LIBRARY`` and ``RegisterOperators``."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from clang.cindex import Cursor, CursorKind, Type, TypeKind

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.model.names import is_python_name
from porter.model.native import Build
from porter.model.source import CppType, Enumeration, Role
from porter.read.cpp import cursors
from porter.read.cpp.constants import literal_of, string_of
from porter.read.cpp.cursors import children_of, function_key, kind_of
from porter.read.cpp.declarations import (
    DeclarationReader,
    body_of,
    is_binding_block,
    key_of,
    token_span,
)
from porter.read.cpp.parse import descendants, file_name, is_prelude
from porter.read.cpp.schema import python_literal, schema_parameters
from porter.read.cpp.sources import Sources
from porter.read.cpp.targets import Target, TargetReader, constructor, find
from porter.read.cpp.types import cpp_type

_EXTENSION_NAME = "porter_extension"  # what TORCH_EXTENSION_NAME is while parsing
_HARMLESS = ("doc", "set_python_module", "impl_abstract_pystub")
_NO_FUNCTION = ("makeFallthrough", "autogradNotImplementedFallback")
_LABEL = re.compile(r'\.\s*(?:def\w*|impl|op)\s*\(\s*"(?:\w+::)?(\w+)')
_KEYS = ("DeviceType", "DispatchKey")
_STATE: tuple[tuple[Role, str], ...] = (("method", "__getstate__"), ("constructor", "__setstate__"))
_MEMBERS: dict[str, tuple[Role, ...]] = {
    "def": ("method",),
    "def_static": ("static",),
    "def_readonly": ("getter",),
    "def_readwrite": ("getter", "setter"),
    "def_property_readonly": ("getter",),
    "def_property": ("getter", "setter"),
}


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
    counts: dict[str, int] = field(default_factory=dict)  # the lengths that a schema gives lists
    doc: str = ""
    problems: list[Diagnostic] = field(default_factory=list)
    builds: set[Build] = field(default_factory=set)  # those of its extension that make it
    role: Role = "function"
    member: str = ""
    types: tuple[CppType, ...] = ()  # of a class: its own, then its bases
    value: str = ""  # of a constant
    borrows: bool = False  # an object that it returns still belongs to C++
    block: str = ""  # the key of the function that makes it
    passed_to: str = ""  # it only says that the block with this key fills ``module``

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for each build that makes it."""
        target = self.target and (self.target.key, self.target.types)
        what = self.name, self.role, self.member, self.dispatch_key, self.passed_to
        return self.module, self.location, what, target


class RegistrationReader:
    def __init__(self, sources: Sources, declarations: DeclarationReader, extension: str) -> None:
        self._sources = sources
        self._targets = TargetReader(sources, declarations)
        self._extension = extension
        self._classes: dict[str, Registration] = {}  # by C++ name
        self._enumerations: dict[str, Enumeration] = {}
        self.registrations: list[Registration] = []
        self.diagnostics: list[Diagnostic] = []

    @property
    def enumerations(self) -> list[Enumeration]:
        return list(self._enumerations.values())

    def read(self, block: Cursor) -> None:
        if block.spelling.startswith("PyInit_"):
            return
        body = body_of(block)
        for statement in children_of(body) if body is not None else [block]:
            calls = [call for call in find(statement, CursorKind.CALL_EXPR) if call.referenced]
            calls = sorted(reversed(calls), key=lambda call: call.extent.end.offset)
            before = len(self.registrations)
            understood = [self._read_call(block, call) for call in calls]
            is_local = kind_of(statement) == CursorKind.DECL_STMT
            if statement.type._kind_id == TypeKind.DEPENDENT.value:
                self._report_lost(statement, self.registrations[before:])
            elif not any(understood) and not all(is_local and _is_value(call) for call in calls):
                self.diagnostics.append(diagnose("P214", self._location(statement)))

    def _report_lost(self, statement: Cursor, made: list[Registration]) -> None:
        """clang drops, without a word, a call that names a function whose types it rejected."""
        tokens = self._sources.tokens(file_name(statement.location))
        known = {word for entry in made for word in (entry.name, entry.member)}
        labels = _LABEL.findall(tokens.source(*token_span(tokens, statement)))
        lost = ", ".join(f"`{name}`" for name in labels if name not in known)
        self._refuse(statement, f"the declaration of {lost or 'its function'} does not parse")

    def _read_call(self, block: Cursor, call: Cursor) -> bool:
        """Whether it is one that binds, or that a port can do without."""
        callee, arguments = call.referenced, list(call.get_arguments())
        if is_binding_block(callee) and not is_prelude(callee):
            if cursors.template_of(callee) != callee:
                self._refuse(call, "a template makes it")
            for module in (
                each
                for each in arguments
                if "pybind11::module_" in each.type.get_canonical().spelling
            ):
                entry = self._entry(block, call, self._module(module), "")
                self.registrations.append(replace(entry, passed_to=function_key(callee)))
            return True
        is_named = "const char *" in callee.displayname
        match callee.semantic_parent.spelling if is_prelude(callee) else "", call.spelling:
            case "module_", "def":
                self._function(block, call, arguments)
            case "module_", "def_submodule":
                if name := self._name(arguments[0]):
                    entry = self._entry(block, call, self._module(children_of(call)[0]), name)
                    self.registrations.append(replace(entry, role="module"))
            case "Library" | "RegisterOperators", "def" | "impl" | "op" | "RegisterOperators":
                if is_named:
                    self._operator(block, call, arguments)
            case "Library", "class_":
                self._class(block, call, self._library(block), arguments[0])
            case "class_", "class_":
                if is_named and callee.displayname.startswith("class_(const char *"):
                    module = f"torch.ops.{self._name(arguments[0])}"
                    self._class(block, call, module, arguments[1])
                elif is_named:
                    self._class(block, call, self._module(arguments[0]), arguments[1])
            case "class_", _:
                self._member(block, call, arguments)
            case "enum_", _:
                self._enumeration(block, call, arguments)
            case "object", "operator=":
                return self._constant(block, arguments)
            case owner, name:
                return bool(owner) and name in _HARMLESS
        return True

    def _location(self, cursor: Cursor) -> Location:
        return Location(self._sources.shown(file_name(cursor.location)), cursor.location.line)

    def _refuse(self, cursor: Cursor, reason: str) -> None:
        self.diagnostics.append(diagnose("P213", self._location(cursor), reason=reason))

    def _name(self, label: Cursor) -> str | None:
        name = string_of(label, self._sources)
        if name is None:
            self._refuse(label, "its name is not a string literal")
        return name

    def _entry(self, block: Cursor, place: Cursor, module: str, name: str) -> Registration:
        return Registration(
            extension=self._extension,
            module=module,
            name=name,
            location=self._location(place),
            path=file_name(block.location),
            offset=block.location.offset,
            namespace=_namespace(block),
            block=key_of(block),
        )

    def _module(self, scope: Cursor) -> str:
        """The dotted name of the module that an expression stands for."""
        if kind_of(scope) == CursorKind.DECL_REF_EXPR:
            is_variable = kind_of(scope.referenced) == CursorKind.VAR_DECL
            value = cursors.initializer_of(scope.referenced) if is_variable else None
            return self._extension if value is None else self._module(value)
        inner = next((c for c in children_of(scope) if kind_of(c).is_expression()), None)
        outer = self._extension if inner is None else self._module(inner)
        if kind_of(scope) == CursorKind.CALL_EXPR and scope.spelling == "def_submodule":
            return f"{outer}.{self._name(next(scope.get_arguments()))}"
        return outer

    def _library(self, block: Cursor, namespace: str = "") -> str:
        """The module of a namespace of torch's, which is by default the block's."""
        own = self._extension.rpartition(".")[2]
        return "torch.ops." + (namespace or _annotation(block)[0]).replace(_EXTENSION_NAME, own)

    def _function(self, block: Cursor, call: Cursor, arguments: list[Cursor]) -> None:
        label, function, *extras = arguments
        if (name := self._name(label)) is not None:
            entry = self._entry(block, label, self._module(children_of(call)[0]), name)
            self._add(entry, self._targets.callable(function), extras)

    def _operator(self, block: Cursor, call: Cursor, arguments: list[Cursor]) -> None:
        first, *rest = arguments
        if (label := self._name(first)) is None:
            return
        library, key = _annotation(block)
        namespace, _, name = label.partition("(")[0].strip().rpartition("::")
        if not (namespace or library):
            self._refuse(call, "it lies outside the TORCH_LIBRARY block")
            return
        entry = self._entry(block, first, self._library(block, namespace), name)
        entry.member = name.partition(".")[2]
        given = [each for each in rest if not _is_tag(each)]
        calls = [each for argument in given for each in find(argument, CursorKind.CALL_EXPR)]
        given = next((list(c.get_arguments()) for c in calls if _is_dispatch(c)), given)
        if given and cpp_type(given[0].type).name in _KEYS:
            key = _dispatch_key(given.pop(0))
        entry.dispatch_key = key or "CatchAll"
        for keyword, text, count in schema_parameters(label):
            entry.counts[keyword] = count
            self._add_keyword(entry, keyword, text and python_literal(text), text is not None)
        if not given:
            self.registrations.append(entry)
        elif not any(each.spelling in _NO_FUNCTION for each in calls):
            self._add(entry, self._targets.callable(given[0]), [])

    def _class(self, block: Cursor, call: Cursor, module: str, label: Cursor) -> None:
        bound = call.type.get_canonical()
        given = map(bound.get_template_argument_type, range(bound.get_num_template_arguments()))
        own, *options = map(cpp_type, given)
        if not own.record:
            self._refuse(call, "its class is a library's, or has a torch type in its name")
        elif name := self._name(label):
            entry = self._entry(block, label, module, name)
            entry.role, entry.types = "class", (own, *(each for each in options if each.record))
            self.registrations.append(entry)
            self._classes[own.record] = entry

    def _member(self, block: Cursor, call: Cursor, arguments: list[Cursor]) -> None:
        record = _first_argument(call.type)
        owner, first = cpp_type(record), arguments[0]
        if (home := self._classes.get(owner.record)) is None:
            return  # the class itself was refused
        entry = self._entry(block, first, home.module, home.name)
        uses = {key_of(record.get_declaration())}
        made = [c for c in find(first, CursorKind.CALL_EXPR) if c.spelling in ("init", "pickle")]
        if call.spelling == "def_pickle" or (made and made[0].spelling == "pickle"):
            functions = arguments if call.spelling == "def_pickle" else made[0].get_arguments()
            for (role, word), function in zip(_STATE, functions, strict=True):
                own = replace(entry, role=role, member=word, problems=[], builds=set())
                self._add(own, _using(self._targets.callable(function, owner), uses), [])
        elif call.spelling not in _MEMBERS:
            self._refuse(first, f"`{call.spelling}` is not supported")
        elif made:
            factory = next(made[0].get_arguments(), None)
            target = self._targets.callable(factory) if factory else None
            target = target if factory else constructor(made[0].type.get_canonical(), record)
            entry.role, entry.member = "constructor", "__init__"
            self._add(entry, _using(target, uses), arguments[1:])
        elif (member := self._name(first)) is not None:
            roles = _MEMBERS[call.spelling]
            if call.spelling == "def_property" and not _is_callable(arguments[2:3]):
                roles = roles[:1]  # torch's has no other name for one without a setter
            for role, argument in zip(roles, arguments[1:] * 2, strict=False):
                if call.spelling.startswith("def_read"):
                    target = self._targets.field(arguments[1], owner, sets=role == "setter")
                else:
                    target = self._targets.callable(argument, owner)
                own = replace(entry, role=role, member=member, problems=[], builds=set())
                own.keywords, own.borrows = [("self", None)] * (role != "static"), role == "getter"
                self._add(own, _using(target, uses), arguments[2:])

    def _add(self, entry: Registration, target: Target | None, extras: list[Cursor]) -> None:
        entry.target = target
        if target is None:
            reason = "it is neither a function nor a lambda without captures"
            entry.problems.append(diagnose("P211", entry.location, name=entry.name, reason=reason))
        for extra in extras:
            kind = extra.type.get_canonical().get_declaration().spelling
            if kind == "arg":
                self._read_keyword(entry, extra)
            elif kind == "return_value_policy":
                words = (each.spelling for each in find(extra, CursorKind.DECL_REF_EXPR))
                entry.borrows = any("reference" in word for word in words)
            elif kind == "keep_alive":
                reason = "`keep_alive` is not supported"
                entry.problems.append(diagnose("P213", entry.location, reason=reason))
            elif "char" in extra.type.spelling and (doc := string_of(extra, self._sources)):
                entry.doc = doc
        self.registrations.append(entry)

    def _read_keyword(self, entry: Registration, argument: Cursor) -> None:
        literals = find(argument, CursorKind.STRING_LITERAL)
        keyword = (string_of(literals[0], self._sources) or "") if literals else ""
        calls = find(argument, CursorKind.CALL_EXPR)
        assignment = next((call for call in calls if call.spelling == "operator="), None)
        values = list(assignment.get_arguments()) if assignment else []
        default = literal_of(values[-1], self._sources) if values else None
        self._add_keyword(entry, keyword, default, bool(values))

    def _add_keyword(
        self, entry: Registration, keyword: str, default: str | None, has_default: bool
    ) -> None:
        if default is None and has_default:
            problem = diagnose("P215", entry.location, name=entry.name, parameter=keyword)
            entry.problems.append(problem)
        entry.keywords.append((keyword, default))

    def _constant(self, block: Cursor, arguments: list[Cursor]) -> bool:
        """``m.attr("NAME") = value``"""
        calls = find(arguments[0], CursorKind.CALL_EXPR)
        if not calls or calls[0].spelling != "attr":
            return False
        label = next(calls[0].get_arguments())
        name, value = string_of(label, self._sources), literal_of(arguments[1], self._sources)
        if name and value:
            entry = self._entry(block, label, self._module(calls[0]), name)
            self.registrations.append(replace(entry, role="constant", value=value))
        return bool(name and value)

    def _enumeration(self, block: Cursor, call: Cursor, arguments: list[Cursor]) -> None:
        cpp_name = cpp_type(_first_argument(call.type)).enum
        known = self._enumerations.get(cpp_name)
        if call.spelling == "enum_" and len(arguments) > 1:
            scope, label, *_ = arguments
            is_inner = scope.type.get_canonical().get_num_template_arguments() > 0
            home = (
                self._classes.get(cpp_type(_first_argument(scope.type)).record)
                if is_inner
                else None
            )
            if not cpp_name or (is_inner and home is None):
                self._refuse(call, "an enum must be the project's own, on a module or a class")
            elif name := self._public_name(label):
                module, owner = (home.module, home.name) if home else (self._module(scope), "")
                self._enumerations[cpp_name] = Enumeration(name, module, (), False, cpp_name, owner)
                self._list_names(block, call, module, [name] * (home is None))
        elif known and call.spelling == "export_values":
            self._enumerations[cpp_name] = replace(known, exported=True)
            words = [word for word, _ in known.members if is_python_name(word)]
            self._list_names(block, call, known.module, words * (not known.owner))
        elif known and call.spelling == "value" and (word := self._public_name(arguments[0])):
            if isinstance(number := cursors.constant_of(arguments[1]), int):
                members = (*known.members, (word, number))
                self._enumerations[cpp_name] = replace(known, members=members)
            else:
                self._refuse(arguments[0], "an enum's values must be constants")

    def _list_names(self, block: Cursor, call: Cursor, module: str, names: list[str]) -> None:
        entries = (self._entry(block, call, module, name) for name in names)
        self.registrations += (replace(entry, role="enum") for entry in entries)

    def _public_name(self, label: Cursor) -> str | None:
        name = self._name(label)
        if name is None or (name.isidentifier() and not name.startswith("_")):
            return name
        self._refuse(label, "an enum's names must be public Python identifiers")
        return None


def _annotation(block: Cursor) -> tuple[str, str]:
    """The namespace and the dispatch key of a ``TORCH_LIBRARY`` block."""
    found = descendants(block, [CursorKind.ANNOTATE_ATTR])
    _, library, key, *_ = (found[0].spelling.split() if found else []) + [""] * 3
    return library, key


def _using(target: Target | None, uses: set[str]) -> Target | None:
    return target and replace(target, uses=target.uses | uses)


def _is_callable(arguments: list[Cursor]) -> bool:
    kinds = CursorKind.LAMBDA_EXPR, CursorKind.DECL_REF_EXPR
    return any(find(argument, kind) for argument in arguments for kind in kinds)


def _first_argument(template: Type) -> Type:
    return template.get_canonical().get_template_argument_type(0).get_canonical()


def _is_tag(argument: Cursor) -> bool:
    """Or a list of them. They only guide torch's compiler."""
    return "porter_keys::Tag" in argument.type.get_canonical().spelling


def _is_value(call: Cursor) -> bool:
    """Whether it only makes a value, for a later statement to bind."""
    return _is_tag(call) or is_prelude(call.referenced) or call.spelling == "basic_string"


def _is_dispatch(call: Cursor) -> bool:
    return call.spelling == "dispatch" and call.referenced and is_prelude(call.referenced)


def _dispatch_key(argument: Cursor) -> str:
    """``torch::kCUDA`` and ``DispatchKey::CUDA`` both give ``CUDA``."""
    references = find(argument, CursorKind.DECL_REF_EXPR)
    named = references[-1].referenced if references else None
    if named is not None and not is_prelude(named) and kind_of(named) == CursorKind.VAR_DECL:
        value = cursors.initializer_of(named)
        return "computed" if value is None else _dispatch_key(value)
    return "computed" if named is None else str(named.spelling).removeprefix("k")


def _namespace(cursor: Cursor) -> tuple[str, ...]:
    names: list[str] = []
    while (cursor := cursor.lexical_parent) is not None:
        if kind_of(cursor) == CursorKind.NAMESPACE:
            names.insert(0, "" if cursor.is_anonymous() else cursor.spelling)
    return tuple(names)
