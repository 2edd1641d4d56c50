"""What a build for ``verify`` is given so that a run shows more than its results."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from porter.build import builder, staging
from porter.build.builder import Unit
from porter.build.frameworks import Framework
from porter.resources import TEMPLATES

# Without the macro, the precompiled headers still fit.
_SANITIZE = ("-fsanitize=address", "-fsanitize-recover=address", "-U__SANITIZE_ADDRESS__", "-g1")
_SANITIZER_OPTIONS = (
    "halt_on_error=0", "detect_leaks=0", "handle_segv=0", "handle_sigbus=0", "handle_sigfpe=0",
    "verify_asan_link_order=0", "detect_odr_violation=0", "alloc_dealloc_mismatch=0",
    "new_delete_type_mismatch=0", "allocator_may_return_null=1", "malloc_context_size=0",
    "replace_str=0", "intercept_memcmp=0", "quarantine_size_mb=32", "print_legend=0",
    "detect_stack_use_after_return=0", "intercept_strlen=0", "intercept_strchr=0",
    "intercept_strndup=0",
)  # fmt: skip


@dataclass(frozen=True)
class Watch:
    """Files are named by their path in the port's package, or in the original's folder."""

    sites: bool = False  # launches, kernels and calls of bound functions are marked
    bounds: frozenset[str] = frozenset()  # the files whose accesses of memory are checked
    lines: frozenset[str] = frozenset()  # the files whose lines are counted

    def flags(self, root: Path, source: str, include_dirs: Sequence[str], gpu: bool) -> list[str]:
        files = builder.included(root, source, include_dirs)[0] if self != Watch() else set()
        flags = ["-include", str(_folder() / "sites.h")] * self.sites
        if gpu:
            return flags + ["-lineinfo"] * (source.endswith(".cu") and bool(files & self.bounds))
        flags += _SANITIZE if files & self.bounds else ["-g0"]
        return flags + ["--coverage", "-DPORTER_LINE_COUNTS"] * bool(files & self.lines)

    def link_flags(self) -> list[str]:
        return ["-fsanitize=address"] * bool(self.bounds) + ["--coverage"] * bool(self.lines)


def _folder() -> Path:
    return staging.stage(staging.read_tree(TEMPLATES / "watch"))


@functools.cache
def sanitizer_environment(framework: Framework) -> dict[str, str]:
    """What a process needs to load a checked library. Empty if it cannot on this machine."""
    runtime = [_library(name) for name in ("libasan.so", "libstdc++.so")]
    if not all(map(os.path.isabs, runtime)) or not _is_gcc():
        return {}
    unit = Unit("margins.cc", (*builder.compiler(), "-std=c++17", "-fPIC", "-O2"))
    margins = builder.link([builder.compile_unit(_folder(), unit, "", lambda _: ())], ["-ldl"])
    # LD_PRELOAD cannot quote a space, and under the sanitizer dlopen ignores its caller's RUNPATH.
    folders = [margins.parent, *framework.root.glob("lib"), *framework.root.glob("libs")]
    environment = {
        "LD_PRELOAD": " ".join([margins.name, *runtime, os.environ.get("LD_PRELOAD", "")]),
        "LD_LIBRARY_PATH": ":".join(
            filter(None, [os.environ.get("LD_LIBRARY_PATH"), *map(str, folders)])
        ),
        "ASAN_OPTIONS": ":".join(_SANITIZER_OPTIONS),
    }
    # Under some kernels' random addresses it starts only most of the time.
    tries = (
        subprocess.run(["true"], env=os.environ | environment, capture_output=True) for _ in "123"
    )
    return environment if any(not done.returncode and not done.stderr for done in tries) else {}


def compute_sanitizer() -> list[str]:
    """The command that checks a process's kernels on a GPU. Empty if it is not installed."""
    beside = os.pathsep.join([str(builder.cuda_home() / "bin"), *os.get_exec_path()])
    program = shutil.which("compute-sanitizer", path=beside)
    options = ["--report-api-errors=no", "--show-backtrace=no", "--print-limit=4", "--padding=4096"]
    return [program, *options] if program else []


def gcov() -> str | None:
    """The program that reads this compiler's line counts."""
    program = Path(builder.compiler()[-1])
    return (
        shutil.which(program.with_name(program.name.replace("g++", "gcov").replace("c++", "gcov")))
        if _is_gcc()
        else None
    )


def _is_gcc() -> bool:
    return "Free Software Foundation" in builder.tool_version(builder.compiler()[0])


def _library(name: str) -> str:
    command = [*builder.compiler(), f"-print-file-name={name}"]
    return builder.run(command, TEMPLATES, f"{command[0]} does not run").strip()
