"""Reads the user's functions in a translation unit into ``model.ir``."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator

from clang.cindex import Cursor, CursorKind, LinkageKind, TranslationUnit

from porter.diagnostics import Location
from porter.model import ir
from porter.read.cpp import cursors
from porter.read.cpp.cursors import function_key, kind_of
from porter.read.cpp.errors import Errors
from porter.read.cpp.ir.body import BodyReader
from porter.read.cpp.parse import descendants, file_name
from porter.read.cpp.sources import Sources

# Kernels are often instantiated for hundreds of sizes. Instantiations that differ only in numbers
# are read this many times, and then share the last one's tree.
_NUMBERED_COPIES = 3
_NUMBER_IN_USR = re.compile(r"#V[a-zA-Z](?<!b)-?\d+")


def _has_failed(instance: Cursor) -> bool:
    """clang drops the body of an instantiation with an error, so its template stands for it."""
    return cursors.is_invalid(instance.get_definition() or instance)


def _branches(instance: Cursor) -> tuple[int, ...]:
    """Tells instantiations apart by what is left of each ``if``."""
    tests = descendants(instance.get_definition() or instance, [CursorKind.IF_STMT])
    return tuple(part.location.int_data for test in tests for part in cursors.children_of(test))


class ProgramReader:
    """Adds a unit to the ``earlier`` ones of its extension, whose functions are not read again."""

    def __init__(
        self, unit: TranslationUnit, sources: Sources, earlier: ir.Program, errors: Errors
    ) -> None:
        self._unit = unit
        self._sources = sources
        self._earlier = earlier
        self._paths: dict[int, str | None] = {}
        self._own: dict[tuple[int, ...], bool] = {}
        self._keys: dict[Cursor, str] = {}
        self._pending: list[tuple[str, Cursor]] = []
        self._queued = set(earlier.functions)
        self._copies: dict[str, list[str]] = defaultdict(list)
        self._variants: dict[tuple[str, tuple[int, ...]], str] = {}
        self._selective: dict[str, bool] = {}
        self._functions = dict(earlier.functions)
        self._origins: dict[str, str] = {}
        self._errors = errors
        self.types = cursors.Types(self.is_users)

    def read(self) -> ir.Program:
        startup = list(self._earlier.startup)
        templates = []
        for cursor, templated in self._declarations(self._unit.cursor, False):
            if cursor.kind == CursorKind.VAR_DECL:
                if not templated:
                    startup += BodyReader(self).global_variable(cursor)
            elif templated or cursor.kind == CursorKind.FUNCTION_TEMPLATE:
                templates.append(cursor)
            else:
                self.key(cursor)
        self._drain()
        # libclang does not show explicit instantiations, which other units may call.
        instantiated = set(self._origins.values())
        for cursor in templates:
            if cursor.location.file.name == self._unit.spelling and not (
                cursors.is_kernel(cursor) and function_key(cursor) in instantiated
            ):
                self.key(cursor)
        self._drain()
        return ir.Program(
            self._functions, {**self._earlier.origins, **self._origins}, tuple(startup)
        )

    def is_users(self, cursor: Cursor) -> bool:
        """clang declares a built-in function where it is first called."""
        if (identity := tuple(cursor.data[:2])) not in self._own:
            self._own[identity] = self._path(cursor) is not None and not cursors.is_builtin(cursor)
        return self._own[identity]

    def key(self, function: Cursor) -> str:
        """The key of one of the user's functions, whose definition will be read."""
        if function in self._keys:
            return self._keys[function]
        key = origin = function_key(function)
        if cursors.template_of(function) != function and _has_failed(function):
            self._keys[function] = self.key(cursors.template_of(function))
            self._origins[origin] = origin
            return origin
        if cursors.template_of(function) != function:
            key = self._instance_key(function, origin)
            self._origins[key] = origin
        self._keys[function] = key
        if key not in self._queued and (definition := function.get_definition()) is not None:
            self._queued.add(key)
            self._pending.append((key, definition))
        return key

    def add_lambda(self, cursor: Cursor, tree: ir.Lambda) -> None:
        """Makes a lambda that captures nothing known as a function, for a binding to name."""
        key = function_key(cursor)
        results = (n.value.type for n in tree.body if isinstance(n, ir.Return) and n.value)
        result, place = next(results, ir.UNKNOWN), self._place(cursor)
        function = ir.Function(key, key, "lambda", place, tree.parameters, result, tree.body)
        self._functions.setdefault(key, function)

    def _instance_key(self, function: Cursor, origin: str) -> str:
        usr = function.get_usr()
        key = f"{origin} as {usr}"
        family = _NUMBER_IN_USR.sub("", key)
        if family == key or key in self._origins:
            return key
        copies = self._copies[family]
        if len(copies) < _NUMBERED_COPIES:
            copies.append(key)
        elif self._selects_code(function, origin):
            return self._variants.setdefault((family, _branches(function)), key)
        return copies[-1]

    def _drain(self) -> None:
        while self._pending:
            key, cursor = self._pending.pop()
            if function := self._function(key, cursor):
                self._functions[key] = function

    def _function(self, key: str, cursor: Cursor) -> ir.Function | None:
        children = cursors.children_of(cursor)
        kinds = [kind_of(child) for child in children]
        if CursorKind.COMPOUND_STMT not in kinds and CursorKind.CXX_TRY_STMT not in kinds:
            return None
        gaps = self._errors.gaps(cursor)
        lost = {word.text for word in gaps.lost if not word.is_member} if gaps else set()
        parameters, body = BodyReader(self, lost).function(cursor, children)
        hidden = [each for name in sorted(lost) for each in self._named.get(name, ())]
        body += tuple(ir.FunctionName(ir.Type("function"), self.key(each)) for each in hidden)
        tokens = self._sources.tokens(file_name(cursor.location))
        parent = cursor.semantic_parent
        is_method = parent.kind in cursors.CLASSES
        bases = cursors.bases_of(parent) if is_method else []
        return ir.Function(
            key=key,
            origin=self._origins.get(key, key),
            name=cursors.qualified_name(cursor),
            location=self._place(cursor),
            parameters=parameters,
            result=self.types(cursor.result_type),
            body=body,
            kernel=CursorKind.CUDAGLOBAL_ATTR in kinds,
            external=cursor.kind == CursorKind.FUNCTION_DECL
            and cursor.linkage == LinkageKind.EXTERNAL
            and key not in self._origins
            and not cursors.is_inline(cursor),
            owner=cursors.qualified_name(parent) if is_method else "",
            bases=tuple(self.types(base.type).name for base in bases),
            broken_lines=tuple(map(tokens.line, gaps.errors if gaps else ())),
        )

    @functools.cached_property
    def _named(self) -> dict[str, list[Cursor]]:
        """The user's functions, defined here or not, for the calls that the tree lacks."""
        found = defaultdict(list)
        scopes = [self._unit.cursor]
        for scope in scopes:
            for cursor in filter(self.is_users, cursors.children_of(scope)):
                if kind_of(cursor) in cursors.SCOPES:
                    scopes.append(cursor)
                elif kind_of(cursor) in cursors.FUNCTIONS:
                    found[cursor.spelling].append(cursor)
        return found

    def _declarations(self, scope: Cursor, templated: bool) -> Iterator[tuple[Cursor, bool]]:
        """The user's function definitions and globals, and whether a template encloses each."""
        for cursor in scope.get_children():
            if 500 <= cursor._kind_id < 600 or not self.is_users(cursor):
                continue  # the preprocessor's records, and libraries
            kind = kind_of(cursor)
            if kind in cursors.SCOPES or kind in cursors.RECORDS:
                yield from self._declarations(cursor, templated)
            elif kind in cursors.CLASS_TEMPLATES:
                yield from self._declarations(cursor, True)
            elif kind == CursorKind.VAR_DECL or (
                kind in cursors.FUNCTIONS and cursor.is_definition()
            ):
                in_template = kind_of(cursor.semantic_parent) in cursors.CLASS_TEMPLATES
                yield cursor, templated or in_template

    def _path(self, cursor: Cursor) -> str | None:
        """The file as diagnostics name it, or None for a library's."""
        file = cursors.file_of(cursor)
        if file not in self._paths:
            path = self._sources.absolute(file_name(cursor.location))
            self._paths[file] = self._sources.shown(path) if path in self._sources.files else None
        return self._paths[file]

    def _place(self, cursor: Cursor) -> Location:
        return self._sources.place(file_name(cursor.location), cursor.location.line)

    def _selects_code(self, function: Cursor, origin: str) -> bool:
        """Whether the template has an ``if constexpr``; an instantiation lacks one branch."""
        if origin not in self._selective:
            template = cursors.template_of(function)
            tokens = (template.get_definition() or template).get_tokens()
            self._selective[origin] = "if constexpr" in " ".join(t.spelling for t in tokens)
        return self._selective[origin]
