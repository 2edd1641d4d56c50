"""Chooses the Python files that belong in a port, and how much of each."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from porter.read.limits import MAX_OTHER_MODULES
from porter.read.python import guards, parts
from porter.read.python.links import LOADERS, Link, Linker
from porter.read.python.roles import (
    SKIPPED_FOLDERS,
    defines_function,
    is_skipped,
    is_training_program,
    trains,
    works_on_import,
)
from porter.read.python.source import Source, bound, loaded, read_module, same_scope, strings
from porter.read.text import read_source


@dataclass
class Selection:
    root: Path  # the folder whose files keep their layout
    candidates: list[Path]
    lean: bool = False  # other modules only lend the wrappers what these need
    whole: dict[Path, Source] = field(default_factory=dict)
    indexes: dict[Path, Source] = field(default_factory=dict)  # __init__ files, imports pruned
    parts: dict[Path, set[str]] = field(default_factory=dict)  # the names used
    cut: dict[Path, list[ast.stmt]] = field(default_factory=dict)  # the wrappers among the parts

    @property
    def has_only_scripts(self) -> bool:
        """Then the package is named after the project, and exports the bound functions too."""
        return bool(self.whole) and all(map(_is_script, self.whole.values()))

    def __contains__(self, path: object) -> bool:
        return path in self.whole or path in self.indexes or path in self.parts

    def needed(self, source: Source) -> tuple[list[ast.stmt], set[str]]:
        return parts.needed(source, self.parts[source.path], self.cut.get(source.path, ()))


def select(linker: Linker, only: Collection[str] = (), lean: bool = False) -> Selection:
    """``only`` names bound functions. Without ``lean``, the size of the project decides that."""
    project = linker.project
    for root in dict.fromkeys((project.root, project.base)):
        candidates = list(_python_files(root))
        seeds = [source for source in _users(linker, candidates) if not _is_script(source)]
        seeds = [source for source in seeds if not is_training_program(source)] or seeds
        seeds = [source for source in seeds if not _is_general_loader(linker, source)] or seeds
        if seeds:
            break
    else:
        root, candidates = project.root, list(_python_files(project.root))
        seeds = [source for source in _users(linker, candidates) if _only_talks(linker, source)]
    near = _common_folder(linker, seeds, root)
    if only:
        seeds = [source for source in seeds if _mentions(source.text, only)]
    elif seeds:
        seeds += _further_wrappers(linker, seeds, candidates)
    narrow = _start(linker, Selection(root, candidates, lean=True), seeds)
    _add_imported(linker, narrow, None)
    _add_exports(linker, narrow)
    if lean or (root != project.root and project.left_out and not only):
        return narrow
    wide = _start(linker, Selection(root, candidates), seeds)
    if seeds and not only:
        _add_importers(linker, wide, near)
    _add_imported(linker, wide, None if only else near)
    others = [path for path in wide.whole if path not in narrow and path.name != "__init__.py"]
    return narrow if len(others) > max(MAX_OTHER_MODULES, len(seeds)) else wide


def _python_files(root: Path) -> Iterator[Path]:
    for folder, folders, files in os.walk(root):
        if folder != str(root) and {"porter.json", "pyvenv.cfg"} & set(files):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not SKIPPED_FOLDERS.fullmatch(name))
        for name in sorted(files):
            path = Path(folder, name)
            if name.endswith(".py") and not is_skipped(Path(name)) and path.is_file():
                yield path


def _users(linker: Linker, files: list[Path]) -> Iterator[Source]:
    """The files that import or load an extension. Without any, those with autograd functions."""
    words = {name.rpartition(".")[2] for name in linker.ported} | {"cpp_extension", "_ops"}
    words |= {name for functions in linker.functions.values() for name in functions}
    for path in files:
        if not linker.ported:
            if "Function" in read_source(path) and (source := linker.source(path)):
                yield from [source] * defines_function(source)
        elif _mentions(read_source(path), words) and (source := linker.source(path)):
            calls = (node for node in source.nodes if isinstance(node, ast.Call))
            if (
                any(link.extension in linker.ported for link in linker.links(source))
                or linker.namespaces(source)
                or any(linker.loaded_by(source, call) in linker.ported for call in calls)
            ):
                yield source


def _mentions(text: str, names: Collection[str]) -> bool:
    return not set(names).isdisjoint(re.findall(r"\w+", text))


def _is_script(source: Source) -> bool:
    """Whether a file works on import, and holds neither an autograd function nor C++ code."""
    return works_on_import(source) and not defines_function(source) and not _is_inline(source)


def _only_talks(linker: Linker, source: Source) -> bool:
    """Whether a script has wrappers, and what it does on import has nothing to do with them."""
    reached = parts.users(source, parts.reaching(linker, source, linker.ported))
    work = [s for s in reached if isinstance(s, ast.Expr | ast.For | ast.While | ast.With)]
    work = [s for s in work if not any(source.qualified(n) in LOADERS for n in ast.walk(s))]
    return not work and any(isinstance(s, ast.FunctionDef | ast.ClassDef) for s in reached)


def _is_general_loader(linker: Linker, source: Source) -> bool:
    """Whether it only builds whatever extension another module names."""
    built = guards.declared_in(linker.project, source)
    given = (linker.project.arguments.get(each.name, {}).values() for each in built)
    is_general = all(each.name in values for each, values in zip(built, given, strict=True))
    has_own = any(link.extension for link in linker.links(source) if link.node in source.tree.body)
    return bool(built) and is_general and not has_own


def _is_inline(source: Source) -> bool:
    return any(source.qualified(node) == LOADERS[1] for node in source.nodes)


def _common_folder(linker: Linker, seeds: list[Source], root: Path) -> Path:
    project = linker.project
    files = [source.path for source in seeds]
    files += [project.base / name for e in project.extensions for name in e.build.sources]
    folders = [os.path.normpath(path.parent) for path in files]
    folder = Path(os.path.commonpath(folders)) if folders else root
    return folder if folder.is_relative_to(root) else root


def _further_wrappers(linker: Linker, seeds: list[Source], files: list[Path]) -> list[Source]:
    """The modules that get the extension from another, or build an autograd function on one."""

    def is_built_on(source: Source, link: Link) -> bool:
        other = found.get(link.file) if link.file else None
        if other is None:
            return False
        if defines_function(source) and not defines_function(other):
            return True
        return _hands_over(linker, other, source, link)

    found = {source.path: source for source in seeds}
    size = 0
    while size != len(found):
        size = len(found)
        stems = {p.parent.name if p.stem == "__init__" else p.stem for p in found}
        for path in files:
            is_beside = path.with_name("__init__.py") in found
            if path in found or not (is_beside or _mentions(read_source(path), stems)):
                continue
            source = linker.source(path) if read_module(path) else None  # else it is no wrapper
            if source is None or _is_script(source) or trains(source):
                continue
            if any(is_built_on(source, link) for link in linker.links(source)):
                found[path] = source
    return list(found.values())[len(seeds) :]


def _hands_over(linker: Linker, giver: Source, taker: Source, link: Link) -> bool:
    """Whether a module gets an extension or its functions from another, and not their wrappers."""
    functions = {name for offered in linker.functions.values() for name in offered}
    handles = {each.local for each in linker.links(giver) if each.extension in linker.ported}
    taken = {link.attribute} if link.attribute else taker.attributes.get(link.local, set())
    if taken & handles:
        return True
    if not _mentions(giver.text, functions) and not defines_function(
        giver
    ):  # it only loads the extension
        return _mentions(taker.text, functions)
    calls = (node for node in taker.nodes if isinstance(node, ast.Call) and node.args)
    named = {word for c in calls if link.local in loaded([c.func]) for word in strings(c.args[0])}
    own = {node.name for node in same_scope(giver.tree) if isinstance(node, ast.FunctionDef)}
    return bool(functions & named or (functions & taken - own and not taker.is_package))


def _start(linker: Linker, selection: Selection, seeds: list[Source]) -> Selection:
    for source in seeds:
        kept = _cut(linker, source, selection.lean)
        if kept is None:
            selection.whole[source.path] = source
        elif kept:
            selection.parts[source.path], selection.cut[source.path] = set(), kept
    return selection


def _cut(linker: Linker, source: Source, lean: bool) -> list[ast.stmt] | None:
    """The statements to take from a module of wrappers that is also something else."""
    kept = None
    builds = any(source.qualified(node) in LOADERS for node in source.nodes)
    if builds or not linker.ported:
        is_program = works_on_import(source, loops_only=not _is_inline(source))
        if trains(source) or is_program:
            kept = parts.wrappers(linker, source, layers=not trains(source))
    elif lean and _is_incidental(linker, source):
        kept = parts.users(source, parts.reaching(linker, source, linker.ported))
    foreign = linker.functions.keys() - linker.ported if lean else set()
    if foreign and (lost := parts.users(source, parts.reaching(linker, source, foreign))):
        own = parts.users(source, parts.reaching(linker, source, linker.ported))
        kept = [s for s in (own if kept is None else kept) if s not in lost]
        if not any(isinstance(s, ast.FunctionDef | ast.ClassDef | ast.If) for s in kept):
            return []
    return kept


def _is_incidental(linker: Linker, source: Source) -> bool:
    """Whether a module is an index, or imports the extension only inside some definitions."""
    if not parts.reaching(linker, source, linker.ported):
        return False
    if source.is_package and not defines_function(source):
        return True
    nodes = {link.node for link in linker.links(source) if link.extension in linker.ported}
    return bool(nodes) and nodes.isdisjoint(same_scope(source.tree))


def _add_importers(linker: Linker, selection: Selection, near: Path) -> None:
    """Those near the extension. Further off, the exported functions that need nothing else."""
    files = [path for path in selection.candidates if path.is_relative_to(near)]
    for folder in (each for each in near.parents if each.is_relative_to(selection.root)):
        if (folder / "__init__.py").is_file() and (index := linker.source(folder / "__init__.py")):
            files += [link.file for link in linker.links(index) if link.file and _is_function(link)]
    sources = [source for path in files if (source := linker.source(path))]
    sources = [s for s in sources if s.path not in selection and not _is_script(s)]
    size = -1
    while size != len(selection.whole):
        size = len(selection.whole)
        for source in sources:
            imported = {link.file for link in linker.links(source) if link.file}
            more = [p for p in imported if p not in selection and not p.is_relative_to(near)]
            is_thin = source.path.is_relative_to(near) or not more
            if is_thin and not imported.isdisjoint(selection.whole) and not trains(source):
                selection.whole.setdefault(source.path, source)


def _is_function(link: Link) -> bool:
    return link.file is not None and f"\ndef {link.attribute}(" in f"\n{read_source(link.file)}"


def _add_imported(linker: Linker, selection: Selection, near: Path | None) -> None:
    """Follows imports. An ``__init__`` far from the extension only lends the names asked of it."""
    pending = [*selection.whole.values(), *filter(None, map(linker.source, selection.cut))]
    asked: dict[Path, set[str]] = {}
    while pending:
        source = pending.pop()
        found = list(_imports(linker, selection, source, asked.get(source.path, set())))
        if source.path.is_relative_to(selection.root):
            folders = [f for f in source.path.parents if f.is_relative_to(selection.root)]
            found += [(f / "__init__.py", set()) for f in folders if (f / "__init__.py").is_file()]
        for path, names in found:
            other = linker.source(path)
            if other is None or path in selection.whole:
                continue
            is_far = not path.is_relative_to(selection.root) or str(path) in linker.generated
            if is_far or selection.lean or path in selection.cut:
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


def _imports(
    linker: Linker, selection: Selection, source: Source, asked: set[str]
) -> Iterator[tuple[Path, set[str]]]:
    """The files that the selected code of a module needs, with the names that it takes."""
    links, used = linker.links(source), loaded([source.tree]) | asked | {"__version__"}
    if source.path in selection.parts:
        used, asked = selection.needed(source)[1], selection.parts[source.path]
    if source.path not in selection.whole:
        links = [link for link in links if link.local.partition(".")[0] in used | {"*"}]
    elif selection.lean:
        asked = set(source.exported or ())
    for link in links:
        other = linker.source(link.file) if link.file else None
        if other is None or _only_loads(linker, source, link):
            continue
        if link.attribute == "*":
            names = used - {*source.globals, "*"}
            if source.path in selection.whole or not names.isdisjoint(_offered(linker, other)):
                yield other.path, names
        elif link.attribute:
            yield other.path, {link.attribute}
        else:  # whoever is given a module may use all of it
            is_given = selection.lean and link.local in asked
            own = source.attributes.get(link.local, set())
            yield other.path, {*other.globals} if is_given else own


def _offered(linker: Linker, source: Source, depth: int = 4) -> set[str]:
    """The names that a star import of a module may bring."""
    starred = [link.file for link in linker.links(source) if link.local == "*" and link.file]
    inner = [_offered(linker, s, depth - 1) for s in map(linker.source, starred) if s and depth]
    return set(source.globals).union(*inner)


def _add_exports(linker: Linker, selection: Selection) -> None:
    """Lets each ``__init__`` go on exporting what is in the port anyway."""
    inside = [path for path in selection.parts if path.is_relative_to(selection.root)]
    for path in sorted(inside, key=lambda path: -len(path.parts)):
        index = linker.source(path)
        if index is None or not index.is_package:
            continue
        for link in linker.links(index):
            other = linker.source(link.file) if link.file and link.file in selection else None
            if other and link.node in index.tree.body and link.local != "*":
                has_all = other.path in selection.whole or not link.attribute
                if has_all or link.attribute in kept_names(selection, other):
                    selection.parts[path].add(link.local)
        for statement in index.tree.body:
            match statement:
                case ast.Assign([ast.Name("__version__")], ast.Constant()):
                    selection.parts[path].add("__version__")


def kept_names(selection: Selection, source: Source) -> set[str]:
    """The globals that the port keeps of a part."""
    kept, used = selection.needed(source)
    own = [s for s in kept if not isinstance(s, ast.Import | ast.ImportFrom)]
    return used.union(*map(bound, own))


def _only_loads(linker: Linker, source: Source, link: Link) -> bool:
    """Whether an imported name serves only to load extensions, which the port does otherwise."""
    loads = [k.node for k in linker.links(source) if isinstance(k.node, ast.Assign)]
    inside = {id(node) for statement in loads for node in ast.walk(statement)}
    name = link.local.partition(".")[0]
    uses = [n for n in source.nodes if isinstance(n, ast.Name) and n.id == name]
    return bool(uses) and all(id(node) in inside for node in uses)
