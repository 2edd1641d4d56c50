"""Sizes, and the operations that rearrange elements."""

import builtins
import math

import paddle

from .arithmetic import _promoted, floor_divide
from .core import (
    _attribute,
    _dense_copy,
    _function,
    _hollow,
    _is_empty,
    _method,
    _sizes,
    _type_name,
    _widely,
    data,
    device,
    is_tensor,
)
from .creation import arange, clone, new_zeros
from .indexing import index_select
from .ordering import searchsorted
from .reductions import cumsum
from .writes import _VIEWS, _is_dense, _replace, _view


class Size(tuple):
    def numel(self):
        return math.prod(self)

    def __getitem__(self, index):
        item = super().__getitem__(index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other):
        return Size((*self, *other))

    def __repr__(self):
        return f"torch.Size({list(self)})"


def _axis(dim, rank):
    """A dimension counted from the front. A tensor without dimensions accepts 0 and -1."""
    rank = rank or 1
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension {dim} is out of range for {rank} dimensions.")
    return int(dim) % rank


@_method
def size(x, dim=None):
    """In a static graph, a size that is not known yet is a tensor."""
    sizes = Size(n if n >= 0 else paddle.shape(x)[i] for i, n in enumerate(x.shape))
    return sizes if dim is None else sizes[dim]


@_attribute
def shape(x):
    return size(x)


@_method
def numel(input):
    return math.prod(size(input))


@_method
def stride(x, dim=None):
    dense = [math.prod(size(x)[i + 1 :]) for i in range(len(x.shape))]
    strides = tuple(dense if is_contiguous(x) else x.get_strides())
    return strides if dim is None else strides[dim]


@_method
def is_contiguous(x, memory_format=None):
    return not paddle.in_dynamic_mode() or _is_dense(x)


@_method
def contiguous(x, memory_format=None):
    return x if _is_dense(x) else _dense_copy(x)


@_method
def reshape(input, *sizes, shape=None):
    sizes = _sizes(sizes if shape is None else [shape])
    if not _is_empty(input):
        return _view(input, lambda x: paddle.reshape(x, sizes), _is_dense(input))
    # Paddle reads a 0 as "keep this size".
    sizes = [n if is_tensor(n) else builtins.max(n, 0) for n in sizes]
    if not builtins.any(is_tensor(n) or n == 0 for n in sizes):
        raise ValueError(f"Shape {sizes} is invalid for a tensor with no elements.")
    return _hollow(input, sizes)


@_method
def view(x, *sizes, size=None):
    if len(sizes) == 1 and isinstance(sizes[0], paddle.dtype):
        return paddle.view(x, _type_name(sizes[0]))
    sizes = _sizes(sizes if size is None else [size])
    return reshape(x, sizes) if _is_empty(x) else _view(x, lambda y: paddle.reshape(y, sizes))


@_method
def view_as(x, other):
    return reshape(x, size(other))


@_method
def flatten(input, start_dim=0, end_dim=-1):
    sizes, rank = size(input), len(input.shape)
    start, end = _axis(start_dim, rank), _axis(end_dim, rank) + 1
    return reshape(input, (*sizes[:start], math.prod(sizes[start:end]), *sizes[end:]))


