"""Sums and extremes."""

import builtins
import collections
import math

import paddle

from .arithmetic import _floating, _sloped, _wider, add, div, eq, ne, pow, sub
from .core import (
    _by_parts,
    _cast,
    _constant,
    _function,
    _is_complex,
    _is_empty,
    _is_floating,
    _method,
    _refuse_complex,
    _sizes,
    _tracked,
    _type_name,
    _wide,
    _widely,
    device,
    is_tensor,
)
from .creation import _filled, clone, new_zeros, ones_like, to, zeros_like
from .elementwise import abs, exp, isnan, log, maximum, minimum, nan_to_num, square
from .indexing import gather, scatter_add, where
from .shapes import _axis, numel, reshape, size, squeeze, view_as

_Ordered = collections.namedtuple("_Ordered", "values indices")


def _axes(x, dim):
    rank = len(x.shape)
    dims = () if dim is None else _sizes([dim])
    return [_axis(axis, rank) for axis in dims or range(rank)] if rank else []


def _reduce(function, x, dim, keepdim, neutral=None):
    axes = _axes(x, dim)
    if _is_empty(x):  # Paddle 2.6 refuses these
        sizes = [1 if i in axes else n for i, n in enumerate(size(x)) if keepdim or i not in axes]
        if neutral is None and 0 not in sizes:
            raise ValueError("This reduction needs at least one element.")
        return clone(_filled(sizes, neutral or 0, x.dtype, device(x), _tracked(x)))
    if not axes:
        return clone(x)
    wide = x if function in (paddle.any, paddle.all) else _wide(x)
    return _cast(function(wide, axis=axes, keepdim=keepdim), x.dtype)


def _accumulating(x, dtype):
    return _cast(x, dtype or (x.dtype if _is_floating(x) else "int64"))


@_method
def sum(input, dim=None, keepdim=False, *, dtype=None):
    return _reduce(paddle.sum, _accumulating(input, dtype), dim, keepdim, 0)


def _product(x, axis, keepdim):
    if not _tracked(x):
        return paddle.prod(x, axis, keepdim)
    _refuse_complex(x)
    zero = eq(x, 0)  # Paddle's gradient divides by each element
    count, lone = sum(zero, axis, keepdim), sum(where(zero, x, 0), axis, keepdim)
    factor = where(eq(count, 0), 1, where(eq(count, 1), lone, 0))
    return paddle.prod(where(zero, 1, x), axis, keepdim) * factor


@_method
def prod(input, dim=None, keepdim=False, *, dtype=None):
    return _reduce(_product, _accumulating(input, dtype), dim, keepdim, 1)


@_method
def mean(input, dim=None, keepdim=False, *, dtype=None):
    return _reduce(paddle.mean, _cast(input, dtype), dim, keepdim, math.nan)


@_method
def var(input, dim=None, unbiased=True, keepdim=False, *, correction=None):
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if _is_empty(input):
        return mean(input, dim, keepdim)
    count = math.prod(size(input, axis) for axis in _axes(input, dim))
    freedom = count - (int(unbiased) if correction is None else correction)
    gaps = sub(input, mean(input, dim, True))
    spread = sum(square(abs(gaps) if _is_complex(gaps) else gaps), dim, keepdim)
    return div(spread, freedom if is_tensor(freedom) else builtins.max(freedom, 0))


def _root(x, degree):
    """At zero, where it has no gradient, torch gives it one of zero."""
    zero = eq(x, 0)
    return where(zero, 0, pow(where(zero, 1, x), 1 / degree)) if _tracked(x) else pow(x, 1 / degree)


@_method
def std(input, dim=None, unbiased=True, keepdim=False, *, correction=None):
    return _root(var(input, dim, unbiased, keepdim, correction=correction), 2)


@_method
def norm(input, p=2, dim=None, keepdim=False, *, dtype=None):
    if p == "nuc":
        raise NotImplementedError("The nuclear norm has not been ported to Paddle.")
    p, x = 2 if p in ("fro", None) else p, _cast(input, dtype)
    x = abs(x) if _is_complex(x) else x
    if p in (math.inf, -math.inf):
        return (amax if p > 0 else amin)(abs(x), dim, keepdim) if numel(x) else sum(x, dim, keepdim)
    if p == 0:
        return sum(ne(x, 0), dim, keepdim, dtype=x.dtype)
    wide = _cast(x, "float32") if "16" in _type_name(x.dtype) else x
    terms = square(wide) if p == 2 else abs(wide) if p == 1 else _root(abs(wide), 1 / p)
    terms = where(eq(wide, 0), math.inf, terms) if p < 0 else terms
    total = sum(terms, dim, keepdim)
    return _cast(total if p == 1 else _root(total, p), x.dtype)


