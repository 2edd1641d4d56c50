"""What reading a project's C++ yields. Files are named by absolute, normalised paths."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from porter.diagnostics import Diagnostic, Location
from porter.model.ir import Program
from porter.model.source import Binding, CppType, Enumeration
from porter.model.tokens import Tokens

ON_DEVICE = re.compile(r"\b(__global__|__device__|\w*DEVICE\w*)\b")  # in a function's head
Family = Literal["torch", "cuda"]
Build = Literal["cuda", "cpu"]
Form = Literal["call", "wrapped", "method", "get", "set", "new"]
"""What a forwarder does: it calls a function, what a wrapper makes of one, or a method; it reads or
sets a field; or it constructs."""


class Include(NamedTuple):
    token: int  # the index of its ``#``
    name: str
    path: str | None  # the project's file that it names
    family: Family | None


class Edit(NamedTuple):
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Declaration:
    """A declaration at namespace level, or all that one use of a macro declares there."""

    path: str
    start: int
    end: int
    location: Location
    names: tuple[str, ...] = ()  # qualified, of what it defines
    keys: frozenset[str] = frozenset()  # of the functions, classes and variables that it defines
    uses: frozenset[str] = frozenset()
    registers: frozenset[str] = frozenset()  # functions whose address a start-up object takes
    linkage: Literal["none", "weak", "strong"] = "none"
    bodies: tuple[tuple[str, int, int], ...] = ()  # key and span of each function's body
    is_binding_block: bool = False
    announces: frozenset[str] = frozenset()  # the functions that it only declares


@dataclass(frozen=True)
class Unit:
    """One source, as one extension compiles it with or without CUDA."""

    extension: str
    build: Build
    source: str
    files: tuple[str, ...]  # the source and the project's headers that it reads
    declarations: tuple[Declaration, ...]


@dataclass(frozen=True)
class Forwarder:
    """A function that stands in for a bound lambda, template, static function or member."""

    name: str  # qualified
    extension: str
    path: str
    offset: int  # within the binding block that it replaces
    uses: frozenset[str]
    result: CppType
    parameters: tuple[tuple[CppType, str], ...]
    callee: str  # empty for a lambda
    span: tuple[int, int]  # of the callee's template arguments, or inside the lambda's braces
    margin: str  # of the lambda's lines
    closes: tuple[str, ...]  # the namespaces that it stands outside of
    needs_cuda: bool
    form: Form = "call"
    serves: bool = False  # the glue hands it a ``port::Exchange``
    borrows: bool = False  # an object that it returns still belongs to C++


@dataclass(frozen=True)
class File:
    tokens: Tokens
    edits: tuple[Edit, ...]  # from torch to Paddle; in order, and not overlapping
    includes: tuple[Include, ...]


@dataclass(frozen=True)
class Native:
    bindings: tuple[Binding, ...]
    programs: Mapping[str, Program]  # by extension
    blocked: Mapping[str, tuple[Diagnostic, ...]]  # what stops each function, by its key
    diagnostics: tuple[Diagnostic, ...]  # those that belong to no function
    files: Mapping[str, File]
    units: tuple[Unit, ...]
    forwarders: tuple[Forwarder, ...]
    flawed: frozenset[tuple[str, int]]  # path and start of each declaration with a problem
    renamed: Mapping[str, Mapping[str, str]]  # by extension: identifiers that clash with another's
    hidden: frozenset[Declaration]  # clashing functions that only their own source needs
    owners: Mapping[str, str]  # Binding.module -> extension, unless listed as "module.name"
    enumerations: tuple[Enumeration, ...] = ()
    writable: frozenset[str] = frozenset()  # blocked functions that a new body would mend

    def extension_of(self, binding: Binding) -> str:
        """For a binding that the analysis added, the first extension that defines its function."""
        keys = [implementation.key for implementation in binding.implementations]
        definers = [e for e, p in self.programs.items() if any(key in p.functions for key in keys)]
        if owner := self.owners.get(f"{binding.module}.{binding.name}"):
            return owner
        owner = self.owners[binding.module]
        return owner if owner in definers or not definers else definers[0]

    def port_name(self, extension: str, name: str) -> str:
        """What the port calls a function that the extension defines."""
        renamed = self.renamed.get(extension, {})
        return "::".join(renamed.get(part, part) for part in name.split("::"))
