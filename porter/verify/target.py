"""Finds the port that a command names, and builds and starts its two sides."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from types import TracebackType
from typing import Any

from porter.build import watch
from porter.build.builder import BuildError
from porter.build.frameworks import Mode, choose_mode, find_gpu, probe
from porter.build.original import build_original
from porter.build.port import build_port
from porter.build.staging import Built, NeedsGpu, has_cuda
from porter.build.watch import Watch
from porter.build.whole import whole_port
from porter.diagnostics import PorterError
from porter.emit.output.write import current_manifest
from porter.model.manifest import FILE_NAME, Manifest, OperatorEntry
from porter.verify.process import CallFailed, Worker

Progress = Callable[[str], None]
StrPath = str | os.PathLike[str]
_SEARCH_LIMIT = 50_000  # folders
CHECKER = "checker"  # the purpose of a process that runs under a sanitizer for one check
# A sanitizer knows a tensor's bounds only if the tensor is an allocation of its own.
_NO_POOLS = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "FLAGS_use_system_allocator": "1"}


@dataclass(frozen=True)
class Target:
    port: Path
    manifest: Manifest
    name: str = ""  # the one operator or function that was asked for

    @property
    def source(self) -> Path:
        return self.port / self.manifest.source

    @functools.cached_property
    def package(self) -> Path:
        """The folder with the port's Python and its ``csrc``."""
        return whole_port(self.port, self.manifest) / self.manifest.package

    def moved(self, source: StrPath | None) -> Target:
        """With the original in another folder."""
        if source is None:
            return self
        base = os.path.relpath(self.port / self.manifest.base, self.source)
        root = os.path.abspath(source)
        manifest = replace(self.manifest, source=root, base=os.path.normpath(Path(root, base)))
        return replace(self, manifest=manifest)

    @property
    def operators(self) -> list[OperatorEntry]:
        """Those that were asked for, less those that still need a function to be written."""
        waiting = {one.name for one in self.manifest.functions if one.by_hand and not one.portable}
        ported = [one for one in self.manifest.operators if waiting.isdisjoint(one.bindings)]
        return [one for one in ported if self.name in _names(one)] or ported

    @property
    def is_wrapper(self) -> bool:
        """Whether the name is that of a Python function, whose operators only a run can show."""
        return bool(self.name) and all(self.name not in _names(one) for one in self.operators)


def _names(operator: OperatorEntry) -> set[str]:
    return {operator.name, operator.function, *operator.bindings}


def find_target(name: StrPath) -> Target:
    path = Path(name)
    if (path / FILE_NAME).exists():
        return Target(path.resolve(), current_manifest(path))
    text = os.fspath(name)
    found, damaged = [], []
    for port in _ports_below(Path.cwd()) if len(path.parts) == 1 else ():
        try:
            manifest = current_manifest(port)
        except PorterError as error:
            damaged.append(error)
            continue
        names = {name for operator in manifest.operators for name in _names(operator)}
        names |= {name for module in manifest.modules for name in module.public}
        if text == manifest.package or text in names:
            whole = text == manifest.package or len(manifest.operators) == 1
            found.append(Target(port, manifest, "" if whole else text))
    if len(found) == 1:
        return found[0]
    if found:
        listed = ", ".join(os.path.relpath(target.port) for target in found)
        raise PorterError(f"Several ports have {text}: {listed}.", "Name the port's folder.")
    if damaged:
        raise damaged[0]
    raise PorterError(
        f"{text} is neither a port's folder nor a name in a port at or below {Path.cwd()}.",
        "Run `porter convert SRC -o OUT`, then name OUT.",
    )


def _ports_below(root: Path) -> list[Path]:
    ports = []
    for count, (folder, children, files) in enumerate(os.walk(root)):
        if count > _SEARCH_LIMIT:
            raise PorterError(f"{root} has too many folders to search.", "Name the port's folder.")
        if FILE_NAME in files:
            ports.append(Path(folder))
        if "pyvenv.cfg" in files:
            children.clear()
        children[:] = sorted(c for c in children if c[0] != "." and c != "site-packages")
    return ports


class SideFailed(Exception):
    """The original or the port does not compile or load."""


