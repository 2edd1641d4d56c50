"""Sizes, and the operations that rearrange elements."""

import builtins
import math

import paddle

from .arithmetic import _promoted
from .core import _attribute, _is_empty, _method, _sizes, _type_name, device, is_tensor
from .creation import _filled, new_zeros


class Size(tuple):
    def numel(self):
        return math.prod(self)

    def __getitem__(self, index):
        item = super().__getitem__(index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other):
        return Size((*self, *other))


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
    return not paddle.in_dynamic_mode() or _is_empty(x) or x.is_contiguous()


@_method
def contiguous(x, memory_format=None):
    return x if is_contiguous(x) else paddle.assign(x)


@_method
def reshape(input, *sizes, shape=None):
    sizes = _sizes(sizes if shape is None else [shape])
    if not _is_empty(input):
        return paddle.reshape(input, sizes)
    # Paddle reads a 0 as "keep this size".
    sizes = [n if is_tensor(n) else builtins.max(n, 0) for n in sizes]
    if not builtins.any(is_tensor(n) or n == 0 for n in sizes):
        raise ValueError(f"Shape {sizes} is invalid for a tensor with no elements.")
    return _filled(sizes, 0, input.dtype, device(input), not input.stop_gradient)


@_method
def view(x, *sizes, size=None):
    if len(sizes) == 1 and isinstance(sizes[0], paddle.dtype):
        return paddle.view(x, _type_name(sizes[0]))
    return reshape(x, *sizes, shape=size)


@_method
def view_as(x, other):
    return reshape(x, size(other))


@_method
def flatten(input, start_dim=0, end_dim=-1):
    if not len(input.shape):
        return reshape(input, 1)
    sizes, end = size(input), end_dim % len(input.shape) + 1
    return reshape(input, (*sizes[:start_dim], math.prod(sizes[start_dim:end]), *sizes[end:]))


@_method
def unflatten(input, dim, sizes):
    dim %= len(input.shape)
    return reshape(input, (*size(input)[:dim], *sizes, *size(input)[dim + 1 :]))


@_method
def squeeze(input, dim=None):
    dims = range(len(input.shape)) if dim is None else _sizes([dim])
    axes = [axis for axis in dims if len(input.shape) and input.shape[axis] == 1]
    return paddle.squeeze(input, axes) if axes else input


@_method
def unsqueeze(input, dim):
    return paddle.unsqueeze(input, dim)


@_method
def squeeze_(x, dim=None):
    return x.reshape_(squeeze(x, dim).shape) if paddle.in_dynamic_mode() else squeeze(x, dim)


@_method
def unsqueeze_(x, dim):
    return x.unsqueeze_(dim) if paddle.in_dynamic_mode() else unsqueeze(x, dim)


@_method
def resize_(x, *sizes):
    """Keeps the elements that fit. Other views of ``x`` stay with the old memory."""
    sizes = _sizes(sizes)
    resized = new_zeros(x, math.prod(sizes))
    if count := builtins.min(numel(x), math.prod(sizes)):
        resized[:count] = flatten(x.detach())[:count]
    resized = reshape(resized, sizes)
    if not paddle.in_dynamic_mode():
        return resized
    x.get_tensor()._share_data_with(resized.get_tensor())
    return x


@_method
def resize_as_(x, other):
    return resize_(x, size(other))


@_method
def permute(input, *order, dims=None):
    order = _sizes(order if dims is None else [dims])
    return paddle.transpose(input, [axis % len(order) for axis in order])


@_method
def transpose(input, dim0, dim1):
    order = list(range(len(input.shape)))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return paddle.transpose(input, order)


@_method
def t(input):
    return transpose(input, 0, 1) if len(input.shape) == 2 else input


@_method
def movedim(input, source, destination):
    return paddle.moveaxis(input, source, destination)


@_method
def expand(x, *sizes, size=None):
    sizes = _sizes(sizes if size is None else [size])
    if builtins.any(is_tensor(n) for n in sizes):
        return paddle.expand(x, sizes)
    old = [1] * (len(sizes) - len(x.shape)) + list(x.shape)
    new = [before if n == -1 else n for before, n in zip(old, sizes, strict=False)]
    if new == list(x.shape):
        return x
    return _filled(new, 0, x.dtype, device(x)) if 0 in new else paddle.expand(x, sizes)


@_method
def expand_as(x, other):
    return expand(x, size(other))


@_method
def repeat(x, *sizes):
    return paddle.tile(x, _sizes(sizes))


@_method
def repeat_interleave(input, repeats, dim=None):
    return paddle.repeat_interleave(input, repeats, dim)


@_method
def flip(input, *axes, dims=None):
    return paddle.flip(input, _sizes(axes if dims is None else [dims]))


@_method
def roll(input, shifts, dims=None):
    return paddle.roll(input, shifts, dims)


@_method
def narrow(input, dim, start, length):
    start = start + size(input, dim) if not is_tensor(start) and start < 0 else start
    return input[(slice(None),) * (dim % len(input.shape)) + (slice(start, start + length),)]


@_method
def select(input, dim, index):
    return input[(slice(None),) * (dim % len(input.shape)) + (index,)]


@_method
def split(tensor, split_size_or_sections, dim=0):
    """A number is the size of each piece, where Paddle takes it for the count of pieces."""
    sizes, total = split_size_or_sections, size(tensor, dim)
    if not isinstance(sizes, (list, tuple)):
        sizes = [builtins.min(sizes, total - start) for start in range(0, total, sizes)] or [0]
    pieces, start = [], 0
    for length in _sizes([sizes]):
        pieces.append(narrow(tensor, dim, start, length))
        start = start + length
    return tuple(pieces)


@_method
def chunk(input, chunks, dim=0):
    return split(input, builtins.max(-(-size(input, dim) // chunks), 1), dim)


@_method
def unbind(input, dim=0):
    return tuple(select(input, dim, index) for index in range(size(input, dim)))


def cat(tensors, dim=0, *, axis=None):
    tensors, dim = _promoted(*tensors), dim if axis is None else axis
    if filled := [x for x in tensors if not _is_empty(x)]:
        return paddle.concat(filled, dim)
    sizes = list(builtins.max((x.shape for x in tensors), key=len))
    sizes[dim] = builtins.sum(x.shape[dim] for x in tensors if len(x.shape) == len(sizes))
    return new_zeros(tensors[0], sizes)


def stack(tensors, dim=0, *, axis=None):
    dim = dim if axis is None else axis
    return cat([unsqueeze(x, dim) for x in tensors], dim)


def meshgrid(*tensors, indexing="ij"):
    tensors = list(tensors[0] if isinstance(tensors[0], (list, tuple)) else tensors)
    grids = paddle.meshgrid(*tensors)
    swap = indexing == "xy" and len(tensors) > 1
    return tuple(transpose(grid, 0, 1) if swap else grid for grid in grids)


def broadcast_tensors(*tensors):
    rank = builtins.max(len(x.shape) for x in tensors)
    columns = zip(*[(1,) * (rank - len(x.shape)) + size(x) for x in tensors], strict=False)
    sizes = [next((n for n in column if is_tensor(n) or n != 1), 1) for column in columns]
    return tuple(expand(x, sizes) for x in tensors)
