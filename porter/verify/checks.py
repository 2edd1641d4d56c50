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
from porter.verify.graphs import GraphChecks
from porter.verify.judging import attempt, judge_eager, skip
from porter.verify.process import CallFailed, Cause
from porter.verify.report import CaseResult, CheckResult, Skip
from porter.verify.target import Sides
from porter.verify.workers.store import Array

_GRAPHS = {"static", "export"}
_FREED_LAYER = "with paddle.grad only, since Paddle frees a PyLayer in the first backward()"


class PortChecks:
    def __init__(self, sides: Sides, folder: Path, coverage: Coverage) -> None:
        self.coverage = coverage
        self.outcome: dict[str, Any] = {}  # of the current case as it is
        self.sides, self.ask = sides, sides.ask_port
        self.graphs = GraphChecks(sides, folder)
        manifest = sides.target.manifest
        self.eager_only = {one.name for one in manifest.operators if not one.infers_shapes}

    def check_case(self, expectation: Expectation, checks: Collection[str]) -> CaseResult:
        started = time.monotonic()
        call, main = expectation.call, expectation.trials[0]
        mode = "host" if call["host"] else self.sides.mode
        result = CaseResult(call["function"], call["name"], mode=mode)
        if expectation.refusal or call["raises"]:
            result.checks.append(self.refusal(expectation))
        else:
            result.checks.append(attempt("values", lambda: self.values(main, result)))
        if result.checks[0].message.startswith("UnknownFunction"):
            result.checks[0].message += self._absorbed(call["function"].rpartition(".")[2])
        if result.status == "passed" and not call["raises"]:
            for trial in expectation.trials[1:]:
                if trial.check.partition(":")[0] in checks:
                    result.checks.append(self.variation(trial))
            self.port_only(main, result, checks)
            if not _GRAPHS.isdisjoint(checks):
                self.in_graphs(expectation.trials, result, checks)
        result.sites = self.coverage.take(self.sides.mode_of(call))
        if "memory" in checks and not expectation.refusal:
            result.checks.append(memory.bounds(self.sides, expectation))
        if self.sides.mode == "emulated" and "torch" not in self.sides.frameworks:
            explain_failures(self.sides, expectation, result)
        result.seconds = time.monotonic() - started
        return result

    def _absorbed(self, name: str) -> str:
        owners = [op.function for op in self.sides.target.operators if name in op.bindings]
        return "".join(f". It is part of the native operator; call {o}.apply" for o in owners[:1])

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
            self.graphs.layered.add((result.function, result.name))
        result.launches = outcome["launches"] if result.mode == "emulated" else None
        return judge_eager("values", main, outcome)

    def repeat(self, name: str, trial: Trial, **options: Any) -> CheckResult:
        outcome = self.ask("run", trial.call, **trial.options, **options)
        if name == "reference":
            outcome["values"] = {k: v for k, v in outcome["values"].items() if k in trial.values}
        return judge_eager(name, trial, outcome)

    def stream(self, main: Trial) -> CheckResult:
        return self._unless_builtins(self.repeat("stream", main, stream=True), main, Skip.STREAMS)

    def pinned(self, main: Trial) -> CheckResult:
        result = attempt("pinned", lambda: self.repeat("pinned", main, pinned=True))
        return self._unless_builtins(result, main, Skip.PINNED)

    def _unless_builtins(self, result: CheckResult, main: Trial, reason: Skip) -> CheckResult:
        """A failure says nothing of the port if built-in operators took part on the CPU."""
        if result.status == "failed" and self.sides.built("paddle", "gpu").builtins_on_cpu:
            backward = any(label.startswith("grad of") for label in main.values)
            if self.ask("builtins", main.call, backward=backward)["names"]:
                return skip(result.name, reason, result.message)
        return result

    def variation(self, trial: Trial) -> CheckResult:
        if trial.skipped:
            return CheckResult(trial.check, "skipped", trial.skipped, reason=Skip.ORIGINAL)
        result = attempt(trial.check, lambda: self.repeat(trial.check, trial))
        raised = result.status == "failed" and not result.comparisons
        if raised and trial.check == "retain-graph" and self.graphs.has_layers(trial.call):
            again = dataclasses.replace(
                trial, options={**trial.options, "backward": "twice by grad"}
            )
            result = attempt(trial.check, lambda: self.repeat(trial.check, again))
            result.message = result.message or _FREED_LAYER
        return result

    def port_only(self, main: Trial, result: CaseResult, checks: Collection[str]) -> None:
        call, eager_only = main.call, sorted(self.eager_only.intersection(result.operators))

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
        add("leaks", lambda: memory.leaks(self.sides, main))
        if result.mode == "gpu":
            add("stream", lambda: self.stream(main))
            add("pinned", lambda: self.pinned(main))
        if result.operators:
            add("shapes", lambda: self.shapes(main), Skip.NO_SHAPES if eager_only else None)

    def in_graphs(self, trials: list[Trial], result: CaseResult, checks: Collection[str]) -> None:
        main, graphs = trials[0], self.graphs
        obstacle, detail = self.obstacle(main, result)

        def add(name: str, trial: Trial) -> None:
            found = skip(name, obstacle, detail) if obstacle else graphs.static(name, trial)
            result.checks.append(found)

        if "static" in checks:
            add("static", main)
            traced = result.checks[-1].status == "passed"
            if obstacle is not Skip.NO_GPU_GRAPH:
                result.checks.append(graphs.defaults(main))
            passed = {check.name for check in result.checks if check.status == "passed"}
            for trial in [t for t in trials if t.options.get("amp") and t.check in passed][:traced]:
                add(f"{trial.check} in a graph", trial)
        if "export" in checks and obstacle:
            add("export", main)  # skipped, for the same reason
        elif "export" in checks:
            graphs.export(main, result)

    def obstacle(self, main: Trial, result: CaseResult) -> tuple[Skip | None, str]:
        """Why the call cannot be one whole graph."""
        call, arrays = main.call, arrays_of(main.call).values()
        if self.sides.built("paddle", self.sides.mode_of(call)).builtins_on_cpu:
            return Skip.NO_GPU_GRAPH, ""
        if any(label.startswith("arg ") for label in main.values):
            return Skip.WRITES, ""
        if not arrays or not any(isinstance(value, Array) for value in main.values.values()):
            return Skip.NO_TENSORS, ""
        if result.mode == "gpu" and any(array.cpu for array in arrays):
            return Skip.TWO_DEVICES, ""
        if self.needs_views(main):
            return Skip.VIEWS, ""
        eager_only = sorted(self.eager_only.intersection(result.operators))
        return (Skip.NO_SHAPES, eager_only[0]) if eager_only else (None, "")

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