class Sides:
    """The builds and workers of one run. Each is made when it is first needed."""

    def __init__(
        self,
        target: Target,
        device: str,
        pythons: dict[str, StrPath | None],
        timeout: float,
        progress: Progress,
    ) -> None:
        if device not in ("auto", "gpu", "cpu"):
            raise PorterError(f"{device!r} is not a device.", "Use auto, gpu or cpu.")
        if not 0 < timeout < 1e7:
            raise PorterError(f"{timeout} is not a usable timeout.", "Give a number of seconds.")
        if "torch" in pythons and not target.source.is_dir():
            raise PorterError(
                f"The original is not at {os.path.normpath(target.source)}.",
                "Name its folder with --source, or use --expected.",
            )
        self.target = target
        self.timeout = timeout
        self.progress = progress
        self.frameworks = {
            name: probe(name, os.fspath(python or sys.executable))
            for name, python in pythons.items()
        }
        self.mode: Mode = "host"
        if has_cuda(target.manifest):
            self.mode = choose_mode(device, *self.frameworks.values())
        self.watch = Watch()  # of the port
        self.traced: list[str] = []  # the port's Python files whose lines are watched
        self.environment: dict[str, str] = {}  # of the port's processes
        self._pool = ThreadPoolExecutor(4)
        self._lock = threading.Lock()
        self._open = True
        self._builds: dict[tuple[str, str, tuple[str, ...]], Future[Built]] = {}
        self._workers: dict[tuple[str, str, str], Worker] = {}

    def __enter__(self) -> Sides:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        with self._lock:
            self._open = False
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers.values():
            worker.close()

    def mode_of(self, call: dict[str, Any]) -> Mode:
        return "host" if call["host"] and self.mode == "emulated" else self.mode

    def start_build(
        self, framework: str, mode: Mode, checked: tuple[str, ...] = ()
    ) -> Future[Built]:
        """``checked`` names the original's files in which accesses of memory are checked."""
        if (framework, mode, checked) not in self._builds:
            make: Callable[..., Built] = functools.partial(build_port, watch=self.watch)
            if framework == "torch":
                make = functools.partial(build_original, checked=checked)
            python = self.frameworks[framework].python
            self._builds[framework, mode, checked] = self._pool.submit(
                make, self.target.port, self.target.manifest, mode, python, self.progress
            )
        return self._builds[framework, mode, checked]

    def built(self, framework: str, mode: Mode, checked: tuple[str, ...] = ()) -> Built:
        try:
            return self.start_build(framework, mode, checked).result()
        except BuildError as error:
            if framework == "torch":
                remedy = "Verify on a GPU." if isinstance(error, NeedsGpu) else ""
                raise PorterError(f"The original does not build: {error}", remedy) from None
            raise SideFailed(f"the port does not build: {error}") from None

    def ask_port(
        self, action: str, call: dict[str, Any], purpose: str = "", **arguments: Any
    ) -> dict[str, Any]:
        worker = self.worker("paddle", self.mode_of(call), purpose)
        return worker.ask(action, call=call, **arguments)

    def spawn(self, framework: str, mode: Mode, purpose: str = "") -> Worker:
        key = framework, mode, purpose
        with self._lock:
            if not self._open:
                raise CancelledError
            if key not in self._workers:
                worker = Worker(framework, self.frameworks[framework].python, self.timeout)
                worker.environment = self.environment if framework == "paddle" else {}
                if purpose.startswith(CHECKER) and mode == "gpu":
                    worker.wrapper, worker.environment = watch.compute_sanitizer(), _NO_POOLS
                elif purpose.startswith(CHECKER):
                    worker.environment = watch.sanitizer_environment(self.frameworks[framework])
                expected = self.target.manifest.environment
                unset = {name: value for name, value in expected.items() if name not in os.environ}
                worker.environment = {**unset, **worker.environment}
                self._workers[key] = worker
        self._workers[key].spawn()
        return self._workers[key]

    def worker(
        self, framework: str, mode: Mode, purpose: str = "", checked: Collection[str] = ()
    ) -> Worker:
        """A running worker; each ``purpose`` has a process of its own."""
        worker = self.spawn(framework, mode, " ".join([purpose, *sorted(checked)]))
        worker.setup = worker.setup or self.setup(framework, mode, tuple(sorted(checked)))
        try:
            worker.start()
        except CallFailed as error:
            if framework == "torch":
                raise PorterError(
                    f"torch does not start: {error}", "Run `porter doctor`."
                ) from None
            raise SideFailed(f"the port does not load: {error}") from None
        return worker

    def existing(self, framework: str, mode: Mode, purpose: str = "") -> Worker | None:
        return self._workers.get((framework, mode, purpose))

    def setup(self, framework: str, mode: Mode, checked: tuple[str, ...] = ()) -> dict[str, Any]:
        built, manifest = self.built(framework, mode, checked), self.target.manifest
        bound = {function.module for function in manifest.functions}
        # Wrappers come first. One that porter derived from C++ has the extension's name.
        modules = sorted(manifest.modules, key=lambda one: not one.path and one.name in bound)
        return {
            "path": str(built.path),
            "mode": mode,
            "libraries": {name: str(path) for name, path in built.libraries.items()},
            "modules": [
                (one.name, one.name if framework == "torch" else one.port_name, one.public)
                for one in modules
            ],
            "package": manifest.package,
            "builtins_on_cpu": built.builtins_on_cpu,
            "differentiable_operators": [op.name for op in manifest.operators if op.has_gradient],
            "traced": self.traced if framework == "paddle" else [],
        }

    def notes(self) -> list[str]:
        builds = [f.result() for f in self._builds.values() if f.done() and not f.exception()]
        return list(dict.fromkeys(note for built in builds for note in built.notes))

    def describe_device(self) -> str:
        if self.mode == "gpu" and (gpu := find_gpu()):
            return f"{gpu.name} (compute capability {gpu.capability})"
        return "CPU, through porter's CUDA runtime" if self.mode == "emulated" else "CPU"
