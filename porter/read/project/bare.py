"""Works out the extensions of a folder that has no usable build script."""

from __future__ import annotations

import ast
import os
import re
from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from porter.diagnostics import PorterError
from porter.read.project.setup.modules import parse_script
from porter.read.project.setup.recipes import Recipe
from porter.read.text import read_source
from porter.read.tree import HEADERS, UNITS

REGISTRATION = re.compile(r"\b(PYBIND11_MODULE|TORCH_LIBRARY\w*|RegisterOperators)\b")
_MODULE = re.compile(r"\bPYBIND11_MODULE\s*\(\s*(\w+)")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_CUDA_SWITCH = re.compile(r"#[ \t]*if.*?\b(\w*(?:WITH|USE)_(?:CUDA|GPU))\b")


def read_code(path: Path) -> str:
    """A C++ file's text without its comments."""
    return _COMMENT.sub(lambda match: match[1] or " ", read_source(path))


def bare_recipes(root: Path, files: list[Path], default_name: str) -> list[Recipe]:
    """One recipe for each pybind module, or a single one for operators registered with torch."""
    code = {path: read_code(path) for path in files if path.suffix in UNITS + HEADERS}
    included = {Path(name).name for text in code.values() for name in _INCLUDE.findall(text)}
    units: dict[Path, Path] = {}
    for path in sorted(code, key=Path.is_symlink):
        is_program = re.search(r"\bint\s+main\s*\(", code[path])
        if path.suffix in UNITS and path.name not in included and not is_program:
            units.setdefault(path.resolve(), path)
    sources = sorted(units.values())
    mains = [path for path in sources if _MODULE.search(code[path])]
    mains = mains or [path for path in sources if REGISTRATION.search(code[path])][:1]
    recipes = []
    for main in mains:
        own = [path for path in sources if main == max(mains, key=lambda m: _kinship(m, path))]
        fallback = f"{default_name}_ext" if len(mains) == 1 else f"{main.stem}_ext"
        name = _module_name(code[main], files, fallback)
        recipe = Recipe(name, (main, 0), own, _include_dirs(root, code))
        if recipe.needs_cuda:
            recipe.defines = sorted({x for t in code.values() for x in _CUDA_SWITCH.findall(t)})
        recipes.append(recipe)
    return recipes


def completed(root: Path, files: list[Path], targets: list[Recipe], name: str) -> list[Recipe]:
    """CMake's libraries that bind functions, with the names and folders that the code shows."""
    code = {path: read_code(path) for path in files if path.suffix in UNITS + HEADERS}
    mains = {
        target.name: found
        for target in targets
        if (found := [path for path in target.sources if REGISTRATION.search(code.get(path, ""))])
    }
    recipes = [target for target in targets if target.name in mains]
    for recipe in recipes:
        main = code[mains[recipe.name][0]]
        is_free = len(recipes) == 1 and not ("TORCH_EXTENSION_NAME" in main and "LIBRARY" in main)
        recipe.name = _module_name(main, files, f"{name}_ext" if is_free else recipe.name)
        recipe.include_dirs += _include_dirs(root, code)
    return recipes


def _kinship(main: Path, source: Path) -> tuple[int, int]:
    folders = os.path.commonpath([main.parent, source.parent])
    return len(folders), len(os.path.commonprefix([main.name, source.name]))


def _include_dirs(root: Path, code: dict[Path, str]) -> list[Path]:
    by_name: dict[str, list[Path]] = {}
    for path in code:
        by_name.setdefault(path.name, []).append(path)
    folders = set()
    for path, text in code.items():
        for name in _INCLUDE.findall(text):
            if not os.path.exists(path.parent / name):
                matches = [p for p in by_name.get(Path(name).name, []) if p.match(name)]
                folders |= {match.parents[len(Path(name).parts) - 1] for match in matches[:1]}
    return sorted(folder for folder in folders if folder.is_relative_to(root.parent))


def _module_name(code: str, files: Iterable[Path], fallback: str) -> str:
    """The name in ``PYBIND11_MODULE``, or else the import that Python calls the bindings on."""
    module = _MODULE.search(code)
    if module and module[1] != "TORCH_EXTENSION_NAME":
        return module[1]
    bound = set(re.findall(r'\bdef\s*\(\s*"(\w+)"', code))
    python = [path for path in files if path.suffix == ".py"]
    local = {path.stem for path in python} | {path.parent.name for path in python}
    votes: Counter[str] = Counter()
    for path in python:
        try:
            nodes = list(ast.walk(parse_script(path)))
        except PorterError:
            continue
        packages = takewhile(lambda folder: (folder / "__init__.py").exists(), path.parents)
        package = [folder.name for folder in packages][::-1]
        imports: dict[str, str] = {}
        for node in nodes:
            if isinstance(node, ast.Import):
                imports |= {alias.asname or alias.name: alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                prefix = package[: len(package) + 1 - node.level] if node.level else []
                prefix += [node.module] if node.module else []
                for alias in node.names:
                    imports[alias.asname or alias.name] = ".".join([*prefix, alias.name])
                    if alias.name in bound:
                        votes[".".join(prefix)] += 1
        for node in nodes:
            if isinstance(node, ast.Attribute) and node.attr in bound:
                votes[imports.get(ast.unparse(node.value), "")] += 1
    for name, _ in votes.most_common():
        if name and name.rpartition(".")[2] not in local and name.split(".")[0] != "torch":
            return name
    return fallback
