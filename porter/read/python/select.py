"""Chooses the Python files that belong in a port, and how much of each."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from porter.read.python.links import Link, Linker
from porter.read.python.source import Source, bound, loaded, local_name
from porter.read.text import read_source

_SKIPPED_FOLDERS = re.compile(
    r"\..*|tests?|benchmarks?|examples?|demos?|docs?|build|dist|scripts|tools|third_?party"
    r"|__pycache__|site-packages|.*\.egg-info"
)
_SKIPPED_FILES = re.compile(
    r"(tests?|test_.*|.*_tests?|unit_?test.*|setup.*|conftest|porter_cases|bench(mark)?(_.*)?"
    r"|grad_?check|__main__)\.py"
)


@dataclass
class Selection:
    root: Path  # the folder whose files keep their layout
    whole: dict[Path, Source] = field(default_factory=dict)
    indexes: dict[Path, Source] = field(default_factory=dict)  # __init__ files, imports pruned
    parts: dict[Path, set[str]] = field(default_factory=dict)  # outside root: the names used


def select(linker: Linker, only: Collection[str] = ()) -> Selection:
    project = linker.project
    for root in dict.fromkeys((project.root, project.base)):
        candidates = list(_python_files(root))
        seeds = [source for source in _users(linker, candidates) if not _is_script(source)]
        if seeds:
            break
    else:
        root = project.root
    selection = Selection(root)
    if only:
        seeds = [source for source in seeds if _mentions(source.text, only)]
    selection.whole = {source.path: source for source in seeds}
    near = _common_folder(linker, seeds, root)
    if seeds and not only:
        _add_importers(linker, selection, [p for p in candidates if p.is_relative_to(near)])
    _add_imported(linker, selection, None if only else near)
    return selection


def _python_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        if folder != str(root) and {"porter.json", "pyvenv.cfg"} & set(files):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _SKIPPED_FOLDERS.fullmatch(name))
        for name in sorted(files):
            path = Path(folder, name)
            if name.endswith(".py") and not _SKIPPED_FILES.fullmatch(name) and path.is_file():
                yield path


def _users(linker: Linker, files: list[Path]) -> Iterator[Source]:
    """The files that import or load an extension."""
    words = {name.rpartition(".")[2] for name in linker.functions} | {"cpp_extension"}
    words |= {name for functions in linker.functions.values() for name in functions}
    for path in files:
        if _mentions(read_source(path), words) and (source := linker.source(path)):
            calls = (node for node in source.nodes if isinstance(node, ast.Call))
            if (
                any(link.extension for link in linker.links(source))
                or linker.namespaces(source)
                or any(linker.loaded_by(source, call) for call in calls)
            ):
                yield source


def _mentions(text: str, names: Collection[str]) -> bool:
    return not set(names).isdisjoint(re.findall(r"\w+", text))


def _is_script(source: Source) -> bool:
    """Whether a file outside every package does work of its own when it is imported."""
    if (source.path.parent / "__init__.py").is_file():
        return False
    bases = (base for s in source.tree.body if isinstance(s, ast.ClassDef) for base in s.bases)
    if any(source.qualified(base).startswith("torch.autograd") for base in bases):
        return False
    for statement in source.tree.body:
        if isinstance(statement, ast.For | ast.While | ast.With):
            return "load_library" not in ast.unparse(statement)
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            callee = source.qualified(statement.value.func)
            if not callee.startswith(("sys.", "os.", "torch.library", "torch.ops", "torch.utils")):
                return True
    return False


def _common_folder(linker: Linker, seeds: list[Source], root: Path) -> Path:
    project = linker.project
    files = [source.path for source in seeds]
    files += [project.base / name for e in project.extensions for name in e.build.sources]
    folders = [os.path.normpath(path.parent) for path in files]
    folder = Path(os.path.commonpath(folders)) if folders else root
    return folder if folder.is_relative_to(root) else root


def _add_importers(linker: Linker, selection: Selection, files: list[Path]) -> None:
    sources = [source for path in files if (source := linker.source(path))]
    size = 0
    while size != len(selection.whole):
        size = len(selection.whole)
        for source in sources:
            imported = {link.file for link in linker.links(source)}
            if not imported.isdisjoint(selection.whole) and not _is_script(source):
                selection.whole.setdefault(source.path, source)


def _add_imported(linker: Linker, selection: Selection, near: Path | None) -> None:
    """Follows imports. An ``__init__`` far from the extension only lends the names asked of it."""
    pending = list(selection.whole.values())
    asked: dict[Path, set[str]] = {}
    while pending:
        source = pending.pop()
        links = linker.links(source)
        if source.path in selection.parts:
            used = needed(source, selection.parts[source.path])[1]
            links = [link for link in links if link.local.partition(".")[0] in used | {"*"}]
        elif source.path in selection.indexes:
            used = loaded([source.tree]) | asked.get(source.path, set())
            links = [link for link in links if link.local.partition(".")[0] in used]
        found = [
            (link.file, _wanted(source, link))
            for link in links
            if link.file and not _only_loads(linker, source, link)
        ]
        if source.path.is_relative_to(selection.root):
            folders = [f for f in source.path.parents if f.is_relative_to(selection.root)]
            found += [(f / "__init__.py", set()) for f in folders if (f / "__init__.py").is_file()]
        for path, names in found:
            other = linker.source(path)
            if other is None or path in selection.whole:
                continue
            if not path.is_relative_to(selection.root):
                table = selection.parts
            elif other.is_package and not (near and path.is_relative_to(near)):
                table = asked
                selection.indexes[path] = other
            else:
                selection.whole[path] = other
                pending.append(other)
                continue
            if path not in table or not names <= table[path]:
                table.setdefault(path, set()).update(names)
                pending.append(other)


def _only_loads(linker: Linker, source: Source, link: Link) -> bool:
    """Whether an imported name serves only to load extensions, which the port does otherwise."""
    loads = [k.node for k in linker.links(source) if isinstance(k.node, ast.Assign)]
    inside = {id(node) for statement in loads for node in ast.walk(statement)}
    name = link.local.partition(".")[0]
    uses = [n for n in source.nodes if isinstance(n, ast.Name) and n.id == name]
    return bool(uses) and all(id(node) in inside for node in uses)


def _wanted(source: Source, link: Link) -> set[str]:
    if link.attribute == "*":
        return loaded([source.tree])
    return {link.attribute} if link.attribute else source.attributes.get(link.local, set())


def needed(source: Source, names: set[str]) -> tuple[list[ast.stmt], set[str]]:
    """The statements that define ``names``, and every global that these need."""
    used, kept = set(names), []
    size = -1
    while size != len(used):
        size = len(used)
        kept = [s for s in source.tree.body if not used.isdisjoint(bound(s))]
        used |= loaded(kept)
    for node in source.imports:
        if node.col_offset and any(node in ast.walk(statement) for statement in kept):
            used.update(local_name(alias) for alias in node.names)
        elif node.names[0].name == "*" or getattr(node, "module", "") == "__future__":
            kept.append(node)
            used.update(local_name(alias) for alias in node.names)
    return kept, used
