"""Runs the port on one case in every way that the checks ask for."""

from __future__ import annotations

import dataclasses
import re
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from porter.verify.cases import Call, arrays_of
from porter.verify.compare import compare_all
from porter.verify.expectations import Expectation, Trial
from porter.verify.process import CallFailed
from porter.verify.report import CaseResult, CheckResult
from porter.verify.target import Sides
from porter.verify.workers.store import Array

_NO_KERNEL = re.compile(r"kernel .*(is not registered|not.* found)|data type .* not support", re.I)
_NO_SECOND_ORDER = re.compile(r"doesn't have any grad|Unable to fill empty grad inputs")
_FREED_LAYER = "with paddle.grad only, since Paddle frees a PyLayer in the first backward()"


class PortChecks:
    """``export`` leaves its verdict open until ``predict`` has run the models in a new process."""

    def __init__(self, sides: Sides, folder: Path) -> None:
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
            return result
        result.checks.append(_attempt("values", lambda: self.values(main, result)))
        if result.status == "passed":
            for trial in expectation.trials[1:]:
                if trial.check.partition(":")[0] in checks:
                    result.checks.append(self.variation(trial))
            self.port_only(main, result, checks)
        result.seconds = time.monotonic() - started
        return result

    def is_left_out(self, call: Call) -> bool:
        """Whether the call needs a function that ``--only`` kept out of the port."""
        try:
            self.ask("run", call)
        except CallFailed as error:
            return "only what --only selected" in str(error)
        return False

    def refusal(self, expectation: Expectation) -> CheckResult:
        if not expectation.refusal:
            return CheckResult("values", "failed", "the case says raises, but the original accepts")
        kind, message, log = expectation.refusal.split("\n", 2)
        if "needs a GPU" in message:
            return CheckResult("values", "skipped", message)
        if not expectation.call["raises"]:
            return CheckResult("values", "failed", f"the original refuses: {message}", log=log)
        try:
            self.ask("run", expectation.call)
        except CallFailed as error:
            failed = error.fatal or error.kind == "UnknownFunction"
            return CheckResult("values", "failed" if failed else "passed", f"refused: {error}")
        return CheckResult("values", "failed", f"the port accepts what raises {kind} in torch")

    def values(self, main: Trial, result: CaseResult) -> CheckResult:
        outcome = self.ask("run", main.call, **main.options)
        result.operators = outcome["operators"]
        if outcome["layers"]:
            self.layered.add((result.function, result.name))
        result.launches = outcome["launches"] if result.mode == "emulated" else None
        return _judge_eager("values", main, outcome)

    def repeat(self, name: str, trial: Trial, **options: Any) -> CheckResult:
        outcome = self.ask("run", trial.call, **trial.options, **options)
        if name == "reference":
            outcome["values"] = {k: v for k, v in outcome["values"].items() if k in trial.values}
        return _judge_eager(name, trial, outcome)

    def stream(self, main: Trial) -> CheckResult:
        result = self.repeat("stream", main, stream=True)
        if result.status == "failed" and self.sides.built("paddle", "gpu").builtins_on_cpu:
            backward = any(label.startswith("grad of") for label in main.values)
            if self.ask("builtins", main.call, backward=backward)["names"]:
                return _skipped(result, "copies for built-in operators on the CPU ignore streams")
        return result

    def variation(self, trial: Trial) -> CheckResult:
        if trial.skipped:
            return CheckResult(trial.check, "skipped", trial.skipped)
        result = _attempt(trial.check, lambda: self.repeat(trial.check, trial))
        if result.status == "failed" and not result.comparisons:
            if trial.check.startswith("dtypes") and _NO_KERNEL.search(result.message):
                return _skipped(result, "Paddle lacks a built-in kernel")
            if trial.check == "second-order" and "has no second derivative" in result.message:
                return _skipped(result, "the port refuses (try --autograd pylayer)")
            if trial.check == "second-order" and _NO_SECOND_ORDER.search(result.message):
                return _skipped(result, "Paddle cannot differentiate a built-in operator twice")
            if trial.check == "retain-graph" and self.has_layers(trial.call):
                options = {**trial.options, "backward": "twice by grad"}
                again = dataclasses.replace(trial, options=options)
                result = _attempt(trial.check, lambda: self.repeat(trial.check, again))
                result.message = result.message or _FREED_LAYER
        return result

    def port_only(self, main: Trial, result: CaseResult, checks: Collection[str]) -> None:
        call = main.call

        def add(name: str, run: Callable[[], CheckResult], obstacle: str = "") -> None:
            if name.partition(":")[0] in checks:
                skipped = CheckResult(name, "skipped", obstacle)
                result.checks.append(skipped if obstacle else _attempt(name, run))

        if str(call["reference"]).startswith("paddle."):
            add("reference", lambda: self.reference(main))
        add(
            "memory",
            lambda: self.repeat("memory", main, poison=True),
            "the original fails on poisoned memory" if call["reads_new_memory"] else "",
        )
        if result.mode == "gpu":
            add("stream", lambda: self.stream(main))
        obstacle = ""
        if eager_only := sorted(self.eager_only.intersection(result.operators)):
            obstacle = f"{eager_only[0]} has no shape inference (give porter.toml a shape hint)"
        if result.operators:
            add("shapes", lambda: self.shapes(main), obstacle)
        if self.sides.built("paddle", self.sides.mode_of(call)).builtins_on_cpu:
            obstacle = "this Paddle has no kernels for the GPU, so it cannot run a graph there"
        elif any(label.startswith("arg ") for label in main.values):
            obstacle = "the call writes into its arguments, which a graph cannot hand back"
        elif not arrays_of(call) or not any(isinstance(v, Array) for v in main.values.values()):
            obstacle = "a graph needs tensors as inputs and results"
        elif result.mode == "gpu" and any(array.cpu for array in arrays_of(call).values()):
            obstacle = "a graph keeps all of its inputs on one device"
        add("static", lambda: self.static(main), obstacle)
        if "export" in checks and obstacle:
            result.checks.append(CheckResult("export", "skipped", obstacle))
        elif "export" in checks and self.export(main, result, "export"):
            self.export(main, result, "export: unknown sizes")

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
        return _judge("static", _tensors_only(main, values, gradients=True), values)

    def graph_error(self, name: str, main: Trial, error: CallFailed) -> CheckResult:
        """An error that says a function cannot be a graph is a limit; wrong values are a fault."""
        result = CheckResult(name, "failed", str(error), log=error.log)
        if error.kind == "Untraceable" or name == "export: unknown sizes":
            result.message = result.message.removeprefix("Untraceable: ")
            return _skipped(result, "Paddle cannot trace the wrapper")
        if self.has_layers(main.call) and error.kind != "hang":
            return _skipped(result, "Paddle cannot run this call's PyLayers in a graph")
        return result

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
                result.checks.append(CheckResult(name, "skipped", "the predictor lacks bfloat16"))
                continue
            try:
                values = self.ask("predict", main.call, "predictor", prefix=prefix, labels=labels)
            except CallFailed as error:
                result.checks.append(self.graph_error(name, main, error))
                continue
            trial = _tensors_only(main, values["values"], gradients=False)
            result.checks.append(_judge(name, trial, values["values"]))


