"""Finds the Python side of an extension and gives each module its place in the port.

A wrapper's text is still torch code with the original's line numbers, but it already imports the
port's modules, however the original found them. A name in ``Wrapper.imports`` that the text never
binds is imported by the emitter.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.model.names import is_python_name
from porter.model.source import Binding, Origin, Package, Project, Wrapper
from porter.read.python import omissions
from porter.read.python.layout import Layout
from porter.read.python.library import declare_functions, redirect_operators
from porter.read.python.links import Linker
from porter.read.python.loading import Relinker
from porter.read.python.select import select
from porter.read.python.source import Source, bound, parse, same_scope
from porter.read.tree import relative
from porter.rules.python.table import import_line


def read_package(
    project: Project,
    bindings: Sequence[Binding],
    derived: Mapping[str, str] | None = None,
    only: Collection[str] = (),
    lean: bool = False,
) -> Package:
    """``only`` limits the wrappers to the files that name one of these bound functions.

    With ``lean``, the other modules give only what the wrappers need.
    """
    derived = derived or {}
    linker = Linker(project, bindings, derived)
    selection = select(linker, only, lean)
    layout = Layout(linker, selection, derived)
    files = {
        path: Relinker(linker, layout, source, name)
        for path, name in layout.modules.items()
        if (source := linker.source(path))
    }
    functions = declare_functions(files.values())
    for file in files.values():
        file.relink(omissions.leave_out(file, selection))
        redirect_operators(file, functions)
    wrappers, diagnostics = [], _unreadable(linker, files.values())
    diagnostics += omissions.report(linker, selection, files)
    for path, file in files.items():
        name = layout.original(path)
        asked = _asked_of(name, files.values()) | omissions.spared(file, selection)
        file.sweep({*(file.source.exported or ()), *asked})
        place, location = relative(path, project.base), Location(relative(path, project.root))
        for code, found in (("P509", file.absent), ("P118", file.unported)):
            diagnostics += [diagnose(code, Location(location.file, n), name=x) for n, x in found]
        text = file.edits.text()
        is_package = file.port_name in layout.packages
        only_lends = path in selection.parts and path not in selection.cut
        only_lends &= not (file.source.is_package and path.is_relative_to(selection.root))
        public = () if only_lends else _public(Source(path, text), file.origins)
        lines, names = omissions.omitted(file, selection, files.values())
        wrapper = Wrapper(name, file.port_name, place, location, text, is_package, file.origins)
        wrappers.append(replace(wrapper, public=public, omitted_lines=lines, omitted_names=names))
    wrappers += [_derived(linker, layout, module, text) for module, text in derived.items()]
    if selection.has_only_scripts or not any(
        wrapper.public for wrapper in wrappers if wrapper.path
    ):
        wrappers = _with_exports(linker, layout, wrappers)
    modules = {**layout.extensions, **layout.natives}
    return Package(layout.package, tuple(wrappers), modules, tuple(diagnostics))


def _asked_of(module: str, files: Collection[Relinker]) -> set[str]:
    """The globals of a module that other modules use."""
    names = set()
    for file in files:
        for local, origin in file.origins.items():
            if origin.kind == "wrapper" and origin.module == module:
                used = file.source.attributes.get(local, set())
                names |= {origin.attribute} if origin.attribute else used
    return names


def _public(source: Source, origins: Mapping[str, Origin]) -> tuple[str, ...]:
    """``__all__``, the module's own definitions, and the functions that it passes on."""
    own = (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.AnnAssign)
    names = [name for s in source.tree.body if isinstance(s, own) for name in bound(s)]
    inner = same_scope(source.tree)  # some stand under a condition
    names += [node.name for node in inner if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    names += [
        name
        for name, origin in origins.items()
        if origin.attribute and (source.is_package or origin.kind == "extension")
    ]
    names = [name for name in names if not name.startswith(("_", "test_"))]
    return tuple(dict.fromkeys([*(source.exported or ()), *names]))


def _derived(linker: Linker, layout: Layout, module: str, text: str) -> Wrapper:
    """The module that holds the autograd functions translated from an extension's C++."""
    port_name = layout.extensions[module]
    source = Source(Path("derived.py"), text)
    origins = {name: Origin("external", full) for name, full in source.absolute.items()}
    origins["_native"] = Origin("extension", module)
    functions = linker.functions[module]
    public = tuple(n for n, each in functions.items() if not (each.internal and n[:5] == "_cpp_"))
    plain = [name for name in public if name not in source.globals]
    text = source.text + "\n\n" + "".join(map(_passed_on, plain))
    places = [binding.location for binding in functions.values()]
    location = min(places, default=Location(module))
    return Wrapper(module, port_name, "", location, text, False, origins, public)


def _passed_on(name: str) -> str:
    if is_python_name(name):
        return f"{name} = _native.{name}\n"
    return f"globals()[{name!r}] = getattr(_native, {name!r})\n"


def _with_exports(linker: Linker, layout: Layout, wrappers: list[Wrapper]) -> list[Wrapper]:
    """Lets the package export the bound functions, where no wrapper offers anything."""
    if any(w.port_name == layout.package and parse(w.text).body for w in wrappers):
        return wrappers
    lines, origins = [], {}
    for module, port_name in layout.extensions.items():
        offered = [n for n in linker.functions[module] if is_python_name(n) and n[0] != "_"]
        if names := [name for name in sorted(offered) if name not in origins]:
            joined = ", ".join(names)
            lines.append(import_line(layout.package, True, port_name, joined, joined))
        for name in names:
            derived = module in layout.natives
            origins[name] = Origin("wrapper" if derived else "extension", module, name)
    exports = "".join(f'    "{name}",\n' for name in origins)
    text = "\n".join([*lines, "", f"__all__ = [\n{exports}]\n"])
    index = Wrapper("", layout.package, "", Location(""), text, True, origins, tuple(origins))
    return [*(wrapper for wrapper in wrappers if wrapper.port_name != layout.package), index]


def _unreadable(linker: Linker, files: Collection[Relinker]) -> list[Diagnostic]:
    """Reports the files that do not parse, if they may be wrappers or are imported by one."""
    imported = {link.file for file in files for link in linker.links(file.source)}
    return [
        diagnose(
            "P501",
            Location(relative(path, linker.project.root), getattr(error, "lineno", 0) or 0),
            problem=getattr(error, "msg", "it is nested too deeply"),
        )
        for path, error in sorted(linker.broken.items())
        if path in imported or path.is_relative_to(linker.project.root)
    ]
