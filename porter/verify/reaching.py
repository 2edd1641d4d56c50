"""Makes the cases that reach what the given ones left unseen: other sizes, and other flags."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterable, Iterator

import numpy as np

from porter.verify.cases import Call, arrays_of, with_arrays
from porter.verify.coverage import Coverage
from porter.verify.generate import is_safe
from porter.verify.process import CallFailed
from porter.verify.report import CaseResult
from porter.verify.target import Sides
from porter.verify.workers import store

_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 1025, 4096, 16384, 65536, 262144)
_MOST_ELEMENTS = 1 << 20
# One past a full block of any size. The last outgrows a grid of 4,096 blocks of 256 threads.
_EDGES = (1, 1025, 4097, 16385, 65537, 262145, 1049601)
_THRESHOLDS = 4  # of the numbers in edited lines, the first few
_LARGEST_THRESHOLD = 1 << 16
_SLOW = 0.25  # seconds; a larger size might take minutes
_PATIENCE = 20  # seconds; sizes that do not belong together can make a grid without end


def reaching_calls(
    sides: Sides, coverage: Coverage, done: list[tuple[CaseResult, Call]]
) -> Iterator[Call]:
    """Each one ran a new site on the port, and is safe on the original."""
    seen = {label for result, _ in done for label in result.sites}
    for result, call in _first_passing(done):
        mode = sides.mode_of(call)
        for series in _variants(call):
            for variant in series:
                unseen = {
                    site.label
                    for site in coverage.sites.values()
                    if site.label not in seen and {*site.operators} & {*result.operators}
                }
                if not unseen:
                    break
                worker, started = sides.worker("paddle", mode), time.monotonic()
                with contextlib.suppress(CallFailed):
                    worker.ask("run", _PATIENCE, call=variant)
                slow = time.monotonic() - started > _SLOW or not worker.running
                reached = unseen.intersection(coverage.take(mode))
                if "ERROR: AddressSanitizer" in worker.take_log():  # it would not say so again
                    worker.stop()
                if reached and is_safe(sides, variant):
                    seen |= reached
                    yield {**variant, "name": f"made to reach {min(reached).partition(': ')[0]}"}
                if slow:
                    break


def edge_calls(
    sides: Sides, coverage: Coverage, done: list[tuple[CaseResult, Call]]
) -> Iterator[Call]:
    """The sizes at which an edit of C++ goes wrong unseen: the edges of a grid, or a threshold."""
    numbers = [n for n in coverage.numbers_in_edited_cpp() if 2 < n <= _LARGEST_THRESHOLD]
    thresholds = sorted({n + step for n in numbers[:_THRESHOLDS] for step in (0, 1)})
    affected = [each for each in done if coverage.may_run_edited_cpp(each[0].sites)]
    for _, call in _first_passing(each for each in affected if _axis_sizes(each[1])):
        sizes = _axis_sizes(call)
        for old in sizes:
            for others in (dict.fromkeys(sizes, 1), {}):
                if taken := _edges(sides, call, old, others, thresholds):
                    break
            for new, variant in taken.items():
                yield {**variant, "name": f"made for the edits, with {new} in place of {old}"}


def _first_passing(done: Iterable[tuple[CaseResult, Call]]) -> list[tuple[CaseResult, Call]]:
    """One case of each function, and one more for its CPU tensors."""
    first: dict[tuple[str, bool], tuple[CaseResult, Call]] = {}
    for result, call in done:
        if result.status == "passed" and not call["raises"]:
            first.setdefault((call["function"], call["host"]), (result, call))
    return list(first.values())


def _edges(
    sides: Sides, call: Call, old: int, others: dict[int, int], thresholds: list[int]
) -> dict[int, Call]:
    """The variants that the original takes. Of the long ones, only the longest."""
    sizes, wanted = sorted({*_EDGES, *thresholds}), {*_EDGES[:2], *thresholds}
    changes = ({**others, old: new} for new in sizes)
    variants = _resized({**call, "reference": None}, changes, 2 * _MOST_ELEMENTS)
    taken: dict[int, Call] = {}
    for new, variant in zip(sizes, variants, strict=False):
        started = time.monotonic()
        if is_safe(sides, variant):
            taken = {size: taken[size] for size in taken if size in wanted} | {new: variant}
        if new > _EDGES[1] and (new not in taken or time.monotonic() - started > 4 * _SLOW):
            break
    return taken


def _variants(call: Call) -> Iterator[Iterator[Call]]:
    """Series of calls, each from the cheapest up. Indices are never invented."""
    call = {**call, "reference": None}
    given = store.argument_leaves(call["args"], call["kwargs"])
    flags = [label for label, value in given.items() if isinstance(value, bool)]
    yield (with_arrays(call, {label: not given[label]}) for label in flags)  # type: ignore[dict-item]
    for old in _axis_sizes(call):
        yield _resized(call, ({old: new} for new in _SIZES), _MOST_ELEMENTS)


def _axis_sizes(call: Call) -> list[int]:
    """Those that may change: none if the call has indices, views or a module's weights."""
    arrays = arrays_of(call).values()
    if call["init"] is None and all(
        a.differentiable and a.data.size and not a.view for a in arrays
    ):
        return sorted({size for array in arrays for size in array.data.shape}, reverse=True)
    return []


def _resized(call: Call, changes: Iterable[dict[int, int]], most: int) -> Iterator[Call]:
    """Axes of one size change together. Values repeat, a little apart so that few are equal."""
    rng = np.random.default_rng(call["seed"])
    for change in changes:
        arrays = {}
        for label, array in arrays_of(call).items():
            shape = [change.get(size, size) for size in map(int, array.data.shape)]
            if math.prod(shape) > most:
                return
            places = np.ix_(
                *(np.arange(n) % m for n, m in zip(shape, array.data.shape, strict=True))
            )
            data = array.data[places] * rng.uniform(0.9, 1, shape)
            arrays[label] = dataclasses.replace(array, data=store.rounded(data, array.dtype))
        yield with_arrays(call, arrays)
