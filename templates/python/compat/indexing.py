"""Choosing and storing elements by index or mask."""

import builtins
import functools
import numbers
import operator

import numpy
import paddle

from .arithmetic import (
    _promoted,
    _result_type,
    _scaled,
    add,
    bitwise_and,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    div,
    eq,
    floor_divide,
    mul,
    pow,
    remainder,
    sub,
    update,
)
from .core import (
    _by_parts,
    _cast,
    _constant,
    _function,
    _hollow,
    _is_complex,
    _is_empty,
    _is_floating,
    _method,
    _moved,
    _overrides,
    _sizes,
    _tracked,
    _type_name,
    _wide,
    _widely,
    device,
    is_tensor,
)
from .creation import _filled, arange, clone, new_full, new_tensor, new_zeros, tensor, to
from .matrices import matmul
from .reductions import max
from .shapes import (
    _axis,
    _broadcast,
    _common_size,
    _sliced,
    broadcast_tensors,
    contiguous,
    flatten,
    movedim,
    numel,
    reshape,
    size,
    stack,
    unbind,
    unsqueeze,
    view_as,
)
from .writes import _in_place, _overwrite, _write


class _OutOfRange(RuntimeError, IndexError):
    """torch raises one or the other, depending on the operation."""


@_function
def where(condition, input=None, other=None):
    if input is None:
        return nonzero(condition, as_tuple=True)
    if not is_tensor(input) and not is_tensor(other):
        input = _filled([], input, _result_type(input, other), device(condition))
    input, other = _promoted(input, other)
    condition, sizes = _cast(_constant(condition), "bool"), _common_size(condition, input, other)
    condition, input, other = (_broadcast(x, sizes) for x in (condition, input, other))
    if _is_empty(input):
        return _hollow(input if _tracked(input) else other, sizes)
    if _is_complex(input):
        return _by_parts(functools.partial(where, condition), input, other)
    return _cast(paddle.where(condition, _wide(input), _wide(other)), input.dtype)


@_method
def nonzero(input, *, as_tuple=False):
    rank = len(input.shape)
    if _is_empty(input):
        found = _hollow(input, [0, rank], "int64")
    else:
        mask = to(_constant(input), dtype="bool")
        found = paddle.nonzero(mask if rank else unsqueeze(mask, 0))
    if as_tuple:
        return unbind(found, 1)
    return found if rank else _hollow(found, [size(found, 0), 0])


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
    if not len(input.shape):
        return reshape(index_select(flatten(input), 0, index), ())
    dim = _axis(dim, len(input.shape))
    if _is_empty(index) or _is_empty(input):
        return _hollow(input, (*size(input)[:dim], numel(index), *size(input)[dim + 1 :]))
    return _widely(
        paddle.index_select, contiguous(input), contiguous(flatten(_constant(index))), dim
    )


def _offsets(x, dim, index):
    """Where in the flattened ``x`` each element of ``index`` points.

    Paddle's take_along_axis and put_along_axis broadcast the index, and 2.6 miscounts their
    gradients where an index repeats.
    """
    x, index = (y if len(y.shape) else flatten(y) for y in (x, _cast(_constant(index), "int64")))
    rank = len(x.shape)
    if paddle.in_dynamic_mode() and bool(((index < 0) | (index >= size(x, dim))).any()):
        raise _OutOfRange(f"An index is out of range for a dimension of size {size(x, dim)}.")
    offsets = None
    for axis in range(rank):
        steps = index
        if axis != dim % rank:
            steps = arange(size(index, axis), device=device(x))
            steps = reshape(steps, -1, *[1] * (rank - axis - 1))
        offsets = add(mul(offsets, size(x, axis)), steps) if axis else steps
    return contiguous(flatten(offsets))


@_method
def gather(input, dim, index, *, sparse_grad=False):
    if _is_empty(index):
        return _hollow(input, size(index))
    return view_as(index_select(flatten(input), 0, _offsets(input, dim, index)), index)


def _scattered(x, dim, index, src, accumulate):
    if _is_empty(index):
        return clone(x)
    if not is_tensor(src):
        src = new_full(x, size(index), src)
    elif len(src.shape) and list(src.shape) != list(index.shape):
        src = src[tuple(slice(0, n) for n in size(index) or [1])]
    return _stored_at(x, _offsets(x, dim, index), src, accumulate)


