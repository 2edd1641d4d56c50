"""The rarer ways to rearrange, choose and store elements."""

import builtins
import itertools
import math

import numpy
import paddle

from .arithmetic import (
    _category,
    _promoted,
    _result_type,
    _sloped,
    _wider,
    add,
    div,
    eq,
    floor_divide,
    gt,
    mul,
    ne,
    sub,
)
from .complexes import conj
from .core import (
    _attribute,
    _cast,
    _constant,
    _function,
    _hollow,
    _is_empty,
    _is_floating,
    _method,
    _sizes,
    _tracked,
    _type_name,
    device,
    is_tensor,
    requires_grad_,
)
from .creation import _filled, arange, clone, full, new_zeros, ones_like, tensor, zeros_like
from .elementwise import clamp, cos, isnan, logical_not
from .functional import pad
from .indexing import (
    _from_front,
    _offsets,
    gather,
    index_select,
    masked_fill,
    masked_select,
    nonzero,
    scatter,
    scatter_add,
    where,
)
from .matrices import _offset_from_diagonal
from .objects import from_numpy, itemsize
from .ordering import argsort
from .reductions import any, sum
from .shapes import (
    Size,
    _axis,
    _broadcast,
    _sliced,
    broadcast_tensors,
    cat,
    contiguous,
    flatten,
    flip,
    meshgrid,
    movedim,
    narrow,
    numel,
    reshape,
    shape,
    size,
    stack,
    transpose,
    unsqueeze,
    view_as,
)
from .sparse import is_sparse
from .writes import _in_place, _is_dense, _overwrite, _replace, _view


@_method
def ravel(input):
    return flatten(contiguous(input))


@_attribute
def mT(x):
    return transpose(x, -2, -1)


@_attribute
def mH(x):
    return conj(mT(x))


@_attribute
def nbytes(x):
    return numel(x) * itemsize(x)


def _gathered(x, dim, index):
    """The slices of ``x`` at these positions, whose dimensions take the place of ``dim``."""
    sizes = (*size(x)[:dim], *size(index), *size(x)[dim + 1 :])
    return reshape(index_select(x, dim, flatten(index)), sizes)


@_method
def diagonal(input, offset=0, dim1=0, dim2=1):
    rows, columns = size(input, dim1), size(input, dim2)
    above, below = builtins.max(offset, 0), builtins.max(-offset, 0)
    count = builtins.max(builtins.min(rows - below, columns - above), 0)

    def taken(x):
        steps = add(mul(arange(count, device=device(x)), columns + 1), below * columns + above)
        return index_select(flatten(movedim(x, (dim1, dim2), (-2, -1)), -2), -1, steps)

    return _view(input, taken, dense=False)


@_method
def diag_embed(input, offset=0, dim1=-2, dim2=-1):
    line = unsqueeze(pad(input, (builtins.max(offset, 0), builtins.max(-offset, 0))), -2)
    square = _broadcast(line, (*size(input)[:-1], size(line, -1), size(line, -1)))
    square = masked_fill(square, ne(_offset_from_diagonal(square), offset), 0)
    return contiguous(movedim(square, (-2, -1), (dim1, dim2)))


@_method
def trace(input):
    return sum(diagonal(input))


@_method
def fill_diagonal_(x, fill_value):
    if len(x.shape) != 2:
        raise NotImplementedError("fill_diagonal_ has been ported for matrices only.")
    return _overwrite(x, masked_fill, eq(_offset_from_diagonal(x), 0), fill_value)


