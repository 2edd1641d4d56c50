"""Compiles porter's own staged sources, on top of the driver that each port carries."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from porter.build import driver
from porter.build.driver import FORMAT as FORMAT
from porter.build.driver import BuildError as BuildError
from porter.build.driver import cache_folder as cache_folder
from porter.build.driver import cached as cached
from porter.build.driver import compiler as compiler
from porter.build.driver import cuda_home as cuda_home
from porter.build.driver import cuda_includes as cuda_includes
from porter.build.driver import digest as digest
from porter.build.driver import file_digest as file_digest
from porter.build.driver import jobs as jobs
from porter.build.driver import link as link
from porter.build.driver import nvcc as nvcc
from porter.build.driver import version

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(?:["<]([^">\n]+)|\w)', re.MULTILINE)
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")
tool_version = version
_slots = threading.Semaphore(jobs())


@dataclass(frozen=True)
class Unit:
    """One source file and how to compile it. Paths are relative to the build's root folder."""

    source: str
    command: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()


def run(command: Sequence[str], folder: Path, failure: str) -> str:
    """Builds that run side by side share the cores."""
    with _slots:
        return driver.run(command, folder, failure)


@functools.cache
def gpus() -> list[tuple[str, int]]:
    """The name and compute capability (90 for 9.0) of each visible card."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    cards, name = [], ctypes.create_string_buffer(256)
    for index in range(count.value):
        driver.cuDeviceGetName(name, len(name), index)
        driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), index)
        cards.append((name.value.decode(), major.value * 10 + minor.value))
    return cards


def library_flags(root: Path, units: Sequence[Unit], given: Sequence[str], cuda: bool) -> list[str]:
    headers = {name for u in units for name in included(root, u.source, u.include_dirs)[1] if cuda}
    return driver.library_flags(given, sorted(headers), cuda)


def included(root: Path, source: str, include_dirs: Sequence[str]) -> tuple[set[str], set[str]]:
    """The files that ``source`` may read, itself included, and the headers found elsewhere."""
    files, foreign, pending = {source}, set(), [source]
    while pending:
        current = pending.pop()
        folders = [os.path.dirname(current), *include_dirs]
        for match in _INCLUDE.finditer((root / current).read_bytes().removeprefix(b"\xef\xbb\xbf")):
            if match[1]:
                name = os.fsdecode(match[1])
                paths = [root / folder / name for folder in folders]
                found = {os.path.relpath(path, root) for path in paths if os.path.isfile(path)}
                if not found:
                    foreign.add(name)
            else:  # a macro names the header, so it could be any
                paths = [path for folder in folders for path in (root / folder).rglob("*")]
                found = {os.path.relpath(path, root) for path in paths if path.suffix in _HEADERS}
            pending += found - files
            files |= found
    return files, foreign


def unit_key(root: Path, unit: Unit, identity: str) -> str:
    if not (root / unit.source).is_file():
        raise BuildError(f"The source file {unit.source} is missing.")
    files, _ = included(root, unit.source, unit.include_dirs)
    contents = [(name, file_digest(root / name)) for name in sorted(files)]
    return digest(identity, tool_version(unit.command[0]), unit, contents)


def compile_unit(
    root: Path, unit: Unit, identity: str, starting: Callable[[Unit], Sequence[str]]
) -> Path:
    """The object file. ``starting`` runs on a cache miss and may return flags that save time."""

    def make(target: Path) -> None:
        folders = [f"-I./{folder}" for folder in unit.include_dirs]
        command = [*unit.command, *folders, "-c", f"./{unit.source}", "-o", str(target)]
        if shortcut := starting(unit):
            flags = next(i for i, word in enumerate(command) if word.startswith("-"))
            with contextlib.suppress(BuildError):
                run([*command[:flags], *shortcut, *command[flags:]], root, "")
                return
        run(command, root, f"{unit.source} does not compile")

    return cached(f"objects/{unit_key(root, unit, identity)}.o", make)


def compile_units(
    root: Path, units: Sequence[Unit], identity: str, starting: Callable[[Unit], Sequence[str]]
) -> list[Path]:
    pool = ThreadPoolExecutor(jobs())
    try:
        return list(pool.map(lambda unit: compile_unit(root, unit, identity, starting), units))
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Paddle:
    """An installed Paddle, as far as a compiler needs to know it."""

    root: Path
    version: str
    with_cuda: bool
    identity: str

    @classmethod
    def at(cls, root: Path) -> Paddle:
        text = (root / "version/__init__.py").read_text(encoding="utf-8")
        fields = dict(re.findall(r"^(\w+)\s*=\s*['\"](.*)['\"]", text, re.MULTILINE))
        with_cuda = fields.get("cuda_version", "False") != "False"
        return cls(root, fields["full_version"], with_cuda, digest(text))

    def compile_flags(self) -> list[str]:
        return driver.paddle_flags(self.root)

    def link_flags(self) -> list[str]:
        return driver.paddle_libraries(self.root)


def read_plan(package: Path) -> dict:
    """With all that porter reads of it checked."""
    plan = driver.read_plan(package)
    try:
        for unit in [*(plan["cuda"] or ()), *(plan["cpu"] or ())]:
            unit["source"] = os.path.normpath(unit["source"])
        plan["link_flags"] = [*plan["link_flags"]]
        return {key: plan[key] for key in ("name", "operators", "cuda", "cpu", "link_flags")}
    except (KeyError, TypeError) as error:
        raise BuildError(f"{package / 'build.json'} cannot be used: {error!r}") from None
