"""The speed of ``porter convert``."""

from __future__ import annotations

import importlib.util
import shutil
import statistics
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import ROOT, Row, porter, python, run

EXAMPLE = ROOT / "examples" / "torch_bev_pool"


def example(folder: Path) -> Iterator[Row]:
    """The two take turns, so that a machine whose speed drifts slows both alike."""
    rounds = [
        (porter("convert", EXAMPLE, "-o", folder / f"port_{n}"), python("import paddle"))
        for n in range(9)
    ]
    ours, baseline = (
        statistics.median(cost.seconds for cost in side) for side in zip(*rounds, strict=True)
    )
    yield Row("`convert` of bev_pool_v2", ours, baseline, 0.6)


def scaling(folder: Path) -> Iterator[Row]:
    costs = []
    for copies in (1, 10):
        source = folder / f"copies_{copies}"
        extensions = []
        for number in range(copies):
            package = shutil.copytree(EXAMPLE / "bev_pool", source / "many" / f"pool_{number}")
            sources = sorted(str(p.relative_to(source)) for p in package.glob("src/*"))
            extensions.append(f"CUDAExtension('many.pool_{number}.bev_pool_v2_ext', {sources})")
        (source / "many" / "__init__.py").touch()
        (source / "setup.py").write_text(
            "from setuptools import setup\nfrom torch.utils.cpp_extension import CUDAExtension\n"
            f"setup(name='many', ext_modules=[{', '.join(extensions)}])\n"
        )
        costs.append(porter("convert", source, "-o", folder / f"port_{copies}"))
    one, ten = costs
    yield Row("`convert` of ten times the sources", ten.seconds, one.seconds, 11)
    yield Row("The same, memory", ten.megabytes, one.megabytes, 11, "MB")


def library(folder: Path, source: Path) -> Iterator[Row]:
    spec = importlib.util.find_spec("torch")
    assert spec and spec.origin
    include = Path(spec.origin).parent / "include"
    (folder / "header.cpp").write_text("#include <torch/extension.h>\n")
    folders = (include, include / "torch/csrc/api/include", sysconfig.get_path("include"))
    flags = ["-std=c++20", "-fsyntax-only", *(f"-I{each}" for each in folders)]
    baseline = run("g++", *flags, folder / "header.cpp")
    cost = porter("convert", source, "-o", folder / "port", ok=(0, 1))
    yield Row("`convert` of the library", cost.seconds, baseline.seconds, 1)
    yield Row("The same, memory against 2 GB", cost.megabytes, 2048, 1, "MB")
