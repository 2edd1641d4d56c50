"""Copies of the sources, and the importable results, in the cache."""

from __future__ import annotations

import contextlib
import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from porter.build import builder, cache
from porter.build.builder import BuildError, Unit
from porter.diagnostics import PorterError
from porter.model.manifest import Manifest

Progress = Callable[[str], None]


class NeedsGpu(BuildError):
    """The sources use a part of CUDA that does not run on the CPU."""


@dataclass(frozen=True)
class Mark:
    """A place in a port's C++ that notes when it runs."""

    kind: Literal["launch", "kernel", "bound function"]
    name: str
    file: str
    line: int
    condition: str  # the last one before it in its function
    operators: frozenset[str]  # those that lead there, as far as names show


@dataclass(frozen=True)
class Built:
    path: Path  # goes on sys.path
    libraries: Mapping[str, Path]  # by extension name, or by the port's package
    notes: tuple[str, ...] = ()
    builtins_on_cpu: bool = False  # Paddle has no kernels of its own for this GPU
    marks: tuple[Mark, ...] = ()  # of a build that is watched
    objects: tuple[Path, ...] = ()


def has_cuda(manifest: Manifest) -> bool:
    return any(name.endswith(".cu") for one in manifest.extensions for name in one.build.sources)


def stage(files: Mapping[str, bytes]) -> Path:
    """A folder in the cache that holds these files."""
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise PorterError(f"{name} lies outside the project.", "Convert again with --force.")
    key = builder.digest([(name, hashlib.sha256(files[name]).digest()) for name in sorted(files)])

    def write(folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)

    def checksum(folder: Path) -> str:
        return str(all((folder / name).read_bytes() == files[name] for name in files))

    return builder.cached(f"staged/{key}", write, checksum)


def read_tree(folder: Path) -> dict[str, bytes]:
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def precompiled(
    header: str, command: Sequence[str], identity: str, progress: Progress
) -> list[str]:
    """Flags that load ``header`` precompiled. GCC reads the text instead if they do not fit."""
    key = builder.digest(header, command, identity, builder.tool_version(command[0]))
    text = builder.cached(f"headers/{key}.h", lambda to: to.write_text(f"#include <{header}>\n"))

    def make(target: Path) -> None:
        progress(f"precompiling {header} (once)")
        arguments = ["-x", "c++-header", str(text), "-o", str(target)]
        builder.run([*command, *arguments], text.parent, f"{header} does not compile")

    # Hundreds of megabytes are too many to hash. If the file is damaged within, the compile that
    # uses it fails and is repeated without it.
    builder.cached(f"headers/{key}.h.gch", make, lambda path: str(path.stat().st_size))
    return ["-include", str(text)]


def after_precompiled(flags: Iterable[str]) -> list[str]:
    """The same flags, but with NDEBUG defined late enough for one precompiled header to fit all."""
    late = stage({"no_asserts.h": b"#define NDEBUG 1\n#include <assert.h>\n"}) / "no_asserts.h"
    return [
        word
        for flag in flags
        for word in (["-include", str(late)] if flag == "-DNDEBUG" else [flag])
    ]


def uses(root: Path, unit: Unit, prefixes: tuple[str, ...]) -> bool:
    """Whether the unit includes an outside header whose name starts with one of the prefixes."""
    _, foreign = builder.included(root, unit.source, unit.include_dirs)
    return any(name.startswith(prefixes) for name in foreign)


@contextlib.contextmanager
def environment_checked() -> Iterator[None]:
    """Tells a machine that cannot build from sources that do not."""
    try:
        builder.compiler()
    except BuildError as error:
        raise PorterError(str(error)) from None
    remedy = "Check the path and the free space; PORTER_CACHE moves the cache."
    try:
        cache.hold(builder.cache_folder())
        yield
    except OSError as error:
        raise PorterError(f"The build cannot go on: {error}.", remedy) from None
    except BuildError as error:
        if "No space left on device" in error.log:
            raise PorterError("The disk is full.", remedy) from None
        raise
