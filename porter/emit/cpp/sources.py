"""Writes the original's C++ tree as the port's ``csrc``."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.emit.cpp.includes import include_edits
from porter.emit.cpp.layout import lay_out
from porter.emit.cpp.prototypes import print_forwarder
from porter.emit.cpp.select import Selection, select
from porter.emit.cpp.sites import spliced
from porter.emit.cpp.stubs import body_to_write, failing_body
from porter.emit.cpp.words import qualified_names
from porter.model.headers import LibraryFile
from porter.model.manifest import Stub
from porter.model.native import ON_DEVICE, Build, Declaration, Edit, Native, Unit
from porter.model.source import Binding, Project, Variant
from porter.model.tokens import Tokens

_CONDITIONAL = re.compile(r"(?m)^[ \t]*#[ \t]*(if|el|endif)(?:.*\\\n)*.*\n")
_WINDOWS_ENTRY = re.compile(r"(?m)^PyMODINIT_FUNC\s+PyInit_\w+\s*\([^)]*\)\s*\{[^{}]*\}")
_REST_OF_LINE = re.compile(r"[ \t]*(//.*)?$", re.MULTILINE)
_GAP = "\0"  # stands where text was removed; sources cannot hold it
_MASK = "\ud800"  # around the number of a printed text, so that tidying sees only the original
_EMPTIED = re.compile(
    rf"(?m)^[ \t]*#[ \t]*if.*\n[\s{_GAP}]*{_GAP}\s*(#[ \t]*else.*\n[\s{_GAP}]*)?#[ \t]*endif.*"
    rf'|^(namespace|extern "C")\s*\{{[\s{_GAP}]*{_GAP}\s*\}}([ \t]*//.*)?'
)


@dataclass(frozen=True)
class CppOutput:
    files: Mapping[str, str]  # by path under csrc
    cuda: list[dict[str, Any]] | None  # the units of build.json
    cpu: list[dict[str, Any]] | None
    diagnostics: tuple[Diagnostic, ...]
    stubs: Mapping[tuple[str, str], Stub]  # by key and path; without their bound functions


def emit_cpp(
    project: Project, native: Native, dropped: Collection[str], keep: Collection[Binding]
) -> CppOutput:
    """The sources that the bindings in ``keep`` need, without the ``dropped`` functions."""
    selection = select(native, dropped, keep)
    layout = _Layout(project, native)
    writer = _Writer(native, selection)
    paths = sorted({path for unit in selection.units for path in unit.files})
    files = {layout.relative(path): writer.text(path) for path in paths}
    cuda, cpu = (layout.units(selection.units, build) for build in ("cuda", "cpu"))
    needs_cuda = [i.needs_cuda for binding in keep for i in binding.implementations]
    stubs = {}
    for (key, path), (name, place) in writer.stubs.items():
        file = layout.relative(path, "csrc")
        note = diagnose("P222", place, name=name, file=file)
        stubs[key, path] = Stub(name, file, (), (*native.blocked[key], note))
    return CppOutput(
        files,
        cuda if cuda != cpu else None,
        None if needs_cuda and all(needs_cuda) else cpu,
        tuple(writer.diagnostics),
        stubs,
    )


class _Layout:
    """Keeps the files where they lie relative to each other, so that their includes hold."""

    def __init__(self, project: Project, native: Native) -> None:
        self._project = project
        self._searched = {
            folder
            for extension in project.extensions
            for variant in filter(None, (extension.build, extension.cpu_build))
            for folder in self._folders(variant)
            for file in native.files.values()
            for include in file.includes
            if include.path == os.path.normpath(os.path.join(folder, include.name))
        }
        includes = (include for file in native.files.values() for include in file.includes)
        self._foreign = {i.name for i in includes if not i.path and not i.family}
        folders = {*map(os.path.dirname, native.files), *self._searched}
        self._root = os.path.commonpath(sorted(folders) or [str(project.base)])

    def _folders(self, variant: Variant) -> list[str]:
        own = (folder for folder in variant.include_dirs if not os.path.isabs(folder))
        return [os.path.normpath(self._project.base / folder) for folder in own]

    def _libraries(self, variant: Variant) -> list[str]:
        """The folders of installed libraries, other than torch and CUDA, that the sources use."""
        return [
            folder
            for folder in filter(os.path.isabs, variant.include_dirs)
            if any(os.path.isfile(os.path.join(folder, name)) for name in self._foreign)
        ]

    def relative(self, path: str, under: str = "") -> str:
        return PurePath(under, os.path.relpath(path, self._root)).as_posix()

    def units(self, units: Iterable[Unit], build: Build) -> list[dict[str, Any]]:
        extensions = {extension.name: extension for extension in self._project.extensions}
        listed: dict[str, dict[str, Any]] = {}
        for unit in units:
            extension = extensions[unit.extension]
            variant = extension.build if build == "cuda" else extension.cpu_build
            if unit.build == build and variant and unit.source not in listed:
                folders = [f for f in self._folders(variant) if f in self._searched]
                flags = variant.nvcc_flags if unit.source.endswith(".cu") else variant.cxx_flags
                listed[unit.source] = {
                    "source": self.relative(unit.source, "csrc"),
                    "include_dirs": [self.relative(folder, "csrc") for folder in folders],
                    "defines": list(variant.defines),
                    "flags": [*flags, *(f"-I{folder}" for folder in self._libraries(variant))],
                }
        return [listed[source] for source in sorted(listed)]


class _Writer:
    def __init__(self, native: Native, selection: Selection) -> None:
        self._native = native
        self._selection = selection
        self.diagnostics: list[Diagnostic] = []
        self.stubs: dict[tuple[str, str], tuple[str, Location]] = {}  # by key and path
        self._readers: dict[str, list[Unit]] = {}
        self._declarations: dict[str, set[Declaration]] = {}
        self._with_torch: set[str] = set()
        for unit in selection.units:
            for path in unit.files:
                self._readers.setdefault(path, []).append(unit)
            for declaration in unit.declarations:
                self._declarations.setdefault(declaration.path, set()).add(declaration)
            if any(i.family == "torch" for p in unit.files for i in native.files[p].includes):
                self._with_torch.update(unit.files)

    def text(self, path: str) -> str:
        file = self._native.files[path]
        if isinstance(file, LibraryFile) and not file.edits:
            return file.tokens.text
        printed: list[str] = []

        def masked(edit: Edit, gap: str = _GAP) -> Edit:
            printed.append(code := edit.text.rstrip("\n"))
            mask = f"{_MASK}{len(printed) - 1}{_MASK}{edit.text[len(code) :]}"
            return edit._replace(text=mask if code else gap)

        def unmasked(text: str) -> str:
            return "".join(printed[int(p)] if i % 2 else p for i, p in enumerate(text.split(_MASK)))

        edits = [*self._declaration_edits(path, masked), *map(masked, file.edits)]
        text = _tidy(_WINDOWS_ENTRY.sub(_GAP, spliced(file.tokens.text, edits)))
        own = [include.name for include in file.includes if include.path]
        names = qualified_names(Tokens(unmasked(text)))
        edits = include_edits(Tokens(text), names, own, path in self._with_torch)
        text = unmasked(_tidy(spliced(text, [masked(edit, _GAP + "\n") for edit in edits])))
        extensions = {unit.extension for unit in self._readers[path]}
        if len(extensions) == 1 and (renamed := self._native.renamed.get(extensions.pop())):
            text = _rename(Tokens(text), renamed)
        return lay_out(text, file.tokens.text)

    def _declaration_edits(self, path: str, masked: Callable[[Edit], Edit]) -> Iterable[Edit]:
        file = self._native.files[path]
        source = file.tokens.text
        for declaration in sorted(self._declarations.get(path, ()), key=lambda d: d.start):
            start, end = declaration.start, declaration.end
            if declaration in self._selection.removed:
                texts = [
                    print_forwarder(forwarder, functools.partial(spliced, source, file.edits))
                    for forwarder in self._selection.forwarders
                    if forwarder.path == path and start <= forwarder.offset < end
                ]
                edit = masked(Edit(start, end, "\n\n".join(texts)))
                yield edit._replace(text=edit.text + _unbalanced(source[start:end]))
                continue
            if declaration in self._native.hidden:
                yield Edit(start, start, "namespace {  // another extension uses this name too\n")
                line = _REST_OF_LINE.match(source, end)
                end = line.end() if line else end
                yield Edit(end, end, "\n}  // namespace" + "\n" * (line is None))
            for key, first, last in declaration.bodies:
                if (problems := self._native.blocked.get(key)) is None:
                    continue
                name = key.partition(" ")[0].rpartition(":")[2]
                is_reached = key in self._selection.reached
                if is_reached and key in self._native.writable:
                    body = body_to_write(name, source[first:last], problems)
                    yield masked(Edit(first, last, body))
                    self.stubs[key, path] = name, declaration.location
                    continue
                on_device = bool(ON_DEVICE.search(source, start, first))
                yield Edit(first, last, failing_body(name, on_device))
                if is_reached:
                    self.diagnostics += problems
                    self.diagnostics.append(diagnose("P221", declaration.location, name=name))


def _unbalanced(removed: str) -> str:
    """The ``#if`` lines of removed text, if it shares a conditional with the text around it."""
    lines = list(_CONDITIONAL.finditer(removed))
    depth, is_whole = 0, True
    for line in lines:
        is_whole &= depth > 0 or line[1] == "if"
        depth += (line[1] == "if") - (line[1] == "endif")
    return "" if is_whole and depth == 0 else "\n" + "".join(line[0] for line in lines)


