"""The faults that can leave every compared value right: stray accesses, races, aliases, leaks."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from porter.verify.expectations import Expectation, Trial
from porter.verify.judging import judge, skip
from porter.verify.process import CallFailed, Worker
from porter.verify.report import CheckResult, Skip
from porter.verify.target import CHECKER, Sides

_BOUNDS, _ORDER, _ALIASES = "memory: bounds", "memory: thread order", "memory: aliases"
_ON_CPU = re.compile(r"^(READ|WRITE) of size.*\n((?: +#.*\n)+)", re.MULTILINE)
_ON_GPU = re.compile(r"Invalid \S+ (read|write|atomic).*\n((?:=+ +(?:at|Device Frame).*\n)+)")
_FRAME = re.compile(r" (?:\./)*([^\s:]+):(\d+)$", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Access:
    file: str
    line: int
    kind: str

    def __str__(self) -> str:
        return (
            f"{self.file}:{self.line} {'reads' if self.kind == 'read' else 'writes'} out of bounds"
        )


def read_accesses(log: str) -> set[Access]:
    """A sanitizer's reports, each at its innermost line in the extension's own files."""
    found = set()
    for kind, stack in (*_ON_CPU.findall(log), *_ON_GPU.findall(log)):
        frames = [(file, line) for file, line in _FRAME.findall(stack) if _is_extensions(file)]
        found |= {Access(file, int(line), kind.lower()) for file, line in frames[:1]}
    return found


def _is_extensions(file: str) -> bool:
    """Sources are compiled by relative paths, and the runtimes' headers are not."""
    return not file.startswith(("/", "../")) and not file.startswith("csrc/port/")


def bounds(sides: Sides, expectation: Expectation) -> CheckResult:
    """On the CPU, judges all that the port has run of this case. On a GPU it runs the case."""
    main, mode = expectation.trials[0], sides.mode_of(expectation.call)
    if not sides.watch.bounds:
        return skip(_BOUNDS, Skip.NO_SANITIZER)
    trials = [main] if mode == "gpu" else [t for t in expectation.trials if not t.skipped]
    worker = (
        sides.worker("paddle", mode, CHECKER) if mode == "gpu" else sides.existing("paddle", mode)
    )
    log = _run(worker, trials if mode == "gpu" else []) if worker else ""
    if not (accesses := read_accesses(log)):
        return CheckResult(_BOUNDS, "passed")
    if "torch" not in sides.frameworks:
        return skip(_BOUNDS, Skip.NOT_COMPARABLE, _listed(accesses), log[-6000:])
    files = {PurePosixPath(each.file).name for each in accesses}
    originals = read_accesses(_run(sides.worker("torch", mode, CHECKER, files), trials))
    if _counts(accesses) - _counts(originals):
        package = sides.target.manifest.package
        ours = {dataclasses.replace(each, file=f"{package}/{each.file}") for each in accesses}
        return CheckResult(_BOUNDS, "failed", _listed(ours), log=log[:6000])
    return skip(_BOUNDS, Skip.SHARED_FAULT, _listed(originals), log[:6000])


def _run(worker: Worker, trials: list[Trial]) -> str:
    """What the sanitizer says. It names a line only once, so after that it needs a new process."""
    for trial in trials:
        try:
            worker.ask("run", call=trial.call, **trial.options)
        except CallFailed:
            time.sleep(0.5 * bool(worker.wrapper))  # the wrapper prints in its own time
    log = worker.take_log()
    if read_accesses(log):
        worker.stop()
    return log


def _counts(accesses: set[Access]) -> Counter[tuple[str, str]]:
    """Converting moves lines, so two faults are the same if their file and kind are."""
    return Counter((PurePosixPath(each.file).name, each.kind) for each in accesses)


def _listed(accesses: set[Access]) -> str:
    return "; ".join(map(str, sorted(accesses)))


def thread_order(sides: Sides, main: Trial) -> CheckResult:
    """Runs the blocks and the threads backwards, and the original's too if that matters."""

    def backwards(framework: str) -> dict[str, Any]:
        worker = sides.worker(framework, sides.mode_of(main.call))
        values: dict[str, Any] = worker.ask("run", call=main.call, **main.options, backwards=True)[
            "values"
        ]
        return values

    ports = backwards("paddle")
    result = judge(_ORDER, main, ports)
    if result.status == "passed":
        return result
    changed = ", ".join(each.name for each in result.comparisons if not each.passed)
    problem = f"{changed} of {main.call['function']} depends on the order in which threads run"
    if "torch" not in sides.frameworks:
        return skip(_ORDER, Skip.NOT_COMPARABLE, problem)
    with contextlib.suppress(CallFailed):
        if (
            judge(_ORDER, dataclasses.replace(main, values=backwards("torch")), ports).status
            == "passed"
        ):
            return skip(_ORDER, Skip.SHARED_FAULT, problem)
    result.message = f"{problem}: a race, or a missing barrier\n{result.message}"
    return result


def aliases(main: Trial, found: list[str]) -> CheckResult:
    """A caller who writes into a result must change what it would in the original."""
    if main.aliases is None:
        return skip(_ALIASES, Skip.ORIGINAL, "its saved results do not say")
    added = [f"{pair} share memory only in the port" for pair in found if pair not in main.aliases]
    lost = [pair for pair in main.aliases if pair not in found]
    added += [
        f"{pair}, which the call writes, share memory only in the original"
        for pair in lost
        if pair.partition(" and arg")[1] and pair.partition(" and ")[2] in main.values
    ]
    if added:
        return CheckResult(_ALIASES, "failed", "\n".join(added))
    return skip(_ALIASES, Skip.COPY, lost[0]) if lost else CheckResult(_ALIASES, "passed")


def leaks(sides: Sides, main: Trial) -> CheckResult:
    """Tensors that stay allocated after each call, with or without a backward pass."""

    def kept(framework: str, outputs: list[str]) -> int:
        worker = sides.worker(framework, sides.mode_of(main.call))
        options = {"layout": main.options["layout"], "outputs": outputs}
        return int(worker.ask("leak", call=main.call, **options)["bytes"])

    passes = {"": main.options["outputs"]}
    passes |= {" that no backward pass follows": []} if main.options["outputs"] else {}
    for which, outputs in passes.items():
        if size := kept("paddle", outputs):
            problem = f"each call of {main.call['function']}{which} keeps {size} bytes"
            if "torch" not in sides.frameworks:
                return skip("leaks", Skip.NOT_COMPARABLE, problem)
            if kept("torch", outputs):
                return skip("leaks", Skip.SHARED_FAULT, problem)
            return CheckResult("leaks", "failed", problem)
    return CheckResult("leaks", "passed")