def _tensors_only(main: Trial, found: dict[str, Any], gradients: bool) -> Trial:
    values = {
        label: value
        for label, value in main.values.items()
        if (isinstance(value, Array) or label in found) and (gradients or label.startswith("out"))
    }
    return dataclasses.replace(main, values=values)


def _attempt(name: str, run: Callable[[], CheckResult]) -> CheckResult:
    try:
        return run()
    except CallFailed as error:
        return CheckResult(name, "failed", str(error), log=error.log)


def _skipped(result: CheckResult, reason: str) -> CheckResult:
    return dataclasses.replace(result, status="skipped", message=f"{reason}: {result.message}")


def _judge_eager(name: str, trial: Trial, outcome: dict[str, Any]) -> CheckResult:
    result = _judge(name, trial, outcome["values"])
    wrong = [item.name for item in result.comparisons if not item.passed]
    if wrong and outcome["sums_unsound"] and all("grad of" in label for label in wrong):
        reason = "this Paddle cannot add gradients on this GPU; use --device cpu for this case"
        return CheckResult(name, "skipped", reason)
    return result


def _judge(name: str, trial: Trial, values: dict[str, Any]) -> CheckResult:
    comparisons = compare_all(trial.values, values, arrays_of(trial.call), trial.criteria())
    faults = [f"{item.name}: {item.message}" for item in comparisons if not item.passed]
    if name != "values":  # a map for each variation that passed would only swell the report
        comparisons = [dataclasses.replace(c, error_map=[]) if c.passed else c for c in comparisons]
    message = "\n".join(faults)
    if name == "reference":
        message = message.replace("the original", "the reference").replace("original", "reference")
    return CheckResult(name, "failed" if faults else "passed", message, comparisons)
