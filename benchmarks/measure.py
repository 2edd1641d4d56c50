"""Runs commands and measures them."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0.0  # the peak of the largest process


@dataclass(frozen=True)
class Row:
    work: str
    measured: float
    baseline: float
    target: float
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.measured / self.baseline
        figures = f"{self.measured:.3g} {self.unit} | {self.baseline:.3g} {self.unit}"
        verdict = "met" if ratio <= self.target else "missed"
        return f"| {self.work} | {figures} | {ratio:.2f} | {self.target:g} | {verdict} |"


def run(*command: object, ok: tuple[int, ...] = (0,)) -> Cost:
    """The cost of a command, as a whole process."""
    environment = dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # installed packages have their bytecode
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env=environment, cwd=ROOT, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in ok:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()[-2000:]}")
        return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def python(script: str) -> Cost:
    # Paddle 2.6 can crash if it loads before zlib does.
    return run(sys.executable, "-c", f"import zlib\n{script}")


def porter(*arguments: object, ok: tuple[int, ...] = (0,)) -> Cost:
    return run(sys.executable, "-m", "porter", *arguments, ok=ok)
