"""Builds a port as its files are now, hand edits included, into a folder ready to import."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from porter.build import builder, builtin_kernels, emulation, partial, staging
from porter.build.builder import BuildError, Paddle, Unit
from porter.build.claims import claim_cuda
from porter.build.frameworks import Framework, Mode, probe
from porter.build.staging import Built, Progress
from porter.build.tokens import Tokens
from porter.model.manifest import Manifest
from porter.resources import render

_LIBRARY = "operators.so"
_PLACE = "cuda_on_cpu/place.h"
_REGISTRATIONS = ("PD_BUILD_OP", "PD_BUILD_GRAD_OP", "PD_BUILD_DOUBLE_GRAD_OP")


def build_port(
    port: Path,
    manifest: Manifest,
    mode: Mode,
    python: str | None = None,
    progress: Progress | None = None,
    *,
    suffix: str = "",
) -> Built:
    """``suffix`` is added to every operator's name, so that two versions can share a process."""
    framework = probe("paddle", python)
    report = progress or (lambda _: None)
    package = manifest.package
    notes: list[str] = []
    fallback = None
    with staging.environment_checked():
        plan = builder.read_plan(port / package)
        files = staging.read_tree(port / package)
        if suffix:
            files = {
                name: _rename(name, text, plan["operators"], suffix) for name, text in files.items()
            }
        claim = mode == "emulated" and bool(plan["cuda"])
        if mode == "gpu":
            fallback = builtin_kernels.fallback_library(framework, report)
            library = _build_native(files, framework, report)
        else:
            library, notes = _build_emulated(files, plan, framework, claim, report)
        files[_LIBRARY] = library.read_bytes()
        _append(files, "_build.py", render("package/staged_build.py.j2", library=_LIBRARY))
        if claim:
            _append(files, "_compat.py", render("package/staged_compat.py.j2"))
        if fallback:
            files[builtin_kernels.LIBRARY] = fallback.read_bytes()
            _append(files, "_build.py", builtin_kernels.loader())
            _append(files, "__init__.py", "from . import _build\n")
            notes.append(builtin_kernels.note(framework))
        if mode != "gpu" and plan["cuda"]:
            notes.append(emulation.NOTE)
        folder = staging.stage({f"{package}/{name}": text for name, text in files.items()})
    return Built(folder, {package: folder / package / _LIBRARY}, tuple(notes), bool(fallback))


def _append(files: dict[str, bytes], name: str, text: str) -> None:
    if name in files:
        files[name] += b"\n\n" + text.encode()


def _rename(name: str, text: bytes, operators: Sequence[str], suffix: str) -> bytes:
    names = "|".join(map(re.escape, operators))
    if name == "build.json":
        renamed = [operator + suffix for operator in operators]
        return json.dumps({**json.loads(text), "operators": renamed}).encode()
    if name.endswith(".py"):
        pattern = rf"""(\bcall\(\s*["'](?:{names}))(?=["'])"""
    else:
        pattern = rf"(\b(?:{'|'.join(_REGISTRATIONS)})\(\s*(?:{names}))(?=\s*\))"
    return re.sub(pattern.encode(), lambda match: match[1] + suffix.encode(), text)


def _sources(files: dict[str, bytes]) -> dict[str, bytes]:
    return {name: text for name, text in files.items() if not name.endswith(".py")}


def _build_native(files: dict[str, bytes], framework: Framework, progress: Progress) -> Path:
    def starting(unit: Unit) -> Sequence[str]:
        progress(f"compiling the port's {unit.source}")
        return ()

    return builder.build(staging.stage(_sources(files)), Paddle.at(framework.root), starting)


def _emulate(name: str, source: bytes, claim: bool) -> bytes:
    tokens = Tokens(source)
    emulation.rewrite_kernels(tokens)
    if not name.startswith("csrc/port/"):  # the helpers deal in real places
        emulation.rename_macros(tokens)
        if claim:
            claim_cuda(tokens, "paddle")
    return tokens.render()


def _build_emulated(
    files: dict[str, bytes], plan: dict, framework: Framework, claim: bool, progress: Progress
) -> tuple[Path, list[str]]:
    if not plan["cuda"] and not plan["cpu"]:
        raise BuildError("build.json lists no source file.")
    paddle = Paddle.at(framework.root)
    sources = _sources(files)
    host = emulation.host_command(paddle.compile_flags())
    if plan["cuda"]:
        sources = {name: _emulate(name, text, claim) for name, text in sources.items()}
    root = staging.stage(sources)
    units = []
    for entry in plan["cuda"] or plan["cpu"]:
        flags = [flag.replace("PADDLE_WITH_CUDA", "PORTER_CUDA_ON_CPU") for flag in entry["flags"]]
        flags = emulation.unit_flags(root, entry["source"], entry["include_dirs"], flags)
        if plan["cuda"]:
            flags += ["-DPORTER_CUDA_ON_CPU", "-include", f"{emulation.runtime_folder()}/{_PLACE}"]
        units.append(Unit(entry["source"], (*host, *flags), entry["include_dirs"]))

    def starting(unit: Unit) -> Sequence[str]:
        flags = []
        if staging.uses(root, unit, ("paddle/",)):
            flags = staging.precompiled("paddle/extension.h", host, paddle.identity, progress)
        progress(f"compiling the port's {unit.source}")
        return flags

    objects, reasons = partial.compile_for_cpu(root, units, paddle.identity, starting)
    linked = [*objects.values(), emulation.runtime_object()]
    return partial.link(linked, paddle.link_flags(), reasons), reasons
