"""Turns what a run of the port gave, or how it failed, into the result of a check."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from porter.verify.cases import arrays_of
from porter.verify.compare import compare_all
from porter.verify.expectations import Trial
from porter.verify.process import CallFailed, Cause
from porter.verify.report import CheckResult, Skip

_EXCUSES = {  # by check
    ("memory", Cause.NEEDS_GPU): Skip.NEEDS_GPU,
    ("dtypes", Cause.NO_BUILTIN_KERNEL): Skip.NO_KERNEL,
    ("amp", Cause.NO_BUILTIN_KERNEL): Skip.NO_KERNEL,
    ("second-order", Cause.NO_SECOND_DERIVATIVE): Skip.NATIVE,
    ("second-order", Cause.NO_BUILTIN_DERIVATIVE): Skip.NO_DERIVATIVE,
}


def attempt(name: str, run: Callable[[], CheckResult]) -> CheckResult:
    try:
        return run()
    except CallFailed as error:
        return unmet(name, error)


def unmet(name: str, error: CallFailed) -> CheckResult:
    if Cause.GPU_VIEW in error.causes:
        return skip(name, Skip.GPU_VIEW)
    for (check, cause), reason in _EXCUSES.items():
        if check == name.partition(":")[0] and cause in error.causes:
            return skip(name, reason, str(error), error.log)
    return CheckResult(name, "failed", str(error), log=error.log)


def skip(name: str, reason: Skip, detail: str = "", log: str = "") -> CheckResult:
    message = ": ".join(filter(None, [reason.value, detail]))
    return CheckResult(name, "skipped", message, log=log, reason=reason)


def judge_eager(name: str, trial: Trial, outcome: dict[str, Any]) -> CheckResult:
    result = judge(name, trial, outcome["values"])
    wrong = [item.name for item in result.comparisons if not item.passed]
    if wrong and outcome["sums_unsound"] and all("grad of" in label for label in wrong):
        return skip(name, Skip.SUMS)
    if trial.options.get("no_grad") and not wrong:
        extra = sorted({*outcome["trainable"]} - {*trial.options["outputs"]})
        if extra:
            return CheckResult(name, "failed", f"{extra[0]} needs a gradient only in the port")
    return result


def judge(name: str, trial: Trial, values: dict[str, Any]) -> CheckResult:
    comparisons = compare_all(trial.values, values, arrays_of(trial.call), trial.criteria())
    faults = [f"{item.name}: {item.message}" for item in comparisons if not item.passed]
    if name != "values":  # a map for each variation that passed would only swell the report
        comparisons = [dataclasses.replace(c, error_map=[]) if c.passed else c for c in comparisons]
    message = "\n".join(faults)
    if name == "reference":
        message = message.replace("the original", "the reference").replace("original", "reference")
    return CheckResult(name, "failed" if faults else "passed", message, comparisons)
