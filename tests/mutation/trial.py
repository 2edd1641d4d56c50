"""Verifies a changed copy of a port."""

import random
import shutil
from pathlib import Path

import porter
from porter.verify.report import CHECKS

from .mutants import mutants

ROOT = Path(__file__).parents[2]
SOURCES = {
    "tanh": ROOT / "examples/torch_tanh",
    "bev_pool": ROOT / "examples/torch_bev_pool",
    "toolbox": ROOT / "tests/fixtures/verify_ops",
    "shift": ROOT / "tests/fixtures/shift",
    "verdicts": ROOT / "tests/fixtures/verdicts",
}


class Port:
    def __init__(self, name, folder):
        self.name = name
        conversion = porter.convert(SOURCES[name], folder / name)
        self.folder, self.package = conversion.folder, conversion.manifest.package
        self.clean = porter.verify(self.folder, device="cpu", timeout=60)
        assert self.clean.passed, list(self.clean.problems())

    def sample(self, count, seed):
        """As many from the kernels, the glue and the Python as each can give."""
        every = list(mutants(self.folder / self.package))
        random.Random(seed).shuffle(every)
        parts = [[each for each in every if each.part == part] for part in {m.part for m in every}]
        places = {mutant: place for part in parts for place, mutant in enumerate(part)}
        return sorted(every, key=places.get)[:count]

    def outcome(self, mutant):
        """The verdict and its first reason, unless the clean port has the same."""
        copy = shutil.copytree(self.folder, self.folder.with_name(f"{self.name}{id(mutant)}"))
        try:
            mutant.apply(copy / self.package)
            for checks in (["memory"], CHECKS):  # most fail the quick ones already
                report = porter.verify(copy, device="cpu", timeout=20, checks=checks)
                if report.verdict == "NO PARITY":
                    break
        finally:
            shutil.rmtree(copy)
        if any("does not build" in error for error in report.errors):
            return "does not build", ""
        gaps = {gap.text for gap in report.unseen()} - {gap.text for gap in self.clean.unseen()}
        reasons = [*report.faults(), *sorted(gaps)]
        return (report.verdict, reasons[0].partition("\n")[0]) if reasons else ("survives", "")
