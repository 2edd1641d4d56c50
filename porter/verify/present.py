"""A report as a table for the terminal, as JUnit XML and as a web page."""

from __future__ import annotations

import collections
import math
import re
import shlex
from collections.abc import Iterator
from xml.etree import ElementTree

from rich.console import Console
from rich.table import Table
from rich.text import Text

from porter.resources import render
from porter.verify.report import CaseResult, Comparison, Report, Subject

_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COLOURS = {"PARITY": "green", "PARTIAL": "yellow", "NO PARITY": "red"}
_SHOWN_GAPS = 12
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
    return report.verdict.lower()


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


def _seen(report: Report, operator: Subject) -> str:
    cases = [c for c in report.cases if operator.name in c.operators and c.status == "passed"]
    checks = [check for case in cases for check in case.checks if check.status == "passed"]
    errors = [each.error for case in cases for each in case.checks[0].comparisons]
    sites = [s for s in report.sites if operator.name in s.operators and s.kind == "launch"]
    dtypes = {each.dtype for check in checks for each in check.comparisons if "float" in each.dtype}
    names = {check.name.partition(":")[0] for check in checks}
    gradients = any(each.name.startswith("grad of") for k in checks for each in k.comparisons)
    parts = [f"{len(cases)} case{'s' * (len(cases) != 1)}"] * bool(cases)
    parts += [f"{sum(site.seen for site in sites)} of {len(sites)} launches"] * bool(sites)
    parts += (
        ["gradients"] * gradients
        + sorted(dtypes)
        + [name for name in ("amp", "static", "export") if name in names]
    )
    parts += [f"largest error {max(errors):.2g}"] if errors else []
    return ", ".join(filter(None, [*parts, operator.reason]))


def _headline(report: Report) -> Text:
    cases = sum(case.status == "passed" for case in report.cases)
    operators = sum(item.status == "verified" for item in report.operators)
    left_out = sum(item.status == "not ported" for item in report.functions)
    gaps = len(list(report.unseen()))
    parts = [f"{cases} of {len(report.cases)} cases passed"]
    parts += [f"{operators} of {len(report.operators)} operators verified"]
    parts += [f"{gaps} gap{'s' * (gaps != 1)}"] * bool(gaps) + [f"{left_out} not ported"] * bool(
        left_out
    )
    text = (
        f"{report.package}: {verdict(report).upper()}. {', '.join(parts)}, {report.seconds:.1f} s."
    )
    return plain(text, f"bold {_COLOURS[report.verdict]}")


def _failures(report: Report) -> Iterator[Text]:
    for case in report.cases:
        failures = [check for check in case.checks if check.status == "failed"]
        for check in failures[:_SHOWN_FAILURES]:
            yield plain(f"FAILED {case.function} ({case.name}), {check.name}", "bold red")
            yield plain("  " + check.message.replace("\n", "\n  "))
        if case.replay:
            yield plain(f"  replay: {_replay(report, case)}")
    yield from (plain(problem, "bold red") for problem in report.gaps())


def _gaps(report: Report, verbose: bool) -> Iterator[Text]:
    gaps = list(report.unseen())
    shown = gaps if verbose else gaps[:_SHOWN_GAPS]
    for gap in shown:
        yield Text.assemble(("Not seen: ", "yellow"), plain(gap.text[:400]))
        yield from [plain(f"  {gap.remedy}")] * bool(gap.remedy)
    if len(shown) < len(gaps):
        yield plain(f"{len(gaps) - len(shown)} more gaps; --verbose lists them.", "yellow")
    if left_out := [item.name for item in report.functions if item.status == "not ported"]:
        yield plain(f"Not ported, so not compared: {', '.join(left_out)}.", "yellow")


def _details(report: Report) -> Iterator[Text]:
    checks = [check for case in report.cases for check in case.checks if check.status == "passed"]
    if counts := collections.Counter(check.name.partition(":")[0] for check in checks):
        yield plain(f"Checks passed: {', '.join(f'{name} {n}' for name, n in counts.items())}.")
    for reason, _, names, functions in report.skips():
        if reason and not reason.is_gap:
            yield plain(f"Skipped {names} for {functions}: {reason.value}.")
    yield from map(plain, report.notes)
    if report.cases:
        launches = sum(case.launches or 0 for case in report.cases)
        yield plain(_setting(report) + (f" Kernel launches: {launches}." if launches else ""))


def show(report: Report, console: Console, verbose: bool = False) -> None:
    """The verdict, what was seen of each operator, what to do next, and how it was run."""
    console.print(_headline(report), soft_wrap=True)
    table = Table(box=None, pad_edge=False, show_header=False)
    for operator in report.operators:
        status = plain(operator.status, "green" if operator.status == "verified" else "red")
        table.add_row(plain(operator.name), status, plain(_seen(report, operator)))
    for each in (table, *[_table(report)] * verbose) if report.cases else ():
        console.print(Text(), each)
    for section in ([*_failures(report), *_gaps(report, verbose)], list(_details(report))):
        for line in [Text(), *section] if section else ():
            console.print(line, soft_wrap=True)


def to_html(report: Report) -> str:
    page = render(
        "report/report.html.j2",
        report=report,
        verdict=verdict(report),
        setting=_setting(report),
        seen=lambda operator: _seen(report, operator),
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
    for number, gap in enumerate(report.unseen(), 1):
        add("verification", f"gap {number}", "failed" if report.strict else "skipped", str(gap))
    suite.set("tests", str(counts.total()))
    suite.set("failures", str(counts["failed"]))
    suite.set("skipped", str(counts["skipped"]))
    suite.set("errors", "0")
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(text)}\n'
