"""Times porter's builds against the frameworks' own: ``python benchmarks/build_times.py [SRC]``.

SRC is an extension with cases that both frameworks can build on this machine. Every build starts
from an empty cache, unless its row says otherwise.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import porter
from porter.build import builder
from porter.model.manifest import read_manifest

ROOT = Path(__file__).resolve().parent.parent
TORCH_LOAD = """
import json, sys
from torch.utils.cpp_extension import load
load("stock", is_python_module=False, **json.loads(sys.argv[1]))
"""
PADDLE_LOAD = """
import json, sys, zlib
from paddle.utils.cpp_extension import load
load("stock", **json.loads(sys.argv[1]))
"""


def timed(*arguments: object, **variables: str) -> tuple[float, float]:
    """The wall and CPU seconds of one Python process and its children."""

    def now() -> tuple[float, float]:
        return time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = now()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    end = now()
    return end[0] - start[0], end[1] - start[1]


def stock_torch(port: Path, work: Path) -> tuple[float, float]:
    manifest = read_manifest(port)
    variant, base = manifest.extensions[0].build, port / manifest.base
    options = {
        "sources": [str(base / name) for name in variant.sources],
        "extra_include_paths": [str(base / name) for name in variant.include_dirs],
        "extra_cflags": [f"-D{define}" for define in variant.defines],
    }
    return timed("-c", TORCH_LOAD, json.dumps(options), TORCH_EXTENSIONS_DIR=str(work / "torch"))


def stock_paddle(package: Path, units: list[dict], work: Path) -> tuple[float, float]:
    cuda = any(unit["source"].endswith(".cu") for unit in units)
    options = {
        "sources": [str(package / unit["source"]) for unit in units],
        "extra_include_paths": [str(package / name) for name in units[0]["include_dirs"]],
        "extra_cxx_cflags": ["-std=c++17", *(builder.cuda_includes() if cuda else ())],
        "extra_cuda_cflags": ["-std=c++17", "-arch=native"],
        "build_directory": tempfile.mkdtemp(dir=work),
    }
    return timed("-c", PADDLE_LOAD, json.dumps(options))


def main(source: Path, work: Path) -> None:
    port = work / "port"
    porter.convert(source, port)
    package = port / read_manifest(port).package
    plan = builder.read_plan(package)
    units = plan["cuda"] or plan["cpu"]
    paddle = stock_paddle(package, units, work)
    torch = stock_torch(port, work)
    both = paddle[0] + torch[0], paddle[1] + torch[1]
    imports = timed("-c", "import zlib, torch"), timed("-c", "import zlib, paddle")
    imported = imports[0][0] + imports[1][0], imports[0][1] + imports[1][1]

    def row(name: str, ours: tuple[float, float], baseline: tuple[float, float]) -> None:
        cells = [
            f"{a:.1f} s / {b:.1f} s = {a / b:.2f}" for a, b in zip(ours, baseline, strict=True)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    def verify() -> tuple[float, float]:
        return timed("-m", "porter", "verify", port, PORTER_CACHE=str(work / "verify"))

    print("| Work, against its baseline | Wall time | CPU time |\n|---|---|---|")
    load = f"import {package.name}._build as build; build.load_library()"
    cold = timed(
        "-c",
        load,
        PYTHONPATH=os.pathsep.join([str(port), *sys.path]),
        PORTER_CACHE=str(work / "load"),
    )
    row("Building and loading the port, against Paddle's `load`", cold, paddle)
    row("Cold `verify`, against both frameworks' `load`", verify(), both)
    with open(package / units[0]["source"], "a") as edited:
        edited.write("// edited\n")
    row("`verify` after one edit, against the same", verify(), both)
    row("Warm `verify`, against importing both frameworks", verify(), imported)


if __name__ == "__main__":
    default = "examples/torch_tanh" if builder.gpus() else "tests/fixtures/shift"
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / default, Path(folder))
