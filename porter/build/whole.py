"""Puts a port's Python back around the C++ that a Paddle3D checkout holds of it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from porter.build import builder, staging
from porter.diagnostics import PorterError
from porter.emit.cmake import FILE_NAME as CMAKE_FILE
from porter.emit.output.write import LINES_FILE
from porter.model.manifest import FILE_NAME, Manifest
from porter.read.text import source_digest

_OWN = ("__init__.py", FILE_NAME, LINES_FILE, "porter_cases.py", CMAKE_FILE)


def whole_port(port: Path, manifest: Manifest) -> Path:
    """A standalone port with the C++ of ``port`` as it is now. Usually that is ``port`` itself."""
    if not manifest.is_flat:
        return port
    source = Path(os.path.normpath(port.resolve() / manifest.source))
    if not source.is_dir():
        raise PorterError(
            f"{port} holds only C++, and its original is not at {source}.",
            "Name the original's folder with --source.",
        )
    base = Path(os.path.normpath(port.resolve() / manifest.base))
    for name, digest in manifest.sources.items():
        if not (base / name).is_file() or source_digest(base / name) != digest:
            raise PorterError(f"The original's {name} has changed.", "Convert it again.")

    def convert(out: Path) -> None:
        # In a process of its own, since the caller may have loaded Paddle, which has an LLVM too.
        command = [sys.executable, "-m", "porter", "convert", str(source), "-o", str(out)]
        command += ["--autograd", manifest.autograd, *(f"--only={n}" for n in manifest.only)]
        shutil.rmtree(out, ignore_errors=True)
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            raise PorterError(f"{source} no longer converts: {done.stderr.strip()}")

    with staging.environment_checked():
        name = f"whole/{builder.digest(manifest.sources, manifest.files)}"
        made = builder.cached(name, convert, lambda out: builder.digest(staging.read_tree(out)))
        own = {
            f"{manifest.package}/csrc/{path}": text
            for path, text in staging.read_tree(port).items()
            if path not in _OWN and not path.startswith(("porter_recorded/", "build/", "units/"))
        }
        return staging.stage(staging.read_tree(made) | own)
