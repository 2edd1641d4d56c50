"""Variations of a sample with the values and layouts that operators tend to get wrong."""

from dataclasses import replace

import numpy as np

from tests.opinfo.samples import Array, leaves, mapped

SPECIAL = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0)
EXTREME = (1e20, -1e20, 1e-15, 1e-9, -2e-9, 0.0, 100.0, -100.0, 30.0, 6.2831855, 4e6, 16777217.0)
WHOLE = {
    "int64": (2**53 + 1, 2**53, -(2**53) - 1, 2**62 + 3, 2**31, 16777217, -7, 3, 1),
    "int32": (2**31 - 1, 2**31 - 2, 1 - 2**31, 16777217, 16777216, -7, 3, 1),
    "uint8": (255, 254, 128, 127, 200, 3, 1),
}
_NOT_FINITE = ("special", "extreme")
_FACTORIZING = ("linalg", "det", "slogdet", "logdet", "svd", "cholesky_inverse", "matrix_power")
# The variations for which torch's result depends on its kernel, or on the order of rounding.
UNDEFINED = {
    "batch_norm": _NOT_FINITE,  # folds the statistics into one factor, so inf - inf
    "bucketize": _NOT_FINITE,  # the boundaries are no longer sorted
    "searchsorted": _NOT_FINITE,
    "cdist": _NOT_FINITE,  # the largest difference passes over NaN
    **dict.fromkeys(("conv1d", "conv2d", "conv3d"), _NOT_FINITE),  # may skip padding times inf
    "gelu": _NOT_FINITE,  # of inf is NaN in float32 and inf in float64
    "unique": _NOT_FINITE,  # rows with NaN have no order
    # Infinities meet in sums whose order is the kernel's.
    **dict.fromkeys(("fft", "var_mean", "std_mean", "kl_div", "group_norm"), _NOT_FINITE),
    **dict.fromkeys(_FACTORIZING, (*_NOT_FINITE, "ties")),  # equal values leave the factors open
    "scaled_dot_product_attention": (*_NOT_FINITE, "large"),  # the softmax saturates
    "adaptive_max_pool1d": _NOT_FINITE,  # of several NaN, torch takes the last
    "adaptive_max_pool2d": _NOT_FINITE,
    "sinh": ("large",),  # overflows a little early, in the vectorised kernel only
    "prod": ("large",),  # overflows before or after it meets a zero
    "normalize": ("tiny",),  # a gradient of zero, as the difference of two huge terms
}


def _drawn(pool):
    return lambda array, rng: rng.choice(np.array(pool, array.dtype), array.values.shape)


def _sprinkled(array, rng):
    """Mostly ordinary values, so that not every sum is NaN."""
    rare = rng.random(array.values.shape) < 0.15
    return np.where(rare, _drawn(SPECIAL[:3])(array, rng), array.values)


def _changes(dtype, elementwise):
    changes = {"ties": lambda array, rng: rng.integers(0, 3, array.values.shape)}
    if dtype in WHOLE:
        changes["whole"] = _drawn(WHOLE[dtype])
    elif "float" in dtype:
        changes["special"] = _drawn(SPECIAL)
        changes["extreme"] = _drawn(EXTREME) if elementwise else _sprinkled
        changes["tiny"] = lambda array, rng: array.values * 1e-10
        changes["large"] = lambda array, rng: array.values * 20
    return changes


def variations(sample, elementwise, rng):
    """torch rejects those that make no sense, such as an index of 2**53."""
    arrays = leaves((sample.args, sample.kwargs))

    def varied(change, chosen):
        def one(array):
            return change(array) if any(array is other for other in chosen) else array

        return replace(sample, args=mapped(one, sample.args), kwargs=mapped(one, sample.kwargs))

    data = [array for array in arrays if array.dtype == sample.dtype]
    if sample.dtype == "int64" and not elementwise or "grid_sample" in sample.operator:
        data = data[:1]  # the others are positions
    name = sample.operator.removeprefix("nn.functional.").partition(".")[0]
    for kind, change in _changes(sample.dtype, elementwise).items():
        if kind in UNDEFINED.get(name, ()):
            continue
        yield varied(
            lambda a, change=change: replace(a, values=np.array(change(a, rng), a.dtype)), data
        )
    yield varied(lambda a: replace(a, strided=a.values.ndim > 0), arrays)
    batched = [array for array in arrays if array.values.ndim]
    yield varied(lambda a: replace(a, values=a.values[:0]), batched if elementwise else batched[:1])
    if elementwise and len(arrays) > 1:
        for dtype in ("float64", "float32", "float16", "int64", "int32", "int8", "uint8", "bool"):
            yield varied(lambda a, dtype=dtype: _converted(a, dtype), arrays[-1:])


def _converted(array, dtype):
    values = np.abs(array.values.astype("float64")) if dtype == "uint8" else array.values
    return Array(np.array(values, dtype), dtype, array.trainable and dtype == "float64")
