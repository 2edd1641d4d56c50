"""Finds the extensions in a source folder and how each is compiled, without running anything."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError, describe
from porter.model.source import Extension, Generated, Project, Variant
from porter.read.limits import MAX_PARENT_FOLDERS, MAX_SOURCES
from porter.read.project import cmake, hub
from porter.read.project.bare import bare_recipes, completed
from porter.read.project.config import configured_recipes, read_config
from porter.read.project.environment import expected_settings
from porter.read.project.search import Search, as_identifier, mentions
from porter.read.project.setup.recipes import Recipe
from porter.read.project.setup.scripts import is_named
from porter.read.python.roles import defines_function, is_skipped, is_training_program
from porter.read.python.source import Source, read_module
from porter.read.tree import HEADERS, UNITS, list_files, relative

_LOADS = r"""cpp_extension|\.(cpp|cu)['"]"""


def read_project(src: Path, only: Collection[str] = ()) -> Project:
    """Looks in ``porter.toml``, then the build files, then JIT ``load`` calls, then the bare files.

    If all of ``only`` are names of extensions, the others are left out.
    """
    if not os.path.isdir(src):
        problem = "is not a folder" if os.path.exists(src) else "does not exist"
        raise PorterError(f"{src} {problem}.", "Name the folder that holds the extension.")
    root = Path(src).resolve()
    config = read_config(root)
    files = list_files(root) if only or not config.get("extension") else []
    search = _search(root, config, files, only, ())
    names = {*search.declared, *(recipe.name for recipe, _ in search.found)}
    _refuse_misspellings(only, names, files)
    if only and all(any(is_named(name, [each]) for name in names) for each in only):
        definition = rf"(?m)^(def|class) ({'|'.join(map(re.escape, only))})\b"
        if not any(path.suffix == ".py" and mentions(path, definition) for path in files):
            search = _search(root, config, files, only, only)
    has_failed = any(each.severity == "error" for each in search.diagnostics)
    if not search.found and (has_failed or not any(map(_has_python_work, _modules(root, files)))):
        reasons = "".join(f"\n{describe(diagnostic)}" for diagnostic in search.diagnostics)
        raise PorterError(
            f"{src} holds no PyTorch extension that porter can read.{reasons}",
            ""
            if reasons
            else "It looks for setup.py, build.toml, CMakeLists.txt, cpp_extension.load, C++ files "
            "with PYBIND11_MODULE or TORCH_LIBRARY, and subclasses of torch.autograd.Function.",
        )
    return _project(search, config)


def _refuse_misspellings(only: Collection[str], names: set[str], files: list[Path]) -> None:
    """Spares the long reading of every extension, where one of them was evidently meant."""
    known = {word for name in names for word in (name, name.rpartition(".")[2])}
    code = [path for path in files if path.suffix in (".py", *UNITS, *HEADERS)]
    for name in sorted({*only} - known) if len(names) > 1 else ():
        similar = get_close_matches(name, known, 3, 0.85)
        if similar and not any(mentions(path, re.escape(name)) for path in code):
            hint = f"Similar names: {', '.join(similar)}."
            raise PorterError(f"No extension or operator is called {name!r}.", hint)


def _search(
    root: Path,
    config: Mapping[str, Any],
    files: list[Path],
    asked: Collection[str],
    only: Collection[str],
) -> Search:
    search = Search(root, dict(config.get("environment", {})), asked, only)
    for row in config.get("extension", []):
        search.add(*configured_recipes(root, row))
    if not config.get("extension"):
        _discover(search, files)
    return search


def _project(search: Search, config: Mapping[str, Any]) -> Project:
    root = search.root
    recipes = [recipe for pair in search.found for recipe in pair if recipe]
    if len({source for recipe in recipes for source in recipe.sources}) > MAX_SOURCES:
        raise PorterError(f"{root} has more than {MAX_SOURCES:,} sources.", "Convert it in parts.")
    folders = [root]
    for recipe in recipes:
        if recipe.is_jit and recipe.name == _top_name(recipe.place[0]):
            recipe.name = f"_built.{recipe.name}"  # ``load`` does not import it by its name
        recipe.include_dirs = search.include_dirs(recipe)
        folders += [path.parent for path in (recipe.place[0], *recipe.sources)]
        folders += recipe.include_dirs
    base = Path(os.path.commonpath(folders))

    def extension(build: Recipe, cpu: Recipe | None) -> Extension:
        variants = _variant(build, base), _variant(cpu, base) if cpu else None
        return Extension(build.name, *variants, build.is_jit, search.locate(build.place))

    ported = {recipe.name for recipe in recipes}
    return Project(
        root,
        base,
        as_identifier(config.get("name") or search.distribution or root.name),
        tuple(extension(*pair) for pair in sorted(search.found, key=lambda pair: pair[0].name)),
        config,
        tuple(dict.fromkeys(search.diagnostics)),
        search.versions,
        generated={
            str(path): Generated(text.content, tuple(map(search.locate, text.places)))
            for recipe in reversed(recipes)
            for path, text in recipe.generated.items()
        },
        environment=search.environment,
        pinned={recipe.name: recipe.pinned for recipe, _ in search.found if recipe.pinned},
        arguments={r.name: r.given for r, _ in search.found if r.given and r.is_jit},
        left_out=tuple(extension(r, None) for n, r in search.others.items() if n not in ported),
    )


def _top_name(module: Path) -> str:
    """The top-level package that a module is in, or else its own name."""
    packages = list(takewhile(lambda folder: (folder / "__init__.py").is_file(), module.parents))
    return packages[-1].name if packages else module.stem


def _discover(search: Search, files: list[Path]) -> None:
    root = search.root
    scripts = [path for path in files if path.name == "setup.py"]
    for path in scripts:
        if path.parent == root or mentions(path, "torch"):
            search.read(path)
    if root / "setup.py" not in scripts or not search.found:
        _read_outer_scripts(search)
    for path in files:
        is_hub = path.name == hub.FILE_NAME and mentions(path, "torch")
        if is_hub and (found := hub.hub_recipes(path)):
            search.add(*found[:2])
            if found[2]:
                search.report("P115", (path, 0), backends=", ".join(found[2]))
    _read_loaders(search, files)
    if search.found:
        return
    if all(item.code != "P106" for item in search.diagnostics):
        _read_bare(search, files)
    if not search.found and not search.diagnostics:
        modules = list(_modules(root, files))
        search.asked = {*search.asked, *(word for m in modules for word in m.imported_words)}
        search.is_used = lambda recipe: any(_uses(module, recipe) for module in modules)
        _read_outer_scripts(search)


def _read_outer_scripts(search: Search) -> None:
    for folder in _outer_folders(search.root):
        try:
            if os.path.isfile(folder / "setup.py"):
                search.read(folder / "setup.py")
        except PorterError:  # it may belong to an unrelated project
            continue


def _outer_folders(root: Path) -> Iterator[Path]:
    """The folders above ``root``, nearest first, up to the top of its repository."""
    for inner, folder in pairwise([root, *root.parents[:MAX_PARENT_FOLDERS]]):
        if os.path.exists(inner / ".git"):
            break
        yield folder


def _read_loaders(search: Search, files: list[Path]) -> None:
    """A training program that loads an extension for itself counts only where no module does."""
    root = search.root
    loaders = [
        path
        for path in files
        if path.suffix == ".py"
        and path.name != "setup.py"
        and not any(re.match(r"tests?\b|test_", part) for part in path.relative_to(root).parts)
        and mentions(path, _LOADS)
    ]
    programs = [p for p in loaders if (source := read_module(p)) and is_training_program(source)]
    for group in ([path for path in loaders if path not in programs], programs):
        for path in group:
            inner = [folder for folder in path.parents[1:] if folder.is_relative_to(root)]
            try:
                _read_loader(search, path, files, [*inner, *_outer_folders(root)])
            except PorterError:
                if not search.found and mentions(path, "cpp_extension"):
                    raise
        names = [recipe.name for recipe, _ in search.found if recipe.is_jit]
        unmet = "|".join(re.escape(name) for name in search.asked if name not in names)
        if names and not any(unmet and mentions(p, f"""['"]({unmet})['"]""") for p in programs):
            break


def _read_loader(search: Search, path: Path, files: list[Path], folders: list[Path]) -> None:
    settings = expected_settings(path, files) if mentions(path, "cpp_extension") else {}
    settings = {name: found for name, found in settings.items() if name not in search.environment}
    search.environment |= {name: value for name, (value, _) in settings.items()}
    if not search.read(path, folders):
        search.environment = {k: v for k, v in search.environment.items() if k not in settings}
    elif settings:
        listed = ", ".join(f'{name}="{value}"' for name, (value, _) in sorted(settings.items()))
        scripts = sorted({relative(script, search.root) for _, script in settings.values()})
        search.report("P116", (path, 0), settings=listed, scripts=" and ".join(scripts))


def _read_bare(search: Search, files: list[Path]) -> None:
    root, name = search.root, as_identifier(search.root.name)
    lists = sorted((p for p in files if p.name == cmake.FILE_NAME), key=lambda p: len(p.parts))
    targets = completed(root, files, cmake.cmake_recipes(lists[0]), name) if lists else []
    is_known = bool(targets) and all(r.has(source) for r in targets for source in r.sources)
    recipes = targets if is_known else bare_recipes(root, files, name)
    if recipes:  # these stand in for what the scripts would not tell
        search.diagnostics = [item for item in search.diagnostics if item.code != "P105"]
    for recipe in recipes:
        if not search.only or is_named(recipe.name, search.only):
            code = "P117" if is_known else "P111"
            search.report(code, recipe.place, name=recipe.name, count=len(recipe.sources))
        search.add(recipe, None)


def _modules(root: Path, files: list[Path]) -> Iterator[Source]:
    for path in files:
        is_module = path.suffix == ".py" and not is_skipped(path.relative_to(root))
        if is_module and (source := read_module(path)):
            yield source


def _has_python_work(module: Source) -> bool:
    return defines_function(module) or "triton" in module.packages


def _uses(module: Source, recipe: Recipe) -> bool:
    """Whether a module imports an extension, or calls the operators that it registers."""
    if recipe.name.rpartition(".")[2] in module.imported_words:
        return True
    spaces = "|".join(sorted(module.attributes.get("torch.ops", set()) - {"load_library"}))
    block = rf'TORCH_LIBRARY\w*\(\s*({spaces})\s*,|"({spaces})::'
    return bool(spaces) and any(mentions(source, block) for source in recipe.sources)


def _variant(recipe: Recipe, base: Path) -> Variant:
    def moved(flag: str) -> str:
        path = Path(flag.removeprefix("-L"))
        return flag.replace(str(path), relative(path, base)) if path.is_relative_to(base) else flag

    return Variant(
        tuple(relative(path, base) for path in recipe.sources),
        tuple(relative(path, base) for path in recipe.include_dirs),
        tuple(dict.fromkeys(recipe.defines)),
        tuple(recipe.host_flags),
        tuple(recipe.nvcc_flags),
        tuple(dict.fromkeys(map(moved, recipe.link_flags))),
    )