@_function
def vector_norm(x, ord=2, dim=None, keepdim=False, *, dtype=None):
    return norm(x, ord, dim, keepdim, dtype=dtype)


@_method
def logsumexp(input, dim, keepdim=False):
    x = _floating(input)
    _refuse_complex(x)
    if _is_empty(x):
        return _reduce(None, x, dim, keepdim, -math.inf)
    top = amax(_constant(x), dim, True)
    total = log(sum(exp(sub(x, nan_to_num(top, 0, 0, 0))), dim, keepdim))
    return add(total, view_as(top, total))  # an infinite one too: Paddle's exp(-inf) may not be 0


def _truth(function, x, dim, keepdim, neutral):
    truth = to(x, dtype="bool")
    found = clone(truth) if dim in ((), []) else _reduce(function, truth, dim, keepdim, neutral)
    return _cast(found, "uint8" if _type_name(x.dtype) == "uint8" else "bool")


@_method
def any(input, dim=None, keepdim=False):
    return _truth(paddle.any, input, dim, keepdim, False)


@_method
def all(input, dim=None, keepdim=False):
    return _truth(paddle.all, input, dim, keepdim, True)


def _extremum(function, x, dim, keepdim):
    """NaN wins, and equal elements share the gradient."""
    found = _reduce(function, _constant(x), dim, keepdim)
    if not _is_floating(x) or _is_empty(x):
        return found
    found = where(_reduce(paddle.any, isnan(x), dim, keepdim, False), math.nan, found)
    if not _tracked(x):
        return found
    axes = _axes(x, dim)
    kept = reshape(found, [1 if axis in axes else n for axis, n in enumerate(size(x))])
    return add(found, sum(_shared(x, eq(x, kept), dim), dim, keepdim))


@_method
def amax(input, dim=None, keepdim=False):
    return _extremum(paddle.amax, input, dim, keepdim)


@_method
def amin(input, dim=None, keepdim=False):
    return _extremum(paddle.amin, input, dim, keepdim)


def _position(function, x, dim, keepdim):
    """The first extreme element, or the first NaN."""
    x = _wide(_constant(x))
    if _is_empty(x) or not len(x.shape):
        return zeros_like(_reduce(None, x, dim, keepdim), dtype="int64")
    found = function(x, dim, keepdim)
    if not _is_floating(x):
        return found
    missing = isnan(x)
    return where(any(missing, dim, keepdim), paddle.argmax(_wide(missing), dim, keepdim), found)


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
def cumsum(input, dim, *, dtype=None):
    x = _accumulating(input, dtype)
    if _is_complex(x):
        return _by_parts(lambda part: cumsum(part, dim), x)
    return _widely(paddle.cumsum, x, dim) if len(x.shape) else clone(x)


@_method
def cumprod(input, dim, *, dtype=None):
    x = _accumulating(input, dtype)
    _refuse_complex(x)
    return _widely(paddle.cumprod, x, dim) if len(x.shape) else clone(x)


@_method
def cummax(input, dim):
    if _is_empty(input) or not len(input.shape):
        return _Ordered(clone(input), zeros_like(input, dtype="int64"))
    return _chosen(input, paddle.cummax(_wide(_constant(input)), dim)[1], dim, True)


@_method
def bincount(input, weights=None, minlength=0):
    length = builtins.max(int(max(input)) + 1 if numel(input) else 0, minlength)
    if weights is None or _is_empty(input):
        weights = ones_like(input, dtype="int64")
    elif _type_name(weights.dtype) != "float32":
        weights = _cast(weights, "float64")
    return scatter_add(new_zeros(weights, length), 0, input, weights)


@_method
def count_nonzero(input, dim=None):
    return sum(ne(input, 0), dim)


def _shared(x, chosen, dim):
    """Zeros, whose gradient goes in equal parts to the chosen elements of ``x``."""
    share = _wide(_cast(chosen, x.dtype))
    return _cast(_sloped(zeros_like(share), (_wide(x), div(share, sum(share, dim, True)))), x.dtype)


def _below_largest(input, dim, dtype):
    """Paddle's softmax and log_softmax would raise what lies far below to -64."""
    x = _cast(input, dtype)
    wide = _cast(x, _wider(_type_name(x.dtype), "float32"))
    if dim is None:
        dim = 0 if len(x.shape) in (0, 1, 3) else 1
    return wide if _is_empty(x) else sub(wide, amax(_constant(wide), dim, True)), dim, x.dtype


@_method
def softmax(input, dim=None, dtype=None):
    x, dim, dtype = _below_largest(input, dim, dtype)
    powers = exp(x)
    return _cast(div(powers, sum(powers, dim, True)), dtype)


@_method
def log_softmax(input, dim=None, dtype=None):
    x, dim, dtype = _below_largest(input, dim, dtype)
    return _cast(sub(x, log(sum(exp(x), dim, True))), dtype)
