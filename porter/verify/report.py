"""What a verification found, as plain data."""

from __future__ import annotations

import dataclasses
import enum
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from porter.diagnostics import PorterError

FORMAT = 1
Status = Literal["passed", "failed", "skipped"]
CHECKS = (
    "values",
    "reference",
    "memory",
    "strides",
    "subsets",
    "unused-outputs",
    "retain-graph",
    "second-order",
    "dtypes",
    "amp",
    "leaks",
    "stream",
    "pinned",
    "shapes",
    "static",
    "export",
)


class Skip(enum.Enum):
    """Why a check did not run."""

    ORIGINAL = "the original does not support it"
    POISON = "the original fails on poisoned memory"
    NEEDS_GPU = ""  # the original's error says what does
    NO_KERNEL = "Paddle lacks a built-in kernel"
    NATIVE = "the port refuses (try --autograd pylayer)"
    NO_DERIVATIVE = "Paddle cannot differentiate a built-in operator twice"
    STREAMS = "copies for built-in operators on the CPU ignore streams"
    PINNED = "a built-in operator on the CPU moves a pinned tensor there"
    SUMS = "this Paddle cannot add gradients on this GPU; use --device cpu for this case"
    GPU_VIEW = "an operator returns a view, which this Paddle cannot read on this GPU"
    NO_SHAPES = "an operator has no shape inference (`convert --verbose` says why)"
    NO_GPU_GRAPH = "this Paddle has no kernels for the GPU, so it cannot run a graph there"
    WRITES = "the call writes into its arguments, which a graph cannot hand back"
    NO_TENSORS = "a graph needs tensors as inputs and results"
    TWO_DEVICES = "a graph keeps all of its inputs on one device"
    UNTRACEABLE = "Paddle cannot trace the wrapper"
    LAYERS = "Paddle cannot run this call's PyLayers in a graph"
    IN_PLACE = "with oneDNN, Paddle's predictor overwrites a value that this model still needs"
    FUSION = "Paddle's predictor fails in rewriting this model's built-in operators for oneDNN"
    BFLOAT16 = "the predictor lacks bfloat16"
    COMPLEX = "the predictor lacks complex numbers"
    NO_SANITIZER = "no sanitizer runs here (it takes GCC's libasan, or on a GPU compute-sanitizer)"
    SHARED_FAULT = "the original has this fault too"
    NOT_COMPARABLE = "without the original, it is unknown whether that has this fault too"
    COPY = "the port gives a copy where the original shares memory"
    VIEWS = "the result depends on how the arguments lie in memory, which a graph does not keep"

    @property
    def is_gap(self) -> bool:
        """Whether it leaves something unseen. What the original cannot do, the port need not."""
        return self not in (Skip.ORIGINAL, Skip.POISON)


_REMEDIES = {
    Skip.NEEDS_GPU: "Verify on a GPU.",
    Skip.GPU_VIEW: "Verify with --device cpu, or with a Paddle that has kernels for this GPU.",
    Skip.SHARED_FAULT: "Mend the original and convert again, or give the case valid inputs.",
    Skip.NOT_COMPARABLE: "Verify where the original can run.",
    Skip.COPY: "Check that no caller writes into that result.",
    Skip.IN_PLACE: 'Serve it with config.delete_pass("inplace_pass"), which gives right values.',
    Skip.FUSION: "Serve it with config.disable_onednn(), which gives right values.",
    Skip.NO_GPU_GRAPH: "Verify with --device cpu too.",
}


@dataclass
class Comparison:
    """One output, gradient or changed argument."""

    name: str
    passed: bool
    message: str = ""
    dtype: str = ""
    shape: list[int] = field(default_factory=list)
    compared: int = 0  # elements
    mismatched: int = 0
    undefined: int = 0  # elements that the original leaves uninitialised
    all_zero: bool = False  # or NaN, in the original
    error: float = 0.0  # the largest absolute one
    rtol: float = 0.0
    atol: float = 0.0
    noise: float = 0.0
    erratic: bool = False  # it differs, and so do two runs of the original
    error_map: list[list[float]] = field(default_factory=list)  # shares of the tolerance
    map_step: list[int] = field(default_factory=list)  # rows and columns in one of its cells


@dataclass
class CheckResult:
    name: str
    status: Status
    message: str = ""
    comparisons: list[Comparison] = field(default_factory=list)
    log: str = ""
    reason: Skip | None = None  # a report of an earlier release has the message only


@dataclass
class CaseResult:
    function: str
    name: str
    checks: list[CheckResult] = field(default_factory=list)
    mode: str = ""  # "gpu", "emulated" or "host"
    launches: int | None = None  # of the port's kernels; counted on the CPU only
    operators: dict[str, bool] = field(default_factory=dict)  # true if a gradient went through
    replay: str = ""
    seconds: float = 0.0
    sites: list[str] = field(default_factory=list)  # the labels of those that it ran

    @property
    def status(self) -> Status:
        if any(check.status == "failed" for check in self.checks):
            return "failed"
        return "passed" if self.checks and self.checks[0].status == "passed" else "skipped"

    @property
    def substantial(self) -> bool:
        """Whether any value other than zero was compared."""
        first = self.checks[0].comparisons if self.checks else []
        return any(item.compared and not item.all_zero for item in first)


