"""``porter doctor``: what this machine can build and run, and how to mend what it cannot."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from porter.build import builder
from porter.diagnostics import PorterError

_SAMPLE = "#include <optional>\nint main() { return std::optional<int>(0).value(); }\n"


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    fix: str = ""  # with ok set, advice on something that porter can work without


def examine(torch_python: str | None = None, paddle_python: str | None = None) -> list[Finding]:
    checks: dict[str, Callable[[], tuple[str, str]]] = {
        "libclang": _libclang,
        "C++ compiler": _compiler,
        "cache": _cache,
        "torch": lambda: _framework("torch", torch_python),
        "Paddle": lambda: _framework("paddle", paddle_python),
        "GPU": _gpu,
    }
    if builder.gpus():
        checks["nvcc"] = _nvcc
        checks["Paddle's kernels"] = lambda: _builtin_kernels(paddle_python)
    with ThreadPoolExecutor() as pool:
        return list(pool.map(_attempt, checks, checks.values()))


def doctor(
    torch_python: Annotated[str | None, typer.Option(help="The Python that has torch.")] = None,
    paddle_python: Annotated[str | None, typer.Option(help="The Python that has Paddle.")] = None,
) -> None:
    """Check the compilers, CUDA and both frameworks."""
    findings = examine(torch_python, paddle_python)
    width = max(len(finding.subject) for finding in findings)
    for finding in findings:
        status = "problem" if not finding.ok else "note" if finding.fix else "ok"
        typer.echo(f"{status:7}  {finding.subject:{width}}  {finding.detail}")
        if finding.fix:
            typer.echo(f"{'':{width + 11}}fix: {finding.fix}")
    raise typer.Exit(0 if all(finding.ok for finding in findings) else 1)


def _attempt(subject: str, check: Callable[[], tuple[str, str]]) -> Finding:
    try:
        return Finding(subject, True, *check())
    except PorterError as error:
        return Finding(subject, False, error.message, error.remedy)
    except OSError as error:
        return Finding(subject, False, str(error), "Check the path and its permissions.")


def _libclang() -> tuple[str, str]:
    from importlib import metadata

    try:
        return metadata.version("libclang"), ""
    except metadata.PackageNotFoundError:
        raise PorterError("It is not installed.", "pip install libclang") from None


def _compile_sample(command: list[str], name: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(_SAMPLE)
        builder.run([*command, "-std=c++17", "-c", name], Path(folder), "C++17 does not compile")


def _compiler() -> tuple[str, str]:
    try:
        _compile_sample(builder.compiler(), "sample.cc")
        return builder.tool_version(builder.compiler()[0]).partition("\n")[0], ""
    except builder.BuildError as error:
        raise PorterError(str(error), "Install GCC 11 or later (apt install g++).") from None


def _cache() -> tuple[str, str]:
    folder = builder.cache_folder()
    remedy = "Set PORTER_CACHE to a writable folder with 2 GB free."
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PorterError(f"{folder} cannot be written: {error.strerror}.", remedy) from None
    free = shutil.disk_usage(folder).free / 1e9
    return f"{folder}, {free:.1f} GB free", remedy if free < 2 else ""


def _framework(name: str, python: str | None) -> tuple[str, str]:
    from porter.build.frameworks import probe

    found = probe(name, python)
    done = subprocess.run(
        [found.python, "-c", f"import zlib, {name}"], capture_output=True, errors="replace"
    )
    if done.returncode:
        cause = done.stderr.strip().splitlines()[-1:] or [f"status {done.returncode}"]
        raise PorterError(f"{found.version} fails to import: {cause[0]}", f"Reinstall {name}.")
    release = list(map(int, re.findall(r"\d+", found.version)))
    if name == "paddle" and [1] <= release < [2, 6]:  # development builds are 0.0.0
        raise PorterError(f"{found.version} is too old.", "Install Paddle 2.6.2 or later.")
    if name == "torch" and not Path(found.python_include, "Python.h").is_file():
        raise PorterError("Python.h is missing.", "Install Python's headers (python3-dev).")
    detail = f"{found.version}, {'with' if found.with_cuda else 'without'} CUDA"
    unused = builder.gpus() and not found.with_cuda
    return detail, 'To use the GPU, install "paddle-porter[gpu]".' if unused else ""


def _gpu() -> tuple[str, str]:
    cards = [f"{name} (sm_{capability})" for name, capability in builder.gpus()]
    return ", ".join(cards) or "none; CUDA kernels will run on the CPU", ""


def _nvcc() -> tuple[str, str]:
    try:
        command = builder.nvcc()
        _compile_sample(command, "sample.cu")
    except builder.BuildError as error:
        remedy = "Point CUDA_HOME at a toolkit that knows this card, and CXX at a GCC it supports."
        raise PorterError(str(error), remedy) from None
    release = re.findall(r"release [\d.]+", builder.tool_version(command[0]))
    return ", ".join([command[0], *release]), ""


def _builtin_kernels(python: str | None) -> tuple[str, str]:
    from porter.build import builtin_kernels
    from porter.build.frameworks import probe

    paddle = probe("paddle", python)
    if not paddle.with_cuda:
        return "skipped: this Paddle has no CUDA", ""
    if builtin_kernels.kernels_run(paddle):
        return "they run on this GPU", ""
    raise PorterError(
        "This wheel has none for this GPU, and its built-in operators give wrong results.",
        "Install a current paddlepaddle-gpu from Paddle's own index. Until then, verify runs the "
        "built-in operators on the CPU.",
    )
