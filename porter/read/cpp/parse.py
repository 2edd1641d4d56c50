"""Parses a source with libclang, against porter's own declarations of torch and CUDA."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import weakref
from collections import deque
from collections.abc import Collection, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clang import cindex
from clang.cindex import Cursor, CursorKind, SourceLocation, SourceRange, TranslationUnit

from porter.diagnostics import PorterError
from porter.model.headers import header_family
from porter.model.source import Project, Variant
from porter.model.tokens import Tokens
from porter.read.cpp.cursors import file_of
from porter.read.cpp.foreign import Name, StandIns, opens_library, unknown_name
from porter.read.cpp.libraries import declarations_only
from porter.read.cpp.sources import Sources
from porter.resources import TEMPLATES
from porter.rules.cpp.table import CppRules

_VIRTUAL = "/porter-prelude"  # exists only in libclang's memory
RULES_HEADER = f"{_VIRTUAL}/torch.h"
BINDINGS_HEADER = f"{_VIRTUAL}/bindings.h"
_PRELUDE = ("base", "torch", "bindings", "opaque")
_KEPT_PRELUDES = 8
_KEEP_GOING = 0x200
_LANGUAGE = ("-x", "cuda", "--cuda-host-only", "-nocudainc", "-nocudalib", "-w")
_MOST_TRIES = 4
_MOST_THREADS = 6
_AHEAD = 8  # sources, each of which holds its syntax tree in memory
_NVCC = ("-D__CUDACC__", "-D__NVCC__", "-D__CUDA_ARCH__=800")  # kernels as the device sees them
_TOLERANCE = (  # what GCC or nvcc accepts and clang by default does not
    "-ferror-limit=0",
    "-fno-spell-checking",
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-return-type",
    "-Wno-non-pod-varargs",
    "-Wno-reserved-user-defined-literal",
)


class Parser:
    """Parses the sources of one project. The prelude is compiled once and kept in the cache."""

    def __init__(self, project: Project, rules: CppRules, may_write: bool = True) -> None:
        self.sources = Sources(project)
        self._texts: dict[str, str] = {}
        self._index = cindex.Index.create(excludeDecls=True)
        self._flags = [*_LANGUAGE, _standard(project), *_TOLERANCE, *_system_includes()]
        self._prelude = [
            (f"{_VIRTUAL}/all.h", "".join(f'#include "{name}.h"\n' for name in _PRELUDE)),
            (f"{_VIRTUAL}/base.h", _template("base.h")),
            (RULES_HEADER, rules.declarations().text),
            (BINDINGS_HEADER, _template("bindings.h")),
            (f"{_VIRTUAL}/opaque.h", _template("opaque.h")),
        ]
        digest = hashlib.sha256(repr((self._flags, self._prelude)).encode()).hexdigest()
        compiled = _cache_folder() / f"{digest[:24]}.pch"
        if not may_write and not _is_intact(compiled):
            self._scratch = tempfile.TemporaryDirectory()
            weakref.finalize(self, self._scratch.cleanup)
            compiled = Path(self._scratch.name, compiled.name)
        self._compiled: Path | None = compiled

    def parse_all(
        self, jobs: Sequence[tuple[str, Variant]]
    ) -> Generator[TranslationUnit, None, None]:
        """libclang works on the next few sources while the caller reads one."""
        self._precompile(rebuild=False)
        for job in jobs:  # in order, so that nothing depends on which thread comes first
            self.sources.closure(*job)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
            started = deque(pool.submit(self.parse, *job) for job in jobs[:_AHEAD])
            for job in jobs[_AHEAD:]:
                yield started.popleft().result()
                started.append(pool.submit(self.parse, *job))
            while started:
                yield started.popleft().result()

    def parse(self, source: str, variant: Variant) -> TranslationUnit:
        """Instantiating kernels takes longest, so a CUDA source is first searched without that."""
        unknown: set[Name] = set()
        passes = [_KEEP_GOING | TranslationUnit.PARSE_INCOMPLETE] * source.endswith(".cu")
        for options in (*passes, _KEEP_GOING):
            for _ in range(_MOST_TRIES):
                unit = self._parse(source, variant, unknown, options)
                if not (found := set(self._unknown_names(unit, variant)) - unknown):
                    break
                unknown |= found
        return unit

    def _unknown_names(self, unit: TranslationUnit, variant: Variant) -> Iterator[Name]:
        errors = [each for each in unit.diagnostics if each.severity >= cindex.Diagnostic.Error]
        reached = self.sources.closure(unit.spelling, variant) if errors else []
        files = [path for path in reached if path in self.sources.files]
        any_word = any(opens_library(self.sources.tokens(path).text) for path in files)
        for error in errors:
            path, offset = spelled(error.location, unit)
            if path in files:
                name = unknown_name(error.spelling, self.sources.tokens(path), offset, any_word)
                yield from filter(None, [name])

    def _text(self, path: str, unknown: StandIns) -> str:
        tokens = self.sources.tokens(path)
        is_library = path in self.sources.libraries
        if path not in self._texts:
            self._texts[path] = declarations_only(tokens.text) if is_library else _for_clang(tokens)
        if is_library:
            return self._texts[path]
        return unknown.overwrite(self._texts[path], tokens)

    def _parse(
        self, source: str, variant: Variant, unknown: Collection[Name], options: int
    ) -> TranslationUnit:
        files = [*self._prelude, (f"{_VIRTUAL}/cuda.h", _template("cuda.h"))]
        headers, stand_ins = {}, StandIns(unknown)
        for path in self.sources.closure(source, variant):
            files.append((path, self._text(path, stand_ins)))
            for include in self.sources.includes(path, variant):
                if include.family:
                    headers[f"{_VIRTUAL}/include/{include.name}"] = _stand_in(include.name)
        flags = [*self._flags, *(f"-D{define}" for define in variant.defines)]
        given = variant.nvcc_flags if source.endswith(".cu") else variant.cxx_flags
        flags += [flag for flag in given if re.fullmatch(r"-[DU]\w.*", flag)]
        flags += [f"-D__{name}__" for name in _instruction_sets(given)]
        flags += ["-Drestrict=__restrict"] * source.endswith(".c")
        flags += ["-D_OPENMP=201511"] if "-fopenmp" in given else []
        flags += [f"-I{f}" for f in (f"{_VIRTUAL}/include", *self.sources.own_folders(variant))]
        flags += [f"-isystem{folder}" for folder in filter(os.path.isabs, variant.include_dirs)]
        if source.endswith(".cu"):
            flags += [*_NVCC, "-include", f"{_VIRTUAL}/cuda.h"]
        flags += ["-include", f"{_VIRTUAL}/unknown.h"]
        files += [*headers.items(), (f"{_VIRTUAL}/unknown.h", stand_ins.declarations())]
        for rebuild in (False, True):
            if compiled := self._precompile(rebuild):
                with contextlib.suppress(cindex.TranslationUnitLoadError):
                    prelude = ["-include-pch", str(compiled), "-Xclang", "-fno-validate-pch"]
                    return self._index.parse(source, prelude + flags, files, options)
        try:
            prelude = ["-include", f"{_VIRTUAL}/all.h"]
            return self._index.parse(source, prelude + flags, files, options)
        except cindex.TranslationUnitLoadError:
            raise PorterError(
                f"libclang cannot parse {self.sources.shown(source)}.",
                "Check that the file compiles, and that it is not nested without bound.",
            ) from None

    def _precompile(self, rebuild: bool) -> Path | None:
        """The compiled prelude, or None where the cache cannot be written."""
        target = self._compiled
        if target is None or (not rebuild and _is_intact(target)):
            return target
        options = TranslationUnit.PARSE_INCOMPLETE
        flags = [*self._flags, "-Xclang", "-fpch-instantiate-templates"]
        unit = self._index.parse(f"{_VIRTUAL}/all.h", flags, self._prelude, options)
        for problem in unit.diagnostics:
            if problem.severity >= cindex.Diagnostic.Error:
                raise PorterError(
                    f"The declarations of the torch API do not parse: {problem}.",
                    "Check the [[cpp]] rows in porter.toml, and that g++ can compile C++17.",
                )
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                draft = Path(folder, "prelude.pch")
                unit.save(str(draft))
                target.with_suffix(".sum").write_text(_checksum(draft))
                os.replace(draft, target)
            _prune(target.parent)
        except (OSError, cindex.TranslationUnitSaveError):
            self._compiled = None
        return self._compiled


def _standard(project: Project) -> str:
    builds = (extension.build for extension in project.extensions)
    flags = " ".join(flag for build in builds for flag in (*build.cxx_flags, *build.nvcc_flags))
    return "-std=c++20" if re.search(r"-std[= ](c|gnu)\+\+2", flags) else "-std=c++17"


def _instruction_sets(flags: Sequence[str]) -> list[str]:
    """Those that the flags turn on. ``-march=native`` is read alike on every machine."""
    named = [m[1].upper() for flag in flags if (m := re.fullmatch(r"-m(avx\w*|fma|f16c)", flag))]
    named += ["AVX2", "FMA"] * ("-march=native" in flags)
    return sorted({*named, *["AVX"] * bool(named), *["AVX2"] * ("AVX512F" in named)})


@functools.cache
def _template(name: str) -> str:
    return (TEMPLATES / "parse" / name).read_text(encoding="utf-8")


def _for_clang(tokens: Tokens) -> str:
    """The text with one byte for each character, so that libclang's offsets are the text's."""
    text = re.sub(r"[^\x00-\x7f]", "_", tokens.text)
    if re.search(r"<\s+<\s*<|<<\s+<|>\s+>\s*>\s*\(|>>\s+>\s*\(", text):  # only nvcc takes << <
        for index, token in enumerate(tokens.items):
            if token.text == "<<<":
                closing = tokens.launch_end(index)
                for first, last in ((token, token), (tokens[closing], tokens[closing + 2])):
                    a, b = first.start, last.end
                    text = text[:a] + "".join(sorted(text[a:b], key=str.isspace)) + text[b:]
    return text


def _stand_in(header: str) -> str:
    if header_family(header) == "torch" and not re.search("cu|THC", header, re.IGNORECASE):
        return ""
    is_library = re.match(r"thrust/|cub/|curand|cooperative|mma|cuda/|ATen/cuda/cub", header)
    text = f'#include "{_VIRTUAL}/cuda.h"\n' + (_template("libraries.h") if is_library else "")
    return text + "namespace cuda::std { using namespace ::std; }\n" * header.startswith("cuda/")


def _cache_folder() -> Path:
    return Path(os.environ.get("PORTER_CACHE") or Path.home() / ".cache" / "porter") / "parse"


def _prune(folder: Path) -> None:
    """Every set of rules has a prelude of its own; only the newest are kept."""
    with contextlib.suppress(OSError):
        compiled = sorted(folder.glob("*.pch"), key=lambda path: path.stat().st_mtime)
        for path in compiled[:-_KEPT_PRELUDES]:
            path.unlink()
            path.with_suffix(".sum").unlink()


def _checksum(path: Path) -> str:
    return hashlib.sha1(path.read_bytes(), usedforsecurity=False).hexdigest()


_INTACT: set[Path] = set()


def _is_intact(compiled: Path) -> bool:
    """libclang may crash on a damaged file, so it is checked once in each process."""
    recorded = compiled.with_suffix(".sum")
    with contextlib.suppress(OSError, UnicodeError):
        if compiled not in _INTACT and recorded.read_text() == _checksum(compiled):
            _INTACT.add(compiled)
    return compiled in _INTACT


@functools.cache
def _system_includes() -> list[str]:
    """libclang's wheel has no headers, so the system compiler's are used."""
    compiler = shutil.which("g++") or shutil.which("c++")
    report = ""
    if compiler:
        command = [compiler, "-E", "-v", "-x", "c++", os.devnull]
        environment = {**os.environ, "LC_ALL": "C"}
        report = subprocess.run(command, capture_output=True, text=True, env=environment).stderr
    found = re.search(r"<\.\.\.> search starts here:\n(.*?)\nEnd of search", report, re.DOTALL)
    if not found:
        raise PorterError("Reading C++ needs the standard headers of g++.", "Install g++.")
    return [flag for line in found[1].splitlines() for flag in ("-isystem", line.strip())]


def file_name(location: SourceLocation) -> str:
    file = location.file
    return _normal(file.name) if file else ""


_normal = functools.lru_cache(4096)(os.path.normpath)


def is_prelude(cursor: Cursor) -> bool:
    """Whether porter declared it: a name of torch, pybind11 or CUDA."""
    return file_name(cursor.location).startswith(_VIRTUAL)


def is_own(cursor: Cursor) -> bool:
    """Whether the project declared it."""
    known = cursor._tu.__dict__.setdefault("own_files", {0: False})
    if (file := file_of(cursor)) not in known:
        known[file] = not cursor.location.is_in_system_header and not is_prelude(cursor)
    return bool(known[file])


def spelled(location: SourceLocation, unit: TranslationUnit) -> tuple[str, int]:
    """Where a token is written. For one in a macro's body, that is not where the macro is used."""
    token = next(unit.get_tokens(extent=SourceRange.from_locations(location, location)), None)
    return (file_name(place := token.location), place.offset) if token else ("", 0)


def descendants(cursor: Cursor, kinds: Collection[CursorKind]) -> list[Cursor]:
    """Cursors of these kinds at any depth, in source order. Much faster than recursion."""
    wanted, found = {kind.value for kind in kinds}, []

    def visit(child: Cursor, _parent: Cursor, _data: object) -> int:
        if child._kind_id in wanted:
            child._tu = cursor._tu
            found.append(child)
        return 2  # CXChildVisit_Recurse

    cindex.conf.lib.clang_visitChildren(cursor, cindex.callbacks["cursor_visit"](visit), None)
    return found