def _tidy(text: str) -> str:
    """Closes the gaps, with the blocks and lines that they leave empty."""
    count = text.count(_GAP)
    while count:
        text, count = _EMPTIED.subn(_GAP, text)
    if _GAP not in text:
        return text

    def close(run: re.Match[str]) -> str:
        at_edge = run.start() == 0 or run.end() == len(text)
        return "\n" if not at_edge and re.search(r"(?m)^[ \t]*\n", run[0]) else ""

    lines = rf"(?m)^(?:[ \t]*\n)*(?:[ \t]*{_GAP}[ \t{_GAP}]*(?:\n|\Z)(?:[ \t]*\n)*)+"
    return re.sub(lines, close, text).replace(_GAP, "")


def _rename(tokens: Tokens, renamed: Mapping[str, str]) -> str:
    """Members keep their names, as do the libraries' own."""
    edits = []
    for index, token in enumerate(tokens.items):
        if token.text in renamed:
            scope = tokens[tokens.name_start(index)].text
            is_include = token.directive >= 0 and tokens[token.directive + 1].text == "include"
            is_foreign = scope != token.text and scope in ("std", "port", "paddle", "phi", "thrust")
            if not (is_include or is_foreign or tokens[index - 1].text in (".", "->")):
                edits.append(Edit(token.start, token.end, renamed[token.text]))
    return spliced(tokens.text, edits)
