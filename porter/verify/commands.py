"""The commands ``verify``, ``merge``, ``record`` and ``bench``."""

from __future__ import annotations

import re
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from porter import progress
from porter.diagnostics import PorterError
from porter.verify.api import verify as run_verification
from porter.verify.report import CHECKS, Report, merge_reports, read_report


class Device(str, Enum):
    auto = "auto"
    gpu = "gpu"
    cpu = "cpu"


def _file(flag: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(flag, metavar="FILE", help=text)  # type: ignore[no-any-return]


Name = Annotated[
    str, typer.Argument(metavar="NAME|OUT", help="An operator, a function or a port's folder.")
]
DeviceOption = Annotated[Device, typer.Option(help="Where the kernels run.")]
TorchPython = Annotated[str | None, _file("--torch-python", "The Python that has torch.")]
PaddlePython = Annotated[str | None, _file("--paddle-python", "The Python that has Paddle.")]
Cases = Annotated[Path | None, _file("--cases", "Use these cases instead of the port's own.")]
Json = Annotated[Path | None, _file("--json", "Write the results as JSON.")]
Junit = Annotated[Path | None, _file("--junit", "Write the results as JUnit XML.")]
Html = Annotated[Path | None, _file("--html", "Write the results as a web page.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Show every comparison and every gap.")]


def _say(text: str) -> None:
    """In plain lines, because the user's command shares the terminal."""
    from porter.verify.present import printable

    print(f"{printable(text)}\n", end="", file=sys.stderr, flush=True)  # one write, for threads


def _prepare(*paths: Path | None) -> None:
    """Fails now, and not after the builds, if a file cannot be written."""
    for path in filter(None, paths):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise PorterError(f"{path} cannot be written: {error.strerror}.") from None
        if path.is_dir():
            raise PorterError(f"{path} is a folder.", "Name a file.")


def _write(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise PorterError(f"{path} cannot be written: {error.strerror}.") from None


def _finish(
    report: Report, json: Path | None, junit: Path | None, html: Path | None, verbose: bool
) -> None:
    from porter.verify import present

    present.show(report, present.new_console(), verbose)
    for path, form in ((json, Report.to_json), (junit, present.to_junit), (html, present.to_html)):
        if path:
            _write(path, form(report))
    raise typer.Exit(0 if report.passed else 1)


def verify(
    name: Name,
    device: DeviceOption = Device.auto,
    json: Json = None,
    junit: Junit = None,
    html: Html = None,
    torch_python: TorchPython = None,
    paddle_python: PaddlePython = None,
    cases: Cases = None,
    checks: Annotated[
        str | None,
        typer.Option(metavar="A,B", help=f"Run only some of: {', '.join(CHECKS)}."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with 1 on the verdict PARTIAL too.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Seeds the cases and the outputs' gradients.")] = 0,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run one share of the cases.")] = "1/1",
    timeout: Annotated[float, typer.Option(help="Seconds after which a call has hung.")] = 300,
    save_expected: Annotated[
        Path | None, _file("--save-expected", "Only run the original, and save its results.")
    ] = None,
    expected: Annotated[Path | None, _file("--expected", "Use saved results, not torch.")] = None,
    source: Annotated[
        Path | None, typer.Option(metavar="SRC", help="The original's folder, if it has moved.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Build the original and the port, and compare them on the same cases."""
    if not (share := re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard)):
        raise PorterError(f"{shard!r} is not a shard.", "Write it as 1/4.")
    _prepare(json, junit, html, save_expected)
    if save_expected:
        from porter.verify.run import save_original

        if json or junit or html or expected:
            raise PorterError("--save-expected compares nothing.", "Use it in a run of its own.")
        with progress.shown():
            count = save_original(
                name,
                save_expected,
                device=device.value,
                torch_python=torch_python,
                cases=cases,
                seed=seed,
                timeout=timeout,
                progress=progress.LOG.info,
                source=source,
            )
        print(f"Saved the original's results for {count} cases in {save_expected}.")
        return
    with progress.shown():
        report = run_verification(
            name,
            device=device.value,
            torch_python=torch_python,
            paddle_python=paddle_python,
            cases=cases,
            checks=CHECKS if checks is None else checks.replace(",", " ").split(),
            seed=seed,
            shard=(int(share[1]), int(share[2])),
            timeout=timeout,
            expected=expected,
            strict=strict,
            source=source,
            progress=progress.LOG.info,
        )
    _finish(report, json, junit, html, verbose)


def merge(
    reports: Annotated[list[Path], typer.Argument(help="The JSON report of each shard.")],
    json: Json = None,
    junit: Junit = None,
    html: Html = None,
    verbose: Verbose = False,
) -> None:
    """Combine the reports of `verify --shard` into one verdict."""
    _prepare(json, junit, html)
    _finish(merge_reports([read_report(path) for path in reports]), json, junit, html, verbose)


def record(
    out: Annotated[str, typer.Argument(metavar="OUT", help="The port's folder.")],
    command: Annotated[list[str], typer.Argument(help="After --, a command that uses torch.")],
    calls: Annotated[int, typer.Option(min=1, help="The most calls kept of each function.")] = 8,
    megabytes: Annotated[float, typer.Option(min=0, help="The most data kept in all.")] = 256,
    build: Annotated[
        bool, typer.Option("--build", help="Use porter's build of the original, not yours.")
    ] = False,
    device: DeviceOption = Device.auto,
    torch_python: TorchPython = None,
) -> None:
    """Run a command, and keep its calls of the torch extension as cases."""
    from porter.verify.recording import record_calls

    result = record_calls(
        out,
        command,
        calls=calls,
        megabytes=megabytes,
        build_on=device.value if build else None,
        torch_python=torch_python,
        progress=_say,
    )
    _say(result.summary())
    raise typer.Exit(result.status or (0 if result.kept else 1))


def bench(
    name: Name,
    device: DeviceOption = Device.auto,
    json: Json = None,
    torch_python: TorchPython = None,
    paddle_python: PaddlePython = None,
    cases: Cases = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="Spent on each measurement.")] = 0.6,
) -> None:
    """Time the original and the port on the same cases."""
    from porter.verify import bench as benchmark
    from porter.verify.present import new_console

    _prepare(json)
    with progress.shown():
        result = benchmark.measure(
            name,
            device=device.value,
            torch_python=torch_python,
            paddle_python=paddle_python,
            cases=cases,
            seconds=seconds,
            progress=progress.LOG.info,
        )
    benchmark.show(result, new_console())
    if json:
        _write(json, result.to_json())
    raise typer.Exit(1 if result.errors else 0)


def register(app: typer.Typer) -> None:
    for command in (verify, merge, record, bench):
        app.command()(command)
