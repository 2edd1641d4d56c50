"""Assembles every file of a port."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from porter.analyze.bindings import Facts
from porter.diagnostics import Diagnostic
from porter.emit.cmake import FILE_NAME as CMAKE_FILE
from porter.emit.cmake import emit_cmake
from porter.emit.cpp.glue import GLUE_FILE, emit_glue
from porter.emit.cpp.helpers.choose import emit_helpers
from porter.emit.cpp.sources import emit_cpp
from porter.emit.output.edits import IN_GRADIENTS
from porter.emit.packaging import emit_packaging
from porter.emit.python.glue import emit_python_glue
from porter.emit.python.wrappers import emit_python
from porter.emit.readme import emit_readme
from porter.lower.plan import Plan
from porter.model.manifest import Manifest, Stub
from porter.model.native import Native
from porter.model.operator import Operator
from porter.model.source import Package, Project
from porter.read.tree import absolute_link_flags

_BUILD_FORMAT = 1
_JOINED_HELPER = re.compile(r"(^|csrc/)port/(?!device\.|tensor\.)\w+\.h$")


class Emitted(NamedTuple):
    files: dict[str, str]  # of the port's Python package, by their path in it
    diagnostics: tuple[Diagnostic, ...]
    stubs: tuple[Stub, ...] = ()


def emit_package(
    project: Project,
    native: Native,
    facts: Facts,
    package: Package,
    plan: Plan,
    by_hand: Mapping[str, str],
) -> Emitted:
    """``by_hand`` holds the lines that the user has edited. The helpers that they call are kept."""
    own_python = [text for name, text in by_hand.items() if name.endswith(".py")]
    own_cpp = [text for name, text in by_hand.items() if not name.endswith((".py", ".md"))]
    if not project.extensions:
        python = emit_python(package, {}, project.config, own_python)
        used = {name: text for name, text in python.files.items() if name != "_runtime.py"}
        return Emitted(used, python.diagnostics)
    keep = list(dict.fromkeys(binding for op in plan.operators for binding in op.bindings))
    cpp = emit_cpp(project, native, facts.dropped, keep)
    operators = [_keeping_inputs(op, by_hand.get(IN_GRADIENTS, "")) for op in plan.operators]
    glue = emit_glue(package.name, operators, cuda=cpp.cuda is not None, cpu=cpp.cpu is not None)
    sources = {**cpp.files, GLUE_FILE: glue}
    helpers = emit_helpers(
        [*sources.values(), *own_cpp],
        cuda=cpp.cuda is not None,
        cpu=cpp.cpu is not None,
        strided=any(operator.borrows for operator in plan.operators),
        join=not any(map(_JOINED_HELPER.search, by_hand)),
    )
    lowered = {(op.module, op.function): op for op in plan.functions}
    calls = emit_python_glue(package, plan)
    borrowers = {op.function for op in plan.operators if op.borrows}
    callers = [*calls.values(), *own_python]
    python = emit_python(package, lowered, project.config, callers, borrowers)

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
    stubs = (
        replace(stub, functions=tuple(b.name for b in plan.bindings if key in b.unwritten))
        for (key, _), stub in cpp.stubs.items()
    )
    return Emitted(files, (*cpp.diagnostics, *python.diagnostics), tuple(stubs))


def _keeping_inputs(operator: Operator, edits: str) -> Operator:
    """An edit of backward may read an input that porter's own code only measures."""
    if not operator.gradient:
        return operator
    named = {word.removesuffix("_in") for word in re.findall(r"\w+", edits)}
    unread = tuple(name for name in operator.gradient.unread if name not in named)
    return replace(operator, gradient=replace(operator.gradient, unread=unread))


def _link_flags(project: Project) -> list[str]:
    flags = (flag for each in project.extensions for flag in each.build.link_flags)
    return list(dict.fromkeys(absolute_link_flags(flags, project.base)))


def _units(units: Iterable[Mapping[str, Any]] | None, own: list[str]) -> list[Any] | None:
    plain: dict[str, list[str]] = {"include_dirs": [], "defines": [], "flags": []}
    return None if units is None else [*units, *({"source": f"csrc/{n}", **plain} for n in own)]


def emit_port(manifest: Manifest, package_files: Mapping[str, str], cmake: bool) -> dict[str, str]:
    """The package with its README and install files, by their path in the port."""
    files = {f"{manifest.package}/{name}": text for name, text in package_files.items()}
    files |= {CMAKE_FILE: emit_cmake(manifest, files)} if cmake else {}
    files |= emit_packaging(manifest, package_files)
    return files | {"README.md": emit_readme(manifest, package_files)}
