"""Collects the original's files, as its own build would find or write them."""

from __future__ import annotations

import ast
import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from porter.build import builder
from porter.diagnostics import PorterError
from porter.model.manifest import Manifest, ModuleEntry
from porter.model.source import Project
from porter.read.cpp.sources import Sources
from porter.read.project.find import read_project
from porter.read.python.source import local_name
from porter.read.text import read_source
from porter.read.tree import HEADERS, UNITS, relative

WORKING_FOLDER = "_working_folder"  # the torch worker starts with a copy of it


def gather(port: Path, base: Path, manifest: Manifest) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The Python files by their place on ``sys.path``, and the C++ by its place below ``base``."""
    if not manifest.generated:
        return _wrappers(base, manifest, {}), _sources(base, manifest)
    project = read_project(port / manifest.source, manifest.only)
    made = {
        base / relative(path, project.base): one.text for path, one in project.generated.items()
    }
    return _wrappers(base, manifest, made), _with_generated(project)


def data_files(base: Path, manifest: Manifest) -> dict[str, bytes]:
    """The C++ files that a module may open before it calls ``load``.

    They are named from ``sys.path``, so a name may begin with ``..``.
    """
    if not any(extension.jit for extension in manifest.extensions):
        return {}
    tops: set[Path] = set()
    for module in (each for each in manifest.modules if each.path):
        path = Path(os.path.normpath(base / module.path))
        tops.update(path.parents[module.name.count(".") + (path.stem == "__init__") :][:1])
    paths = [base / name for name in manifest.sources if Path(name).suffix in UNITS + HEADERS]
    contents = {path: path.read_bytes() for path in paths if path.is_file()}
    files = {relative(path, top): text for top in sorted(tops) for path, text in contents.items()}
    for folder in [*((base / each.path).parent for each in manifest.modules if each.path), base]:
        below = (path for path in contents if path.is_relative_to(folder))
        files |= {f"{WORKING_FOLDER}/{relative(path, folder)}": contents[path] for path in below}
    return files


def _with_generated(project: Project) -> dict[str, bytes]:
    sources = Sources(project)
    return {
        relative(path, project.base): sources.tokens(path).text.encode()
        for extension in project.extensions
        for source in extension.build.sources
        for path in sources.closure(sources.absolute(source), extension.build)
    }


def _require(path: Path) -> Path:
    if not path.is_file():
        raise PorterError(
            f"The original's file {path} is missing.",
            "Put the torch sources back where the port was converted from, or convert again.",
        )
    return path


def _wrappers(base: Path, manifest: Manifest, made: Mapping[Path, str]) -> dict[str, bytes]:
    """The wrappers and their top-level packages, less the ``__init__`` files that lead to them."""
    paths, files = {}, {}
    for module in manifest.modules:
        if module.path and (path := Path(os.path.normpath(base / module.path))) not in made:
            ending = "/__init__.py" if Path(module.path).name == "__init__.py" else ".py"
            paths[name := module.name.replace(".", "/") + ending] = _require(path)
            files[name] = _without_omitted(read_source(path), module).encode()
    packages = {
        name.partition("/")[0]: path.parents[name.count("/") - 1]
        for name, path in paths.items()
        if "/" in name and name.count("/") <= len(path.parents)
    }
    outer = {f"{package}/__init__.py" for name in paths for package in Path(name).parents}
    if manifest.only:
        for name in outer & files.keys():
            files[name] = _without_other_modules(name, files)
    for package, folder in packages.items():
        for path in folder.rglob("*.py"):
            name = f"{package}/{path.relative_to(folder)}"
            if name not in files and name not in outer:
                with contextlib.suppress(PorterError):
                    files[name] = read_source(path).encode()
        for path, text in made.items():
            if path.suffix == ".py" and path.is_relative_to(folder):
                files[f"{package}/{path.relative_to(folder)}"] = text.encode()
    return files


def _without_omitted(text: str, module: ModuleEntry) -> str:
    """A module without the training code, or the rest of a large project, that was not ported."""
    if not module.omitted_lines and not module.omitted_names:
        return text
    try:
        body = ast.parse(text).body
    except SyntaxError:
        return text
    lines = text.split("\n")
    for statement in body:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        last = statement.end_lineno or first
        if sum(first <= (other.end_lineno or 0) and other.lineno <= last for other in body) > 1:
            continue  # it shares a line
        if statement.lineno in module.omitted_lines:
            lines[first - 1 : last] = [""] * (last + 1 - first)
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [
                a for a in statement.names if local_name(a) not in module.omitted_names
            ]
            kept = ast.unparse(statement) if statement.names else ""
            lines[first - 1 : last] = [kept] + [""] * (last - first)
    return "\n".join(lines)


def _without_other_modules(name: str, wrappers: dict[str, bytes]) -> bytes:
    """An ``__init__`` file without its re-exports from modules that the port left out."""
    try:
        tree = ast.parse(wrappers[name])
    except SyntaxError:
        return wrappers[name]
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}

    def is_needed(statement: ast.stmt) -> bool:
        if not (isinstance(statement, ast.ImportFrom) and statement.level == 1):
            return True
        stem = Path(name).parent.joinpath(*(statement.module or "").split("."))
        names = {alias.asname or alias.name for alias in statement.names}
        return bool({f"{stem}.py", f"{stem}/__init__.py"} & wrappers.keys() or names & used)

    tree.body = list(filter(is_needed, tree.body))
    return ast.unparse(tree).encode()


def _sources(base: Path, manifest: Manifest) -> dict[str, bytes]:
    names: set[str] = set()
    for extension in manifest.extensions:
        for source in extension.build.sources:
            _require(base / source)
            names |= builder.included(base, source, extension.build.include_dirs)[0]
    return {name: read_source(base / name).encode() for name in names}
