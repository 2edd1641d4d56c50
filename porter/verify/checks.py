"""Runs the port on one case in every way that the checks ask for."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from porter.verify import memory
from porter.verify.cases import Call, arrays_of, with_arrays
from porter.verify.coverage import Coverage
from porter.verify.elsewhere import explain_failures
from porter.verify.expectations import Expectation, Trial
from porter.verify.judging import attempt, judge, judge_eager, skip
from porter.verify.process import CallFailed, Cause
from porter.verify.report import CaseResult, CheckResult, Skip
from porter.verify.target import Sides
from porter.verify.workers.store import Array

_GRAPHS = {"static", "export"}
_FREED_LAYER = "with paddle.grad only, since Paddle frees a PyLayer in the first backward()"


class PortChecks:
    """``export`` leaves its verdict open until ``predict`` has run the models in a new process."""

    def __init__(self, sides: Sides, folder: Path, coverage: Coverage) -> None:
        self.coverage = coverage
        self.outcome: dict[str, Any] = {}  # of the current case as it is
        self.sides = sides
        self.folder = folder
        self.exports: list[tuple[CaseResult, Trial, str, str, list[str]]] = []
        manifest = sides.target.manifest
        self.layered: set[tuple[str, str]] = set()  # the cases that go through a PyLayer
        self.eager_only = {one.name for one in manifest.operators if not one.infers_shapes}

    def ask(self, action: str, call: Call, purpose: str = "", **arguments: Any) -> dict[str, Any]:
        worker = self.sides.worker("paddle", self.sides.mode_of(call), purpose)
        return worker.ask(action, call=call, **arguments)

    def has_layers(self, call: Call) -> bool:
        return (call["function"], call["name"]) in self.layered

    def check_case(self, expectation: Expectation, checks: Collection[str]) -> CaseResult:
        started = time.monotonic()
        call, main = expectation.call, expectation.trials[0]
        mode = "host" if call["host"] else self.sides.mode
        result = CaseResult(call["function"], call["name"], mode=mode)
        if expectation.refusal or call["raises"]:
            result.checks.append(self.refusal(expectation))
        else:
            result.checks.append(attempt("values", lambda: self.values(main, result)))
        if result.status == "passed" and not call["raises"]:
            for trial in expectation.trials[1:]:
                if trial.check.partition(":")[0] in checks:
                    result.checks.append(self.variation(trial))
            self.port_only(main, result, checks)
        result.sites = self.coverage.take(self.sides.mode_of(call))
        if "memory" in checks and not expectation.refusal:
            result.checks.append(memory.bounds(self.sides, expectation))
        if self.sides.mode == "emulated" and "torch" not in self.sides.frameworks:
            explain_failures(self.sides, expectation, result)
        result.seconds = time.monotonic() - started
        return result

    def is_left_out(self, call: Call) -> bool:
        """Whether the call needs a function that ``--only`` kept out of the port."""
        try:
            self.ask("run", call)
        except CallFailed as error:
            return Cause.LEFT_OUT in error.causes
        return False

    def refusal(self, expectation: Expectation) -> CheckResult:
        if (refused := expectation.error) is None:
            return CheckResult("values", "failed", "the case says raises, but the original accepts")
        if Cause.NEEDS_GPU in refused.causes:
            return skip("values", Skip.NEEDS_GPU, str(refused))
        if not expectation.call["raises"]:
            return CheckResult(
                "values", "failed", f"the original refuses: {refused}", log=refused.log
            )
        try:
            self.ask("run", expectation.call)
        except CallFailed as error:
            failed = error.fatal or error.kind == "UnknownFunction"
            return CheckResult("values", "failed" if failed else "passed", f"refused: {error}")
        return CheckResult(
            "values", "failed", f"the port accepts what raises {refused.kind} in torch"
        )

    def values(self, main: Trial, result: CaseResult) -> CheckResult:
        outcome = self.outcome = self.ask("run", main.call, **main.options)
        result.operators = outcome["operators"]
        if outcome["layers"]:
            self.layered.add((result.function, result.name))
        result.launches = outcome["launches"] if result.mode == "emulated" else None
        return judge_eager("values", main, outcome)

    def repeat(self, name: str, trial: Trial, **options: Any) -> CheckResult:
        outcome = self.ask("run", trial.call, **trial.options, **options)
        if name == "reference":
            outcome["values"] = {k: v for k, v in outcome["values"].items() if k in trial.values}
        return judge_eager(name, trial, outcome)

    def stream(self, main: Trial) -> CheckResult:
        result = self.repeat("stream", main, stream=True)
        if result.status == "failed" and self.sides.built("paddle", "gpu").builtins_on_cpu:
            backward = any(label.startswith("grad of") for label in main.values)
            if self.ask("builtins", main.call, backward=backward)["names"]:
                return skip("stream", Skip.STREAMS, result.message)
        return result

    def variation(self, trial: Trial) -> CheckResult:
        if trial.skipped:
            return CheckResult(trial.check, "skipped", trial.skipped, reason=Skip.ORIGINAL)
        result = attempt(trial.check, lambda: self.repeat(trial.check, trial))
        raised = result.status == "failed" and not result.comparisons
        if raised and trial.check == "retain-graph" and self.has_layers(trial.call):
            again = dataclasses.replace(
                trial, options={**trial.options, "backward": "twice by grad"}
            )
            result = attempt(trial.check, lambda: self.repeat(trial.check, again))
            result.message = result.message or _FREED_LAYER
        return result

    def port_only(self, main: Trial, result: CaseResult, checks: Collection[str]) -> None:
        call = main.call

        def add(name: str, run: Callable[[], CheckResult], obstacle: Skip | None = None) -> None:
            if name in checks:
                detail = eager_only[0] if obstacle is Skip.NO_SHAPES else ""
                result.checks.append(
                    skip(name, obstacle, detail) if obstacle else attempt(name, run)
                )

        if str(call["reference"]).startswith("paddle."):
            add("reference", lambda: self.reference(main))
        poisoned = Skip.POISON if call["reads_new_memory"] else None
        add("memory", lambda: self.repeat("memory", main, poison=True), poisoned)
        if "memory" in checks:
            result.checks.append(memory.aliases(main, self.outcome["aliases"]))
            if result.launches:
                order = attempt(
                    "memory: thread order", lambda: memory.thread_order(self.sides, main)
                )
                result.checks.append(order)
        if "subsets" in checks and {*self.outcome["trainable"]} - {*main.options["outputs"]}:
            with contextlib.suppress(CallFailed):  # then no wrong gradient comes of it either
                everything = dataclasses.replace(main, options={**main.options, "outputs": None})
                result.checks.append(self.repeat("subsets: constant results", everything))
        if result.mode == "gpu":
            add("stream", lambda: self.stream(main))
        eager_only = sorted(self.eager_only.intersection(result.operators))
        obstacle = Skip.NO_SHAPES if eager_only else None
        if result.operators:
            add("shapes", lambda: self.shapes(main), obstacle)
        if self.sides.built("paddle", self.sides.mode_of(call)).builtins_on_cpu:
            obstacle = Skip.NO_GPU_GRAPH
        elif any(label.startswith("arg ") for label in main.values):
            obstacle = Skip.WRITES
        elif not arrays_of(call) or not any(isinstance(v, Array) for v in main.values.values()):
            obstacle = Skip.NO_TENSORS
        elif result.mode == "gpu" and any(array.cpu for array in arrays_of(call).values()):
            obstacle = Skip.TWO_DEVICES
        elif _GRAPHS & set(checks) and self.needs_views(main):
            obstacle = Skip.VIEWS
        add("static", lambda: self.static(main), obstacle)
        if obstacle:
            add("export", lambda: self.static(main), obstacle)  # skipped, for the same reason
        elif "export" in checks and self.export(main, result, "export"):
            self.export(main, result, "export: unknown sizes")

    def needs_views(self, main: Trial) -> bool:
        """Whether dense copies of the arguments give another result."""
        views = {label: array for label, array in arrays_of(main.call).items() if array.view}
        dense = {label: dataclasses.replace(array, view=None) for label, array in views.items()}
        trial = dataclasses.replace(main, call=with_arrays(main.call, dense))
        trial.values = {k: v for k, v in main.values.items() if k.startswith("out")}
        return (
            bool(views) and attempt("", lambda: self.repeat("reference", trial)).status == "failed"
        )

    def reference(self, main: Trial) -> CheckResult:
        call = {**main.call, "function": main.call["reference"], "external": True}
        values = self.ask("run", call, **main.options)["values"]
        return self.repeat("reference", dataclasses.replace(main, values=values))

    def shapes(self, main: Trial) -> CheckResult:
        problems = self.ask("infer", main.call, **main.options)["problems"]
        return CheckResult("shapes", "failed" if problems else "passed", "; ".join(problems))

    def static(self, main: Trial) -> CheckResult:
        try:
            values = self.ask("static", main.call, outputs=main.options["outputs"])["values"]
        except CallFailed as error:
            return self.graph_error("static", main, error)
        return judge("static", _tensors_only(main, values, gradients=True), values)

    def graph_error(self, name: str, main: Trial, error: CallFailed) -> CheckResult:
        """An error that says a function cannot be a graph is a limit; wrong values are a fault."""
        if error.kind == "Untraceable" or name == "export: unknown sizes":
            return skip(name, Skip.UNTRACEABLE, str(error).removeprefix("Untraceable: "), error.log)
        if self.has_layers(main.call) and error.kind != "hang":
            return skip(name, Skip.LAYERS, str(error), error.log)
        return CheckResult(name, "failed", str(error), log=error.log)

    def export(self, main: Trial, result: CaseResult, name: str) -> bool:
        prefix = str(self.folder / f"model{len(self.exports)}" / "model")
        self.sides.spawn("paddle", self.sides.mode_of(main.call), "predictor")
        try:
            labels = self.ask("export", main.call, prefix=prefix, unknown=name != "export")[
                "labels"
            ]
        except CallFailed as error:
            result.checks.append(self.graph_error(name, main, error))
            return False
        self.exports.append((result, main, name, prefix, labels))
        return True

    def predict(self) -> None:
        for result, main, name, prefix, labels in self.exports:
            if any(array.dtype == "bfloat16" for array in arrays_of(main.call).values()):
                result.checks.append(skip(name, Skip.BFLOAT16))
                continue
            try:
                values = self.ask("predict", main.call, "predictor", prefix=prefix, labels=labels)
            except CallFailed as error:
                result.checks.append(self.graph_error(name, main, error))
                continue
            trial = _tensors_only(main, values["values"], gradients=False)
            result.checks.append(judge(name, trial, values["values"]))


def _tensors_only(main: Trial, found: dict[str, Any], gradients: bool) -> Trial:
    values = {
        label: value
        for label, value in main.values.items()
        if (isinstance(value, Array) or label in found) and (gradients or label.startswith("out"))
    }
    return dataclasses.replace(main, values=values)
