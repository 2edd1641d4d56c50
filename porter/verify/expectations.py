"""Runs the original: a case as it is, and each variation that the original itself supports."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from porter.build import builder
from porter.diagnostics import PorterError
from porter.verify.cases import Call, arrays_of, read_stored, storable, with_arrays
from porter.verify.compare import Criteria, Leeway, compare_all, measure_leeway
from porter.verify.process import CallFailed, Cause, Worker
from porter.verify.target import Sides
from porter.verify.workers import store
from porter.verify.workers.calls import random_like
from porter.verify.workers.store import Array

_PORT_ONLY = {"values", "memory", "leaks", "stream", "pinned", "shapes", "static", "export"}
_CACHE_LIMIT = 1 << 20  # input elements
_SHELL_STATE = ("_", "OLDPWD", "PWD", "SHLVL", "PYTEST_CURRENT_TEST")  # no result depends on it


@dataclass
class Trial:
    """One way to make a call, and what the original gave."""

    check: str
    call: Call
    options: dict[str, Any] = field(default_factory=dict)  # of the workers' ``run``
    values: dict[str, Any] = field(default_factory=dict)
    leeway: dict[str, Any] = field(default_factory=dict)  # label -> the fields of ``Leeway``
    skipped: str = ""  # why the original cannot be called this way
    aliases: list[str] | None = None  # which results share memory; results of format 1 lack it

    def criteria(self) -> Criteria:
        leeway = {label: Leeway(*fields) for label, fields in self.leeway.items()}
        call, mixed = self.call, self.options.get("amp")
        if mixed:  # a case's own tolerances are for its own types
            return Criteria(ignore=call["ignore"], leeway=leeway, precision=mixed)
        return Criteria(call["rtol"], call["atol"], call["ignore"], leeway)


@dataclass
class Expectation:
    trials: list[Trial]  # the first is the case itself
    refusal: str = ""  # the original's error
    absent: list[str] = field(default_factory=list)  # packages that it imports in vain

    @property
    def call(self) -> Call:
        return self.trials[0].call

    @property
    def error(self) -> CallFailed | None:
        return CallFailed(*self.refusal.split("\n", 2)) if self.refusal else None

    def to_tree(self) -> Any:
        trials = [{**vars(trial), "call": storable(trial.call)} for trial in self.trials]
        return {**vars(self), "trials": trials}

    @classmethod
    def from_tree(cls, tree: Any) -> Expectation:
        return cls(**{**tree, "trials": [Trial(**trial) for trial in tree["trials"]]})


def size_of(call: Call) -> int:
    return sum(array.data.size for array in arrays_of(call).values())


def expect(sides: Sides, call: Call, checks: Collection[str], dtypes: list[str]) -> Expectation:
    """The original's results, from the cache if the same build has seen the same call."""
    plain = storable(call)
    checks = set(checks) - _PORT_ONLY

    def measure() -> Expectation:
        return _Original(sides, checks, dtypes).measure(plain)

    if size_of(call) > _CACHE_LIMIT:
        expectation = measure()
    else:
        key = builder.digest(
            sides.setup("torch", sides.mode_of(call)),
            (sides.frameworks["torch"].identity, sides.describe_device(), _own_digest()),
            _environment(sides.frameworks["torch"].root.parent),
            (store.map_leaves(_fingerprint, plain), sorted(checks), dtypes),
        )
        try:
            entry = builder.cached(f"results/{key}", functools.partial(_save, measure))
            expectation = Expectation.from_tree(store.load(entry))
        except _NotKept as error:
            expectation = error.expectation
        except OSError as error:
            raise PorterError(f"The cache is not writable: {error}.", "Set PORTER_CACHE.") from None
    if callable(call["reference"]) and "reference" in checks and not expectation.refusal:
        expectation.trials.append(_from_function(expectation.trials[0], call["reference"]))
    return expectation


class _NotKept(Exception):
    """A refusal may come from the environment, so the next run must ask again."""

    def __init__(self, expectation: Expectation) -> None:
        self.expectation = expectation


def _save(measure: Any, path: Path) -> None:
    expectation = measure()
    if expectation.refusal:
        raise _NotKept(expectation)
    store.save(path, expectation.to_tree())


def _fingerprint(leaf: Any) -> Any:
    if not isinstance(leaf, Array):
        return leaf
    digest = hashlib.sha256(leaf.data.tobytes()).hexdigest()
    return digest, leaf.data.shape, leaf.dtype, leaf.cpu, leaf.grad, leaf.view


def _environment(packages: Path) -> str:
    """The original may read any variable, and import any package that is installed beside torch."""
    variables = sorted(item for item in os.environ.items() if item[0] not in _SHELL_STATE)
    return builder.digest(variables, sorted(os.listdir(packages)))


