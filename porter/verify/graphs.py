"""Runs the port on one case as a graph: traced, translated, and exported to the predictor."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from porter.verify.cases import Call, arrays_of
from porter.verify.expectations import Trial
from porter.verify.judging import attempt, judge, skip, unmet
from porter.verify.process import CallFailed
from porter.verify.report import CaseResult, CheckResult, Skip
from porter.verify.target import Sides
from porter.verify.workers.store import Array

_UNKNOWN, _CONVOLVED = "export: unknown sizes", "export: after a convolution"
_MOST_CHANNELS = 1024


class GraphChecks:
    """``export`` leaves its verdict open until ``predict`` has run the models in a new process."""

    def __init__(self, sides: Sides, folder: Path) -> None:
        self.sides, self.folder = sides, folder
        self.exports: list[tuple[CaseResult, Trial, str, str, list[str]]] = []
        self.layered: set[tuple[str, str]] = set()  # the cases that go through a PyLayer

    def has_layers(self, call: Call) -> bool:
        return (call["function"], call["name"]) in self.layered

    def static(self, name: str, trial: Trial) -> CheckResult:
        options = {"outputs": trial.options["outputs"], "amp": trial.options.get("amp")}
        try:
            values = self.sides.ask_port("static", trial.call, **options)["values"]
        except CallFailed as error:
            return self._error(name, trial, error)
        return judge(name, _tensors_only(trial, values, gradients=True), values)

    def defaults(self, main: Trial) -> CheckResult:
        """This mode runs eagerly what it cannot trace, so only its own failure is an excuse."""
        name = "static: defaults"
        try:
            outcome = self.sides.ask_port("translated", main.call, **main.options)
        except CallFailed as error:
            is_paddles = error.kind == "Untraceable"
            return self._error(name, main, error) if is_paddles else unmet(name, error)
        return judge(name, main, outcome["values"])

    def export(self, main: Trial, result: CaseResult) -> None:
        if self._export(main, result, "export"):
            self._export(main, result, _UNKNOWN)
            if result.mode != "gpu" and (images := list(_images(main.call))):
                self._export(main, result, _CONVOLVED, images)

    def _export(
        self, main: Trial, result: CaseResult, name: str, convolved: Collection[int] = ()
    ) -> bool:
        prefix = str(self.folder / f"model{len(self.exports)}" / "model")
        self.sides.spawn("paddle", self.sides.mode_of(main.call), "predictor")
        options: dict[str, Any] = {"unknown": name == _UNKNOWN, "convolved": list(convolved)}
        try:
            labels = self.sides.ask_port("export", main.call, prefix=prefix, **options)["labels"]
        except CallFailed as error:
            result.checks.append(self._error(name, main, error))
            return False
        self.exports.append((result, main, name, prefix, labels))
        return True

    def predict(self) -> None:
        for result, main, name, prefix, labels in self.exports:
            if reason := _unpredictable(main):
                result.checks.append(skip(name, reason))
                continue
            result.checks.append(self._predicted(name, main, result, prefix=prefix, labels=labels))

    def _predicted(self, name: str, main: Trial, result: CaseResult, **model: Any) -> CheckResult:
        """A failure is Paddle's if the model is right without the part of Paddle that is known
        to cause it."""

        def predict(**options: str) -> CheckResult:
            reply = self.sides.ask_port("predict", main.call, "predictor", **model, **options)
            values = reply["values"]
            return judge(name, _tensors_only(main, values, gradients=False), values)

        def passes_without(feature: str) -> bool:
            return attempt(name, lambda: predict(without=feature)).status == "passed"

        try:
            check = predict()
        except CallFailed as error:
            if error.kind == "Unprepared" and passes_without("onednn"):
                return skip(name, Skip.FUSION, log=error.log)
            return self._error(name, main, error)
        # Paddle 3.3 can hand an in-place operator memory that oneDNN still shares with others.
        may_share = check.status == "failed" and check.comparisons and result.mode != "gpu"
        if may_share and all(map(passes_without, ("inplace_pass", "onednn"))):
            return skip(name, Skip.IN_PLACE)
        return check

    def _error(self, name: str, main: Trial, error: CallFailed) -> CheckResult:
        """An error that says a function cannot be a graph is a limit; wrong values are a fault."""
        if error.kind == "Untraceable" or name == _UNKNOWN:
            return skip(name, Skip.UNTRACEABLE, str(error).removeprefix("Untraceable: "), error.log)
        if self.has_layers(main.call) and error.kind != "hang":
            return skip(name, Skip.LAYERS, str(error), error.log)
        return unmet(name, error)


def _unpredictable(main: Trial) -> Skip | None:
    """Why the predictor cannot take the call's tensors, or hand out its results."""
    inputs = {array.dtype for array in arrays_of(main.call).values()}
    results = {value.dtype for value in main.values.values() if isinstance(value, Array)}
    if "bfloat16" in inputs:
        return Skip.BFLOAT16
    return Skip.COMPLEX if (inputs | results) & {"complex64", "complex128"} else None


def _images(call: Call) -> Iterator[int]:
    """The positions of the tensors that a convolution could give unchanged."""
    for position, array in enumerate(arrays_of(call).values()):
        data = array.data
        fits = array.dtype == "float32" and 3 <= data.ndim <= 5 and data.shape[1] <= _MOST_CHANNELS
        if fits and np.isfinite(data).all():
            yield position


def _tensors_only(main: Trial, found: dict[str, Any], gradients: bool) -> Trial:
    values = {
        label: value
        for label, value in main.values.items()
        if (isinstance(value, Array) or label in found) and (gradients or label.startswith("out"))
    }
    return dataclasses.replace(main, values=values)
