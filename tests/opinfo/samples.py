"""torch's own OpInfo samples as plain data, with what torch computes for them.

``samples`` and ``on_torch`` need torch. A ``Sample`` pickles, and a process that has only NumPy
and Paddle can load it, run it with ``on_paddle`` and judge it with ``difference``.
"""

import contextlib
import functools
import itertools
import random
import warnings
from dataclasses import dataclass, replace

import numpy as np

DTYPES = ("float32", "float64", "int32", "int64", "uint8", "bool")
LARGEST = 20_000  # elements in one input
TOLERANCES = {"float16": 1e-2, "bfloat16": 2e-2, "float32": 1e-4, "float64": 1e-9}
TOLERANCES |= {"complex64": 1e-4, "complex128": 1e-9}


@dataclass(frozen=True, eq=False)
class Array:
    """A tensor. NumPy has no bfloat16, so the values of such a result are float32."""

    values: np.ndarray
    dtype: str
    trainable: bool = False
    strided: bool = False  # to be passed as a view that is not contiguous

    def __repr__(self):
        values = self.values.tolist() if self.values.size <= 8 else "..."
        return f"{self.dtype}{list(self.values.shape)}{'~' * self.strided}({values})"


@dataclass(frozen=True)
class Constant:
    """A name in the torch module, such as ``float32`` or ``contiguous_format``."""

    name: str

    def __repr__(self):
        return f"torch.{self.name}"


@dataclass(frozen=True)
class Outcome:
    result: object  # Arrays and numbers, perhaps in lists
    gradients: tuple = ()  # of ``weights`` times the result, one Array for each trainable input


@dataclass(frozen=True)
class Sample:
    operator: str  # with its variant, as in div.floor_rounding
    dtype: str
    args: tuple  # the first is OpInfo's ``input``
    kwargs: dict
    expected: Outcome | None = None


class _NotPlain(Exception):
    """A value that cannot travel, such as a sparse tensor."""


def mapped(function, value, kind=Array):
    """``value`` with ``function`` applied to each ``kind`` in it."""
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {key: mapped(function, item, kind) for key, item in value.items()}
    if isinstance(value, tuple | list):
        items = [mapped(function, item, kind) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


def leaves(value, kind=Array):
    found = []
    mapped(found.append, value, kind)
    return found


def weights(shape, dtype):
    """The gradient that a result receives."""
    return np.sin(np.arange(int(np.prod(shape))) + 1.0).reshape(shape).astype(dtype)


# With torch


@functools.cache
def operators():
    """torch's OpInfos by name and by alias, such as ``add`` or ``nn.functional.pad``."""
    from torch.testing._internal.common_methods_invocations import op_db

    found = {}
    for info in op_db:
        for name in (info.name, *(alias.name for alias in info.aliases)):
            found.setdefault(name, []).append(info)
    return found


def _plain(value):
    import torch

    if isinstance(value, torch.Tensor):
        dtype = str(value.dtype).removeprefix("torch.")
        if value.layout != torch.strided or dtype == "complex32":
            raise _NotPlain
        dense = value.detach().float() if dtype == "bfloat16" else value.detach()
        return Array(
            dense.numpy(force=True).copy(), dtype, value.requires_grad, not value.is_contiguous()
        )
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout):
        if "complex" in str(value):
            raise _NotPlain
        return Constant(str(value).removeprefix("torch."))
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, complex):
        raise _NotPlain
    return value


def inputs(name, dtypes=DTYPES, reference=0):
    """The samples of an operator, without results. The same on every run.

    ``reference`` adds, for each dtype, up to so many of OpInfo's longer list of harder inputs.
    """
    import torch

    for info, dtype in itertools.product(operators().get(name, ()), dtypes):
        element = getattr(torch, dtype)
        if element not in info.supported_dtypes("cpu"):
            continue
        trainable = info.supports_autograd and (element.is_floating_point or element.is_complex)
        torch.manual_seed(0)
        random.seed(0)
        np.random.seed(0)
        given = list(info.sample_inputs("cpu", element, trainable, set_seed=False))
        yield from _described(info, dtype, given, False)
        if reference and info.reference_inputs_func:  # some of these cannot be made trainable
            more = list(info.reference_inputs("cpu", element, False, set_seed=False))[len(given) :]
            more = random.Random(0).sample(more, min(reference, len(more)))
            yield from _described(info, dtype, more, trainable)


def _described(info, dtype, given, train):
    import torch

    def trained(array):
        return replace(array, trainable=True) if train and array.dtype == dtype else array

    for one in given:
        parts = ((one.input, *one.args), one.kwargs)
        if all(x.numel() <= LARGEST for x in leaves(parts, torch.Tensor)):
            with contextlib.suppress(_NotPlain):
                yield Sample(info.full_name, dtype, *mapped(trained, _plain(parts)))


def samples(name, dtypes=DTYPES, reference=0):
    """The samples of an operator that torch computes, each with its result and gradients."""
    infos = {info.full_name: info for info in operators().get(name, ())}
    for sample in inputs(name, dtypes, reference):
        if expected := on_torch(infos[sample.operator].op, sample):
            yield replace(sample, expected=expected)


