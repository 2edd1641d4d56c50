"""What ``inspect`` and ``convert`` print about an extension."""

from __future__ import annotations

import dataclasses
import itertools
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from porter.diagnostics import Diagnostic, describe
from porter.model.manifest import Manifest

_WIDTH = 100
_ROWS = 32  # for the causes, on a terminal of that width
_SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True)
class _Cause:
    """The diagnostics that say the same thing."""

    first: Diagnostic
    count: int

    @property
    def lines(self) -> tuple[str, str]:
        message, _, remedy = describe(self.first).rpartition("\n")
        return message + (f" ({self.count} places)" if self.count > 1 else ""), remedy


def as_json(manifest: Manifest) -> dict[str, Any]:
    content = dataclasses.asdict(manifest)
    shown = ("package", "extensions", "functions", "autograd_functions", "operators", "diagnostics")
    return {"format": 1, "complete": manifest.complete, **{key: content[key] for key in shown}}


def summary(manifest: Manifest, verbose: bool = False) -> Iterator[str]:
    """What was ported, what stood in the way, and the totals. About a screen, unless verbose."""
    functions, autograd = manifest.functions, manifest.autograd_functions
    ported = [each.name for each in functions if each.portable]
    native = [each.name for each in autograd if each.form == "native"]
    for title, names in {
        "Portable": ported,
        "Not portable": [each.name for each in functions if not each.portable],
        "Native operators": native,
        "PyLayers": [each.name for each in autograd if each.form != "native"],
    }.items():
        if names:
            yield f"{title}: {', '.join(names) if verbose else shortened(names)}"
    if verbose:
        yield from map(describe, manifest.diagnostics)
        yield from _blockers(manifest)
    else:
        yield from _short(_causes(manifest.diagnostics))
    totals = []
    if functions or not autograd:
        totals.append(f"{len(ported)} of {len(functions)} bound functions are portable")
    if autograd:
        totals.append(f"{len(native)} of {len(autograd)} autograd functions are native")
    yield f"{manifest.package}: {'; '.join(totals)}."


def shortened(names: Sequence[str]) -> str:
    """As many of the names as fill about two rows."""
    ends = itertools.accumulate(len(name) + 2 for name in names)
    shown = max(1, sum(end <= 1.6 * _WIDTH for end in ends))
    rest = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def _blockers(manifest: Manifest) -> Iterator[str]:
    blocked = Counter(function.reason for function in manifest.functions if not function.portable)
    if blocked:
        yield "What is missing, by the number of functions that it blocks:"
        yield from (f"  {count:3}  {reason}" for reason, count in blocked.most_common())


def _causes(diagnostics: Sequence[Diagnostic]) -> list[_Cause]:
    """The gravest first. Each number's most frequent cause comes before any number's second."""
    alike = defaultdict(list)
    for each in diagnostics:
        alike[each.code, each.message].append(each)
    causes = [_Cause(found[0], len(found)) for found in alike.values()]
    turns: Counter[str] = Counter()
    ranks = {}
    for cause in sorted(causes, key=lambda each: -each.count):
        turns[cause.first.code] += 1
        ranks[cause] = _SEVERITIES.index(cause.first.severity), turns[cause.first.code]
    return sorted(ranks, key=ranks.__getitem__)


def _short(causes: Sequence[_Cause]) -> Iterator[str]:
    shown = 0
    while shown < len(causes) and (not shown or _height(causes[: shown + 1]) <= _ROWS):
        shown += 1
    yield from _lines(causes[:shown])
    if hidden := Counter((each.first.severity, each.first.code) for each in causes[shown:]):
        counts = ", ".join(f"{n} of {severity} {code}" for (severity, code), n in hidden.items())
        yield f"Further causes, which --verbose shows: {counts}."


def _lines(causes: Sequence[_Cause]) -> Iterator[str]:
    """Causes with one remedy stand together, above it."""
    by_remedy = defaultdict(list)
    for cause in causes:
        message, remedy = cause.lines
        by_remedy[cause.first.severity, remedy].append(message)
    for (_, remedy), messages in by_remedy.items():
        yield from (*messages, remedy)


def _height(causes: Sequence[_Cause]) -> int:
    return sum(len(textwrap.wrap(line, _WIDTH)) for line in _lines(causes))