def _unfolded(input, dimension, size, step):
    if not len(input.shape):
        return narrow(flatten(input), 0, 0, size)
    dim, length = _axis(dimension, len(input.shape)), shape(input)[dimension]
    if not is_tensor(length) and size > length:
        raise ValueError(f"A window of {size} does not fit a dimension of size {length}.")

    def taken(x):
        starts = mul(arange((length - size) // step + 1, device=device(x)), step)
        index = add(unsqueeze(starts, 1), arange(size, device=device(x)))
        return contiguous(movedim(_gathered(x, dim, index), dim + 1, -1))

    return _view(input, taken, dense=False)


tensor_unfold = _method(_unfolded, "unfold")


@_method
def tensor_split(input, indices_or_sections=None, dim=0, *, indices=None, sections=None):
    cuts = next(each for each in (indices_or_sections, indices, sections) if each is not None)
    cuts, length = cuts.tolist() if is_tensor(cuts) else cuts, size(input, dim)
    if not isinstance(cuts, (list, tuple)):
        each, longer = divmod(length, cuts)
        cuts = [i * each + builtins.min(i, longer) for i in range(1, cuts)]
    bounds = zip((0, *cuts), (*cuts, length), strict=True)
    return tuple(_sliced(input, dim, slice(start, stop)) for start, stop in bounds)


def _at_least(rank):
    def widened(x):
        sizes = size(x) if rank == 1 else (1,) * (2 - len(x.shape)) + size(x)
        return x if len(x.shape) >= rank else reshape(x, (*sizes, 1)[:rank])

    def at_least(*tensors):
        if len(tensors) == 1 and is_tensor(tensors[0]):
            return widened(tensors[0])
        return tuple(map(widened, tensors[0] if len(tensors) == 1 else tensors))

    return _function(at_least)


atleast_1d = _at_least(1)
atleast_2d = _at_least(2)
atleast_3d = _at_least(3)


def hstack(tensors):
    tensors = atleast_1d(tensors)
    return cat(tensors, int(len(tensors[0].shape) > 1))


def vstack(tensors):
    return cat(atleast_2d(tensors), 0)


def dstack(tensors):
    return cat(atleast_3d(tensors), 2)


def column_stack(tensors):
    return cat([x if len(x.shape) > 1 else reshape(x, numel(x), 1) for x in tensors], 1)


@_method
def rot90(input, k=1, dims=(0, 1)):
    turned = flip(input, [(), dims[1:], dims, dims[:1]][k % 4])
    return transpose(turned, *dims) if k % 2 else turned


@_method
def diff(input, n=1, dim=-1, prepend=None, append=None):
    x = cat([part for part in (prepend, input, append) if part is not None], dim) if n else input
    for _ in range(n):
        parts = _sliced(x, dim, slice(1, None)), _sliced(x, dim, slice(None, -1))
        x = sub(*parts) if _category(_type_name(x.dtype)) else ne(*parts)
    return x if n else clone(x)


@_method
def take(input, index):
    return _gathered(flatten(input), 0, _from_front(index, numel(input)))


@_method
def take_along_dim(input, indices, dim=None):
    if dim is None:
        return gather(flatten(input), 0, flatten(indices))
    dim = _axis(dim, len(input.shape))
    pairs = zip(size(input), size(indices), strict=True)
    sizes = [a if not is_tensor(b) and b == 1 else b for a, b in pairs]
    x, index = (
        _broadcast(y, [*sizes[:dim], size(y, dim), *sizes[dim + 1 :]]) for y in (input, indices)
    )
    return gather(x, dim, _from_front(index, size(x, dim)))


@_method
def masked_scatter(input, mask, source):
    input, mask = broadcast_tensors(input, mask)
    places = flatten(nonzero(flatten(mask)))
    values = narrow(flatten(source), 0, 0, numel(places))
    return view_as(scatter(flatten(input), 0, places, values), input)


def _scattered_extreme(x, places, values, largest, include_self):
    """Each place's extreme value, which equal ones share the gradient of.

    torch counts an equal element of ``x`` among them even if it takes no part.
    """
    order = argsort(values, 0, not largest)  # the best comes last
    order = index_select(order, 0, argsort(index_select(places, 0, order)))
    ordered = index_select(places, 0, order)
    last = masked_select(order, ne(ordered, pad(ordered, (-1, 1), value=-1)))
    chosen = (index_select(each, 0, last) for each in (places, _constant(values)))
    found = scatter(zeros_like(x), 0, *chosen)
    if _is_floating(x):
        missing = scatter_add(zeros_like(x), 0, places, _cast(isnan(values), x.dtype))
        found = where(gt(missing, 0), math.nan, found)
    if not _tracked(values):
        return found
    tied = _cast(eq(values, index_select(found, 0, places)), x.dtype)
    own = zeros_like(x) if include_self else _cast(eq(x, found), x.dtype)
    share = div(tied, index_select(scatter_add(own, 0, places, tied), 0, places))
    return scatter_add(found, 0, places, _sloped(zeros_like(share), (values, share)))


@_method
def scatter_reduce(input, dim, index, src, reduce, *, include_self=True):
    if reduce not in ("sum", "mean", "amax", "amin"):
        raise NotImplementedError(f"scatter_reduce with {reduce!r} has not been ported to Paddle.")
    if _is_empty(index):
        return clone(input)
    for axis, length in enumerate(size(index) if len(src.shape) else ()):
        src = narrow(src, axis, 0, length)
    x, places, values = flatten(input), _offsets(input, dim, index), flatten(src)
    if include_self:
        places, values = cat([arange(numel(x), device=device(x)), places]), cat([x, values])
    counts = scatter_add(zeros_like(x, dtype="int64"), 0, places, ones_like(places))
    if reduce in ("amax", "amin"):
        found = _scattered_extreme(x, places, values, reduce == "amax", include_self)
    else:
        found = scatter_add(zeros_like(x), 0, places, values)
    if reduce == "mean":
        found = (div if _is_floating(x) else floor_divide)(found, clamp(counts, min=1))
    return view_as(where(gt(counts, 0), _cast(found, x.dtype), x), input)


@_function
def isin(elements, test_elements, *, assume_unique=False, invert=False):
    elements, among = _promoted(elements, test_elements)
    found = any(eq(unsqueeze(elements, -1), flatten(among)), -1)
    return logical_not(found) if invert else found


def _triangle(positions):
    def indices(row, col, offset=0, *, dtype=None, device=None):
        return tensor(numpy.stack(positions(row, offset, col)), dtype or "int64", device)

    return indices


tril_indices = _triangle(numpy.tril_indices)
triu_indices = _triangle(numpy.triu_indices)


@_function
def combinations(input, r=2, with_replacement=False):
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    if r == 0:
        return _hollow(input, [0])
    index = tensor(list(choose(range(numel(input)), r)), "int64", device(input))
    return _gathered(input, 0, reshape(index, -1, r))


@_function
def cartesian_prod(*tensors):
    return stack(list(map(flatten, meshgrid(*tensors))), 1) if tensors[1:] else tensors[0]


def broadcast_shapes(*shapes):
    return Size(numpy.broadcast_shapes(*shapes))


@_method
def sum_to_size(x, *sizes):
    if not (sizes := _sizes(sizes)):
        return sum(x)
    padded = [1] * (len(x.shape) - len(sizes)) + sizes
    axes = [axis for axis, n in enumerate(padded) if n != x.shape[axis]]
    return reshape(sum(x, axes, True) if axes else x, sizes) if list(x.shape) != sizes else x


@_method
def detach_(x):
    if paddle.in_dynamic_mode() and not x.is_leaf:
        return x.detach_()
    return requires_grad_(x, False)


@_method
def set_(x, source=None):
    return _replace(x, new_zeros(x, 0) if source is None else source.detach())


def _storage_offset(x):
    return 0 if _is_empty(x) or not paddle.in_dynamic_mode() else x._offset() // itemsize(x)


@_method
def as_strided(input, size, stride, storage_offset=None):
    """Only within the tensor's own elements, and where they are dense."""
    start = 0 if storage_offset is None else storage_offset - _storage_offset(input)
    reach = start + builtins.sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    if not _is_dense(input) or 0 not in size and not 0 <= start <= reach < numel(input):
        raise NotImplementedError("as_strided has been ported only inside a contiguous tensor.")

    def taken(x):
        places = full([], start, device=device(x))
        for n, step in zip(size, stride, strict=True):
            places = add(unsqueeze(places, -1), mul(arange(n, device=device(x)), step))
        return _gathered(flatten(x), 0, places)

    return _view(input, taken, dense=False)


@_attribute
def layout(x):
    return "torch.sparse_coo" if is_sparse(x) else "torch.strided"


@_function
def block_diag(*tensors):
    blocks, rows, start = _promoted(*atleast_2d(tensors)), [], 0
    width = builtins.sum(size(block, 1) for block in blocks)
    for block in blocks:
        rows.append(pad(block, (start, width - start - size(block, 1))))
        start += size(block, 1)
    return cat(rows)


def _window(level):
    def window(window_length, periodic=True, *, dtype=None, device=None):
        span = window_length - (not periodic)
        turns = mul(
            arange(window_length, dtype="float64", device=device), 2 * math.pi / (span or 1)
        )
        values = sub(level, mul(cos(turns), 1 - level)) if window_length > 1 else ones_like(turns)
        return _cast(values, dtype or paddle.get_default_dtype())

    return window


hann_window = _window(0.5)
hamming_window = _window(0.54)


def _numpy_window(symmetric, length, periodic, dtype, device):
    values = symmetric(length + bool(periodic and length > 1))[:length]
    return tensor(values, dtype or paddle.get_default_dtype(), device)


def bartlett_window(window_length, periodic=True, *, dtype=None, device=None):
    return _numpy_window(numpy.bartlett, window_length, periodic, dtype, device)


def blackman_window(window_length, periodic=True, *, dtype=None, device=None):
    return _numpy_window(numpy.blackman, window_length, periodic, dtype, device)


def kaiser_window(window_length, periodic=True, beta=12.0, *, dtype=None, device=None):
    return _numpy_window(lambda n: numpy.kaiser(n, beta), window_length, periodic, dtype, device)


def frombuffer(buffer, *, dtype, count=-1, offset=0):
    return from_numpy(numpy.frombuffer(buffer, _type_name(dtype), count, offset))


def scalar_tensor(s, *, dtype=None, device=None, requires_grad=False):
    return _filled([], s, dtype, device, requires_grad)


def result_type(tensor1, tensor2):
    return getattr(paddle, _result_type(tensor1, tensor2))


def promote_types(type1, type2):
    return getattr(paddle, _wider(_type_name(type1), _type_name(type2)))


tensor_where = _method(lambda x, condition, other: where(condition, x, other), "where")
swapaxes = _method(lambda input, axis0, axis1: transpose(input, axis0, axis1), "swapaxes")
argwhere = _method(lambda input: nonzero(input), "argwhere")
storage_offset = _method(_storage_offset, "storage_offset")
is_same_size = _method(lambda input, other: size(input) == size(other), "is_same_size")
fliplr = _method(lambda input: flip(input, 1), "fliplr")
flipud = _method(lambda input: flip(input, 0), "flipud")
masked_scatter_ = _in_place(masked_scatter)
scatter_reduce_ = _in_place(scatter_reduce)