def on_torch(function, sample):
    """What ``function`` gives for the sample's arguments; ``None`` if torch rejects them."""
    import torch

    trainable = []

    def tensor(array):
        x = torch.tensor(array.values, dtype=getattr(torch, array.dtype))
        if array.trainable:
            trainable.append(x.requires_grad_())
        if array.strided and x.ndim == 1:
            return torch.stack([x, x], 1)[:, 0]
        return x.transpose(0, -1).contiguous().transpose(0, -1) if array.strided else x

    given = mapped(tensor, (sample.args, sample.kwargs))
    args, kwargs = mapped(lambda constant: getattr(torch, constant.name), given, Constant)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function(*args, **kwargs)
        outputs = [y for y in leaves(result, torch.Tensor) if y.requires_grad]
        outputs = [torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in outputs]
        if outputs:
            incoming = [torch.tensor(weights(y.shape, "float64")).to(y.dtype) for y in outputs]
            torch.autograd.backward(outputs, incoming)
        gradients = [torch.zeros_like(x) if x.grad is None else x.grad for x in trainable]
        return Outcome(_plain(result), _plain(tuple(gradients)))
    except Exception:  # torch rejects arguments with errors of every kind
        return None


# With Paddle


def on_paddle(function, sample):
    """What ``function`` gives for the sample's arguments. Its exceptions pass through."""
    import paddle

    trainable = []

    def tensor(array):
        x = paddle.to_tensor(array.values)
        x = x.astype("bfloat16") if array.dtype == "bfloat16" else x
        x.stop_gradient = not array.trainable
        if array.trainable:
            trainable.append(x)
        if not array.strided or not array.values.size:
            return x
        if x.ndim == 1:
            return paddle.concat([x.unsqueeze(1)] * 2, 1)[:, 0]
        order = [x.ndim - 1, *range(1, x.ndim - 1), 0]
        return x.transpose(order).clone().transpose(order)

    def plain(x):
        dtype = paddle.base.data_feeder.convert_dtype(x.dtype).replace("uint16", "bfloat16")
        if 0 in x.shape:
            return Array(np.zeros(x.shape), dtype)
        return Array((x.astype("float32") if dtype == "bfloat16" else x).numpy().copy(), dtype)

    given = mapped(tensor, (sample.args, sample.kwargs))
    args, kwargs = mapped(lambda constant: getattr(paddle, constant.name, None), given, Constant)
    result = function(*args, **kwargs)
    described = mapped(plain, result, paddle.Tensor)
    outputs = [
        paddle.as_real(paddle.assign(y)) if "complex" in array.dtype else y
        for y, array in zip(leaves(result, paddle.Tensor), leaves(described), strict=True)
        if not y.stop_gradient and array.dtype in TOLERANCES and array.values.size
    ]
    if outputs and trainable:
        terms = [y.astype("float64") * paddle.to_tensor(weights(y.shape, "f8")) for y in outputs]
        sum(term.sum() for term in terms).backward()
    gradients = [
        Array(np.zeros(x.shape), plain(x).dtype) if x.grad is None else plain(x.grad)
        for x in trainable
    ]
    return Outcome(described, tuple(gradients))


# Comparing


def difference(actual, sample, values=True):
    """How an Outcome differs from the sample's expected one; empty if it does not.

    Without ``values``, for a random or uninitialised result, only types and shapes count. Gradients
    count where the inputs, the results and torch's gradient are finite.
    """
    expected = sample.expected
    given = [np.abs(a.values + 0.0).ravel() for a in leaves(sample.args)]
    scale = min(np.nanmax(np.concatenate([[0], *given])) or 0.1, 0.1)
    if found := _differing(actual.result, expected.result, values, scale):
        return found
    arrays = leaves((sample.args, sample.kwargs, expected.result))
    if not values or not all(np.isfinite(array.values).all() for array in arrays):
        return ""
    coarsest = max((TOLERANCES.get(array.dtype, 0) for array in arrays), default=0)
    for index, (got, wanted) in enumerate(zip(actual.gradients, expected.gradients, strict=True)):
        if got.values.shape == wanted.values.shape:
            finite = np.isfinite(wanted.values)
            got = replace(got, values=np.where(finite, got.values, wanted.values))
        if found := _differing(got, wanted, True, 1, coarsest):
            return f"gradient {index}: {found}"
    return ""


def _differing(got, wanted, values, scale, tolerance=0):
    if isinstance(wanted, tuple | list):
        if not isinstance(got, tuple | list) or len(got) != len(wanted):
            return f"structure {got!r:.80}, not {wanted!r:.80}"
        found = (_differing(*pair, values, scale) for pair in zip(got, wanted, strict=True))
        return next(filter(None, found), "")
    if not isinstance(wanted, Array):
        same = type(got) is type(wanted) and (got == wanted or got != got and wanted != wanted)
        return "" if same else f"value {got!r:.80}, not {wanted!r:.80}"
    if not isinstance(got, Array):
        return f"structure {got!r:.80}, not a tensor"
    if got.dtype != wanted.dtype:
        return f"dtype {got.dtype}, not {wanted.dtype}"
    if got.values.shape != wanted.values.shape:
        return f"shape {got.values.shape}, not {wanted.values.shape}"
    if not values or not wanted.values.size:
        return ""
    a, b = got.values.ravel(), wanted.values.ravel()
    if tolerance := max(tolerance, TOLERANCES.get(wanted.dtype, 0)):
        # Sums cancel, so an element may be off by a fraction of the typical one.
        sizes = np.abs(b[np.isfinite(b)]).astype("float64")
        typical = max(np.median(sizes), scale) if sizes.size else 0
        with np.errstate(all="ignore"):
            equal = np.isclose(a, b, tolerance, tolerance * typical, equal_nan=True)
    else:
        equal = a == b
    at = int(np.argmin(equal))
    return "" if equal.all() else f"value {a[at]}, not {b[at]}, at {at} ({(~equal).sum()} in all)"
