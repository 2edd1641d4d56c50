"""Times an original and its port on the same cases, in alternating rounds."""

from __future__ import annotations

import dataclasses
import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from porter.build.driver import cuda_home
from porter.diagnostics import PorterError
from porter.verify import generate
from porter.verify.cases import Call, arrays_of
from porter.verify.expectations import expect
from porter.verify.present import plain
from porter.verify.process import CallFailed
from porter.verify.run import gather_calls
from porter.verify.target import Progress, SideFailed, Sides, StrPath, find_target

FORMAT = 1
_ROUNDS = 3
_COUNTS = ("launches", "waits", "allocations")


@dataclass(frozen=True)
class Timing:
    median: float  # seconds per step
    spread: float  # the interquartile range, as a share of the median
    memory: int | None  # the peak on the GPU, in bytes
    launches: int | None = None  # of kernels, copies and fills
    waits: int | None = None  # of the host for the GPU
    allocations: int | None = None


@dataclass(frozen=True)
class Row:
    function: str
    case: str
    work: str
    original: Timing
    port: Timing
    ratio: float | None  # port over original; None if the port's time is not a real one
    remark: str = ""


@dataclass
class Benchmark:
    device: str
    versions: dict[str, str]
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **dataclasses.asdict(self)}, indent=1) + "\n"


def measure(
    name: StrPath,
    *,
    device: str = "auto",
    torch_python: StrPath | None = None,
    paddle_python: StrPath | None = None,
    cases: StrPath | None = None,
    seconds: float = 0.6,
    progress: Progress = lambda _: None,
) -> Benchmark:
    target = find_target(name)
    calls = gather_calls(target, cases, seed=0)
    pythons = {"torch": torch_python, "paddle": paddle_python}
    with Sides(target, device, pythons, max(600, 10 * seconds), progress) as sides:
        versions = {name: one.version for name, one in sides.frameworks.items()}
        result = Benchmark(sides.describe_device(), versions)
        sides.start_build("paddle", sides.mode)
        calls = calls or generate.generate_calls(sides, generate.original_text(target), seed=0)
        calls = [
            call
            for call in calls
            if not call["raises"] and all(array.data.size for array in arrays_of(call).values())
        ]
        if not calls:
            raise PorterError(
                "There are no cases.", "Write porter_cases.py or run `porter record`."
            )
        tracer = _cupti(sides) if sides.mode == "gpu" else None
        for call in calls:
            progress(f"timing {call['function']} ({call['name']})")
            try:
                result.rows += _rows(sides, call, seconds, tracer)
            except CallFailed as error:
                result.errors.append(f"{call['function']} ({call['name']}): {error}")
            except SideFailed as error:
                result.errors.append(str(error))
                break
        if sides.mode == "emulated":
            result.notes.append("CUDA kernels ran on the CPU: the times say nothing about a GPU.")
        if sides.mode == "gpu" and any(row.original.launches is None for row in result.rows):
            result.notes.append("Launches and waits were not counted: CUPTI is absent or in use.")
    return result


def _cupti(sides: Sides) -> str | None:
    """NVIDIA's tracing library comes with torch's wheels, and with the toolkit."""
    found = sorted(sides.frameworks["torch"].root.parent.glob("nvidia/*/lib/libcupti.so*"))
    for folder in ("extras/CUPTI/lib64", "lib64", "lib"):
        found += sorted((cuda_home() / folder).glob("libcupti.so*"))
    return str(found[0]) if found else None


def _rows(sides: Sides, call: Call, seconds: float, tracer: str | None) -> list[Row]:
    expectation = expect(sides, call, (), [])
    if expectation.refusal:
        raise CallFailed("refused", "the original refuses: " + str(expectation.error))
    call, mode = expectation.call, sides.mode_of(expectation.call)
    has_gradient = any(label.startswith("grad of") for label in expectation.trials[0].values)

    def ask(action: str, purpose: str = "", **arguments: Any) -> list[dict[str, Any]]:
        workers = (sides.worker(name, mode, purpose) for name in ("torch", "paddle"))
        return [worker.ask(action, call=call, **arguments) for worker in workers]

    rows = []
    for backward in (False, True) if has_gradient else (False,):
        rounds = [ask("time", backward=backward, seconds=seconds / _ROUNDS) for _ in range(_ROUNDS)]
        # A process that has been traced stays slower.
        counts = ask("count", "counting" * bool(tracer), backward=backward, tracer=tracer)
        remark = ""
        if mode == "emulated":
            remark = "kernels on the CPU"
        elif sides.built("paddle", mode).builtins_on_cpu and not call["host"]:
            used = sides.worker("paddle", mode).ask("builtins", call=call, backward=backward)
            if moved := used["names"]:
                remark, counts[1] = f"built-in operators on the CPU: {', '.join(moved)}", {}
        original, port = map(_timing, zip(*rounds, strict=True), counts)
        work = "forward + backward" if backward else "forward"
        ratio = None if remark else port.median / original.median
        rows.append(Row(call["function"], call["name"], work, original, port, ratio, remark))
    return rows


def _timing(replies: Sequence[dict[str, Any]], counts: dict[str, int]) -> Timing:
    samples = [sample for reply in replies for sample in reply["samples"]]
    low, median, high = statistics.quantiles(samples, n=4)
    return Timing(median, (high - low) / median, replies[-1]["memory"], **counts)


def _time(timing: Timing) -> str:
    scale, unit = (1e6, "us") if timing.median < 1e-3 else (1e3, "ms")
    return f"{timing.median * scale:.4g} {unit} ±{timing.spread / 2:.0%}"


def _pair(row: Row, name: str, shown: Callable[[int], str] = str) -> Text:
    """A figure of the original and of the port, marked if the port's is larger."""
    figures = [getattr(timing, name) for timing in (row.original, row.port)]
    text = " / ".join("-" if figure is None else shown(figure) for figure in figures)
    is_larger = None not in figures and figures[1] > figures[0]
    return plain(text, "bold yellow" * is_larger)


def _table(*titles: str) -> Table:
    columns = (Column(title, overflow="fold") for title in ("case", "work", *titles))
    return Table(*columns, box=None, pad_edge=False, header_style="bold")


def show(result: Benchmark, console: Console) -> None:
    times, costs = _table("original", "port", "port / original"), _table(*_COUNTS, "peak MiB")
    for row in result.rows:
        step = plain(f"{row.function} ({row.case})"), row.work
        ratio = f"none: {row.remark}" if row.ratio is None else f"{row.ratio:.2f}"
        times.add_row(*step, _time(row.original), _time(row.port), plain(ratio))
        memory = _pair(row, "memory", lambda size: f"{size / 2**20:.4g}")
        costs.add_row(*step, *(_pair(row, name) for name in _COUNTS), memory)
    console.print(times, "\nIn one step, as original / port:", costs, sep="\n")
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    for line in (f"Medians on: {result.device}. {versions}.", *result.notes):
        console.print(plain(line), soft_wrap=True)
    for error in result.errors:
        console.print(plain(error, "bold red"), soft_wrap=True)
