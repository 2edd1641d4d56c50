"""Writes the Python side of a port: its wrappers, and the helpers that they use."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.emit.python.compat import emit_compat
from porter.emit.python.imports import finish, is_third_party, names_read
from porter.emit.python.layout import wrap_lines
from porter.emit.python.module import line_in, rewritten, stand_in
from porter.emit.python.runtime import emit_runtime
from porter.model.operator import Operator
from porter.model.source import Origin, Package, Wrapper
from porter.progress import LOG
from porter.rules.python.table import load_python_rules

_RUNTIME = Origin("wrapper", "<runtime>")


@dataclass(frozen=True)
class PythonOutput:
    files: Mapping[str, str]  # by path below the package's folder
    diagnostics: tuple[Diagnostic, ...]


def emit_python(
    package: Package,
    lowered: Mapping[tuple[str, str], Operator],
    config: Mapping[str, Any] | None = None,
    glue: Iterable[str] = (),
    borrowers: Collection[str] = (),
) -> PythonOutput:
    """``lowered`` maps (wrapper, class) to the operator that replaces the class.

    ``glue`` is the generated Python, which uses helpers too.
    """
    rules = load_python_rules(config)
    ports = {("wrapper", wrapper.name): wrapper.port_name for wrapper in package.wrappers}
    ports.update({("extension", name): port for name, port in package.extension_modules.items()})
    ports[_RUNTIME.kind, _RUNTIME.module] = f"{package.name}._runtime"
    wrappers = [*package.wrappers, *_missing_packages(package)]
    files: dict[str, str] = {}
    diagnostics: list[Diagnostic] = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes in the user's strings
        defined, attributes = _members(package)
        for wrapper in wrappers:
            LOG.info("translating %s", wrapper.path or wrapper.port_name)
            classes = {name: f for (owner, name), f in lowered.items() if owner == wrapper.name}
            linked = replace(wrapper, imports={"_runtime": _RUNTIME, **wrapper.imports})
            asked = _asked_of(wrapper, package, attributes)
            try:
                module = rewritten(wrapper, classes, rules, defined, borrowers, diagnostics)
                text = finish(linked, module, asked, ports)
                text = wrap_lines(text, set(wrapper.text.split("\n")))
            except Exception as error:  # the other modules are still worth having
                text = finish(linked, stand_in(wrapper, error, diagnostics), asked, ports)
            diagnostics += _third_party(wrapper, text, package)
            parts = wrapper.port_name.split(".")[1:] + ["__init__"] * wrapper.is_package
            files["/".join(parts) + ".py"] = text
    calls = list(glue)
    files["_runtime.py"] = emit_runtime([*files.values(), *calls])
    files["_compat.py"] = emit_compat([*files.values(), *calls])
    ordered = sorted(set(diagnostics), key=lambda d: (d.location, d.code, d.message))
    return PythonOutput(files, tuple(ordered))


def _missing_packages(package: Package) -> list[Wrapper]:
    present = {wrapper.port_name for wrapper in package.wrappers}
    modules = {*present, *package.extension_modules.values()}
    needed = {name.rsplit(".", up)[0] for name in modules for up in range(1, name.count(".") + 1)}
    empty = Wrapper("", "", "", Location(""), "", is_package=True)
    return [replace(empty, port_name=name) for name in sorted({package.name, *needed} - present)]


def _members(package: Package) -> tuple[set[str], set[str]]:
    """The names that the wrappers define as functions or attributes; every attribute they read."""
    defined: set[str] = set()
    read: set[str] = set()
    for wrapper in package.wrappers:
        for node in ast.walk(ast.parse(wrapper.text)):
            if isinstance(node, ast.FunctionDef):
                defined.add(node.name)
            elif isinstance(node, ast.Attribute):
                (defined if isinstance(node.ctx, ast.Store) else read).add(node.attr)
    return defined, read


def _asked_of(wrapper: Wrapper, package: Package, attributes: set[str]) -> set[str]:
    """The globals of a wrapper that others may use."""
    names: set[str] = set()
    for other in package.wrappers:
        for origin in other.imports.values():
            if origin.kind == "wrapper" and origin.module == wrapper.name:
                names |= {origin.attribute} if origin.attribute else attributes
    return names


def _third_party(wrapper: Wrapper, text: str, package: Package) -> list[Diagnostic]:
    if not any(is_third_party(origin, package.name) for origin in wrapper.imports.values()):
        return []
    used = names_read(text)
    found = {}
    for node in ast.walk(ast.parse(wrapper.text)):
        if isinstance(node, ast.alias):
            local = node.asname or node.name.partition(".")[0]
            origin = wrapper.imports.get(local)
            if origin and local in used and is_third_party(origin, package.name):
                name = origin.module.partition(".")[0]
                code = "P507" if "torch" in name else "P503"
                found[name] = diagnose(code, line_in(wrapper, node.lineno), name=name)
    if any(each.code in ("P119", "P120") for each in package.diagnostics):
        found.pop("triton", None)  # which has its one message already
    return list(found.values())
