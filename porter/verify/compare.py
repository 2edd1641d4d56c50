"""Holds what the port produced against what the original produced."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from porter.verify.report import Comparison
from porter.verify.workers.store import Array

TOLERANCES = {  # relative to the element, and relative to the tensor's typical magnitude
    "float64": (1e-9, 1e-10),
    "float32": (5e-5, 1e-5),
    "float16": (4e-3, 2e-3),
    "bfloat16": (3e-2, 1.6e-2),
}
_NOISE_FACTOR = 4
_MAP_SIZE = (16, 64)


@dataclass(frozen=True)
class Leeway:
    """What runs of the original showed about one of its results."""

    noise: float = 0.0  # the largest difference between equal runs
    undefined: np.ndarray | None = None  # elements that follow the contents of new memory


@dataclass(frozen=True)
class Criteria:
    rtol: float | None = None
    atol: float | None = None
    ignore: Sequence[str] = ()
    leeway: Mapping[str, Leeway] = field(default_factory=dict)
    precision: str = ""  # under mixed precision, the type in which any step may compute


def _wide(data: np.ndarray) -> np.ndarray:
    return np.asarray(data, "complex128" if data.dtype.kind == "c" else "float64").reshape(-1)


def _distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Zero where both hold the same NaN or infinity, and infinite where only one does."""
    with np.errstate(invalid="ignore", over="ignore"):
        error = np.abs(_wide(a) - _wide(b))
    a, b = a.reshape(-1), b.reshape(-1)
    if a.dtype.kind in "iu":  # large integers may round to the same float
        error = np.maximum(error, 1)
    error[np.isnan(error)] = np.inf
    error[(a == b) | ((a != a) & (b != b))] = 0
    return error


def _magnitude(sizes: np.ndarray) -> float:
    """The largest size, unless it is an outlier that would excuse errors in all the rest."""
    sizes = sizes[sizes > 0]
    return float(min(sizes.max(), 32 * np.median(sizes))) if sizes.size else 0.0


def _limits(want: Array, criteria: Criteria) -> tuple[np.ndarray, float, float]:
    """The error allowed in each element, and the ``rtol`` and ``atol`` behind it."""
    sizes = np.nan_to_num(np.abs(_wide(want.data)), nan=0, posinf=0)
    kind = {"complex64": "float32", "complex128": "float64"}.get(want.dtype, want.dtype)
    if kind not in TOLERANCES:
        return np.zeros_like(sizes), 0.0, 0.0
    rtol, share = max(TOLERANCES[kind], TOLERANCES[criteria.precision or kind])
    rtol = rtol if criteria.rtol is None else criteria.rtol
    atol = share * _magnitude(sizes) if criteria.atol is None else criteria.atol
    return rtol * sizes + atol, rtol, atol


def measure_leeway(first: Any, repeats: Sequence[Any], poisoned: Any) -> Leeway:
    """``repeats`` ran as ``first`` did; ``poisoned`` ran with other bytes in new memory."""

    def alike(other: Any) -> bool:
        return isinstance(other, Array) and other.data.shape == first.data.shape

    if not isinstance(first, Array) or not first.data.size:
        return Leeway()
    noise = np.zeros(first.data.size)
    for other in filter(alike, repeats):
        noise = np.maximum(noise, _distance(first.data, other.data))
    if not alike(poisoned):
        return Leeway(float(noise.max()))
    allowed = 100 * _limits(first, Criteria())[0] + _NOISE_FACTOR * noise
    undefined = _distance(first.data, poisoned.data) > allowed
    return Leeway(float(noise[~undefined].max(initial=0)), undefined if undefined.any() else None)


def compare_all(
    want: Mapping[str, Any], got: Mapping[str, Any], given: Mapping[str, Any], criteria: Criteria
) -> list[Comparison]:
    """``given`` holds the arguments, which the others list only if the call changed them."""
    comparisons = []
    for label in {**want, **got}:
        if any(label == name or label.startswith(f"{name}[") for name in criteria.ignore):
            continue
        expected, actual = want.get(label, given.get(label)), got.get(label, given.get(label))
        if "grad of " in label:  # to an optimiser, no gradient and zeros are the same
            expected, actual = _or_zeros(expected, actual), actual
            if actual is None and expected is not None and not expected.data.any():
                actual = expected
        elif label not in given and (label in want) != (label in got):
            side = "port" if label in want else "original"
            comparisons.append(Comparison(label, False, f"the {side} has no such result"))
            continue
        if expected is not None or actual is not None:
            comparisons.append(compare(label, expected, actual, criteria))
    return comparisons