@functools.cache
def _own_digest() -> str:
    return builder.digest(
        [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    )


def _from_function(main: Trial, reference: Any) -> Trial:
    args, kwargs = store.map_leaves(
        lambda leaf: leaf.data.copy() if isinstance(leaf, Array) else leaf,
        (main.call["args"], main.call["kwargs"]),
    )
    try:
        results = dict(store.leaves(reference(*args, **kwargs), "out"))
    except Exception as error:
        raise PorterError(
            f"The reference of {main.call['function']} raised {error!r}.", "Fix the cases."
        ) from None
    values = {}
    for label, value in results.items():
        like = main.values.get(label)
        if isinstance(like, Array):
            value = np.asarray(value)
            value = store.rounded(value, like.dtype) if like.differentiable else value
            value = Array(value, like.dtype)
        values[label] = value.item() if isinstance(value, np.generic) else value
    return dataclasses.replace(main, check="reference", values=values)


class _Original:
    def __init__(self, sides: Sides, checks: Collection[str], dtypes: list[str]) -> None:
        self.sides = sides
        self.checks = checks
        self.dtypes = dtypes
        self.absent: list[str] = []

    def worker(self, call: Call) -> Worker:
        return self.sides.worker("torch", self.sides.mode_of(call))

    def measure(self, call: Call) -> Expectation:
        try:
            main = self.first(call)
        except CallFailed as error:
            if error.kind == "UnknownFunction":
                name = str(error).rpartition(" defines ")[2]
                raise PorterError(
                    f"A case calls {name}, which the port's modules do not define.",
                    "`porter inspect` lists the functions.",
                ) from None
            return Expectation([Trial("values", call)], f"{error.kind}\n{error}\n{error.log}")
        trials = [main]
        if not call["raises"]:
            trials += [self.vary(main, *variation) for variation in self.variations(main)]
            trials += self.unnamed_gradients(main) if "subsets" in self.checks else ()
            trials += self.mixed_precision(main) if "amp" in self.checks else ()
        return Expectation(trials, absent=self.absent)

    def first(self, call: Call, layout: str = "dense") -> Trial:
        try:
            return self.trial("values", call, {"layout": layout})
        except CallFailed as error:
            if Cause.WRITES_A_LEAF in error.causes and layout == "dense":  # it works in place
                return self.first(call, "derived")
            if call["host"] or call["raises"] or error.fatal or Cause.DEVICE not in error.causes:
                raise
            if self.sides.mode == "host" or Cause.NEEDS_GPU in error.causes:
                raise
            on_cpu = {k: dataclasses.replace(a, cpu=True) for k, a in arrays_of(call).items()}
            try:
                return self.first({**with_arrays(call, on_cpu), "host": True})
            except CallFailed:
                raise error from None

    def trial(self, check: str, call: Call, options: dict[str, Any]) -> Trial:
        def run(**more: Any) -> dict[str, Any]:
            return self.worker(call).ask("run", call=call, **options, **more)

        outcome = run()
        self.absent = outcome["absent"]
        # On the CPU threads run in a fixed order, so only randomness can make runs differ.
        count = 3 if self.sides.mode == "gpu" else int(check == "values")
        repeats = [run()["values"] for _ in range(count)]
        try:
            poisoned = run(poison=True)["values"]
        except CallFailed:
            poisoned = None
        given, leeway = arrays_of(call), {}
        for label, value in outcome["values"].items():
            others = [values.get(label, given.get(label)) for values in repeats]
            found = measure_leeway(value, others, poisoned and poisoned.get(label))
            leeway[label] = found.noise, found.undefined
        noted = {key: outcome[key] for key in ("state", "fields", "unimportable")}
        call = {**call, **noted, "reads_new_memory": poisoned is None}
        options = {**options, "outputs": outcome["outputs"]}
        return Trial(check, call, options, outcome["values"], leeway, aliases=outcome["aliases"])

    def mixed_precision(self, main: Trial) -> Iterator[Trial]:
        """With the narrow inputs that a layer gives there, or else with the case's own."""
        has_floats = any(array.dtype == "float32" for array in arrays_of(main.call).values())
        for dtype in ("float16", "bfloat16") if has_floats and not main.call["host"] else ():
            options = {"layout": main.options["layout"], "amp": dtype}
            for call in (_cast(main.call, "float32", dtype), main.call):
                if not (trial := self.vary(main, f"amp: {dtype}", call, options)).skipped:
                    break
            yield trial

    def unnamed_gradients(self, main: Trial) -> list[Trial]:
        """The gradients that the original has, though the case does not ask for them."""
        arrays = arrays_of(main.call)
        others = [label for label, a in arrays.items() if a.differentiable and not a.grad]

        def attempt(check: str, labels: list[str]) -> Trial | None:
            trainable = {label: dataclasses.replace(arrays[label], grad=True) for label in labels}
            try:  # derived, since it may write into them
                return self.trial(check, with_arrays(main.call, trainable), {"layout": "derived"})
            except CallFailed:
                return None

        def has_gradient(trial: Trial | None) -> TypeGuard[Trial]:
            return trial is not None and any(trial.values.get(f"grad of {x}") for x in others)

        trials = [attempt("subsets: all inputs", others)] if others else []
        if trials == [None] and len(others) > 1:
            trials = [attempt(f"subsets: also {label}", [label]) for label in others]
        return list(filter(has_gradient, trials))

    def variations(self, main: Trial) -> Iterator[tuple[str, Call, dict[str, Any]]]:
        for check, call, options in self._variations(main):
            if check.partition(":")[0] in self.checks:
                yield check, call, {"layout": main.options["layout"], **options}

    def _variations(self, main: Trial) -> Iterator[tuple[str, Call, dict[str, Any]]]:
        call, outputs = main.call, main.options["outputs"]
        arrays = arrays_of(call)
        trainable = [label for label, array in arrays.items() if array.grad]
        floats = [array for array in arrays.values() if array.floating]
        if isinstance(call["reference"], str) and call["reference"].startswith("torch."):
            yield "reference", {**call, "function": call["reference"], "external": True}, {}
        if any(array.differentiable and array.data.size > 1 for array in arrays.values()):
            yield "strides", call, {"layout": "strided"}
        if trainable and outputs:
            for kept in trainable[:4] if len(trainable) > 1 else ():
                fixed = {k: dataclasses.replace(arrays[k], grad=k == kept) for k in trainable}
                yield f"subsets: only {kept}", with_arrays(call, fixed), {}
            if len(arrays) > len(trainable):
                yield "subsets: derived inputs", call, {"layout": "attached"}
            yield "subsets: under no_grad", call, {"no_grad": True}
            for kept in outputs[:4] if len(outputs) > 1 else ():
                yield f"unused-outputs: only {kept}", call, {"outputs": [kept]}
            yield "retain-graph", call, {"backward": "twice"}
            yield "second-order", call, {"backward": "second order"}
        if any(array.dtype == "complex64" for array in arrays.values()) and self.dtypes:
            wide = _cast(_cast(call, "complex64", "complex128"), "float32", "float64")
            yield "dtypes: complex128", wide, {}
        for dtype in self.dtypes if floats else ():
            if dtype != floats[0].dtype:
                yield (
                    f"dtypes: {dtype}",
                    {**_cast(call, floats[0].dtype, dtype), "dtype": dtype},
                    {},
                )

    def vary(self, main: Trial, check: str, call: Call, options: dict[str, Any]) -> Trial:
        try:
            trial = self.trial(check, call, options)
        except CallFailed as error:
            if check == "reference":
                message = f"The reference {call['function']} failed: {error}"
                raise PorterError(message, "Fix the cases.") from None
            return Trial(check, main.call, skipped=f"the original refuses: {error}")
        if check == "reference":
            trial.call = main.call
        elif check == "strides":
            comparisons = compare_all(main.values, trial.values, arrays_of(call), main.criteria())
            if not all(item.passed for item in comparisons):
                return Trial(check, main.call, skipped="the original misreads strided inputs")
        elif check == "second-order" and not _has_second_order(trial):
            return Trial(check, main.call, skipped="the original has no second derivative")
        return trial


def _cast(call: Call, old: str, new: str) -> Call:
    arrays = {
        label: dataclasses.replace(array, data=store.rounded(array.data, new), dtype=new)
        for label, array in arrays_of(call).items()
        if array.dtype == old
    }
    return with_arrays(call, arrays)


def _has_second_order(trial: Trial) -> bool:
    """Whether the original differentiates all of its backward pass, and not just some Python.

    A gradient g is linear in the output's gradient s. So with any weights w, the derivative of
    w·g with respect to s, dotted with s, gives w·g again.
    """

    def dot(prefix: str, labels: list[str], seed_prefix: str) -> np.ndarray:
        terms = [np.zeros(1)]
        for label in labels:
            if (value := trial.values.get(prefix + label)) is not None:
                seed, shape = trial.call["seed"], value.data.shape
                other = random_like(seed, seed_prefix + label, shape, value.dtype)
                terms.append((value.data.astype("complex128") * other.data.conj()).real.ravel())
        return np.concatenate(terms)

    inputs = [name.removeprefix("grad of ") for name in trial.values if name.startswith("grad of")]
    first = dot("grad of ", inputs, "grad of ")
    second = dot("second grad of ", trial.options["outputs"], "")
    return second.size > 1 and abs(first.sum() - second.sum()) <= 1e-3 * np.linalg.norm(first)


def save_expected(path: Path, about: dict[str, Any], expectations: list[Expectation]) -> None:
    content = {**about, "expectations": [one.to_tree() for one in expectations]}
    try:
        store.save(path, {"saved results": content}, compress=True)
    except OSError as error:
        raise PorterError(f"{path} cannot be written: {error.strerror}.") from None


def read_expected(path: Path, package: str) -> tuple[str, dict[str, str], list[Expectation]]:
    """Where the results came from, the digests of the original's files, and the results."""
    content = read_stored(path, "saved results")
    try:
        if content["package"] != package:
            raise ValueError(f"they are of {content['package']}")
        expectations = [Expectation.from_tree(tree) for tree in content["expectations"]]
        return content["origin"], dict(content.get("sources", {})), expectations
    except (KeyError, TypeError, ValueError) as error:
        raise PorterError(
            f"{path} holds no results for {package}: {error}.", "Write it with --save-expected."
        ) from None
