"""Takes out of the wrappers what a port does not carry, and says what that is."""

from __future__ import annotations

import ast
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from porter.diagnostics import Diagnostic, Location, PorterError, diagnose
from porter.read.python import parts, triton
from porter.read.python.links import Linker
from porter.read.python.loading import Relinker
from porter.read.python.roles import functions_in, is_demonstration
from porter.read.python.select import Selection, kept_names
from porter.read.python.source import Source, bound, loaded, local_name
from porter.read.python.versions import version_checks
from porter.read.tree import relative

_LISTED = 40  # names in one message


def leave_out(file: Relinker, selection: Selection) -> set[str] | None:
    """Removes what was not selected. For a part, returns the names that it still needs."""
    source, wanted = file.source, None
    kept = [statement for statement in source.tree.body if not is_demonstration(statement)]
    if source.path in selection.parts:
        kept, wanted = selection.needed(source)
    checks = version_checks(file.linker, source)
    for index, statement in enumerate(source.tree.body):
        if statement not in kept or statement in checks:
            file.edits.statement(statement, [], comments=index > 0)
    for function in triton.lost(source):
        text = json.dumps(f"`{function.name}`, which needs Triton,")
        file.edits.statement(function, [f"{function.name} = _compat.unsupported({text})"])
    for statement in triton.guarded_imports(source):
        file.edits.statement(statement, ['raise ImportError("Triton kernels are not ported.")'])
    return wanted


def spared(file: Relinker, selection: Selection) -> set[str]:
    """The globals that stay even if only removed code used them."""
    source = file.source
    if source.path in selection.cut:
        roots = (s for s in selection.cut[source.path] if not file.edits.touched(s))
        return {name for statement in roots for name in bound(statement)}
    demonstrations = [statement for statement in source.tree.body if is_demonstration(statement)]
    names = loaded([*demonstrations, *version_checks(file.linker, source)])
    return names | selection.parts.get(source.path, set())


def omitted(
    file: Relinker, selection: Selection, files: Collection[Relinker]
) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """What ``verify`` need not run of the original: lines of statements, and imported names."""
    source, linker = file.source, file.linker
    kept = source.tree.body
    if source.path in selection.cut or (selection.lean and source.path in selection.parts):
        links = [link for other in files for link in linker.links(other.source)]
        lent = {link.attribute or "" for link in links if link.file == source.path}
        loads = [s for s in kept if "load_library" in ast.unparse(s)]
        loads += [link.node for link in linker.links(source) if link.extension in linker.ported]
        roots = [*selection.cut.get(source.path, ()), *loads]
        kept, used = parts.needed(source, selection.parts[source.path] | lent, roots)
        used |= {
            link.local.partition(".")[0] for link in linker.links(source) if link.node in loads
        }
        names = {local_name(alias) for node in source.imports for alias in node.names} - used
    else:
        unported = {link.local for link in linker.links(source) if link.file} & file.pruned
        names = (unported - loaded(kept) - {"*"}) if source.path in selection.indexes else set()
    checks = version_checks(linker, source)
    lines = tuple(s.lineno for s in source.tree.body if s not in kept or s in checks)
    return lines, tuple(sorted(names))


def report(
    linker: Linker, selection: Selection, files: Mapping[Path, Relinker]
) -> Iterator[Diagnostic]:
    root = linker.project.root
    yield from _triton(linker, selection, files)
    absent = [
        path for path in selection.candidates if path not in files and path not in linker.broken
    ]
    absent = [path for path in absent if path.stat().st_size]
    names = [name for path, file in files.items() for name in _dropped(path, file, selection)]
    names += _collapsed(absent, files, selection.root, root)
    if names:
        yield diagnose("P112", Location("."), names=_listed(names))


def _dropped(path: Path, file: Relinker, selection: Selection) -> list[str]:
    source = file.source
    if not path.is_relative_to(selection.root) or str(path) in file.linker.generated:
        return []
    links = [link for link in file.linker.links(source) if link.file not in file.linker.broken]
    gone = {link.local for link in links if link.file} & file.pruned
    gone = gone if source.is_package else set()
    if path in selection.parts and (path in selection.cut or source.is_package):
        own = [s for s in source.tree.body if isinstance(s, ast.FunctionDef | ast.ClassDef)]
        gone |= {statement.name for statement in own}
        gone |= {link.local for link in links if source.is_package}
        gone -= kept_names(selection, source)
    elif path in selection.parts:
        return [f"the rest of {relative(path, file.linker.project.root)}"]
    names = sorted(name for name in gone if name[0] not in "_*")
    return [f"{_listed(names)} of {relative(path, file.linker.project.root)}"] * bool(names)


def _collapsed(absent: list[Path], present: Collection[Path], top: Path, root: Path) -> list[str]:
    """Names a folder in place of its files, where the port has none of them."""
    shared = {folder for path in present for folder in path.parents} | {top}
    found: dict[Path, list[Path]] = {}
    for path in absent:
        folders = [f for f in path.parents if f not in shared and f.is_relative_to(top)]
        found.setdefault(folders[-1] if folders else path, []).append(path)
    return [
        relative(paths[0], root) if len(paths) == 1 else f"{relative(place, root)}/"
        for place, paths in found.items()
    ]


def _listed(names: list[str], most: int = _LISTED) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _triton(
    linker: Linker, selection: Selection, files: Mapping[Path, Relinker]
) -> Iterator[Diagnostic]:
    """One message for all kernels. A project that has nothing else is refused."""
    project = linker.project
    found = [
        (Location(relative(path, project.root), node.lineno), node.name)
        for path, file in sorted(files.items())
        for node in triton.lost(file.source)
        if path not in selection.parts or node.name in kept_names(selection, file.source)
    ]
    sources = [file.source for file in files.values()]
    if not linker.ported and all(_is_all_triton(linker, source) for source in sources):
        where = f"{found[0][0].file}:{found[0][0].line}: " if found else ""
        raise PorterError(
            f"{where}{project.name} has its kernels in Triton, which porter does not port.",
            "It ports C++ and CUDA extensions, and autograd functions made of tensor operations.",
        )
    if found:
        names = _listed([name for _, name in found], 5)
        yield diagnose("P119" if linker.ported else "P120", found[0][0], names=names)


def _is_all_triton(linker: Linker, source: Source) -> bool:
    holders = (statement for statement in source.tree.body if functions_in(source, statement))
    return all(_reaches_triton(linker, source, set(bound(each)), set()) for each in holders)


def _reaches_triton(linker: Linker, source: Source, names: set[str], seen: set[Path]) -> bool:
    used = parts.needed(source, names)[1]
    if any(function.name in used for function in triton.lost(source)):
        return True
    for link in linker.links(source):
        other = linker.source(link.file) if link.file and link.file not in seen else None
        if other and link.local in used:
            asked = {link.attribute} if link.attribute else source.attributes.get(link.local, set())
            if _reaches_triton(linker, other, asked, seen | {source.path}):
                return True
    return False
