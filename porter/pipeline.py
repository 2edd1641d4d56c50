"""The way from sources to a port: read, analyze, emit."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from porter.analyze.bindings import analyze_bindings, exposed_bindings
from porter.analyze.selection import select_bindings, used_bindings
from porter.diagnostics import Diagnostic, Location, PorterError, diagnose
from porter.emit.cpp.rewrite import rewrite
from porter.emit.output.edits import written_by_hand
from porter.emit.output.write import check_destination, write_port
from porter.emit.paddle3d.write import operators_folder, write_paddle3d
from porter.emit.port import emit_package, emit_port
from porter.lower.plan import Plan, plan_operators
from porter.model.manifest import (
    FILE_NAME,
    Conversion,
    FunctionEntry,
    Manifest,
    ModuleEntry,
    OperatorEntry,
    ParameterEntry,
)
from porter.model.native import Native
from porter.model.operator import Operator
from porter.model.source import Binding, Package, Project
from porter.read.cpp.native import read_native
from porter.read.project.copies import with_own_copies
from porter.read.project.find import read_project
from porter.read.project.setup.scripts import is_named
from porter.read.python.package import read_package
from porter.read.text import source_digest
from porter.read.tree import relative
from porter.rules.cpp.table import CppRules, load_cpp_rules

_CHOICES = {"autograd": ("auto", "pylayer"), "target": ("package", "paddle3d")}


def inspect(source: Path, autograd: str, only: Sequence[str]) -> Manifest:
    _validate(autograd=autograd)
    return _translate(source, autograd, only, {}, may_write=False)[0]


def convert(
    source: Path,
    out: Path,
    autograd: str,
    target: str,
    only: Sequence[str],
    check: bool,
    force: bool,
    cmake: bool,
) -> Conversion:
    _validate(autograd=autograd, target=target)
    ports = [out]
    if target == "paddle3d":
        ports = [path.parent for path in sorted(operators_folder(out).glob(f"*/{FILE_NAME}"))]
    elif source.is_dir():
        check_destination(source, out)
    by_hand = {} if force else written_by_hand(ports, Path(os.path.realpath(source)))
    manifest, files, project = _translate(source, autograd, only, by_hand, may_write=True)
    if target == "paddle3d" and not project.extensions:
        raise PorterError(f"{source} has no C++ operators for Paddle3D.", "Leave out --target.")
    if cmake and not project.extensions:
        raise PorterError(f"{source} has no C++ for CMake to build.", "Leave out --cmake.")
    root, base = (relative(path, os.path.realpath(out)) for path in (project.root, project.base))
    manifest = replace(manifest, source=root, base=base, target=target)
    public = dict.fromkeys(name for each in manifest.modules if each.path for name in each.public)
    if manifest.is_flat and public:
        note = diagnose("P122", Location("porter.toml"), names=", ".join(public))
        manifest = replace(manifest, diagnostics=(*manifest.diagnostics, note))
    files = emit_port(manifest, files, cmake)
    if target == "paddle3d":
        name = project.config.get("name")
        return write_paddle3d(out, files, manifest, check=check, force=force, name=name)
    return write_port(out, files, manifest, check=check, force=force)


def _validate(**options: str) -> None:
    for name, value in options.items():
        if value not in _CHOICES[name]:
            raise PorterError(
                f"{value!r} is not a value of {name}.", f"Use {' or '.join(_CHOICES[name])}."
            )


def _translate(
    source: Path, autograd: str, only: Sequence[str], by_hand: Mapping[str, str], may_write: bool
) -> tuple[Manifest, dict[str, str], Project]:
    original = read_project(source, only)
    rules = load_cpp_rules(original.config)
    project, native = _read_native(original, rules, may_write)
    has_failed = any(each.severity == "error" for each in native.diagnostics)
    if project.extensions and not native.bindings and not has_failed:
        raise PorterError(
            f"The sources in {source} bind no function.",
            "Name the folder that holds the PYBIND11_MODULE or TORCH_LIBRARY block.",
        )
    lean = bool(only and project.left_out) and all(_extension_names(project, only))
    linking = [each.name for each in project.extensions if each.build.link_flags]
    facts = analyze_bindings(native, rules, project.config, linking=linking)
    package = read_package(project, facts.bindings, facts.derived, lean=lean)
    if exposed := exposed_bindings(facts, package):
        facts = analyze_bindings(native, rules, project.config, exposed, linking=linking)
        package = read_package(project, facts.bindings, facts.derived, lean=lean)
    bindings = facts.bindings
    chosen = _chosen(project, native, package, bindings, only)
    if chosen is not None:
        named = sorted(chosen) if only else ()
        package = read_package(project, bindings, facts.derived, named, lean)
        package = replace(package, left_out=tuple(b for b in bindings if b.name not in chosen))
        bindings = tuple(binding for binding in bindings if binding.name in chosen)
    package = replace(package, enumerations=native.enumerations)
    lower = autograd == "auto" and bool(project.extensions)
    plan = plan_operators(package, bindings, rules, facts.places, project.config, lower)
    if not project.extensions:
        entries = (replace(each, reason="the source has no C++") for each in plan.autograd)
        plan = replace(plan, autograd=tuple(entries))
    files, emitted, stubs = emit_package(project, native, facts, package, plan, by_hand)

    blockers = [blocker for binding in plan.bindings for blocker in binding.blockers]
    stages = (project, native, facts, package, plan)
    found = {*blockers, *emitted, *(each for stage in stages for each in stage.diagnostics)}
    manifest = Manifest(
        package=package.name,
        source=".",
        base=".",
        autograd=autograd,
        only=tuple(only),
        extensions=original.extensions,
        modules=tuple(_modules(package, plan)),
        operators=tuple(map(_operator_entry, plan.operators)),
        functions=tuple(_function_entry(b) for b in plan.bindings if not b.internal),
        autograd_functions=plan.autograd,
        diagnostics=_as_written(project, found),
        versions=dict(project.versions),
        sources=_digests(project, [*native.files, *(each.path for each in package.wrappers)]),
        generated=tuple(sorted(relative(path, project.base) for path in original.generated)),
        environment=dict(project.environment),
        selective=chosen is not None,
        offers=plan.offers,
        stubs=tuple(replace(s, diagnostics=_as_written(project, s.diagnostics)) for s in stubs),
    )
    inside = f"{package.name}/"
    return manifest.with_written(lambda path: files[path.removeprefix(inside)]), files, project


def _read_native(project: Project, rules: CppRules, may_write: bool) -> tuple[Project, Native]:
    """Where extensions cannot share a file in one library, each gets a copy of its own."""
    native = read_native(project, rules, rewrite, may_write)
    if disputed := {each.location.file for each in native.diagnostics if each.code == "P220"}:
        project = with_own_copies(project, disputed)
        native = read_native(project, rules, rewrite, may_write)
    return project, native


def _as_written(project: Project, found: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """For a line of a generated file, each then names the line that its text comes from."""

    def origin(place: Location) -> Location:
        made = project.generated.get(os.path.normpath(project.root / place.file))
        return made.place(place.line) if made else place

    return tuple(replace(each, location=origin(each.location)) for each in found)


def _extension_names(project: Project, only: Sequence[str]) -> list[list[str]]:
    return [[e.name for e in project.extensions if is_named(e.name, [name])] for name in only]


def _chosen(
    project: Project,
    native: Native,
    package: Package,
    bindings: Sequence[Binding],
    only: Sequence[str],
) -> set[str] | None:
    """The names of the bound functions that are asked for. None stands for whole extensions."""
    places = [e.location.file for e in project.extensions]
    places += [relative(path, project.root) for path in native.files]
    if not only:  # a folder of wrappers asks for what they call
        is_borrowed = bool(bindings) and all(place.startswith("../") for place in places)
        return used_bindings(package, bindings) if is_borrowed else None
    offered = {
        name: {binding.name for binding in bindings if native.extension_of(binding) in names}
        for extension in project.extensions
        for name in (extension.name, extension.name.rpartition(".")[2])
        if (names := _extension_names(project, [name])[0])
    }
    chosen = select_bindings(package, bindings, only, offered)
    is_whole = all(name in offered for name in only) and chosen == {b.name for b in bindings}
    return None if is_whole else chosen


def _digests(project: Project, names: Iterable[str]) -> dict[str, str]:
    """Of the files that the port was made from, by which ``verify`` tells that it is stale."""
    paths = {project.base / name for name in names} | {project.root / "porter.toml"}
    origins = {place.file for made in project.generated.values() for place in made.places}
    paths |= {project.root / name for name in origins}
    return {relative(p, project.base): source_digest(p) for p in sorted(paths) if p.is_file()}


def _modules(package: Package, plan: Plan) -> Iterable[ModuleEntry]:
    for wrapper in package.wrappers:
        if wrapper.name:
            omitted = wrapper.omitted_lines, wrapper.omitted_names
            yield ModuleEntry(
                wrapper.name, wrapper.port_name, wrapper.path, wrapper.public, *omitted
            )
    for name, port_name in package.extension_modules.items():
        public = tuple(
            op.function for op in plan.plain if op.module == name and op.function[0] != "_"
        )
        yield ModuleEntry(name, port_name, "", public)


def _operator_entry(operator: Operator) -> OperatorEntry:
    has_gradient = operator.gradient is not None and not operator.gradient.raises
    differentiable = {
        each.argument for each in operator.inputs if each.differentiable and has_gradient
    }
    return OperatorEntry(
        operator.name,
        operator.function,
        operator.module,
        tuple(
            ParameterEntry(a.name, a.kind, a.optional, a.written, a.name in differentiable)
            for a in operator.arguments
        ),
        tuple(binding.name for binding in operator.bindings),
        has_gradient=has_gradient,
        infers_shapes=operator.infers_shapes and not operator.eager_only,
    )


def _function_entry(binding: Binding) -> FunctionEntry:
    parameters = tuple(
        ParameterEntry(p.name, p.kind, p.optional, p.written) for p in binding.parameters
    )
    reason = binding.blockers[0].message if binding.blockers else ""
    by_hand = bool(binding.unwritten) and not reason
    return FunctionEntry(binding.name, binding.module, not reason, parameters, reason, by_hand)
