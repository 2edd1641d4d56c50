"""Builds the user's extension against torch. None of the converter's rewriting is involved."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from porter.build import builder, emulation, partial, shims, staging
from porter.build.builder import Unit
from porter.build.claims import claim_cuda
from porter.build.frameworks import Framework, Mode, probe
from porter.build.gather import data_files, gather
from porter.build.staging import Built, Progress
from porter.build.tokens import Tokens
from porter.build.watch import Watch
from porter.diagnostics import PorterError
from porter.model.manifest import Manifest
from porter.model.source import Extension
from porter.read.tree import absolute_link_flags

_UMBRELLAS = [
    f"torch/{name}.h" for name in ("extension", "torch", "all", "script", "serialize/tensor")
]
_PARTS = {
    "PYBIND": re.compile(rb"PYBIND11|pybind11|\bpy::"),
    "AUTOGRAD": re.compile(rb"autograd|GradGuard|GradMode"),
    "REGISTRY": re.compile(rb"RegisterOperators"),
}
_NVCC_FLAGS = (
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
)


def build_original(
    port: Path,
    manifest: Manifest,
    mode: Mode,
    python: str | None = None,
    progress: Progress | None = None,
    *,
    checked: Collection[str] = (),
) -> Built:
    """Accesses of memory are checked in the files that have a name in ``checked``."""
    torch = probe("torch", python)
    base = Path(os.path.normpath(port.resolve() / manifest.base))
    claim = mode == "emulated" and staging.has_cuda(manifest)
    libraries = {}
    with staging.environment_checked():
        files, sources = gather(port, base, manifest)
        if not manifest.extensions:
            return Built(staging.stage(_with_packages(files)), {})
        notes = shims.notes(sources.values())
        if mode != "gpu":
            sources = {name: _emulate(text, claim) for name, text in sources.items()}
        root = staging.stage(sources)
        watch = Watch(bounds=frozenset(name for name in sources if Path(name).name in checked))
        toolchain = _Toolchain(torch, root, mode == "gpu", watch, progress or (lambda _: None))
        is_partial = manifest.only or manifest.selective
        wanted = _wanted(port / manifest.place_of("csrc"), sources) if is_partial else sources
        for name, library in toolchain.build(manifest.extensions, wanted, base).items():
            libraries[name] = name.replace(".", "/") + ".so"
            files[libraries[name]] = library.read_bytes()
        for name, version in manifest.versions.items():
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
            files[f"{name}-0.dist-info/METADATA"] = metadata.encode()
        folder = _staged(_with_packages(files), data_files(base, manifest))
    notes += toolchain.left_out
    if mode != "gpu" and staging.has_cuda(manifest):
        notes.append(emulation.NOTE)
    return Built(folder, {name: folder / path for name, path in libraries.items()}, tuple(notes))


def _staged(files: dict[str, bytes], data: dict[str, bytes]) -> Path:
    """The folder for ``sys.path``, deep enough for the data that lies above it."""
    inner = "inner/" * max((Path(name).parts.count("..") for name in data), default=0)
    placed = {os.path.normpath(inner + name): text for name, text in (data | files).items()}
    return staging.stage(placed) / inner


def _with_packages(files: dict[str, bytes]) -> dict[str, bytes]:
    folders = {package for name in files for package in Path(name).parents[:-1]}
    free = [each for each in folders if f"{each}.py" not in files and f"{each}.so" not in files]
    return {**{f"{package}/__init__.py": b"" for package in free}, **files}


def _wanted(csrc: Path, sources: dict[str, bytes]) -> set[str]:
    """For a port of a few functions: the files that it kept, and those that bind or register."""
    kept = {path.name for path in csrc.rglob("*")}
    return {
        name
        for name, text in sources.items()
        if Path(name).name in kept or partial.REGISTRATION.search(text)
    }


def _emulate(source: bytes, claim: bool) -> bytes:
    tokens = Tokens(source)
    emulation.rewrite_kernels(tokens)
    emulation.rename_macros(tokens)
    if claim:
        claim_cuda(tokens, "torch")
    return tokens.render()


class _Toolchain:
    """The commands that ``torch.utils.cpp_extension`` would run, on cached objects."""

    def __init__(
        self, torch: Framework, root: Path, gpu: bool, watch: Watch, progress: Progress
    ) -> None:
        self.torch, self.root, self.gpu, self.progress = torch, root, gpu, progress
        self.watch = watch
        self.precompile = True
        self.left_out: list[str] = []
        if not Path(torch.python_include, "Python.h").is_file():
            raise PorterError(
                f"{torch.python} has no Python.h.", "Install its headers (python3-dev on Debian)."
            )
        setup = (torch.root / "utils/cpp_extension.py").read_text(encoding="utf-8")
        standard = max(re.findall(r"-std=c\+\+[12]\d", setup), default="-std=c++17")
        self.flags = [standard, "-DTORCH_API_INCLUDE_EXTENSION_H"]
        self.flags += _abi_flags(torch)
        include = torch.root / "include"
        for folder in (include, include / "torch/csrc/api/include", torch.python_include):
            self.flags += ["-isystem", str(folder)]
        if gpu:
            self.host = [*builder.compiler(), "-fPIC", "-O2", "-w", *self.flags]
            self.host += builder.cuda_includes()
        else:
            self.host = emulation.host_command(self.flags)

    def build(
        self, extensions: Sequence[Extension], wanted: Collection[str], base: Path
    ) -> dict[str, Path]:
        units = {
            one.name: [self._unit(one, source) for source in one.build.sources if source in wanted]
            for one in extensions
        }
        every = [unit for group in units.values() for unit in group]
        arguments = (self.root, every, self.torch.identity, self._starting)
        if self.gpu:  # nvcc takes no precompiled header, so one pays off only for many files
            self.precompile = len(every) > 3 * builder.jobs()
            objects = dict(zip(every, builder.compile_units(*arguments), strict=True))
        else:
            self.precompile = len(every) > 3 or not self._is_first_build()
            objects, self.left_out = partial.compile_for_cpu(*arguments)
        libraries = {}
        for one in extensions:
            linked = [objects[unit] for unit in units[one.name] if unit in objects]
            reasons = []
            if len(linked) < len(one.build.sources):
                reasons = self.left_out or ["Only the files that --only selected were built."]
            linked += [] if self.gpu else [emulation.runtime_object()]
            if units[one.name]:
                own = absolute_link_flags(one.build.link_flags, base)
                flags = builder.library_flags(self.root, units[one.name], own, self.gpu)
                libraries[one.name] = partial.link(linked, [*self._libraries(), *flags], reasons)
        return libraries

    def _is_first_build(self) -> bool:
        """Precompiling costs more than a few files do, and pays off only if more follow."""
        entry = f"headers/{self.torch.identity}.first"
        first = builder.cached(entry, lambda to: to.write_text(self.root.name))
        return first.read_text() == self.root.name

    def _unit(self, extension: Extension, source: str) -> Unit:
        variant, device = extension.build, source.endswith(".cu")
        own = [*(variant.nvcc_flags if device else variant.cxx_flags)]
        own += [f"-D{define}" for define in variant.defines]
        if not self.gpu:
            command = [
                *self.host,
                *emulation.unit_flags(self.root, source, variant.include_dirs, own),
            ]
        else:
            own = [flag for flag in own if not re.match(r"-+(std|arch|gencode)|arch=", flag)]
            command = [*builder.nvcc(), "-w", *_NVCC_FLAGS, *self.flags] if device else self.host
            command = [*command, *(own if device else staging.after_precompiled(own))]
        command = [*command, f"-DTORCH_EXTENSION_NAME={extension.name.rpartition('.')[2]}"]
        command += self.watch.flags(self.root, source, variant.include_dirs, self.gpu)
        command += shims.flags(self.root, source, variant.include_dirs)
        return Unit(source, tuple(command), variant.include_dirs)

    def _starting(self, unit: Unit) -> Sequence[str]:
        flags = []
        if "old_aten.h" in unit.command:
            names, _ = builder.included(self.root, unit.source, unit.include_dirs)
            text = b"".join((self.root / name).read_bytes() for name in names)
            flags = [f"-DPORTER_USES_{part}" for part, use in _PARTS.items() if use.search(text)]
            lean = staging.stage(dict.fromkeys(_UMBRELLAS, b"#include <lean_torch.h>\n"))
            flags.append(f"-I{lean}")
            if self.precompile and unit.command[0] == self.host[0]:
                identity = self.torch.identity
                flags += staging.precompiled("torch/types.h", self.host, identity, self.progress)
        self.progress(f"compiling the original's {unit.source}")
        return flags

    def _libraries(self) -> list[str]:
        folder = self.torch.root / "lib"
        flags = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lc10", "-ltorch", "-ltorch_cpu"]
        flags += ["-ltorch_python"]
        if self.gpu:
            home = builder.cuda_home()
            runtime = sorted(home.glob("lib*/libcudart.so*"))
            flags += ["-lc10_cuda", "-ltorch_cuda", str(runtime[0]) if runtime else "-lcudart"]
        return flags


def _abi_flags(torch: Framework) -> list[str]:
    """Wheels before torch 2.7 may use the old ABI of libstdc++; their CMake file says so."""
    config = torch.root / "share/cmake/Torch/TorchConfig.cmake"
    text = config.read_text(encoding="utf-8") if config.is_file() else ""
    return re.findall(r"-D_GLIBCXX_USE_CXX11_ABI=0", text)[:1]