def _stored_at(x, offsets, src, accumulate):
    """``x`` with the elements of ``src`` at these places of its flattened form."""
    if _is_complex(x):
        return _by_parts(lambda a, b: _stored_at(a, offsets, b, accumulate), x, src)
    flat, values = _wide(flatten(x)), _wide(flatten(src))
    if accumulate:
        flat = paddle.scatter_nd_add(flat, unsqueeze(offsets, 1), values)
    else:
        flat = paddle.scatter(flat, offsets, values)
    return _cast(view_as(flat, x), x.dtype)


@_method
def scatter(input, dim, index, src=None, *, value=None, reduce=None):
    if reduce not in (None, "add"):
        raise NotImplementedError(f"scatter with reduce={reduce!r} has not been ported to Paddle.")
    return _scattered(input, dim, index, value if src is None else src, reduce == "add")


@_method
def scatter_add(input, dim, index, src):
    return _scattered(input, dim, index, src, True)


def _along(index, dim, like):
    rank = len(like.shape)
    sizes = [numel(index), *[1] * (rank - _axis(dim, rank) - 1)] if rank else []
    return _broadcast(reshape(index, sizes), size(like))


@_method
def index_add(input, dim, index, source, *, alpha=1):
    source = _cast(_scaled(source, alpha if _is_floating(input) else int(alpha)), input.dtype)
    return scatter_add(input, dim, _along(index, dim, source), source)


@_method
def index_copy(input, dim, index, source):
    return scatter(input, dim, _along(index, dim, source), source)


@_method
def index_fill(input, dim, index, value):
    length = size(input, dim) if len(input.shape) else 1
    chosen = scatter(
        new_zeros(input, length, dtype="bool"), 0, _from_front(flatten(index), length), 1
    )
    return masked_fill(input, _along(chosen, dim, input), value)


def _from_front(index, length):
    index = _cast(_constant(index), "int64")
    if _is_empty(index):
        return index
    return paddle.where(
        index < 0, index + (_cast(length, "int64") if is_tensor(length) else length), index
    )


def _index_part(part, place):
    """One part of an index: a tensor, a whole number, a slice, ``None`` or ``...``."""
    if isinstance(part, (list, tuple, range, numpy.ndarray, bool, numpy.bool_)):
        part = tensor(part, device=place)
        part = _cast(part, "int64") if _is_floating(part) else part  # as an empty list is
    if isinstance(part, slice):
        bounds = (part.start, part.stop, part.step)
        return slice(*(n if n is None else _sizes([n])[0] for n in bounds))
    if not is_tensor(part):
        return part if part is None or part is ... else operator.index(part)
    if _type_name(part.dtype) in ("bool", "uint8"):
        return _cast(part, "bool")
    return part if len(part.shape) else _sizes([part])[0]


def _index_parts(x, index):
    """The parts of an index, with ``...`` written out."""
    several = isinstance(index, tuple) or (
        isinstance(index, list)
        and len(index) < 32
        and not builtins.all(isinstance(part, numbers.Integral) for part in index)
    )
    parts = [_index_part(part, device(x)) for part in (index if several else [index])]
    used = builtins.sum(
        len(part.shape) if _is_mask(part) else part is not None and part is not ...
        for part in parts
    )
    if used > len(x.shape):
        raise IndexError(f"Too many indices for a tensor of {len(x.shape)} dimensions.")
    whole = [slice(None)] * (len(x.shape) - used)
    return [each for part in parts for each in (whole if part is ... else [part])]


def _is_mask(part):
    return is_tensor(part) and _type_name(part.dtype) == "bool"


def _narrowed(x, index):
    """The view that the simple parts of an index choose, and the positions for each other one."""
    dim, positions = 0, {}
    for part in _index_parts(x, index):
        if part is None or _is_mask(part) and not len(part.shape):
            x = unsqueeze(x, dim)
        if _is_mask(part):
            known = zip(part.shape, list(x.shape)[dim:], strict=False)
            if builtins.any(a != b and a >= 0 and b >= 0 for a, b in known):
                raise IndexError(
                    f"A mask of shape {list(part.shape)} does not fit {list(x.shape)}."
                )
            for found in nonzero(part, as_tuple=True):
                positions[dim], dim = found, dim + 1
        elif is_tensor(part) and len(part.shape):
            positions[dim], dim = _from_front(part, size(x, dim)), dim + 1
        elif part is None or isinstance(part, slice):
            whole = part is None or part.start is part.stop is part.step is None
            x, dim = x if whole else _sliced(x, dim, part), dim + 1
        else:
            x = _sliced(x, dim, part)
    return x, {dim: _moved(found, device(x)) for dim, found in positions.items()}


