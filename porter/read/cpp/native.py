"""Reads a project's C++ and CUDA: its bindings, its functions, and the edits that port them."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import replace

from clang.cindex import TranslationUnit

from porter.diagnostics import Diagnostic, PorterError, diagnose
from porter.model import ir
from porter.model.headers import LibraryFile
from porter.model.native import Build, Declaration, File, Include, Native, Unit
from porter.model.source import Enumeration, Extension, Project, Variant
from porter.model.tokens import Tokens
from porter.progress import LOG
from porter.read.cpp.bindings import Binder
from porter.read.cpp.clashes import find_clashes
from porter.read.cpp.context import Context, Openings, Rewritten, unterminated_macros
from porter.read.cpp.declarations import DeclarationReader, is_binding_block, spans
from porter.read.cpp.errors import Errors
from porter.read.cpp.ir.program import ProgramReader
from porter.read.cpp.macros import follow_aliases, own_macros
from porter.read.cpp.marks import Mark, Marks
from porter.read.cpp.parse import Parser
from porter.read.cpp.problems import Problem, assign, writable
from porter.read.cpp.registrations import Registration, RegistrationReader
from porter.rules.cpp.table import CppRules

_STREAMED = re.compile(r"<<<|cudaStream|cudaMem(cpy|set)|cudaLaunch|thrust::device\b")

Rewrite = Callable[[Tokens, CppRules, Context], Rewritten]


def read_native(
    project: Project, rules: CppRules, rewrite: Rewrite, may_write: bool = True
) -> Native:
    """Only ``rewrite``, which prints a file's Paddle form, can tell which uses have none.

    With ``may_write``, the compiled declarations of torch are kept in the cache.
    """
    reader = _Reader(Parser(project, rules, may_write), rules)
    try:
        reader.read(project.extensions)
        return reader.finish(rewrite)
    except RecursionError:
        raise PorterError(
            "An expression or block in the C++ sources is nested too deeply to read.",
            "Split it into several statements.",
        ) from None


def _keys_named(names: Set[str], declarations: Iterable[Declaration]) -> set[str]:
    keys = (key for each in declarations for key in each.keys | each.announces) if names else ()
    return {key for key in keys if key.partition(" ")[0].rpartition(":")[2] in names}


class _Reader:
    def __init__(self, parser: Parser, rules: CppRules) -> None:
        self._rules = rules
        self._parser = parser
        self._sources = self._parser.sources
        self._marks = Marks(self._sources, rules)
        self._units: list[Unit] = []
        self._programs: dict[str, ir.Program] = {}
        self._declarations: dict[tuple[Variant, str, int], Declaration] = {}
        self._includes: dict[str, dict[int, Include]] = defaultdict(dict)
        self._entries: dict[tuple[object, ...], Registration] = {}
        self._made_by: dict[tuple[str, str], list[Registration]] = {}
        self._first_built: dict[str, Extension] = {}
        self._enumerations: list[Enumeration] = []
        self._count, self._total = itertools.count(1), 0
        self._problems: list[Problem] = []
        self._diagnostics: list[Diagnostic] = []

    def read(self, extensions: Sequence[Extension]) -> None:
        jobs = [job for extension in extensions for job in self._jobs(extension)]
        self._total = len(jobs)
        with contextlib.closing(self._parser.parse_all(jobs)) as parsed:
            for extension in extensions:
                self._read_extension(extension, parsed)

    def _jobs(self, extension: Extension) -> Iterator[tuple[str, Variant]]:
        """What must be parsed, in the order in which it is read."""
        for source in map(self._sources.absolute, extension.build.sources):
            yield source, extension.build
        if variant := extension.cpu_build:
            for source in map(self._sources.absolute, variant.sources):
                if not self._is_shared(source, extension.build, variant):
                    yield source, variant

    def _is_shared(self, source: str, with_cuda: Variant, without: Variant) -> bool:
        is_in_both = source in map(self._sources.absolute, with_cuda.sources)
        return is_in_both and self._reads_alike(source, with_cuda, without)

    def _read_extension(self, extension: Extension, parsed: Iterator[TranslationUnit]) -> None:
        with_cuda = {}
        for source in map(self._sources.absolute, extension.build.sources):
            unit = self._read_unit(next(parsed), extension.name, "cuda", source, extension.build)
            with_cuda[source] = unit
            first = self._first_built.setdefault(source, extension)
            if not self._reads_alike(source, first.build, extension.build):
                place = self._sources.location(source, 0)
                names = f"{first.name} and {extension.name}"
                self._diagnostics.append(diagnose("P220", place, names=names))
        if (variant := extension.cpu_build) is None:
            return
        for source in map(self._sources.absolute, variant.sources):
            if self._is_shared(source, extension.build, variant):
                self._units.append(replace(with_cuda[source], build="cpu"))
                for entry in self._made_by[extension.name, source]:
                    entry.builds.add("cpu")
            else:
                self._read_unit(next(parsed), extension.name, "cpu", source, variant)

    def _reads_alike(self, source: str, one: Variant, other: Variant) -> bool:
        files = self._sources.closure(source, one)
        names = {define.partition("=")[0] for define in {*one.defines} ^ {*other.defines}}
        texts = [self._sources.tokens(path).text for path in files]
        mentioned = any(name in text for name in names for text in texts)
        return not mentioned and files == self._sources.closure(source, other)

    def _read_unit(
        self, parsed: TranslationUnit, extension: str, build: Build, source: str, variant: Variant
    ) -> Unit:
        LOG.info("reading %s, %d of %d", os.path.basename(source), next(self._count), self._total)
        files = self._files(parsed, source, variant)
        found_spans = spans(parsed, self._sources)
        errors = Errors(parsed, self._sources, files, found_spans)
        self._marks.start_unit()
        reader = DeclarationReader(self._sources, self._marks.observe)
        registrations = RegistrationReader(self._sources, reader, extension)
        declarations: list[Declaration] = []
        for span in found_spans:
            key = (variant, span.path, span.start)
            if key not in self._declarations:
                lost = _keys_named(errors.lost_names(span), declarations)
                self._declarations[key] = reader.read(span, lost)
            declarations.append(self._declarations[key])
            if declarations[-1].is_binding_block:
                for cursor in filter(is_binding_block, span.cursors):
                    registrations.read(cursor)
        reader.read_instantiations(parsed)
        self._problems += [*errors.problems, *errors.unread(self._marks, self._rules)]
        self._diagnostics += registrations.diagnostics
        self._enumerations += registrations.enumerations
        made = self._made_by[extension, source] = []
        for found in registrations.registrations:
            made.append(self._entries.setdefault(found.identity, found))
            made[-1].builds.add(build)
        earlier = self._programs.get(extension, ir.Program())
        self._programs[extension] = ProgramReader(parsed, self._sources, earlier, errors).read()
        self._units.append(Unit(extension, build, source, files, tuple(declarations)))
        return self._units[-1]

    def _files(self, parsed: TranslationUnit, source: str, variant: Variant) -> tuple[str, ...]:
        files = self._sources.closure(source, variant)
        for inclusion in parsed.get_includes():  # those that a macro names
            path = self._sources.absolute(inclusion.include.name)
            is_inside = path.startswith(f"{self._sources.project.base}/")
            if is_inside and path not in files:
                files += self._sources.closure(path, variant)
        for path in files:
            for include in self._sources.includes(path, variant):
                if include.path or include.token not in self._includes[path]:
                    self._includes[path][include.token] = include
        return tuple(dict.fromkeys(files))

    def finish(self, rewrite: Rewrite) -> Native:
        files = dict(self._rewrite(rewrite))
        clashes = find_clashes(self._units)
        binder = Binder(self._units, clashes.renamed, self._sources.tokens)
        bindings = binder.bind(self._entries.values())
        lambdas = [
            (target.key, entry.path, *target.text)
            for entry in self._entries.values()
            if (target := entry.target) and not target.name
        ]
        blame = assign(self._problems, self._units, lambdas)
        if not bindings and (errors := [p.diagnostic for p in self._problems if p.source]):
            place = errors[0].location
            raise PorterError(f"{place.file}:{place.line}: {errors[0].message}", errors[0].remedy)
        diagnostics = self._diagnostics + blame.general + clashes.diagnostics + binder.diagnostics
        return Native(
            bindings=bindings,
            programs=self._programs,
            blocked={key: tuple(found) for key, found in blame.blocked.items()},
            diagnostics=tuple(dict.fromkeys(diagnostics)),
            files=files,
            units=tuple(self._units),
            forwarders=tuple(binder.forwarders),
            writable=writable(blame, self._units, files),
            flawed=frozenset(blame.flawed),
            renamed=clashes.renamed,
            hidden=frozenset(clashes.hidden),
            owners=binder.owners,
            enumerations=tuple(dict.fromkeys(self._enumerations)),
        )

    def _rewrite(self, rewrite: Rewrite) -> Iterator[tuple[str, File]]:
        files, marks = self._sources.files, self._marks
        yield from self._library_files(rewrite)
        own = {path: Openings.of(tokens.text) for path, tokens in files.items()}
        openings: dict[str, Openings] = defaultdict(Openings)
        defined = {path: own_macros(tokens) for path, tokens in files.items()}
        macros: dict[str, set[str]] = defaultdict(set)
        rows = {rule.name for rule in self._rules.rules if rule.kind == "macro"}
        follow_aliases(files, marks.torch)
        for unit in self._units:
            paths = [path for path in unit.files if path in files]
            visible = set().union(*(defined[path] for path in paths)) & rows
            seen = Openings()
            for path in paths:
                seen.update(own[path])
            for path in paths:
                openings[path].update(seen)
                macros[path] |= visible
        unterminated = unterminated_macros(files.values())
        methods = {
            match[1]
            for declaration in self._declarations.values()
            for key, _, _ in declaration.bodies
            if (match := re.search(r"::(\w+) ", key))
        }
        for path, opened in openings.items():
            context = Context(
                marks.torch[path],
                marks.other[path],
                marks.shadowed[path],
                methods,
                opened,
                unterminated,
                macros[path],
            )
            result = rewrite(files[path], self._rules, context)
            for mark in result.unported:
                reason = "no replacement fits this form of it"
                self._report(mark, "P204" if mark.rules else "P201", reason=reason)
            for offset, mark in context.marks.items():
                if mark.rules and offset in context.other:
                    self._report(mark, "P205")
            yield path, File(files[path], result.edits, tuple(self._includes[path].values()))
        for mark in marks.pasted:
            if mark.name not in ("kCPU", "kCUDA"):
                self._report(mark, "P204", reason="a macro pastes the name together")

    def _library_files(self, rewrite: Rewrite) -> Iterator[tuple[str, File]]:
        """They stay as they are, unless they work on the default stream."""
        nothing = Context({}, set(), set(), set(), Openings(), set(), set())
        for path, tokens in self._sources.libraries.items():
            is_streamed = _STREAMED.search(tokens.text)
            edits = rewrite(tokens, self._rules, nothing).edits if is_streamed else ()
            yield path, LibraryFile(tokens, edits, tuple(self._includes[path].values()))

    def _report(self, mark: Mark, code: str, **fields: str) -> None:
        for path, offset in sorted(mark.uses):
            if path in self._sources.files:
                location = self._sources.location(path, offset)
                diagnostic = diagnose(code, location, name=mark.name, **fields)
                self._problems.append(Problem(diagnostic, path, offset))
