"""The known reasons why the CPU runtime differs from results that were saved on a GPU."""

from __future__ import annotations

import contextlib
import dataclasses

from porter.verify.cases import arrays_of
from porter.verify.compare import TOLERANCES
from porter.verify.expectations import Expectation, Trial
from porter.verify.judging import judge
from porter.verify.process import CallFailed
from porter.verify.report import CaseResult, CheckResult
from porter.verify.target import Sides

_BUILD = "a call without tensors may describe the build, and the CPU runtime claims CUDA 12.0"
_BITS = "they agree as floats do, and a GPU rounds the float arithmetic in a kernel differently"
_ORDER = "the result depends on the order in which threads run, which differs from a GPU's"


def explain_failures(sides: Sides, expectation: Expectation, result: CaseResult) -> None:
    """They stay failures, since a wrong port could look the same."""
    trials = {trial.check: trial for trial in expectation.trials}
    for check in result.checks:
        if check.status == "failed" and check.comparisons and check.name in trials:
            with contextlib.suppress(CallFailed):
                if limit := _limit(sides, trials[check.name], check):
                    check.message += (
                        f"\nAgainst results from a GPU, this is a known limit: {limit}. "
                        "Verify on a GPU."
                    )


def _limit(sides: Sides, trial: Trial, check: CheckResult) -> str:
    if not arrays_of(trial.call):
        return _BUILD
    worker = sides.worker("paddle", sides.mode_of(trial.call))
    forwards, backwards = (
        worker.ask("run", call=trial.call, **trial.options, backwards=order)["values"]
        for order in (False, True)
    )
    rtol, share = TOLERANCES["float32"]
    wrong = [each for each in check.comparisons if not each.passed]
    scale = max(each.atol for each in wrong) / TOLERANCES["float64"][1]
    loose = dataclasses.replace(trial, call={**trial.call, "rtol": rtol, "atol": share * scale})
    doubles = all(each.dtype == "float64" for each in wrong)
    if doubles and judge("", loose, forwards).status == "passed":
        return _BITS
    reordered = judge("", dataclasses.replace(trial, values=forwards), backwards)
    varying = {each.name for each in reordered.comparisons if not each.passed}
    return _ORDER if all(each.name in varying for each in wrong) else ""