def _picked(x, positions):
    """The elements at these positions. Paddle's own indexing misreads a strided tensor."""
    dims, sizes = list(positions), _common_size(*positions.values())
    first = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
    others = [n for dim, n in enumerate(size(x)) if dim not in dims]
    result = (*others[:first], *sizes, *others[first:])
    if builtins.any(not is_tensor(n) and n == 0 for n in result):
        return _hollow(x, result)
    if len(dims) == 1:
        return reshape(index_select(x, dims[0], positions[dims[0]]), result)
    index = stack([_broadcast(found, sizes) for found in positions.values()], -1)
    picked = _widely(paddle.gather_nd, contiguous(movedim(x, dims, list(range(len(dims))))), index)
    moved = list(range(len(sizes)))
    return contiguous(movedim(picked, moved, [first + axis for axis in moved]))


def _fitted(value, like, sizes):
    """What is assigned to a part of ``like``. A tensor may have leading sizes of 1 to spare."""
    if not is_tensor(value):
        return new_full(like, sizes, value) if numpy.isscalar(value) else new_tensor(like, value)
    extra = builtins.max(len(value.shape) - len(sizes), 0)
    return _broadcast(to(reshape(value, size(value)[extra:]) if extra else value, like), sizes)


def _put(x, positions, values, accumulate=False):
    offsets = _picked(reshape(arange(numel(x), device=device(x)), size(x)), positions)
    values = _broadcast(_fitted(values, x, size(offsets)), size(offsets))
    return clone(x) if _is_empty(offsets) else _stored_at(x, flatten(offsets), values, accumulate)


@_method
def index_put(input, indices, values, accumulate=False):
    indices = tuple(flatten(i) if not len(i.shape) else i for i in indices)
    return _put(input, _narrowed(input, indices)[1], values, accumulate)


class _Indexed:
    """A tensor that is indexed as in torch, and whose parts are remembered as its views."""

    def __init__(self, x):
        self.x = x

    @_function
    def __getitem__(self, index):
        if _is_mask(index) and not paddle.in_dynamic_mode():  # which copes if it chooses nothing
            return self.x[index]
        part, positions = _narrowed(self.x, index)
        return _picked(part, positions) if positions else part

    @_function
    def __setitem__(self, index, value):
        if _is_mask(index) and not (is_tensor(value) and len(value.shape)):
            mask = reshape(index, size(index) + (1,) * (len(self.x.shape) - len(index.shape)))
            _overwrite(self.x, masked_fill, mask, value)
            return
        part, positions = _narrowed(self.x, index)
        if positions:
            _overwrite(part, _put, positions, value)
        else:
            _write(part, _fitted(value, part, size(part)))


def indexed(x):
    return _Indexed(x) if is_tensor(x) and not _overrides(x, "__getitem__") else x


class _Updatable:
    """Turns ``+=`` and its kin into ``update``."""

    def __init__(self, value):
        self.value = value

    def _by(function):
        return lambda self, other: update(self.value, function, other)

    __iadd__, __isub__, __imul__, __itruediv__ = map(_by, (add, sub, mul, div))
    __ifloordiv__, __imod__, __ipow__, __imatmul__ = map(
        _by, (floor_divide, remainder, pow, matmul)
    )
    __iand__, __ior__, __ixor__ = map(_by, (bitwise_and, bitwise_or, bitwise_xor))
    __ilshift__, __irshift__ = map(_by, (bitwise_left_shift, bitwise_right_shift))


class updating:
    """The ``x`` of ``x[i] += y``, where ``x`` or ``i`` may be evaluated only once."""

    def __init__(self, x):
        self.x = indexed(x)

    def __getitem__(self, index):
        return _Updatable(self.x[index])

    def __setitem__(self, index, value):
        self.x[index] = value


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
