"""Finds the extensions in a source folder and how each is compiled, without running anything."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from porter.diagnostics import Diagnostic, Location, PorterError, describe, diagnose
from porter.model.names import canonical_name
from porter.model.source import Extension, Project, Variant
from porter.read.limits import MAX_PARENT_FOLDERS, MAX_SOURCES
from porter.read.project.bare import REGISTRATION, bare_recipes, read_code
from porter.read.project.config import configured_recipes, read_config
from porter.read.project.setup.interpreter import Place
from porter.read.project.setup.recipes import Recipe, read_script
from porter.read.python.layout import identifier
from porter.read.text import read_source
from porter.read.tree import HEADERS, UNITS, list_files, relative

_DEVICE_SUFFIX = re.compile(r"_?(cpu|cuda|gpu)$", re.IGNORECASE)
_GENERIC_FOLDERS = ("csrc", "src", "cuda", "cpp")
_OUTSIDE_LEVELS = 3  # how far above its script an include folder still belongs to the project


@dataclass
class _Search:
    root: Path
    found: list[tuple[Recipe, Recipe | None]] = field(default_factory=list)  # CUDA, CPU
    diagnostics: list[Diagnostic] = field(default_factory=list)
    distribution: str = ""
    versions: dict[str, str] = field(default_factory=dict)

    def locate(self, place: Place) -> Location:
        return Location(relative(place[0], self.root), place[1])

    def report(self, code: str, place: Place, **fields: object) -> None:
        self.diagnostics.append(diagnose(code, self.locate(place), **fields))

    def read(self, path: Path) -> None:
        script = read_script(path)
        if script.over_limit:
            self.report("P101", (path, 0))
        before = len(self.found)
        without_cuda = {r.name: r for r in script.without_cuda if not r.needs_cuda}
        for recipe in sorted(script.with_cuda, key=lambda recipe: not recipe.needs_cuda):
            if self._concerns_us(recipe):
                self.add(recipe, without_cuda.get(recipe.name))
        if len(self.found) == before:
            return
        if script.distribution and script.version:
            self.versions[canonical_name(script.distribution)] = script.version
        for place, value in script.guesses.items():
            self.report("P102", place, value=str(value).lower())
        for name, setting in script.switches.items():
            self.report("P103", (path, 0), name=name, value=setting)
        if path.parent == self.root or self.root.name in _GENERIC_FOLDERS:
            self.distribution = self.distribution or script.distribution

    def _concerns_us(self, recipe: Recipe) -> bool:
        if recipe.kind == "Extension":  # setuptools' own class also builds Cython and plain C
            code = [read_code(path) for path in recipe.sources if _is_unit(path)]
            if not any(re.search("torch/|ATen/", text) for text in code):
                return False
        if recipe.kind == "load" and not recipe.name and not recipe.sources:
            return False  # a helper that loads whatever its callers name
        ours = recipe.place[0].is_relative_to(self.root)
        return ours or any(source.is_relative_to(self.root) for source in recipe.sources)

    def add(self, recipe: Recipe, cpu: Recipe | None) -> None:
        if self._merge(recipe) or not self._usable(recipe):
            return
        for argument in dict.fromkeys(recipe.unknown):
            self.report("P107", recipe.place, name=recipe.name, argument=argument)
        if recipe.ignored:
            flags = " ".join(dict.fromkeys(recipe.ignored))
            self.report("P108", recipe.place, name=recipe.name, flags=flags)
        if cpu and not (all(map(_is_unit, cpu.sources)) and _stands_alone(cpu, recipe)):
            cpu = None
        self.found.append((recipe, cpu or (None if recipe.needs_cuda else recipe)))

    def _merge(self, recipe: Recipe) -> bool:
        """Whether this is a known extension again: its JIT fallback, or its twin for the CPU."""
        sources = set(recipe.sources)
        for index, (other, _) in enumerate(self.found):
            within = bool(sources) and sources <= set(other.sources)
            stems = {_DEVICE_SUFFIX.sub("", name) for name in (recipe.name, other.name)}
            if within and len(stems) == 1 and other.needs_cuda and not recipe.needs_cuda:
                self.found[index] = (other, recipe if _stands_alone(recipe, other) else None)
                return True
            if within and (recipe.place[0] != other.place[0] or recipe.name == other.name):
                return True
            if recipe.name == other.name:
                self.report("P110", recipe.place, name=recipe.name)
                return True
        return False

    def _usable(self, recipe: Recipe) -> bool:
        recipe.sources = [path for path in recipe.sources if path.suffix not in HEADERS]
        missing = [relative(path, self.root) for path in recipe.sources if not _is_unit(path)]
        if recipe.kind == "load_inline":
            self.report("P104", recipe.place)
        elif not recipe.name or not recipe.sources or "sources" in recipe.unknown:
            self.report("P105", recipe.place)
        elif missing:
            self.report("P106", recipe.place, name=recipe.name, files=", ".join(missing))
        else:
            parts = re.findall(r"[^./]+", recipe.name) or [""]
            recipe.name = ".".join(map(_identifier, parts))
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


def read_project(src: Path) -> Project:
    """Looks in ``porter.toml``, then ``setup.py``, then JIT ``load`` calls, then the bare files."""
    if not os.path.isdir(src):
        problem = "is not a folder" if os.path.exists(src) else "does not exist"
        raise PorterError(f"{src} {problem}.", "Name the folder that holds the extension.")
    root = Path(src).resolve()
    config = read_config(root)
    search = _Search(root)
    for row in config.get("extension", []):
        search.add(*configured_recipes(root, row))
    if not config.get("extension"):
        _discover(search, list_files(root))
    if not search.found:
        reasons = "".join(f"\n{describe(diagnostic)}" for diagnostic in search.diagnostics)
        raise PorterError(
            f"{src} holds no PyTorch extension that porter can read.{reasons}",
            ""
            if reasons
            else "It looks for setup.py, cpp_extension.load, and C++ files with PYBIND11_MODULE, "
            "TORCH_LIBRARY or RegisterOperators.",
        )
    recipes = [recipe for pair in search.found for recipe in pair if recipe]
    if len({source for recipe in recipes for source in recipe.sources}) > MAX_SOURCES:
        raise PorterError(f"{src} has more than {MAX_SOURCES:,} sources.", "Convert it in parts.")
    folders = [root]
    for recipe in recipes:
        recipe.include_dirs = search.include_dirs(recipe)
        folders += [path.parent for path in (recipe.place[0], *recipe.sources)]
        folders += recipe.include_dirs
    base = Path(os.path.commonpath(folders))
    extensions = tuple(
        Extension(
            build.name,
            _variant(build, base),
            _variant(cpu, base) if cpu else None,
            build.kind == "load",
            search.locate(build.place),
        )
        for build, cpu in sorted(search.found, key=lambda pair: pair[0].name)
    )
    name = _identifier(config.get("name") or search.distribution or root.name)
    diagnostics = tuple(dict.fromkeys(search.diagnostics))
    return Project(root, base, name, extensions, config, diagnostics, search.versions)


def _discover(search: _Search, files: list[Path]) -> None:
    root = search.root
    scripts = [path for path in files if path.name == "setup.py"]
    for path in scripts:
        if path.parent == root or _mentions(path, "torch"):
            search.read(path)
    if root / "setup.py" not in scripts or not search.found:
        for path in _outer_scripts(root):
            try:
                search.read(path)
            except PorterError:  # it may belong to an unrelated project
                continue
    for path in files:
        is_test = any(re.match(r"tests?\b|test_", part) for part in path.relative_to(root).parts)
        is_module = path.suffix == ".py" and path not in scripts and not is_test
        if is_module and _mentions(path, r"""cpp_extension|\.(cpp|cu)['"]"""):
            try:
                search.read(path)
            except PorterError:
                if not search.found and _mentions(path, "cpp_extension"):
                    raise
    if not search.found and all(item.code != "P106" for item in search.diagnostics):
        recipes = bare_recipes(root, files, _identifier(root.name))
        if recipes:  # these stand in for what the scripts would not tell
            search.diagnostics = [item for item in search.diagnostics if item.code != "P105"]
        for recipe in recipes:
            search.report("P111", recipe.place, name=recipe.name, count=len(recipe.sources))
            search.add(recipe, None)


def _outer_scripts(root: Path) -> list[Path]:
    """The ``setup.py`` files above ``root``, nearest first, up to the top of its repository."""
    scripts = []
    for inner, folder in pairwise([root, *root.parents[:MAX_PARENT_FOLDERS]]):
        if os.path.exists(inner / ".git"):
            break
        if os.path.isfile(folder / "setup.py"):
            scripts.append(folder / "setup.py")
    return scripts


def _mentions(path: Path, pattern: str) -> bool:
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
    if not lacking or not set(cpu.sources) <= set(build.sources):
        return True
    if any(REGISTRATION.search(read_code(path)) for path in lacking):
        return True
    macros = [
        re.escape(define.partition("=")[0]) for define in set(build.defines) ^ set(cpu.defines)
    ]
    folders = {path.parent for path in cpu.sources} | set(cpu.include_dirs)
    headers = [path for folder in folders for path in folder.glob("*") if path.suffix in HEADERS]
    return any(_mentions(path, macro) for path in cpu.sources + headers for macro in macros)


def _is_unit(path: Path) -> bool:
    return path.suffix in UNITS and os.path.isfile(path)


def _identifier(text: str) -> str:
    return identifier(text) if re.search("[A-Za-z0-9]", text) else "extension"


def _variant(recipe: Recipe, base: Path) -> Variant:
    return Variant(
        tuple(relative(path, base) for path in recipe.sources),
        tuple(relative(path, base) for path in recipe.include_dirs),
        tuple(dict.fromkeys(recipe.defines)),
        tuple(recipe.host_flags),
        tuple(recipe.nvcc_flags),
    )
