"""Sorting and searching."""

import math

import paddle

from .arithmetic import _promoted, _wider, add, bitwise_or, eq, le, lt, ne, sub
from .core import (
    _PADDLE2,
    _cast,
    _constant,
    _function,
    _is_empty,
    _is_floating,
    _method,
    _tracked,
    _type_name,
    _wide,
    device,
)
from .creation import arange, new_full, new_zeros, ones_like, zeros_like
from .elementwise import isnan
from .indexing import gather, index_select, masked_select, scatter, scatter_add, where
from .reductions import _chosen, _shared, any, argmax, cumsum, sum
from .shapes import contiguous, flatten, movedim, narrow, roll, size, unbind, unsqueeze, view_as


@_method
def argsort(input, dim=-1, descending=False, *, stable=False):
    """Always stable: equal elements keep their order."""
    x = contiguous(_constant(input))
    x = _cast(x, _wider(_type_name(x.dtype), "float32" if _is_floating(x) else "int32"))
    if _is_empty(x) or not len(x.shape):
        return zeros_like(x, dtype="int64")
    if not _PADDLE2:
        return paddle.argsort(x, dim, descending, stable=True).detach()
    # Paddle 2.6 has no stable sort: number the runs of equal values, then sort by run and position.
    order, length = paddle.argsort(x, dim, descending), size(x, dim)
    ordered = gather(x, dim, order)
    before = paddle.roll(ordered, 1, dim)
    runs = cumsum(ne(ordered, before) & ~(isnan(ordered) & isnan(before)), dim)
    return gather(order, dim, paddle.argsort(runs * length + order, dim)).detach()


@_method
def sort(input, dim=-1, descending=False, *, stable=False):
    return _chosen(input, argsort(input, dim, descending), dim, True)


@_method
def topk(input, k, dim=-1, largest=True, sorted=True):
    if not len(input.shape):
        return sort(input)
    if k > size(input, dim):
        raise ValueError(f"topk: k is {k}, but there are only {size(input, dim)} elements.")
    return _chosen(input, contiguous(narrow(argsort(input, dim, largest), dim, 0, k)), dim, True)


def _runs(input, dim, in_order, return_inverse, return_counts):
    """The distinct elements or slices: the first of each run of equal ones, perhaps once sorted."""
    x, axis = (flatten(_constant(input)), 0) if dim is None else (_constant(input), dim)
    order = arange(size(x, axis), device=device(x))
    rows = flatten(unsqueeze(movedim(x, axis, 0), 1), 1)
    for column in reversed(unbind(rows, 1)) if in_order else ():
        order = index_select(order, 0, argsort(index_select(column, 0, order)))
    rows = index_select(rows, 0, order)
    starts = bitwise_or(any(ne(rows, roll(rows, 1, 0)), 1), eq(order, narrow(order, 0, 0, 1)))
    found = [index_select(x, axis, masked_select(order, starts))]
    run = sub(cumsum(starts, 0), 1)
    if return_inverse:
        inverse = scatter(run, 0, order, run)
        found.append(view_as(inverse, input) if dim is None else inverse)
    if return_counts:
        found.append(scatter_add(new_zeros(run, size(found[0], axis)), 0, run, ones_like(run)))
    return tuple(found) if len(found) > 1 else found[0]


@_method
def unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None):
    return _runs(input, dim, True, return_inverse, return_counts)


@_method
def unique_consecutive(input, return_inverse=False, return_counts=False, dim=None):
    return _runs(input, dim, False, return_inverse, return_counts)


@_function
def searchsorted(sorted_sequence, input, *, out_int32=False, right=False, side=None, sorter=None):
    if sorter is not None:
        sorted_sequence = gather(sorted_sequence, -1, sorter)
    sequence, values = (_constant(x) for x in _promoted(sorted_sequence, input))
    right = right or side == "right"
    flat = flatten(values) if len(sequence.shape) == 1 else values
    found = zeros_like(flat, dtype="int64")
    if not (_is_empty(sequence) or _is_empty(flat)):
        found = paddle.searchsorted(_wide(sequence), _wide(flat), False, right)
    if _is_floating(flat):  # Paddle sends both infinities to the end
        for end in (-math.inf, math.inf):
            before = sum((le if right else lt)(sequence, end), -1, True)
            found = where(eq(flat, end), before, found)
    return _cast(view_as(found, values), "int32" if out_int32 else "int64")


def bucketize(input, boundaries, *, out_int32=False, right=False):
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@_method
def median(input, dim=None, keepdim=False):
    """The lower of the two in the middle; NaN if there is one."""
    if dim is None:
        if _is_empty(input):
            return new_full(input, [], math.nan)
        x = flatten(input)
        value = median(_constant(x), 0).values
        return add(value, sum(_shared(x, eq(x, value), 0))) if _tracked(x) else value
    if not len(input.shape):
        return _chosen(input, argsort(input), dim, True)
    middle = narrow(argsort(input, dim), dim, (size(input, dim) - 1) // 2, 1)
    missing = isnan(input)
    middle = where(any(missing, dim, True), argmax(missing, dim, True), middle)
    return _chosen(input, middle, dim, keepdim)
