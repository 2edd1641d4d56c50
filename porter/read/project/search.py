"""Collects the extensions that a project's build files declare, each once."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from porter.diagnostics import Diagnostic, Location, PorterError, diagnose, tomllib
from porter.model.names import canonical_name
from porter.read.project.bare import REGISTRATION, read_code
from porter.read.project.setup.modules import parse_script
from porter.read.project.setup.objects import Place
from porter.read.project.setup.recipes import Recipe
from porter.read.project.setup.scripts import is_named, read_script
from porter.read.python.layout import identifier
from porter.read.python.source import strings
from porter.read.text import read_source
from porter.read.tree import HEADERS, UNITS, list_files, relative

_DEVICE_SUFFIX = re.compile(r"_?(cpu|cuda|gpu)$", re.IGNORECASE)
_GENERIC_FOLDERS = ("csrc", "src", "cuda", "cpp")
_OUTSIDE_LEVELS = 3  # how far above its script an include folder still belongs to the project


@dataclass
class Search:
    root: Path
    environment: dict[str, str]
    asked: Collection[str] = ()  # names that may be those of extensions
    only: Collection[str] = ()  # if any, the other extensions are passed over
    is_used: Callable[[Recipe], bool] = lambda _: False  # of those that lie outside the root
    declared: set[str] = field(default_factory=set)  # also those that cannot be read
    others: dict[str, Recipe] = field(default_factory=dict)  # that were passed over
    found: list[tuple[Recipe, Recipe | None]] = field(default_factory=list)  # CUDA, CPU
    diagnostics: list[Diagnostic] = field(default_factory=list)
    distribution: str = ""
    versions: dict[str, str] = field(default_factory=dict)

    def locate(self, place: Place) -> Location:
        return Location(relative(place[0], self.root), place[1])

    def report(self, code: str, place: Place, **fields: object) -> None:
        self.diagnostics.append(diagnose(code, self.locate(place), **fields))

    def read(self, path: Path, folders: Sequence[Path] = ()) -> bool:
        """Whether the script declares one of the extensions found."""
        script = read_script(path, folders, self.environment, self.asked)
        if script.over_limit:
            self.report("P101", (path, 0))
        before = len(self.found)
        without_cuda = {r.name: r for r in script.without_cuda if not r.needs_cuda}
        declared = list(filter(_is_extension, script.with_cuda))
        for recipe in sorted(declared, key=lambda recipe: not recipe.needs_cuda):
            if recipe.kind == "load" and len(declared) == 1:
                self._find_by_name(recipe, path)
            if self._concerns_us(recipe):
                self.add(recipe, without_cuda.get(recipe.name))
            else:
                self.others.setdefault(recipe.name, recipe)
        if len(self.found) == before:
            return any(r.name == known.name for r in script.with_cuda for known, _ in self.found)
        distribution, version = _metadata(path.with_name("pyproject.toml"))
        if distribution := script.distribution or distribution:
            self.versions[canonical_name(distribution)] = script.version or version or "0"
        names = {recipe.name for recipe, _ in self.found}
        for place, (value, changed) in script.guesses.items():
            if changed & names or not (self.only or self.others):
                self.report("P102", place, value=str(value).lower())
        for name, setting in script.switches.items():
            self.report("P103", (path, 0), name=name, value=setting)
        for library, (name, setting) in script.spared.items():
            self.report("P113", (path, 0), library=library, name=name, value=setting)
        if path.parent == self.root or self.root.name in _GENERIC_FOLDERS:
            self.distribution = self.distribution or script.distribution
        return True

    def _find_by_name(self, recipe: Recipe, module: Path) -> None:
        """Where a module's paths lead nowhere, the file names in it may still tell its sources."""
        if recipe.sources and "sources" not in recipe.unknown and not _missing(recipe):
            return
        words = [Path(word) for word in strings(parse_script(module))]
        names = [path.name for path in (*recipe.sources, *words) if path.suffix in UNITS]
        files = list_files(self.root) if names and recipe.name else []
        found = []
        for name in dict.fromkeys(names):
            matches = [path for path in files if path.name == name]
            matches = [path for path in matches if path.is_relative_to(module.parent)] or matches
            if len(matches) != 1:
                return
            found += matches
        if found:
            recipe.sources = found
            recipe.unknown = [argument for argument in recipe.unknown if argument != "sources"]
            self.report(
                "P121", (module, 0), name=recipe.name, files=", ".join(p.name for p in found)
            )

    def _concerns_us(self, recipe: Recipe) -> bool:
        ours = recipe.place[0].is_relative_to(self.root)
        inside = any(source.is_relative_to(self.root) for source in recipe.sources)
        return ours or inside or self.is_used(recipe)

    def add(self, recipe: Recipe, cpu: Recipe | None) -> None:
        if self._merge(recipe):
            return
        if self.only and not is_named(recipe.name, self.only):
            self.others.setdefault(recipe.name, recipe)
            return
        self.declared.add(recipe.name)
        if not self._usable(recipe):
            return
        for argument in dict.fromkeys(recipe.unknown):
            self.report("P107", recipe.place, name=recipe.name, argument=argument)
        if recipe.ignored:
            flags = " ".join(dict.fromkeys(recipe.ignored))
            self.report("P108", recipe.place, name=recipe.name, flags=flags)
        for flag in recipe.link_flags:
            if (path := Path(flag.removeprefix("-L"))).is_relative_to(recipe.place[0].parent):
                self.report("P114", recipe.place, name=recipe.name, path=relative(path, self.root))
        if cpu and not (not _missing(cpu) and _stands_alone(cpu, recipe)):
            cpu = None
        self.found.append((recipe, cpu or (None if recipe.needs_cuda else recipe)))

    def _merge(self, recipe: Recipe) -> bool:
        """Whether this is a known extension again: its JIT fallback, or its twin for the CPU."""
        sources = set(recipe.sources)
        for index, (other, _) in enumerate(self.found):
            within = bool(sources) and sources <= set(other.sources)
            texts = [[text.content for text in r.generated.values()] for r in (recipe, other)]
            within &= not all(texts) or set(texts[0]) <= set(texts[1])
            if recipe.is_jit and other.is_jit and recipe.needs_cuda == other.needs_cuda:
                within &= recipe.macros == other.macros
            stems = {_DEVICE_SUFFIX.sub("", name) for name in (recipe.name, other.name)}
            if within and len(stems) == 1 and other.needs_cuda and not recipe.needs_cuda:
                self.found[index] = (other, recipe if _stands_alone(recipe, other) else None)
                return True
            if within and recipe.generated:
                return recipe.name == other.name
            if within and (recipe.place[0] != other.place[0] or recipe.name == other.name):
                return True
            if recipe.name == other.name:
                self.report("P110", recipe.place, name=recipe.name)
                return True
        return False

    def _usable(self, recipe: Recipe) -> bool:
        recipe.sources = [path for path in recipe.sources if path.suffix not in HEADERS]
        missing = [relative(path, self.root) for path in _missing(recipe)]
        if recipe.kind == "load_inline" and not (recipe.name and recipe.sources):
            self.report("P104", recipe.place)
        elif not recipe.name or not recipe.sources or "sources" in recipe.unknown:
            self.report("P105", recipe.place)
        elif missing:
            self.report("P106", recipe.place, name=recipe.name, files=", ".join(missing))
        else:
            parts = re.findall(r"[^./]+", recipe.name) or [""]
            recipe.name = ".".join(map(as_identifier, parts))
            return True
        return False

    def include_dirs(self, recipe: Recipe) -> list[Path]:
        """Those that are part of the project, as opposed to this machine's."""
        kept = []
        for folder in dict.fromkeys(recipe.include_dirs):
            shared = Path(os.path.commonpath([folder, recipe.place[0].parent]))
            near = shared in recipe.place[0].parents[: _OUTSIDE_LEVELS + 1]
            if not near or shared == shared.parent:
                self.report("P109", recipe.place, name=recipe.name, folder=folder.name)
            elif os.path.isdir(folder):
                kept.append(folder)
        return kept


