"""Finds torch, Paddle and the GPU without importing either framework."""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from porter.build import builder
from porter.diagnostics import PorterError

Mode = Literal["gpu", "emulated", "host"]
"""``emulated`` and ``host`` both run kernels on the CPU; in the first, tensors claim CUDA."""

_LOCATE = """
import importlib.util, json, sys, sysconfig
sys.path[:] = filter(None, sys.path)
spec = importlib.util.find_spec(sys.argv[1])
print(json.dumps([spec and spec.origin, sysconfig.get_path("include"), sys.version]))
"""


@dataclass(frozen=True)
class Framework:
    name: str
    python: str
    version: str
    root: Path
    with_cuda: bool
    python_include: str
    identity: str  # differs between any two builds of the framework or of Python


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: str


def find_gpu() -> Gpu | None:
    for name, capability in builder.gpus():
        return Gpu(name, f"{capability // 10}.{capability % 10}")
    return None


@functools.cache
def probe(name: str, python: str | os.PathLike[str] | None = None) -> Framework:
    """Describes ``torch`` or ``paddle`` as the given interpreter would import it."""
    program = shutil.which(python or sys.executable)
    if program is None:
        raise PorterError(f"{python} is not a program.", f"Give --{name}-python a Python's path.")
    program = os.path.abspath(program)
    try:
        done = subprocess.run([program, "-c", _LOCATE, name], capture_output=True, timeout=120)
        origin, include, python_version = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, TypeError, subprocess.TimeoutExpired):
        raise PorterError(
            f"{program} does not run Python code.", f"Give --{name}-python a Python's path."
        ) from None
    try:
        root = Path(origin).parent
        version, with_cuda, identity = _read_version(name, root)
    except (OSError, KeyError, TypeError):
        raise PorterError(
            f"{name} is not installed for {program}.",
            f'Install "paddle-porter[cpu]" or "paddle-porter[gpu]", or pass --{name}-python.',
        ) from None
    identity = builder.digest(identity, python_version)
    return Framework(name, program, version, root, with_cuda, include, identity)


def _read_version(name: str, root: Path) -> tuple[str, bool, str]:
    if name == "paddle":
        paddle = builder.Paddle.at(root)
        return paddle.version, paddle.with_cuda, paddle.identity
    text = (root / "version.py").read_text(encoding="utf-8")
    fields = dict(re.findall(r"^(\w+)[^=\n]*=\s*['\"](.*)['\"]", text, re.MULTILINE))
    return fields["__version__"], "cuda" in fields, text


def choose_mode(device: str, *frameworks: Framework) -> Mode:
    if device not in ("auto", "gpu", "cpu"):
        raise PorterError(f"There is no device {device!r}.", "Choose auto, gpu or cpu.")
    if device == "cpu":
        return "emulated"
    obstacle = _gpu_obstacle(frameworks)
    if obstacle and device == "gpu":
        raise PorterError(obstacle, "Run `porter doctor`, or use --device cpu.")
    return "emulated" if obstacle else "gpu"


def _gpu_obstacle(frameworks: tuple[Framework, ...]) -> str:
    if not find_gpu():
        return "No GPU is visible."
    for framework in frameworks:
        if not framework.with_cuda:
            return f"{framework.name} {framework.version} was built without CUDA."
    try:
        builder.cuda_home()
    except builder.BuildError as error:
        return str(error)
    return ""
