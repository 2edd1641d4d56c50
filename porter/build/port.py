"""Builds a port as its files are now, hand edits included, into a folder ready to import."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from porter.build import builder, builtin_kernels, driver, emulation, partial, sites, staging
from porter.build.builder import BuildError, Paddle, Unit
from porter.build.claims import claim_cuda
from porter.build.frameworks import Framework, Mode, probe
from porter.build.staging import Built, Progress
from porter.build.tokens import Tokens
from porter.build.watch import Watch
from porter.build.whole import whole_port
from porter.emit.packaging import driver_text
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
    watch: Watch = Watch(),  # noqa: B008
) -> Built:
    """``suffix`` is added to every operator's name, so that two versions can share a process."""
    framework = probe("paddle", python)
    report = progress or (lambda _: None)
    package = manifest.package
    notes: list[str] = []
    objects: list[Path] = []
    fallback = None
    with staging.environment_checked():
        port = whole_port(port, manifest)
        files = staging.read_tree(port / package)
        if manifest.target == "paddle3d" and manifest.offers:  # it leaves building to Paddle3D
            files["_build.py"] = driver_text(links=False).encode()
        if not manifest.extensions:
            return _stage_python(package, files)
        plan = builder.read_plan(port / package)
        if suffix:
            files = {
                name: _rename(name, text, plan["operators"], suffix) for name, text in files.items()
            }
        claim = mode == "emulated" and bool(plan["cuda"])
        sources = {name: Tokens(text) for name, text in files.items() if name.startswith("csrc/")}
        for name, tokens in sources.items() if plan["cuda"] and mode != "gpu" else ():
            _emulate(name, tokens, claim)
        has_own = plan["cpu"] or any(each.find("from_onednn") for each in sources.values())
        for tokens in () if has_own or mode == "gpu" else sources.values():
            _accept_onednn(tokens)
        marks = sites.mark(sources, plan["operators"], mode != "gpu") if watch.sites else []
        texts = _sources(files) | {name: tokens.render() for name, tokens in sources.items()}
        if mode == "gpu":
            fallback = builtin_kernels.fallback_library(framework, report)
            library = _build_native(texts, framework, watch, report)
        else:
            library, objects, notes = _build_emulated(texts, plan, framework, watch, report)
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
    libraries = {package: folder / package / _LIBRARY}
    return Built(folder, libraries, tuple(notes), bool(fallback), tuple(marks), tuple(objects))


def _stage_python(package: str, files: dict[str, bytes]) -> Built:
    """A port without C++ has no library to load."""
    files["_build.py"] = b"def load_library():\n    pass\n"
    return Built(staging.stage({f"{package}/{name}": text for name, text in files.items()}), {})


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


def _build_native(
    sources: dict[str, bytes], framework: Framework, watch: Watch, progress: Progress
) -> Path:
    """With the driver that the port itself uses."""

    def announce(line: str) -> None:
        progress(line.strip().replace(" ", " the port's ", 1))

    root = staging.stage(sources)
    plan = {"format": builder.FORMAT, **builder.read_plan(root)}
    for unit in plan["cuda"] or plan["cpu"] or ():
        unit["flags"] += watch.flags(root, unit["source"], unit["include_dirs"], gpu=True)
        unit.update(defines=[], include_dirs=unit["include_dirs"][1:])  # reading adds them again
    root = staging.stage(sources | {"build.json": json.dumps(plan).encode()})
    return driver.build(root, framework.root, framework.with_cuda, announce)


def _emulate(name: str, tokens: Tokens, claim: bool) -> None:
    emulation.rewrite_kernels(tokens)
    if not name.startswith("csrc/port/"):  # the helpers deal in real places
        emulation.rename_macros(tokens)
        if claim:
            claim_cuda(tokens, "paddle")


def _accept_onednn(glue: Tokens) -> None:
    """Only on the CPU does a port of CUDA kernels meet the layout that oneDNN gives."""
    for index in glue.find("SetKernelFn"):
        glue.output[index + 1] += "cuda_on_cpu::InPlainOrder<"
        glue.output[glue.partner(index + 1)] = ">)"


def _build_emulated(
    sources: dict[str, bytes], plan: dict, framework: Framework, watch: Watch, progress: Progress
) -> tuple[Path, list[Path], list[str]]:
    if not plan["cuda"] and not plan["cpu"]:
        raise BuildError("build.json lists no source file.")
    paddle = Paddle.at(framework.root)
    # A header that was precompiled with line tables serves units with and without them.
    host = emulation.host_command([*paddle.compile_flags(), "-g1"])
    root = staging.stage(sources)
    units = []
    for entry in plan["cuda"] or plan["cpu"]:
        flags = [flag.replace("PADDLE_WITH_CUDA", "PORTER_CUDA_ON_CPU") for flag in entry["flags"]]
        flags = emulation.unit_flags(root, entry["source"], entry["include_dirs"], flags)
        if plan["cuda"]:
            flags += ["-DPORTER_CUDA_ON_CPU", "-include", f"{emulation.runtime_folder()}/{_PLACE}"]
        if b"InPlainOrder<" in sources.get(entry["source"], b""):
            flags += ["-include", f"{emulation.runtime_folder()}/cuda_on_cpu/plain_order.h"]
        flags += watch.flags(root, entry["source"], entry["include_dirs"], gpu=False)
        units.append(Unit(entry["source"], (*host, *flags), entry["include_dirs"]))

    def starting(unit: Unit) -> Sequence[str]:
        flags = []
        if staging.uses(root, unit, ("paddle/",)):
            flags = staging.precompiled("paddle/extension.h", host, paddle.identity, progress)
        progress(f"compiling the port's {unit.source}")
        return flags

    objects, reasons = partial.compile_for_cpu(root, units, paddle.identity, starting)
    linked = [*objects.values(), emulation.runtime_object()]
    libraries = builder.library_flags(root, units, plan["link_flags"], cuda=False)
    flags = [*paddle.link_flags(), *libraries, *watch.link_flags()]
    return partial.link(linked, flags, reasons), linked, reasons