@_method
def unflatten(input, dim, sizes):
    dim = _axis(dim, len(input.shape))
    if _is_empty(input) and -1 in sizes:
        sizes = [size(input, dim) // -math.prod(sizes) if n == -1 else n for n in sizes]
    return reshape(input, (*size(input)[:dim], *sizes, *size(input)[dim + 1 :]))


@_method
def squeeze(input, *dims, dim=None):
    rank, dims = len(input.shape), dims if dim is None else [dim]
    axes = [_axis(axis, rank) for axis in (_sizes(dims) if dims else range(rank))]
    axes = [axis for axis in axes if rank and input.shape[axis] == 1]
    if _is_empty(input):
        return _hollow(input, [n for axis, n in enumerate(size(input)) if axis not in axes])
    return _view(input, lambda x: paddle.squeeze(x, axes)) if axes else input


@_method
def unsqueeze(input, dim):
    dim = _axis(dim, len(input.shape) + 1)
    if _is_empty(input):
        return _hollow(input, (*size(input)[:dim], 1, *size(input)[dim:]))
    return _view(input, lambda x: paddle.unsqueeze(x, dim))


def _reshape_(x, result):
    """Gives ``x`` itself the shape of ``result``, which has the same elements."""
    if not paddle.in_dynamic_mode() or _is_empty(x):
        return _replace(x, result)
    old, new = list(x.shape), list(result.shape)
    for key, (view, base, made, *rest) in list(_VIEWS.items()):
        if base is x:
            _VIEWS[key] = (view, base, lambda y, made=made: made(y.reshape(old)), *rest)
        elif view() is x:
            _VIEWS[key] = (view, base, lambda y, made=made: made(y).reshape(new), *rest)
    data(x)._share_underline_tensor_to(x)  # detach() would otherwise change its shape with ``x``
    return x.reshape_(new)


@_method
def squeeze_(x, *dims, dim=None):
    return _reshape_(x, squeeze(x, *dims, dim=dim))


@_method
def unsqueeze_(x, dim):
    return _reshape_(x, unsqueeze(x, dim))


@_method
def resize_(x, *sizes):
    """Keeps the elements that fit."""
    sizes = _sizes(sizes)
    if sizes == list(x.shape):
        return x
    count = builtins.min(numel(x), math.prod(sizes))
    parts = narrow(flatten(x.detach()), 0, 0, count), new_zeros(x, math.prod(sizes) - count)
    return _replace(x, reshape(cat(parts), sizes))


@_method
def resize_as_(x, other):
    return resize_(x, size(other))


@_method
def permute(input, *order, dims=None):
    order = _sizes(order if dims is None else [dims])
    order = [_axis(axis, len(order)) for axis in order]
    if _is_empty(input):
        sizes = [n if n >= 0 else paddle.shape(input)[i] for i, n in enumerate(input.shape)]
        return _hollow(input, [sizes[axis] for axis in order])
    if len(order) < 2:
        return input
    moved = [axis for axis in order if input.shape[axis] != 1]
    return _view(input, lambda x: paddle.transpose(x, order), dense=moved == sorted(moved))


@_method
def transpose(input, dim0, dim1):
    rank = len(input.shape)
    swapped = {_axis(dim0, rank): dim1, _axis(dim1, rank): dim0}
    return permute(input, [swapped.get(axis, axis) for axis in range(rank)])


@_method
def t(input):
    return transpose(input, 0, 1) if len(input.shape) == 2 else input


@_attribute
def T(x):
    return permute(x, list(reversed(range(len(x.shape)))))


@_method
def movedim(input, source, destination):
    rank = len(input.shape)
    source, destination = ([_axis(n, rank) for n in _sizes([v])] for v in (source, destination))
    moved = dict(zip(destination, source, strict=True))
    others = (axis for axis in range(rank) if axis not in source)
    return permute(input, [moved[axis] if axis in moved else next(others) for axis in range(rank)])


def _broadcast(x, sizes):
    """The values of ``expand``."""
    sizes = list(sizes)
    if not builtins.any(is_tensor(n) for n in sizes):
        old = [1] * (len(sizes) - len(x.shape)) + list(x.shape)
        new = [before if n == -1 else n for before, n in zip(old, sizes, strict=True)]
        if new == list(x.shape):
            return x
        if 0 in new:
            return _hollow(x, new)
    return _widely(paddle.expand, x, sizes)


@_method
def expand(x, *sizes, size=None):
    sizes = _sizes(sizes if size is None else [size])
    for _ in range(len(sizes) - len(x.shape)):
        x = unsqueeze(x, 0)
    return _view(x, lambda base: _broadcast(base, sizes), dense=False)


@_method
def expand_as(x, other):
    return expand(x, size(other))


@_method
def repeat(x, *sizes, dims=None):
    counts = _sizes(sizes if dims is None else [dims])
    counts = [1] * (len(x.shape) - len(counts)) + counts
    if _is_empty(x) or builtins.any(not is_tensor(n) and n == 0 for n in counts):
        old = (1,) * (len(counts) - len(x.shape)) + size(x)
        return _hollow(x, [n * count for n, count in zip(old, counts, strict=True)])
    return _widely(paddle.tile, x, counts) if counts else clone(x)


@_method
def repeat_interleave(input, repeats=None, dim=None, *, output_size=None):
    if repeats is None:
        input, repeats = arange(numel(input), dtype=input.dtype, device=device(input)), input
    if dim is None:
        input, dim = flatten(input), 0
    length, place = size(input, dim), device(input)
    if not is_tensor(repeats):
        index = floor_divide(arange(length * repeats, device=place), builtins.max(repeats, 1))
    else:
        ends = cumsum(_broadcast(flatten(repeats), [length]), 0)
        index = searchsorted(ends, arange(ends[-1] if numel(ends) else 0, device=place), right=True)
    return index_select(input, dim, index)


@_method
def flip(input, *axes, dims=None):
    axes = _sizes(axes if dims is None else [dims])
    return _widely(paddle.flip, input, axes) if axes and len(input.shape) else clone(input)


@_method
def roll(input, shifts, dims=()):
    if dims is None or not _sizes([dims]):
        return view_as(roll(flatten(input), shifts, 0), input)
    return _widely(paddle.roll, input, _sizes([shifts]), _sizes([dims]))


def _sliced(x, dim, part):
    """A view along one dimension. ``part`` is a position, or a slice."""
    dim, sizes = _axis(dim, len(x.shape)), list(x.shape)
    bounds = (part.start, part.stop, part.step) if isinstance(part, slice) else (part,)
    if sizes[dim] >= 0 and not builtins.any(map(is_tensor, bounds)):
        chosen = range(sizes[dim])[part]
        if isinstance(part, slice):
            part = slice(chosen.start, chosen.stop, chosen.step)
        sizes[dim : dim + 1] = [len(chosen)] if isinstance(part, slice) else []
        if 0 in sizes:
            return _hollow(x, sizes)
    dense = set(x.shape[:dim]) <= {1} and getattr(part, "step", None) in (None, 1)
    return _view(x, lambda base: base[(slice(None),) * dim + (part,)], dense=dense)


@_method
def narrow(input, dim, start, length):
    start, length = _sizes([start, length])
    start = start + size(input, dim) if not is_tensor(start) and start < 0 else start
    return _sliced(input, dim, slice(start, start + length))


@_method
def select(input, dim, index):
    return _sliced(input, dim, *_sizes([index]))


@_method
def split(tensor, split_size_or_sections, dim=0):
    """A number is the size of each piece, where Paddle takes it for the count of pieces."""
    sizes, total = split_size_or_sections, size(tensor, dim)
    if not isinstance(sizes, (list, tuple)):
        sizes = [builtins.min(sizes, total - start) for start in range(0, total, sizes or 1)] or [0]
    pieces, start = [], 0
    for length in _sizes([sizes]):
        pieces.append(narrow(tensor, dim, start, length))
        start = start + length
    return tuple(pieces)


@_method
def chunk(input, chunks, dim=0):
    return split(input, -(-size(input, dim) // chunks) or [0] * chunks, dim)


@_method
def unbind(input, dim=0):
    return tuple(select(input, dim, index) for index in range(size(input, dim)))


def _is_grown(tensors):
    """Whether it is a list that a graph's loop appends to. Iterating over one would never end."""
    return is_tensor(tensors) and not paddle.in_dynamic_mode()


@_function
def cat(tensors, dim=0):
    if _is_grown(tensors):
        return paddle.concat(tensors, dim)
    tensors = _promoted(*tensors)
    if filled := [x for x in tensors if not _is_empty(x)]:
        return paddle.concat(filled, dim)
    sizes = list(builtins.max((x.shape for x in tensors), key=len))
    dim = _axis(dim, len(sizes)) if sizes != [0] else 0
    sizes[dim] = builtins.sum(x.shape[dim] for x in tensors if len(x.shape) == len(sizes))
    return _hollow(tensors[0], sizes)


@_function
def stack(tensors, dim=0):
    if _is_grown(tensors):
        return paddle.stack(tensors, dim)
    return cat([unsqueeze(x, dim) for x in tensors], dim)


def meshgrid(*tensors, indexing="ij"):
    tensors = tensors[0] if isinstance(tensors[0], (list, tuple)) else tensors
    axes = list(range(len(tensors)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    lines = [
        reshape(x, [numel(x) if other == axis else 1 for other in range(len(axes))])
        for x, axis in zip(tensors, axes, strict=True)
    ]
    return broadcast_tensors(*lines)


def _common_size(*tensors):
    rank = builtins.max(len(x.shape) for x in tensors)
    columns = zip(*[(1,) * (rank - len(x.shape)) + size(x) for x in tensors], strict=False)
    return [next((n for n in column if is_tensor(n) or n != 1), 1) for column in columns]


@_function
def broadcast_tensors(*tensors):
    sizes = _common_size(*tensors)
    return tuple(expand(x, sizes) for x in tensors)