def mentions(path: Path, pattern: str) -> bool:
    try:
        return bool(re.search(pattern, read_source(path)))
    except PorterError:
        return False


def _stands_alone(cpu: Recipe, build: Recipe) -> bool:
    """Whether the build without CUDA can link. Many scripts offer one that cannot.

    It can if it has a source of its own, if the sources that it lacks register themselves, or if
    the code tests a macro that tells the two builds apart.
    """
    lacking = [path for path in build.sources if path not in cpu.sources]
    if not lacking or not set(cpu.sources) <= set(build.sources) or cpu.generated:
        return True
    if any(REGISTRATION.search(read_code(path)) for path in lacking):
        return True
    macros = [
        re.escape(define.partition("=")[0]) for define in set(build.defines) ^ set(cpu.defines)
    ]
    folders = {path.parent for path in cpu.sources} | set(cpu.include_dirs)
    headers = [path for folder in folders for path in folder.glob("*") if path.suffix in HEADERS]
    return any(mentions(path, macro) for path in cpu.sources + headers for macro in macros)


def _metadata(pyproject: Path) -> tuple[str, str]:
    """The distribution's name and version, where the file has them."""
    try:
        table = tomllib.loads(read_source(pyproject))["project"]
        return str(table["name"]), str(table.get("version", ""))
    except (PorterError, ValueError, RecursionError, KeyError, TypeError):
        return "", ""


def _is_extension(recipe: Recipe) -> bool:
    if recipe.kind == "Extension":  # setuptools' own class also builds Cython and plain C
        code = [read_code(path) for path in recipe.sources if path not in _missing(recipe)]
        return any(re.search("torch/|ATen/", text) for text in code)
    is_helper = recipe.is_jit and not recipe.name and not recipe.sources  # its callers name them
    return not is_helper


def _missing(recipe: Recipe) -> list[Path]:
    return [path for path in recipe.sources if path.suffix not in UNITS or not recipe.has(path)]


def as_identifier(text: str) -> str:
    return identifier(text) if re.search("[A-Za-z0-9]", text) else "extension"