def _or_zeros(value: Array | None, like: Array | None) -> Array | None:
    return Array(np.zeros_like(like.data), like.dtype) if value is None and like else value


def _describe(value: Any) -> str:
    return f"{value.dtype}{list(value.data.shape)}" if isinstance(value, Array) else repr(value)


def compare(label: str, want: Any, got: Any, criteria: Criteria) -> Comparison:
    if isinstance(want, (bool, int, float)) and isinstance(got, Array) and got.data.size == 1:
        got = got.data.item()  # a number in eager mode is a tensor in a graph
    if isinstance(want, float) and isinstance(got, (int, float)):
        want, got = (Array(np.array(value, "float64"), "float32") for value in (want, got))
    differs = f"the original gives {_describe(want)}, the port {_describe(got)}"
    if not (isinstance(want, Array) and isinstance(got, Array)):
        same = not isinstance(want, Array) and want == got
        return Comparison(label, same, "" if same else differs, compared=1)
    if (want.dtype, got.dtype) == (criteria.precision, "float32"):
        got = replace(got, dtype=want.dtype)  # Paddle keeps more of its operators in float32
    if want.dtype != got.dtype or want.data.shape != got.data.shape:
        return Comparison(label, False, differs, want.dtype, list(want.data.shape))
    return _compare_elements(label, want, got, criteria)


def _hold_floats(*arrays: np.ndarray) -> bool:
    """Whether these doubles were computed as floats, which whole numbers do not show."""
    with np.errstate(over="ignore"):
        return all((a.astype("float32") == a).all() and (a != np.round(a)).any() for a in arrays)


def _compare_elements(label: str, want: Array, got: Array, criteria: Criteria) -> Comparison:
    shape = want.data.shape
    result = Comparison(label, True, "", want.dtype, list(shape))
    if not want.data.size:
        return result
    leeway = criteria.leeway.get(label, Leeway())
    limit, result.rtol, result.atol = _limits(want, criteria)
    error = _distance(want.data, got.data)
    defined = np.ones(error.size, bool)
    if leeway.undefined is not None and leeway.undefined.size == error.size:
        defined = ~leeway.undefined
        error[~defined] = 0
    # Noise far beyond rounding is randomness or a race, and must not excuse a wrong port.
    # Atomics may add floats even where the result is of doubles.
    coarsest = _limits(replace(want, dtype="float32"), criteria)[0] if want.floating else limit
    if want.dtype == "float64" and _hold_floats(want.data, got.data):
        limit = np.maximum(limit, coarsest / 50)
    erratic = leeway.noise > 25 * max(limit.max(), coarsest.max())
    if not erratic:
        result.noise = leeway.noise
        limit = limit + _NOISE_FACTOR * leeway.noise
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = np.where(error == 0, 0, error / limit)
    worst = int(ratio.argmax())
    result.compared = int(defined.sum())
    result.undefined = error.size - result.compared
    result.all_zero = not np.nan_to_num(_wide(want.data)[defined]).any()
    result.error = min(float(error.max()), np.finfo("float64").max.item())
    result.mismatched = int((ratio > 1).sum())
    result.passed = not result.mismatched
    if result.error:
        result.error_map, result.map_step = _error_map(ratio, shape)
    if result.mismatched:
        index = [int(i) for i in np.unravel_index(worst, shape)]
        result.message = (
            f"{result.mismatched} of {error.size} elements differ; the worst is {index}: "
            f"original {want.data.flat[worst]!s}, port {got.data.flat[worst]!s}, "
            f"allowed error {limit[worst]:.3g}"
        )
        if erratic:
            result.erratic = True
            result.message += (
                f". Two runs of the original also differ, by {leeway.noise:.3g}; "
                f"if that is its nature, give the case ignore=[{label!r}]"
            )
        elif want.dtype == "float64" and (error <= coarsest).all():
            result.message += (
                ". They agree as floats do. If the original computes in float too, "
                "as with atomics on a GPU, give the case an rtol and an atol"
            )
    return result


def _error_map(ratio: np.ndarray, shape: tuple[int, ...]) -> tuple[list[list[float]], list[int]]:
    """The worst share of the tolerance in each block; columns run along the last axis."""
    grid = np.minimum(ratio, 1e6).reshape(-1, shape[-1] if shape else 1)
    steps = [math.ceil(size / most) for size, most in zip(grid.shape, _MAP_SIZE, strict=True)]
    for axis, step in enumerate(steps):
        grid = np.maximum.reduceat(grid, np.arange(0, grid.shape[axis], step), axis)
    return [[float(f"{cell:.4g}") for cell in row] for row in grid], steps
