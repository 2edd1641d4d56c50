"""Renders a port's README."""

from __future__ import annotations

import ast
import json
from collections.abc import Iterator, Mapping

from porter.emit.layout import wrap_python
from porter.model.manifest import Manifest, ModuleEntry
from porter.resources import render


def emit_readme(manifest: Manifest, package_files: Mapping[str, str]) -> str:
    build = json.loads(package_files.get("build.json", "{}"))
    findings = [
        f"`{each.location.file}:{each.location.line}` {each.code}: {each.message} {each.remedy}"
        for each in manifest.diagnostics
        if each.severity != "note"
    ]
    wrappers = [each for each in manifest.modules if each.path and each.public]
    calls = [_example(each, dict(_wrapped(each, package_files))) for each in wrappers]
    if not any(calls):
        calls = [_example(each, dict(_bound(each, manifest))) for each in manifest.modules]
    return render(
        "readme/README.md.j2" if build else "readme/python_only.md.j2",
        package=manifest.package,
        cuda=build.get("cuda"),
        cpu=build.get("cpu"),
        operators=manifest.operators,
        modules=wrappers,
        calls="\n\n".join(filter(None, calls)),
        findings=[" ".join(line.split()).replace("<", "&lt;") for line in findings],
    )


def _example(module: ModuleEntry, calls: Mapping[str, str]) -> str:
    names = dict.fromkeys(name.partition(".")[0] for name in calls)
    imports = f"from {module.port_name} import {', '.join(names)}"
    if len(wrapped := wrap_python(imports.replace(" import ", " import (") + ")")) > 1:
        imports = "\n".join(wrapped)
    lines = [piece for name, each in calls.items() for piece in wrap_python(f"{name}({each})")]
    return "\n".join([imports, "", *lines]) if lines else ""


def _wrapped(module: ModuleEntry, files: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """A module's functions with their parameters; if it has none, its autograd functions."""
    stem = "/".join(module.port_name.split(".")[1:])
    text = files.get(f"{stem}.py") or files.get(f"{stem}/__init__.py".lstrip("/"), "")
    public = [node for node in ast.parse(text).body if getattr(node, "name", "") in module.public]
    functions = [node for node in public if isinstance(node, ast.FunctionDef)]
    yield from ((node.name, _parameters(node)) for node in functions)
    for node in (each for each in public if isinstance(each, ast.ClassDef) and not functions):
        methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
        if "apply" in methods:
            yield f"{node.name}.apply", _parameters(methods["apply"])
        elif "forward" in methods and "backward" in methods:
            parameters = _parameters(methods["forward"]).split(", ")
            yield f"{node.name}.apply", ", ".join(parameters["setup_context" not in methods :])


def _parameters(function: ast.FunctionDef) -> str:
    for each in ast.walk(function.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    return ", ".join(each for each in ast.unparse(function.args).split(", ") if each not in "*/")


def _bound(module: ModuleEntry, manifest: Manifest) -> Iterator[tuple[str, str]]:
    for each in manifest.functions:
        if each.module == module.name and each.portable and each.name.isidentifier():
            yield each.name, ", ".join(parameter.name for parameter in each.parameters)
