"""Choosing and storing elements by index or mask."""

import builtins

import paddle

from .arithmetic import _promoted, _result_type, _scaled, add, eq, mul
from .core import (
    _cast,
    _in_place,
    _is_empty,
    _is_floating,
    _method,
    _overwrite,
    _type_name,
    device,
    is_tensor,
)
from .creation import _filled, arange, full_like, new_full, new_zeros, to
from .shapes import (
    broadcast_tensors,
    expand,
    flatten,
    numel,
    reshape,
    size,
    unbind,
    unsqueeze,
    view_as,
)


def where(condition, input=None, other=None):
    if input is None:
        return nonzero(condition, as_tuple=True)
    if not is_tensor(input) and not is_tensor(other):
        input = _filled([], input, _result_type(input, other), device(condition))
    input, other = _promoted(input, other)
    condition, input, other = broadcast_tensors(condition.detach(), input, other)
    if _is_empty(input):
        return input
    wide = _type_name(input.dtype) if _is_floating(input) else "int64"
    return _cast(paddle.where(condition, _cast(input, wide), _cast(other, wide)), input.dtype)


@_method
def nonzero(input, *, as_tuple=False):
    if _is_empty(input):
        found = new_zeros(input, 0, len(input.shape), dtype="int64")
    else:
        found = paddle.nonzero(input.detach())
    return unbind(found, 1) if as_tuple else found


@_method
def masked_fill(input, mask, value):
    value = _cast(value, input.dtype) if is_tensor(value) else new_full(input, [], value)
    return where(mask, value, input)


@_method
def masked_select(input, mask):
    input, mask = broadcast_tensors(input, mask)
    return index_select(flatten(input), 0, flatten(nonzero(flatten(mask))))


@_method
def index_select(input, dim, index):
    dim %= len(input.shape)
    if _is_empty(index) or _is_empty(input):
        return new_zeros(input, *size(input)[:dim], numel(index), *size(input)[dim + 1 :])
    wide = input if _is_floating(input) else _cast(input, "int64")
    return _cast(paddle.index_select(wide, flatten(index.detach()), dim), input.dtype)


def _offsets(x, dim, index):
    """Where in the flattened ``x`` each element of ``index`` points.

    Paddle's take_along_axis and put_along_axis broadcast the index, and 2.6 miscounts their
    gradients where an index repeats.
    """
    index, rank = _cast(index.detach(), "int64"), len(x.shape)
    if paddle.in_dynamic_mode() and bool(((index < 0) | (index >= size(x, dim))).any()):
        raise IndexError(f"An index is out of range for a dimension of size {size(x, dim)}.")
    offsets = 0
    for axis in range(rank):
        steps = index
        if axis != dim % rank:
            steps = arange(size(index, axis), device=device(x))
            steps = reshape(steps, -1, *[1] * (rank - axis - 1))
        offsets = add(mul(offsets, size(x, axis)), steps)
    return flatten(offsets)


@_method
def gather(input, dim, index, *, sparse_grad=False):
    if _is_empty(index):
        return new_zeros(input, size(index))
    return view_as(index_select(flatten(input), 0, _offsets(input, dim, index)), index)


def _scattered(x, dim, index, src, accumulate):
    if _is_empty(index):
        return x.clone()
    if not is_tensor(src):
        src = new_full(x, size(index), src)
    elif list(src.shape) != list(index.shape):
        src = src[tuple(slice(0, n) for n in size(index))]
    wide = x.dtype if _is_floating(x) else "int64"
    flat, values = _cast(flatten(x), wide), _cast(flatten(src), wide)
    offsets = _offsets(x, dim, index)
    if accumulate:
        flat = paddle.scatter_nd_add(flat, unsqueeze(offsets, 1), values)
    else:
        flat = paddle.scatter(flat, offsets, values)
    return _cast(view_as(flat, x), x.dtype)


@_method
def scatter(input, dim, index, src=None, *, value=None):
    return _scattered(input, dim, index, value if src is None else src, False)


@_method
def scatter_add(input, dim, index, src):
    return _scattered(input, dim, index, src, True)


def _along(index, dim, like):
    trailing = len(like.shape) - dim % len(like.shape) - 1
    return expand(reshape(index, -1, *[1] * trailing), size(like))


@_method
def index_add(input, dim, index, source, *, alpha=1):
    return scatter_add(input, dim, _along(index, dim, source), _scaled(source, alpha))


@_method
def index_copy(input, dim, index, source):
    return scatter(input, dim, _along(index, dim, source), source)


@_method
def index_fill(input, dim, index, value):
    return index_copy(input, dim, index, full_like(index_select(input, dim, index), value))


@_method
def index_put(input, indices, values, accumulate=False):
    offsets = reshape(arange(numel(input), device=device(input)), size(input))[tuple(indices)]
    extra = builtins.max(len(values.shape) - len(offsets.shape), 0)  # leading sizes of 1
    values = flatten(expand(reshape(values, size(values)[extra:]), size(offsets)))
    return view_as(_scattered(flatten(input), 0, flatten(offsets), values, accumulate), input)


class _Indexed:
    """Stores by index. Paddle 2.6 puts the elements of a tensor in the wrong places of a mask."""

    def __init__(self, x):
        self.x = x

    def __setitem__(self, index, value):
        x, parts = self.x, index if isinstance(index, tuple) else (index,)
        if not is_tensor(value):
            x[index] = value
        elif not builtins.any(is_tensor(part) and len(part.shape) for part in parts):
            if not _is_empty(value):
                x[index] = to(value, x)
        else:
            _overwrite(x, index_put, parts, to(value, x))


def indexed(x):
    return _Indexed(x) if is_tensor(x) else x


def one_hot(tensor, num_classes=-1):
    count = int(max(tensor)) + 1 if num_classes == -1 else num_classes
    return _cast(eq(unsqueeze(tensor, -1), arange(count, device=device(tensor))), "int64")


masked_fill_ = _in_place(masked_fill)
scatter_ = _in_place(scatter)
scatter_add_ = _in_place(scatter_add)
index_add_ = _in_place(index_add)
index_copy_ = _in_place(index_copy)
index_fill_ = _in_place(index_fill)
index_put_ = _in_place(index_put)
