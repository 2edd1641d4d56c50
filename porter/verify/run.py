"""One verification, from the target's name to the report."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from porter.build import builder, staging
from porter.diagnostics import PorterError
from porter.verify import cases as case_files
from porter.verify import freshness, generate
from porter.verify.case import Case
from porter.verify.cases import Call
from porter.verify.checks import PortChecks
from porter.verify.coverage import Coverage
from porter.verify.expectations import Expectation, expect, read_expected, save_expected, size_of
from porter.verify.reaching import edge_calls, reaching_calls
from porter.verify.report import CHECKS, CaseResult, Report, Subject
from porter.verify.target import Progress, SideFailed, Sides, StrPath, Target, find_target
from porter.verify.workers import store

_EVERY_CASE = {"values", "reference", "memory", "shapes", "stream"}
_FIRST_CASE = {"static", "export", "amp", "leaks", "pinned"}
_Work = tuple[Expectation, set[str]]  # a case, and its checks
_VARIED_CASES = 2  # of each function
_VARIED_SIZE = 1 << 22  # input elements


def gather_calls(target: Target, cases: StrPath | Iterable[Case] | None, seed: int) -> list[Call]:
    if seed < 0:
        raise PorterError(f"{seed} is not a seed.", "Use a number from 0 up.")
    if cases is None:
        files = case_files.case_files(target.port, target.source)
        calls = [call for path in files for call in case_files.read_calls(path, seed)]
    elif isinstance(cases, (str, os.PathLike)):
        calls = case_files.read_calls(Path(cases), seed)
    else:
        calls = [case_files.to_call(case, seed) for case in cases]
    if target.manifest.only:  # the cases may be those of the whole library
        kept = {name for module in target.manifest.modules for name in module.public}
        kept |= {operator.function for operator in target.manifest.operators}
        calls = [call for call in calls if kept & case_files.names_in(call)]
    case_files.name_calls(calls)
    return [calls[index] for index in _chosen(target, calls)]


def _chosen(target: Target, calls: list[Call]) -> list[int]:
    """The calls of the named function. An operator may be reached by any call."""
    named = [i for i, call in enumerate(calls) if target.name in case_files.names_in(call)]
    return named if named or target.is_wrapper else list(range(len(calls)))


def _plan(calls: list[Call], checks: Collection[str]) -> list[set[str]]:
    """The checks of each call. The costly ones go to the first cases of each function."""
    counts: collections.Counter[object] = collections.Counter()
    plan = []
    for call in calls:
        arrays = case_files.arrays_of(call).values()
        kind = call["function"], call["host"], any(array.grad for array in arrays)
        wanted = {"values", *checks}
        if call["raises"] or size_of(call) > _VARIED_SIZE or not all(a.data.size for a in arrays):
            wanted &= _EVERY_CASE
        else:
            counts[kind] += 1
            if counts[kind] > 1:
                wanted -= _FIRST_CASE
            if counts[kind] > _VARIED_CASES:
                wanted &= _EVERY_CASE
        plan.append(wanted)
    return plan


def _new_report(target: Target, seed: int, shard: tuple[int, int]) -> Report:
    report = Report(target.manifest.package, seed=seed, shards=[shard[0]], shard_count=shard[1])
    report.port = os.path.relpath(target.port)
    report.operators = [
        Subject(
            one.name,
            one.module,
            bindings=list(one.bindings),
            has_gradient=one.has_gradient,
            lowered=one.bindings != (one.function,),
            writes=any(parameter.written for parameter in one.parameters),
        )
        for one in target.operators
    ]
    bindings = {name for operator in target.operators for name in operator.bindings}
    report.functions = [
        Subject(one.name, one.module, "unverified" if one.portable else "not ported", one.reason)
        for one in target.manifest.functions
        if not target.name or one.name in bindings
    ]
    return report


def run(
    name: StrPath,
    *,
    device: str,
    torch_python: StrPath | None,
    paddle_python: StrPath | None,
    cases: StrPath | Iterable[Case] | None,
    checks: Collection[str],
    seed: int,
    shard: tuple[int, int],
    timeout: float,
    expected: StrPath | None,
    strict: bool,
    progress: Progress,
    source: StrPath | None = None,
) -> Report:
    started = time.monotonic()
    if unknown := sorted(set(checks) - set(CHECKS)):
        raise PorterError(f"There is no check {unknown[0]!r}.", f"Use {', '.join(CHECKS)}.")
    if not 1 <= shard[0] <= shard[1]:
        raise PorterError(f"There is no shard {shard[0]}/{shard[1]}.", "Count from 1, as in 1/4.")
    if expected is not None and cases is not None:
        raise PorterError("Saved results hold their own cases.", "Drop --cases or --expected.")
    target = find_target(name).moved(source)
    report = _new_report(target, seed, shard)
    report.strict = strict
    pythons = {"torch": torch_python, "paddle": paddle_python}
    saved: list[Expectation] = []
    if expected is None:
        calls = gather_calls(target, cases, seed)
    else:
        origin, digests, saved = read_expected(Path(expected), target.manifest.package)
        changed = freshness.differing(target.manifest.sources, digests)
        if changed and digests and target.manifest.sources:
            report.errors.append(
                f"The saved results and the port are of two versions of the original: "
                f"{freshness.listed(changed)}. Convert, or save the results, again."
            )
        saved = [saved[index] for index in _chosen(target, [one.call for one in saved])]
        calls = [one.call for one in saved]
        report.notes.append(f"The original's results were saved earlier: {origin}.")
        del pythons["torch"]
    with (
        tempfile.TemporaryDirectory(prefix="porter-") as folder,
        Sides(target, device, pythons, timeout, progress) as sides,
    ):
        report.device = sides.describe_device()
        report.versions = {name: one.version for name, one in sides.frameworks.items()}
        if target.source.is_dir() and (stale := freshness.staleness(target)):
            report.errors.append(stale)
        if report.errors:
            return report
        if not target.manifest.sources:
            report.notes.append("The port holds no digests of its original; converting adds them.")
        with staging.environment_checked():
            coverage = Coverage(sides, Path(folder), bounds="memory" in checks)
        for mode in dict.fromkeys(map(sides.mode_of, calls or [{"host": False}])):
            for framework in reversed(pythons):
                sides.start_build(framework, mode)
            sides.spawn("paddle", mode)
            if "export" in checks and mode != "gpu":  # importing Paddle takes as long as the checks
                sides.spawn("paddle", mode, "predictor")
        text = "" if saved else generate.original_text(target)
        generated = not calls and cases is None and expected is None
        if generated:
            calls = generate.generate_calls(sides, text, seed)
            calls = [calls[index] for index in _chosen(target, calls)]
        plan = _plan(calls, checks)
        share = range(shard[0] - 1, len(calls), shard[1])
        dtypes = generate.dispatched_dtypes(text)

        def original(index: int) -> _Work:
            found = saved[index] if saved else expect(sides, calls[index], plan[index], dtypes)
            return found, plan[index]

        def further(done: list[tuple[CaseResult, Call]]) -> Iterator[_Work]:
            wanted = {"values", *checks} & _EVERY_CASE
            for call in reaching_calls(sides, coverage, done) if not saved else ():
                yield expect(sides, call, wanted, dtypes), wanted
            wanted = wanted & {"values", "memory"}
            for call in edge_calls(sides, coverage, done) if not saved else ():
                yield expect(sides, call, wanted, dtypes), wanted

        pool = ThreadPoolExecutor(1)  # the original runs ahead of the port
        try:
            port = PortChecks(sides, Path(folder), coverage)
            _check_port(port, report, pool.map(original, share), further)
        except SideFailed as error:
            report.errors.append(str(error))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        report.notes += sides.notes()
        report.has_host_code = bool(report.cases) and not target.name and coverage.has_host_code()
    if target.is_wrapper and calls:
        reached = {name for case in report.cases for name in case.operators}
        report.operators = [item for item in report.operators if item.name in reached]
        report.sites = [s for s in report.sites if not s.operators or reached & {*s.operators}]
        bindings = {name for item in report.operators for name in item.bindings}
        report.functions = [item for item in report.functions if item.name in bindings]
    report.judge()
    missing = {item.name for item in report.operators if item.status == "unverified"}
    if not target.manifest.extensions:
        tried = {name for call in calls for name in case_files.names_in(call)}
        missing = {one.name for one in target.manifest.autograd_functions} - tried
    if generated and missing and not report.errors and report.complete:
        operators = [one for one in generate.subjects(target) if one.name in missing]
        skeleton = generate.write_skeleton(target, operators, text)
        report.notes.append(
            f"Inputs could not be made safely. Fill in {skeleton}, "
            "or capture real calls with `porter record`."
        )
    report.seconds = time.monotonic() - started
    return report


def _check_port(
    port: PortChecks,
    report: Report,
    work: Iterator[_Work],
    further: Callable[[list[tuple[CaseResult, Call]]], Iterator[_Work]],
) -> None:
    """``further`` makes more work from what the cases have shown."""
    sides, left_out = port.sides, []
    done: list[tuple[CaseResult, Call]] = []
    absent: set[str] = set()

    def check(expectation: Expectation, checks: set[str], is_made: bool = False) -> None:
        sides.progress(f"checking {expectation.call['function']} ({expectation.call['name']})")
        result = port.check_case(expectation, checks)
        partial = sides.target.manifest.only and not result.checks[0].comparisons
        if partial and port.is_left_out(expectation.call):
            left_out.append(result.function)
            return
        if is_made and any(each.erratic for each in result.checks[0].comparisons):
            return  # the flag that porter flipped may be the one that made the original repeatable
        report.cases.append(result)
        done.append((result, expectation.call))
        absent.update(expectation.absent)

    for each in work:
        check(*each)
    for each in further(list(done)):
        check(*each, is_made=True)
    port.graphs.predict()
    report.sites = port.coverage.result(list({sides.mode_of(call) for _, call in done}))
    for result, call in done:
        if result.status == "failed":
            _save_replay(report.package, result, call)
    if left_out:
        names = ", ".join(dict.fromkeys(left_out))
        report.notes.append(f"Not compared, as they call what --only left out: {names}.")
    if absent:
        report.notes.append(f"The original imports {', '.join(sorted(absent))}: absent, not used.")


def _save_replay(package: str, result: CaseResult, call: Call) -> None:
    name = re.sub(r"\W+", "_", f"{package} {result.function} {result.name}", flags=re.ASCII)[:80]
    key = builder.digest(package, result.function, result.name, call["seed"])[:8]
    path = builder.cache_folder() / "failures" / f"{name.strip('_')}-{key}.npz"
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        store.save(path, {"call": call})
        result.replay = str(path)


def save_original(
    name: StrPath,
    path: Path,
    *,
    device: str,
    torch_python: StrPath | None,
    cases: StrPath | None,
    seed: int,
    timeout: float,
    progress: Progress,
    source: StrPath | None = None,
) -> int:
    """Runs only the original, saves its results for ``expected``, and counts the cases."""
    target = find_target(name).moved(source)
    calls = gather_calls(target, cases, seed)
    with Sides(target, device, {"torch": torch_python}, timeout, progress) as sides:
        if stale := freshness.staleness(target):
            raise PorterError(stale)
        text = generate.original_text(target)
        calls = calls or generate.generate_calls(sides, text, seed)
        if not calls:
            raise PorterError(
                "There are no cases.", "Write porter_cases.py or run `porter record`."
            )
        dtypes = generate.dispatched_dtypes(text)
        plan = zip(calls, _plan(calls, CHECKS), strict=True)
        expectations = [expect(sides, call, checks, dtypes) for call, checks in plan]
        origin = f"torch {sides.frameworks['torch'].version} on {sides.describe_device()}"
    about = {"package": target.manifest.package, "sources": target.manifest.sources}
    save_expected(path, {**about, "origin": origin}, expectations)
    return len(expectations)
