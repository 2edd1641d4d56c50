"""Sums, extremes and orderings."""

import builtins
import collections
import math

import paddle

from .arithmetic import _promoted, _wider, div, eq, maximum, minimum, ne, sqrt, square
from .core import _cast, _is_empty, _is_floating, _method, _sizes, _type_name, device, is_tensor
from .creation import _filled, new_zeros, ones_like, to, zeros_like
from .indexing import gather, scatter_add, where
from .shapes import contiguous, flatten, narrow, numel, size, squeeze, view_as

_Ordered = collections.namedtuple("_Ordered", "values indices")


def _axes(x, dim):
    rank = len(x.shape)
    dims = () if dim is None else _sizes([dim])
    return [axis % rank for axis in dims or range(rank)] if rank else []


def _reduce(function, x, dim, keepdim, neutral=None):
    axes = _axes(x, dim)
    if _is_empty(x):  # Paddle 2.6 refuses these
        sizes = [1 if i in axes else n for i, n in enumerate(size(x)) if keepdim or i not in axes]
        if neutral is None and 0 not in sizes:
            raise ValueError("This reduction needs at least one element.")
        return _filled(sizes, neutral or 0, x.dtype, device(x), not x.stop_gradient)
    return function(x, axis=axes, keepdim=keepdim) if axes else x.clone()


def _accumulating(x, dtype):
    return _cast(x, dtype or (x.dtype if _is_floating(x) else "int64"))


@_method
def sum(input, dim=None, keepdim=False, *, dtype=None):
    return _reduce(paddle.sum, _accumulating(input, dtype), dim, keepdim, 0)


@_method
def prod(input, dim=None, keepdim=False, *, dtype=None):
    return _reduce(paddle.prod, _accumulating(input, dtype), dim, keepdim, 1)


@_method
def mean(input, dim=None, keepdim=False, *, dtype=None):
    return _reduce(paddle.mean, _cast(input, dtype), dim, keepdim, math.nan)


@_method
def var(input, dim=None, unbiased=True, keepdim=False, *, correction=None):
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    count = math.prod(size(input, axis) for axis in _axes(input, dim))
    spread = sum(square(input - mean(input, dim, True)), dim, keepdim)
    return div(spread, count - (int(unbiased) if correction is None else correction))


@_method
def std(input, dim=None, unbiased=True, keepdim=False, *, correction=None):
    return sqrt(var(input, dim, unbiased, keepdim, correction=correction))


@_method
def norm(input, p=2, dim=None, keepdim=False):
    p = 2 if p in ("fro", None) else p
    if p in (math.inf, -math.inf):
        return (amax if p > 0 else amin)(abs(input), dim, keepdim)
    if p == 0:
        return sum(ne(input, 0), dim, keepdim, dtype=input.dtype)
    total = sum(abs(input) ** p, dim, keepdim)
    zero = eq(total, 0)  # where the root has no gradient
    return where(zero, 0, where(zero, 1, total) ** (1 / p))


def vector_norm(x, ord=2, dim=None, keepdim=False):
    return norm(x, ord, dim, keepdim)


@_method
def logsumexp(input, dim, keepdim=False):
    return _reduce(paddle.logsumexp, input, dim, keepdim, -math.inf)


@_method
def any(input, dim=None, keepdim=False):
    return _reduce(paddle.any, to(input, dtype="bool"), dim, keepdim, False)


@_method
def all(input, dim=None, keepdim=False):
    return _reduce(paddle.all, to(input, dtype="bool"), dim, keepdim, True)


@_method
def amax(input, dim=None, keepdim=False):
    return _reduce(paddle.amax, input, dim, keepdim)


@_method
def amin(input, dim=None, keepdim=False):
    return _reduce(paddle.amin, input, dim, keepdim)


def _position(function, x, dim, keepdim):
    x = _accumulating(x.detach(), None)
    if _is_empty(x):
        return _cast(_reduce(None, x, dim, keepdim), "int64")
    return function(x, dim, keepdim)


@_method
def argmax(input, dim=None, keepdim=False):
    return _position(paddle.argmax, input, dim, keepdim)


@_method
def argmin(input, dim=None, keepdim=False):
    return _position(paddle.argmin, input, dim, keepdim)