@dataclass
class Subject:
    """An operator, or a bound function of the original, that the cases ought to reach."""

    name: str
    module: str = ""
    status: str = "unverified"  # or "verified", "failed", "not ported"
    reason: str = ""
    bindings: list[str] = field(default_factory=list)  # that an operator calls
    has_gradient: bool = False
    lowered: bool = False  # it stands for an autograd function, not for one binding
    writes: bool = True  # into an argument


@dataclass
class Site:
    """A part of the port that some case ought to run."""

    kind: str  # "launch", "kernel", "bound function", "gradient", "edited line" or "edit"
    name: str
    place: str  # file and line, in the port
    hint: str = ""  # at the case that would reach it
    operators: list[str] = field(default_factory=list)  # that lead there, as far as is known
    seen: bool = False

    @property
    def label(self) -> str:
        return f"{self.place}: {' '.join(filter(None, [self.kind, self.name]))}"


@dataclass(frozen=True)
class Unseen:
    """Why a verdict is partial."""

    text: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.text.rstrip('.')}. {self.remedy}".strip()


@dataclass
class Report:
    package: str
    port: str = ""  # its folder, relative to the current one
    device: str = ""  # where the kernels ran
    versions: dict[str, str] = field(default_factory=dict)
    seed: int = 0
    cases: list[CaseResult] = field(default_factory=list)
    operators: list[Subject] = field(default_factory=list)
    functions: list[Subject] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # that belong to no case
    notes: list[str] = field(default_factory=list)
    shards: list[int] = field(default_factory=lambda: [1])
    shard_count: int = 1
    seconds: float = 0.0
    sites: list[Site] = field(default_factory=list)
    has_host_code: bool = False  # for CPU tensors, beside its CUDA code
    strict: bool = False

    @property
    def complete(self) -> bool:
        return len(self.shards) == self.shard_count

    @property
    def passed(self) -> bool:
        """For a shard, whether nothing failed; coverage is judged once all shards are merged."""
        return not any(self.problems())

    @property
    def verdict(self) -> Literal["PARITY", "PARTIAL", "NO PARITY"]:
        if any(self.faults()):
            return "NO PARITY"
        return "PARTIAL" if any(self.unseen()) or not self.complete else "PARITY"

    @property
    def exported(self) -> list[str]:
        """The functions whose exported model gave the original's results."""
        passed = {
            case.function
            for case in self.cases
            for check in case.checks
            if check.name == "export" and check.status == "passed"
        }
        return sorted(passed - {case.function for case in self.cases if case.status == "failed"})

    def problems(self) -> Iterator[str]:
        """Each reason why it did not pass."""
        yield from self.faults()
        yield from map(str, self.unseen() if self.strict else ())

    def unseen(self) -> Iterator[Unseen]:
        """What did not run or could not be compared. Skips of one reason count as one."""
        for site in self.sites if self.complete else ():
            if not site.seen:
                yield Unseen(f"{site.label} was not seen to run", site.hint)
        if self.complete and self.has_host_code and all(c.mode != "host" for c in self.cases):
            yield Unseen("No case ran the code for CPU tensors", 'Give one device="cpu".')
        for reason, message, checks, functions in self.skips():
            if reason is None or reason.is_gap:
                text = f"{checks} skipped for {functions}: {message}"
                yield Unseen(text, _REMEDIES.get(reason, "") if reason else "")

    def skips(self) -> Iterator[tuple[Skip | None, str, str, str]]:
        """For each reason: its first message, and the checks and the functions that it stopped."""
        groups: dict[object, list[tuple[CaseResult, CheckResult]]] = {}
        for case in self.cases:
            for check in (check for check in case.checks if check.status == "skipped"):
                each_counts = check.reason in (None, Skip.SHARED_FAULT, Skip.NOT_COMPARABLE)
                key = check.reason, check.message if each_counts else ""
                groups.setdefault(key, []).append((case, check))
        for members in groups.values():
            first = members[0][1]
            checks = ", ".join(dict.fromkeys(check.name.partition(":")[0] for _, check in members))
            names = list(dict.fromkeys(case.function for case, _ in members))
            functions = ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)
            yield first.reason, first.message, checks, functions

    def faults(self) -> Iterator[str]:
        """Each reason for the verdict NO PARITY."""
        for case in self.cases:
            for check in case.checks:
                if check.status == "failed":
                    yield f"{case.function} ({case.name}), {check.name}: {check.message}"
        yield from self.gaps()

    def gaps(self) -> Iterator[str]:
        """The problems that belong to no case."""
        yield from self.errors
        if self.complete and not self.errors:
            gaps = [item for item in self.operators if item.status == "unverified"]
            for reason in dict.fromkeys(item.reason for item in gaps):
                names = ", ".join(item.name for item in gaps if item.reason == reason)
                yield f"Unverified, as {reason}: {names}"
            if not gaps and all(case.status == "skipped" for case in self.cases):
                yield "no case was compared"

    def judge(self) -> None:
        """Sets the status of operators, functions and sites from the cases."""
        ran = {label for case in self.cases if case.status != "skipped" for label in case.sites}
        for site in self.sites:
            site.seen = site.seen or site.label in ran
        for operator in self.operators:
            operator.status, operator.reason = self._coverage(operator)
        # The bindings of a lowered function, forward and backward, ran with its operator.
        lowered = {
            binding: item.name
            for item in self.operators
            if item.lowered and item.status == "verified"
            for binding in item.bindings
        }
        for operator in self.operators:
            plain = not operator.lowered and len(operator.bindings) == 1
            if operator.status == "unverified" and plain and operator.bindings[0] in lowered:
                operator.status = "verified"
                operator.reason = f"through {lowered[operator.bindings[0]]}"
        for function in self.functions:
            if function.status != "not ported":
                users = [item for item in self.operators if function.name in item.bindings]
                found = {item.status for item in users} or self._called(function.name)
                order = ("failed", "verified", "unverified")
                function.status = next((s for s in order if s in found), "unverified")

    def _called(self, name: str) -> set[str]:
        """For a function that became Python in the port, as a C++ autograd function does."""
        cases = [case for case in self.cases if case.function.rpartition(".")[2] == name]
        return {
            "failed" if case.status == "failed" else "verified"
            for case in cases
            if case.status == "failed" or (case.status == "passed" and case.substantial)
        }

    def _coverage(self, operator: Subject) -> tuple[str, str]:
        cases = [case for case in self.cases if operator.name in case.operators]
        if any(case.status == "failed" for case in cases):
            return "failed", ""
        cases = [case for case in cases if case.status == "passed"]
        if not cases:
            return "unverified", "no passing case ran it"
        if not any(case.substantial or _has_nothing_to_show(operator, case) for case in cases):
            return "unverified", "its cases compared nothing but zeros or empty tensors"
        if operator.has_gradient and not any(case.operators[operator.name] for case in cases):
            return "unverified", "no case asks for its gradient (give one `grad=`)"
        return "verified", ""

    def to_json(self) -> str:
        content: dict[str, Any] = {"format": FORMAT, "passed": self.passed, "verdict": self.verdict}
        content |= {"unseen": list(map(str, self.unseen())), **dataclasses.asdict(self)}
        for case, entry in zip(self.cases, content["cases"], strict=True):
            entry["status"] = case.status
            for check in entry["checks"]:
                check["reason"] = check["reason"] and check["reason"].name
        return json.dumps(content, allow_nan=False) + "\n"


