"""Sparse tensors in coordinate form. Paddle's own do not sum repeated entries."""

import math

import paddle

from .arithmetic import add, div, mul, ne
from .arranging import diff
from .core import _attribute, _constant, _method, _sizes, device, is_gpu, is_tensor, requires_grad
from .creation import _like, arange, as_tensor, clone, new_tensor, new_zeros, to
from .indexing import _along, index_add, index_copy, index_select, masked_select, nonzero
from .ordering import searchsorted, unique
from .reductions import _axes, amax, sum
from .shapes import (
    Size,
    cat,
    contiguous,
    flip,
    numel,
    repeat_interleave,
    reshape,
    select,
    shape,
    size,
    stack,
    t,
    unbind,
    unsqueeze,
)


class SparseCoo:
    """Positions and values, each a dense tensor. ``to_paddle`` gives Paddle's sparse tensor."""

    is_sparse, layout = True, "torch.sparse_coo"

    def __init__(self, indices, values, sizes, coalesced=False):
        self._places, self._entries, self._coalesced = indices, values, bool(coalesced)
        self.shape, self.ndim = Size(sizes), len(sizes)
        self.dtype, self.device, self.is_cuda = values.dtype, device(values), is_gpu(values)
        self.requires_grad = requires_grad(values)

    def _with(self, values):
        return SparseCoo(to(self._places, device(values)), values, self.shape, self._coalesced)

    def _indices(self):
        return self._places

    def _values(self):
        return _constant(self._entries)

    def _nnz(self):
        return size(self._entries, 0)

    def indices(self):
        return self.coalesce()._places

    def values(self):
        return self.coalesce()._entries

    def crow_indices(self):
        rows = select(self.indices(), 0, 0)
        return searchsorted(rows, arange(self.shape[0] + 1, device=device(rows)))

    def col_indices(self):
        return select(self.indices(), 0, 1)

    def size(self, dim=None):
        return self.shape if dim is None else self.shape[dim]

    def dim(self):
        return self.ndim

    def sparse_dim(self):
        return size(self._places, 0)

    def is_coalesced(self):
        return self._coalesced

    def _offsets(self):
        steps = [math.prod(self.shape[i + 1 : self.sparse_dim()]) for i in range(self.sparse_dim())]
        return sum(mul(self._places, unsqueeze(new_tensor(self._places, steps), 1)), 0)

    def _summed(self, count, rows):
        return index_add(
            new_zeros(self._entries, count, *size(self._entries)[1:]), 0, rows, self._entries
        )

    def coalesce(self):
        if self._coalesced or not self._nnz():
            return SparseCoo(self._places, self._entries, self.shape, True)
        distinct, rows = unique(self._offsets(), return_inverse=True)
        places = new_zeros(self._places, self.sparse_dim(), numel(distinct))
        places = index_copy(places, 1, rows, self._places)
        return SparseCoo(places, self._summed(numel(distinct), rows), self.shape, True)

    def to_dense(self):
        count = math.prod(self.shape[: self.sparse_dim()])
        return reshape(self._summed(count, self._offsets()), self.shape)

    def to_paddle(self):
        parts = self.indices(), self.values(), list(self.shape)
        return paddle.sparse.sparse_coo_tensor(*parts, stop_gradient=not self.requires_grad)

    def to(self, *args, **kwargs):
        return self._with(to(self._entries, *args, **kwargs))

    def float(self):
        return self.to(dtype="float32")

    def cpu(self):
        return self.to("cpu")

    def clone(self):
        return self._with(clone(self._entries))

    def detach(self):
        return self._with(self._entries.detach())

    def t(self):
        return SparseCoo(flip(self._places, 0), self._entries, self.shape[::-1])

    def sum(self, dim=None):
        kept = [axis for axis in range(self.ndim) if axis not in _axes(self, dim)]
        if not kept:
            return sum(self._entries)
        if self.ndim != self.sparse_dim():
            raise NotImplementedError("This sum of a partly dense tensor has not been ported.")
        places = index_select(self._places, 0, new_tensor(self._places, kept))
        return SparseCoo(places, self._entries, [self.shape[axis] for axis in kept]).coalesce()

    def matmul(self, other):
        if not is_tensor(other) or self.sparse_dim() != self.ndim or self.ndim != 2:
            raise NotImplementedError("Only a sparse matrix times a dense tensor has been ported.")
        rows, columns = unbind(self._places)
        terms = index_select(other, 0, columns)
        terms = mul(terms, _along(self._entries, 0, terms))
        return index_add(new_zeros(terms, self.shape[0], *size(other)[1:]), 0, rows, terms)

    __matmul__ = mm = matmul

    def __add__(self, other):
        if not isinstance(other, SparseCoo):
            return add(self.to_dense(), other)
        places = cat([self._places, other._places], 1)
        return SparseCoo(places, cat([self._entries, other._entries]), self.shape)

    def __sub__(self, other):
        return self + mul(other, -1)

    def __mul__(self, other):
        if isinstance(other, SparseCoo) or is_tensor(other) and len(other.shape):
            raise NotImplementedError("Only a sparse tensor times a number has been ported.")
        return self._with(mul(self._entries, other))

    __rmul__ = __mul__

    def __neg__(self):
        return self * -1

    def __truediv__(self, other):
        return self * div(1, other)


def sparse_coo_tensor(
    indices, values, size=None, *, dtype=None, device=None, check_invariants=None, is_coalesced=None
):
    values = as_tensor(values, dtype, device)
    indices = as_tensor(indices, "int64", _like(values, {})["device"])
    if size is None:
        size = [*add(amax(indices, 1), 1).tolist(), *shape(values)[1:]]
    return SparseCoo(indices, values, _sizes([size]), is_coalesced)


def sparse_sum(input, dim=None):
    return input.sum(dim)


@_attribute
def is_sparse(x):
    return paddle.in_dynamic_mode() and x.is_sparse_coo()


@_method
def to_dense(x):
    return x.to_dense() if is_sparse(x) else x


@_method
def crow_indices(x):
    return _compressed(x).crows()


@_method
def col_indices(x):
    return _compressed(x).cols()


def _compressed(x):
    if not x.is_sparse_csr() or len(x.shape) != 2:
        raise ValueError("Expected a sparse matrix in compressed rows.")
    return x


@_method
def to_sparse(x):
    return SparseCoo(contiguous(t(nonzero(x))), masked_select(x, ne(x, 0)), size(x), True)


def _expanded(starts):
    """The row of each entry, from the position at which each row starts."""
    return repeat_interleave(diff(as_tensor(starts, "int64")))


def sparse_csr_tensor(crow_indices, col_indices, values, size, **options):
    places = stack([_expanded(crow_indices), as_tensor(col_indices, "int64")])
    return sparse_coo_tensor(places, values, size, **options)


def sparse_csc_tensor(ccol_indices, row_indices, values, size, **options):
    places = stack([as_tensor(row_indices, "int64"), _expanded(ccol_indices)])
    return sparse_coo_tensor(places, values, size, **options)
