"""Assembles every file of a port."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from porter.analyze.bindings import Facts
from porter.diagnostics import Diagnostic
from porter.emit.cpp.glue import GLUE_FILE, emit_glue
from porter.emit.cpp.helpers.choose import emit_helpers
from porter.emit.cpp.sources import emit_cpp
from porter.emit.packaging import emit_packaging
from porter.emit.python.glue import emit_python_glue
from porter.emit.python.wrappers import emit_python
from porter.lower.plan import Plan
from porter.model.manifest import Manifest
from porter.model.native import Native
from porter.model.source import Package, Project
from porter.read.tree import absolute_link_flags
from porter.resources import render

_BUILD_FORMAT = 1


def emit_package(
    project: Project, native: Native, facts: Facts, package: Package, plan: Plan
) -> tuple[dict[str, str], tuple[Diagnostic, ...]]:
    """The files of the port's Python package, by their path in it."""
    if not project.extensions:
        python = emit_python(package, {}, project.config)
        used = {name: text for name, text in python.files.items() if name != "_runtime.py"}
        return used, python.diagnostics
    keep = list(dict.fromkeys(binding for op in plan.operators for binding in op.bindings))
    cpp = emit_cpp(project, native, facts.dropped, keep)
    glue = emit_glue(
        package.name, plan.operators, cuda=cpp.cuda is not None, cpu=cpp.cpu is not None
    )
    sources = {**cpp.files, GLUE_FILE: glue}
    helpers = emit_helpers(
        sources.values(),
        cuda=cpp.cuda is not None,
        cpu=cpp.cpu is not None,
        strided=any(operator.borrows for operator in plan.operators),
    )
    lowered = {(op.module, op.function): op for op in plan.functions}
    calls = emit_python_glue(package, plan)
    borrowers = {op.function for op in plan.operators if op.borrows}
    python = emit_python(package, lowered, project.config, calls.values(), borrowers)

    own = [GLUE_FILE, *(name for name in helpers if name.endswith((".cc", ".cu")))]
    build = {
        "format": _BUILD_FORMAT,
        "name": package.name,
        "operators": [operator.name for operator in plan.operators],
        "cuda": _units(cpp.cuda, own),
        "cpu": _units(cpp.cpu, [name for name in own if not name.endswith(".cu")]),
    }
    if linked := _link_flags(project):
        build["link_flags"] = linked
    files = {f"csrc/{name}": text for name, text in {**sources, **helpers}.items()}
    files |= {**calls, **python.files}
    files["build.json"] = json.dumps(build, indent=1, ensure_ascii=False) + "\n"
    return files, (*cpp.diagnostics, *python.diagnostics)


def _link_flags(project: Project) -> list[str]:
    flags = (flag for each in project.extensions for flag in each.build.link_flags)
    return list(dict.fromkeys(absolute_link_flags(flags, project.base)))


def _units(units: Iterable[Mapping[str, Any]] | None, own: list[str]) -> list[Any] | None:
    plain: dict[str, list[str]] = {"include_dirs": [], "defines": [], "flags": []}
    return None if units is None else [*units, *({"source": f"csrc/{n}", **plain} for n in own)]


def emit_port(manifest: Manifest, package_files: Mapping[str, str]) -> dict[str, str]:
    """The package with its README and install files, by their path in the port."""
    build = json.loads(package_files.get("build.json", "{}"))
    findings = [
        f"`{each.location.file}:{each.location.line}` {each.code}: {each.message} {each.remedy}"
        for each in manifest.diagnostics
        if each.severity != "note"
    ]
    readme = render(
        "readme/README.md.j2" if build else "readme/python_only.md.j2",
        package=manifest.package,
        cuda=build.get("cuda"),
        cpu=build.get("cpu"),
        operators=manifest.operators,
        modules=[module for module in manifest.modules if module.path and module.public],
        findings=[" ".join(line.split()).replace("<", "&lt;") for line in findings],
    )
    files = {f"{manifest.package}/{name}": text for name, text in package_files.items()}
    return {**files, **emit_packaging(manifest, package_files), "README.md": readme}