def _has_nothing_to_show(operator: Subject, case: CaseResult) -> bool:
    """Whether the case called a function that neither gives nor writes anything, like a setter."""
    direct = case.function.rpartition(".")[2] in operator.bindings
    return direct and not operator.writes and not case.checks[0].comparisons


def read_report(path: Path) -> Report:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        if content.pop("format") > FORMAT:
            raise PorterError(f"{path} has a newer format.", "Upgrade porter.")
        del content["passed"]
        for derived in ("verdict", "unseen"):
            content.pop(derived, None)
        content["sites"] = [Site(**site) for site in content.get("sites", ())]
        for case in content["cases"]:
            del case["status"]
            for check in case["checks"]:
                check["comparisons"] = [Comparison(**item) for item in check["comparisons"]]
                check["reason"] = Skip[check["reason"]] if check.get("reason") else None
            case["checks"] = [CheckResult(**check) for check in case["checks"]]
        content["cases"] = [CaseResult(**case) for case in content["cases"]]
        for key in ("operators", "functions"):
            content[key] = [Subject(**item) for item in content[key]]
        return Report(**content)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PorterError(
            f"{path} is not a report: {error!r}", "Write one with `porter verify --json`."
        ) from None


def merge_reports(reports: Sequence[Report]) -> Report:
    first = reports[0]
    if len({(r.package, r.shard_count, r.seed) for r in reports}) > 1:
        raise PorterError("The reports are not shards of one run.", "Merge one port's shards.")
    shards = sorted(shard for report in reports for shard in report.shards)
    if len(set(shards)) < len(shards):
        raise PorterError("A shard is given twice.", "Name each report once.")
    sites = [site for report in reports for site in report.sites]
    merged = dataclasses.replace(
        first,
        device="; ".join(dict.fromkeys(report.device for report in reports)),
        cases=[case for report in reports for case in report.cases],
        errors=list(dict.fromkeys(text for report in reports for text in report.errors)),
        notes=list(dict.fromkeys(text for report in reports for text in report.notes)),
        operators=list({item.name: item for r in reports for item in r.operators}.values()),
        functions=list({(f.module, f.name): f for r in reports for f in r.functions}.values()),
        sites=list({s.label: s for s in sorted(sites, key=lambda site: site.seen)}.values()),
        strict=any(report.strict for report in reports),
        shards=shards,
        seconds=sum(report.seconds for report in reports),
    )
    if not merged.complete:
        missing = sorted(set(range(1, merged.shard_count + 1)) - set(shards))
        merged.errors.append(f"the reports of shards {missing} are missing")
    merged.judge()
    return merged