def _chosen(x, index, dim, keepdim):
    values = gather(x, dim, index)
    return _Ordered(*(part if keepdim else squeeze(part, dim) for part in (values, index)))


@_method
def max(input, dim=None, keepdim=False, *, other=None):
    if is_tensor(dim) or other is not None:
        return maximum(input, dim if other is None else other)
    return amax(input) if dim is None else _chosen(input, argmax(input, dim, True), dim, keepdim)


@_method
def min(input, dim=None, keepdim=False, *, other=None):
    if is_tensor(dim) or other is not None:
        return minimum(input, dim if other is None else other)
    return amin(input) if dim is None else _chosen(input, argmin(input, dim, True), dim, keepdim)


@_method
def median(input, dim=None, keepdim=False):
    if dim is None:
        return median(flatten(input), 0).values
    middle = narrow(argsort(input, dim), dim, (size(input, dim) - 1) // 2, 1)
    return _chosen(input, middle, dim, keepdim)


@_method
def cumsum(input, dim, *, dtype=None):
    x = _accumulating(input, dtype)
    return x if _is_empty(x) else paddle.cumsum(x, dim)


@_method
def cumprod(input, dim, *, dtype=None):
    return paddle.cumprod(_accumulating(input, dtype), dim)


@_method
def argsort(input, dim=-1, descending=False, *, stable=False):
    """Always stable: equal elements keep their order."""
    x = contiguous(input.detach())
    x = _cast(x, _wider(_type_name(x.dtype), "float32" if _is_floating(x) else "int32"))
    if _is_empty(x) or not len(x.shape):
        return zeros_like(x, dtype="int64")
    if not paddle.__version__.startswith("2."):
        return paddle.argsort(x, dim, descending, stable=True).detach()
    # Paddle 2.6 has no stable sort: number the runs of equal values, then sort by run and position.
    order, length = paddle.argsort(x, dim, descending), size(x, dim)
    ordered = gather(x, dim, order)
    runs = cumsum(ordered != paddle.roll(ordered, 1, dim), dim)
    return gather(order, dim, paddle.argsort(runs * length + order, dim)).detach()


@_method
def sort(input, dim=-1, descending=False, *, stable=False):
    return _chosen(input, argsort(input, dim, descending), dim, True)


@_method
def topk(input, k, dim=-1, largest=True, sorted=True):
    if k > size(input, dim):
        raise ValueError(f"topk: k is {k}, but there are only {size(input, dim)} elements.")
    return _chosen(input, narrow(argsort(input, dim, largest), dim, 0, k), dim, True)


@_method
def unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None):
    if _is_empty(input):
        found = [input, *[new_zeros(input, 0, dtype="int64")] * (return_inverse + return_counts)]
    else:
        found = paddle.unique(input.detach(), False, return_inverse, return_counts, dim)
        found = [found] if is_tensor(found) else list(found)
    if return_inverse and dim is None:
        found[1] = view_as(found[1], input)
    return tuple(found) if len(found) > 1 else found[0]


@_method
def unique_consecutive(input, return_inverse=False, return_counts=False, dim=None):
    return paddle.unique_consecutive(input.detach(), return_inverse, return_counts, dim)


@_method
def cummax(input, dim):
    return _chosen(input, paddle.cummax(input.detach(), dim)[1], dim, True)


@_method
def bincount(input, weights=None, minlength=0):
    length = builtins.max(int(max(input)) + 1 if numel(input) else 0, minlength)
    weights = ones_like(input, dtype="int64") if weights is None else weights
    return scatter_add(new_zeros(weights, length), 0, input, weights)


@_method
def count_nonzero(input, dim=None):
    return sum(ne(input, 0), dim)


def searchsorted(sorted_sequence, input, *, out_int32=False, right=False):
    sequence, values = _promoted(sorted_sequence.detach(), input.detach())
    return paddle.searchsorted(sequence, values, out_int32, right)


def bucketize(input, boundaries, *, out_int32=False, right=False):
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@_method
def softmax(input, dim, dtype=None):
    return paddle.nn.functional.softmax(_cast(input, dtype), dim)


@_method
def log_softmax(input, dim, dtype=None):
    return paddle.nn.functional.log_softmax(_cast(input, dtype), dim)
