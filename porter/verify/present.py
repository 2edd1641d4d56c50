"""A report as a table for the terminal, as JUnit XML and as a web page."""

from __future__ import annotations

import collections
import math
import re
import shlex
from collections.abc import Iterator
from xml.etree import ElementTree

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from porter.resources import render
from porter.verify.report import CaseResult, Comparison, Report, Skip

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FEW = 8  # operators
_SHOWN_FAILURES = 3  # of each case


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def new_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False)
    return console if console.is_terminal else Console(stderr=stderr, highlight=False, width=160)


def verdict(report: Report) -> str:
    if report.passed and not report.complete:
        return f"shard {report.shards[0]}/{report.shard_count} passed"
    return "parity" if report.passed else "no parity"


def _setting(report: Report) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    return f"Kernels ran on: {report.device}. {versions}; seed {report.seed}."


def _error(item: Comparison) -> str:
    return f"{item.error:.2g}" if item.compared and item.dtype else ""


def _tolerance(item: Comparison) -> str:
    if not item.compared:
        return ""
    if not item.rtol and not item.atol:
        return "exact"
    return f"rtol {item.rtol:.0e} atol {item.atol:.1e}" + (
        f" noise {item.noise:.1e}" if item.noise else ""
    )


def _remark(item: Comparison) -> str:
    if not item.passed:
        return "DIFFERS"
    if item.undefined:
        return f"ok, {item.undefined} uninitialised in the original"
    if not item.compared:
        return "ok, empty"
    return "ok, but only zeros" if item.all_zero else "ok"


def _cells(item: Comparison) -> Iterator[tuple[int, int, float, str]]:
    """The cells of an error map that hold an error, each with the elements that it covers."""
    extents = math.prod(item.shape[:-1]), item.shape[-1] if item.shape else 1

    def span(cell: int, axis: int) -> str:
        first, step = cell * item.map_step[axis], item.map_step[axis]
        return f"{first}" if step == 1 else f"{first} to {min(first + step, extents[axis]) - 1}"

    for y, row in enumerate(item.error_map):
        for x, share in enumerate(row):
            if share:
                yield y, x, share, f"row {span(y, 0)}, column {span(x, 1)}"


def _replay(report: Report, case: CaseResult) -> str:
    return shlex.join(["porter", "verify", report.port, "--cases", case.replay])


def _table(report: Report) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("case", "result", "type", "error", "tolerance", ""):
        table.add_column(heading, overflow="fold")
    for case in report.cases:
        first = case.checks[0]
        title = plain(f"{case.function} ({case.name})")
        if not first.comparisons:
            table.add_row(title, "", "", "", "", plain(first.status, _STYLES[first.status]))
        for item in first.comparisons:
            kind = f"{item.dtype}{item.shape}".replace(" ", "") if item.dtype else ""
            remark = plain(_remark(item), _STYLES["passed" if item.passed else "failed"])
            table.add_row(
                title, plain(item.name), plain(kind), _error(item), _tolerance(item), remark
            )
            title = Text()
    return table


def _check_lines(report: Report) -> Iterator[Text]:
    counts: dict[str, collections.Counter[str]] = {
        status: collections.Counter() for status in _STYLES
    }
    reasons: dict[tuple[str, str], dict[str, None]] = {}
    for case in report.cases:
        for check in case.checks:
            counts[check.status][check.name.partition(":")[0]] += 1
            if check.message and check.status != "failed":
                title = f"{check.status.capitalize()} {check.name}"
                # A library refuses a dtype in as many wordings as it has functions.
                brief = len(report.operators) > _FEW and check.reason is Skip.ORIGINAL
                message = Skip.ORIGINAL.value if brief else check.message[:200]
                reasons.setdefault((title, message), {})[case.function] = None
    for status in ("passed", "failed"):
        if counts[status]:
            listed = ", ".join(f"{name} {count}" for name, count in counts[status].items())
            yield Text.assemble((f"Checks {status}: ", _STYLES[status]), listed)
    for (name, message), functions in reasons.items():
        who = ", ".join(list(functions)[:3]) + (", ..." if len(functions) > 3 else "")
        yield Text.assemble(plain(name, "yellow"), plain(f" ({who}): {message}"))


def show(report: Report, console: Console) -> None:
    def say(text: Text) -> None:
        console.print(text, soft_wrap=True)

    if report.cases:
        console.print(Padding(_table(report), (0, 0, 1, 0), expand=False))
    for line in _check_lines(report):
        say(line)
    for note in report.notes:
        say(plain(note))
    if left_out := [item.name for item in report.functions if item.status == "not ported"]:
        say(plain(f"Not ported, so not compared: {', '.join(left_out)}.", "yellow"))
    for case in report.cases:
        failures = [check for check in case.checks if check.status == "failed"]
        for check in failures[:_SHOWN_FAILURES]:
            say(plain(f"FAILED {case.function} ({case.name}), {check.name}", "bold red"))
            say(plain("  " + check.message.replace("\n", "\n  ")))
        if case.replay:
            say(plain(f"  replay: {_replay(report, case)}"))
    for problem in report.gaps():
        say(plain(problem, "bold red"))
    if report.cases:
        launches = sum(case.launches or 0 for case in report.cases)
        say(plain(_setting(report) + (f" Kernel launches: {launches}." if launches else "")))
    cases = sum(case.status == "passed" for case in report.cases)
    operators = sum(item.status == "verified" for item in report.operators)
    say(
        plain(
            f"{report.package}: {verdict(report).upper()}. {cases} of {len(report.cases)} cases "
            f"passed, {operators} of {len(report.operators)} operators verified, "
            f"{report.seconds:.1f} s.",
            "bold green" if report.passed else "bold red",
        )
    )


def to_html(report: Report) -> str:
    page = render(
        "report/report.html.j2",
        report=report,
        verdict=verdict(report),
        setting=_setting(report),
        error=_error,
        tolerance=_tolerance,
        remark=_remark,
        cells=_cells,
        replay=lambda case: _replay(report, case),
    )
    return printable(page)


def to_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=report.package)
    suite.set("time", f"{report.seconds:.3f}")
    counts = collections.Counter[str]()

    def add(group: str, name: str, status: str, message: str, log: str = "") -> None:
        counts[status] += 1
        test = ElementTree.SubElement(suite, "testcase", name=name)
        test.set("classname", f"{report.package}.{group}")
        if status != "passed":
            tag = "failure" if status == "failed" else "skipped"
            detail = ElementTree.SubElement(test, tag, message=message.partition("\n")[0])
            detail.text = f"{message}\n{log}".strip()

    for case in report.cases:
        for check in case.checks:
            add(case.function, f"{case.name}: {check.name}", check.status, check.message, check.log)
    for number, problem in enumerate(report.gaps(), 1):
        add("verification", f"problem {number}", "failed", problem)
    suite.set("tests", str(counts.total()))
    suite.set("failures", str(counts["failed"]))
    suite.set("skipped", str(counts["skipped"]))
    suite.set("errors", "0")
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(text)}\n'
