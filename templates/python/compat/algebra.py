"""Linear algebra, and the rarer reductions."""

import builtins
import collections
import math

import paddle

from .arithmetic import _sloped, add, div, eq, gt, lt, mul, sub
from .arranging import diagonal, mT
from .core import (
    _cast,
    _constant,
    _function,
    _hollow,
    _is_empty,
    _method,
    _refuse_complex,
    _tracked,
    _wide,
    device,
    is_tensor,
)
from .creation import clone, eye, full_like, new_ones, new_zeros, ones_like, zeros_like
from .elementwise import abs, clamp, exp, isnan, log, logical_not, nan_to_num, reciprocal, sign
from .indexing import masked_fill, where
from .matrices import addmm, addmm_, cross, inverse, matmul, tril, triu
from .ordering import argsort, sort
from .reductions import _axes, _chosen, amax, amin, cummax, mean, norm, prod, std, sum, var
from .shapes import (
    _broadcast,
    _common_size,
    _sliced,
    cat,
    contiguous,
    movedim,
    narrow,
    reshape,
    size,
    squeeze,
    unsqueeze,
)
from .special import logaddexp

_Extremes = collections.namedtuple("_Extremes", "min max")
_Factors = collections.namedtuple("_Factors", "U S Vh")
_OldFactors = collections.namedtuple("_OldFactors", "U S V")
_Spectrum = collections.namedtuple("_Spectrum", "eigenvalues eigenvectors")
_Logarithm = collections.namedtuple("_Logarithm", "sign logabsdet")
_Triangular = collections.namedtuple("_Triangular", "Q R")


@_method
def aminmax(input, *, dim=None, keepdim=False):
    return _Extremes(amin(input, dim, keepdim), amax(input, dim, keepdim))


def _with_mean(spread):
    def both(input, dim=None, unbiased=True, keepdim=False, *, correction=None):
        centre = mean(input, None if isinstance(dim, bool) else dim, keepdim)
        return spread(input, dim, unbiased, keepdim, correction=correction), centre

    return _function(both)


var_mean = _with_mean(var)
std_mean = _with_mean(std)


@_method
def nansum(input, dim=None, keepdim=False, *, dtype=None):
    return sum(masked_fill(input, isnan(input), 0), dim, keepdim, dtype=dtype)


@_method
def nanmean(input, dim=None, keepdim=False, *, dtype=None):
    count = sum(logical_not(isnan(input)), dim, keepdim)
    return div(nansum(input, dim, keepdim, dtype=dtype), count)


@_method
def cummin(input, dim):
    if _is_empty(input) or not len(input.shape):
        return cummax(input, dim)
    return _chosen(input, paddle.cummin(_wide(_constant(input)), dim)[1], dim, True)


@_method
def kthvalue(input, k, dim=-1, keepdim=False):
    if not len(input.shape):
        return sort(input)
    return _chosen(input, narrow(argsort(input, dim), dim, k - 1, 1), dim, keepdim)


@_method
def logcumsumexp(input, dim):
    """In steps that double in length, each of which adds what lies so far behind."""
    if not len(input.shape):
        return clone(input)
    x, step = movedim(_cast(input, "float64"), dim, -1), 1
    while step < size(x, -1):
        later = logaddexp(_sliced(x, -1, slice(step, None)), _sliced(x, -1, slice(None, -step)))
        x, step = cat([narrow(x, -1, 0, step), later], -1), 2 * step
    return clone(_cast(movedim(x, -1, dim), input.dtype))


@_method
def dist(input, other, p=2):
    return norm(sub(input, other), p)


@_method
def inner(input, other):
    if not (len(input.shape) and len(other.shape)):
        return mul(input, other)
    return tensordot(input, other, ([-1], [-1]))


@_function
def tensordot(a, b, dims=2):
    dims = dims.tolist() if is_tensor(dims) else dims
    left, right = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    count = len(left)
    a, b = (
        movedim(a, list(left), list(range(-count, 0))),
        movedim(b, list(right), list(range(count))),
    )
    rows, columns = size(a)[: len(a.shape) - count], size(b)[count:]
    shared = _common_size(new_zeros(a, size(a)[len(rows) :]), new_zeros(b, size(b)[:count]))
    a = reshape(_broadcast(a, [*rows, *shared]), math.prod(rows), math.prod(shared))
    b = reshape(_broadcast(b, [*shared, *columns]), math.prod(shared), math.prod(columns))
    return reshape(matmul(a, b), (*rows, *columns))


@_method
def kron(input, other):
    rank = len(_common_size(new_zeros(input, [1] * len(input.shape)), other))
    left, right = ((1,) * (rank - len(x.shape)) + size(x) for x in (input, other))
    a = reshape(input, [each for n in left for each in (n, 1)])
    b = reshape(other, [each for n in right for each in (1, n)])
    return reshape(mul(a, b), [m * n for m, n in zip(left, right, strict=True)])


@_method
def addmv(input, mat, vec, *, beta=1, alpha=1):
    return addmm(input, mat, vec, beta=beta, alpha=alpha)


@_function
def linalg_cross(input, other, *, dim=-1):
    return cross(input, other, dim)


@_function
def matrix_norm(A, ord="fro", dim=(-2, -1), keepdim=False, *, dtype=None):
    if ord == "fro":
        return norm(A, 2, dim, keepdim, dtype=dtype)
    x = movedim(_cast(A, dtype), dim, (-2, -1))
    if ord in ("nuc", 2, -2):
        found = {"nuc": sum, 2: amax, -2: amin}[ord](svdvals(x), -1)
    else:
        found = (amax if ord > 0 else amin)(sum(abs(x), -2 if ord in (1, -1) else -1), -1)
    for axis in sorted(_axes(A, dim)) if keepdim else ():
        found = unsqueeze(found, axis)
    return found


@_function
def linalg_norm(A, ord=None, dim=None, keepdim=False, *, dtype=None):
    axes = _axes(A, dim)
    if ord is not None and len(axes) == 2:
        return matrix_norm(A, ord, axes, keepdim, dtype=dtype)
    return norm(A, ord, dim, keepdim, dtype=dtype)


def _batch(function, *matrices):
    """Calls it with one batch dimension, and gives its results those that the matrices share."""
    sizes = _common_size(*(new_zeros(x, size(x)[:-2]) for x in matrices))
    flat = [reshape(_broadcast(x, [*sizes, *size(x)[-2:]]), -1, *size(x)[-2:]) for x in matrices]
    found = function(*map(contiguous, flat))
    results = [reshape(y, (*sizes, *size(y)[1:])) for y in ([found] if is_tensor(found) else found)]
    return results[0] if is_tensor(found) else results


def _cofactors(x):
    """The gradient of the determinant. Paddle's own is zero wherever the determinant is small."""
    u, s, vh = paddle.linalg.svd(nan_to_num(x, 0, 0, 0))
    same = _cast(eye(size(s, -1), device=device(s)), "bool")
    others = prod(masked_fill(_broadcast(unsqueeze(s, -2), size(u)), same, 1), -1)
    turn = reshape(paddle.linalg.det(u) * paddle.linalg.det(vh), -1, 1, 1)
    return mul(turn, matmul(mul(u, unsqueeze(others, -2)), vh))


@_method
def det(input):
    _refuse_complex(input)

    def kernel(x):
        found = reshape(paddle.linalg.det(_constant(x)), -1)
        if not _tracked(x):
            return found
        return add(found, sum(_sloped(zeros_like(x), (x, _cofactors(_constant(x)))), (1, 2)))

    return new_ones(input, size(input)[:-2]) if _is_empty(input) else _batch(kernel, input)


@_method
def slogdet(input):
    lengths = svdvals(input)
    unit = div(
        _constant(input), reshape(exp(mean(log(_constant(lengths)), -1)), *size(input)[:-2], 1, 1)
    )
    return _Logarithm(sign(det(unit)), sum(log(lengths), -1))


@_method
def logdet(input):
    signs, logarithm = slogdet(input)
    return where(lt(signs, 0), math.nan, logarithm)


def _solved(solver, a, b):
    """The gradient is the inverse's. Paddle's reads stray memory where ``b`` has one column."""
    _refuse_complex(a, b)
    if _is_empty(a) or _is_empty(b):
        return matmul(a, b)
    found = _batch(solver, _constant(a), _constant(b))
    if not (_tracked(a) or _tracked(b)):
        return found
    rough = matmul(inverse(a), b)
    return add(found, sub(rough, _constant(rough)))


@_function
def solve(A, B, *, left=True):
    if not left:
        return mT(solve(mT(A), mT(B)))
    if len(B.shape) == 1 or size(B) == size(A)[:-1]:
        return squeeze(solve(A, unsqueeze(B, -1)), -1)
    return _solved(paddle.linalg.solve, A, B)


@_function
def solve_triangular(A, B, *, upper, left=True, unitriangular=False):
    part = (triu if upper else tril)(A, int(unitriangular) * (1 if upper else -1))
    if unitriangular:
        part = add(part, eye(size(A, -1), dtype=A.dtype, device=device(A)))
    if not left:
        return mT(solve_triangular(mT(part), mT(B), upper=not upper))
    return _solved(lambda a, b: paddle.linalg.triangular_solve(a, b, upper), part, B)


def _symmetric(x, upper):
    """The matrix that one triangle of ``x`` stands for, with a symmetric gradient."""
    _refuse_complex(x)
    half = tril(mT(_constant(x)) if upper else _constant(x))
    whole = add(half, mT(tril(half, -1)))
    return _sloped(whole, (x, full_like(x, 0.5)), (mT(x), full_like(x, 0.5)))


@_method
def cholesky(input, upper=False):
    if _is_empty(input):
        return clone(input)
    lower = _batch(paddle.linalg.cholesky, _symmetric(input, upper))
    return mT(lower) if upper else lower


@_method
def cholesky_inverse(input, upper=False):
    _refuse_complex(input)
    x = mT(input) if upper else input
    lower = _sloped(tril(_constant(x)), (x, ones_like(x)))  # torch gives both triangles a gradient
    return inverse(matmul(lower, mT(lower)))


def _identities(x, rows, columns):
    """A factor of matrices that have no elements."""
    one = eye(rows, columns, dtype=x.dtype, device=device(x))
    return clone(_broadcast(one, (*size(x)[:-2], rows, columns)))


def _decomposed(x, full):
    _refuse_complex(x)
    if not _is_empty(x):
        return _Factors(*_batch(lambda each: paddle.linalg.svd(each, full), x))
    *batch, m, n = size(x)
    k = builtins.min(m, n)
    u, vh = _identities(x, m, m if full else k), _identities(x, n if full else k, n)
    return _Factors(u, _hollow(x, [*batch, k]), vh)


@_function
def linalg_svd(A, full_matrices=True, *, driver=None):
    return _decomposed(A, full_matrices and size(A, -1) != size(A, -2))


@_function
def svdvals(A, *, driver=None):
    u, s, vh = _decomposed(_constant(A), False)
    if not _tracked(A):
        return s
    return add(s, sum(mul(u, matmul(sub(A, _constant(A)), mT(vh))), -2))


@_method
def svd(input, some=True, compute_uv=True):
    u, s, vh = linalg_svd(input, not (some and compute_uv))
    return (
        _OldFactors(u, s, mT(vh)) if compute_uv else _OldFactors(zeros_like(u), s, zeros_like(vh))
    )


@_function
def eigh(A, UPLO="L"):
    if _is_empty(A):
        return _Spectrum(_hollow(A, size(A)[:-1]), clone(A))
    x = _symmetric(A, UPLO == "U")
    values, vectors = _batch(paddle.linalg.eigh, _constant(x))
    if not _tracked(A):
        return _Spectrum(values, vectors)
    # Paddle's gradient is wrong for all but the first matrix of a batch.
    change = matmul(mT(vectors), matmul(sub(x, _constant(x)), vectors))  # zero, with a gradient
    gaps = sub(unsqueeze(values, -2), unsqueeze(values, -1))
    turn = mul(change, where(eq(gaps, 0), 0, reciprocal(gaps)))
    return _Spectrum(add(values, diagonal(change, 0, -2, -1)), add(vectors, matmul(vectors, turn)))


@_function
def eigvalsh(A, UPLO="L"):
    return eigh(A, UPLO).eigenvalues


@_function
def qr(A, mode="reduced"):
    if mode == "r":
        return _Triangular(new_zeros(A, 0), qr(A).R)
    if _is_empty(A):
        k = size(A, -2) if mode == "complete" else builtins.min(size(A)[-2:])
        return _Triangular(_identities(A, size(A, -2), k), _identities(A, k, size(A, -1)))
    return _Triangular(*_batch(lambda each: paddle.linalg.qr(each, mode), A))


@_function
def pinv(A, rcond=None, hermitian=False, *, atol=None, rtol=None):
    """Its gradient follows from the result, since that of the factors fails at equal values."""
    if _is_empty(A):
        return clone(mT(A))
    x = _constant(_symmetric(A, False) if hermitian else A)
    u, s, vh = _decomposed(x, False)
    rtol = rcond if rtol is None else rtol
    if rtol is None:
        rtol = 0 if atol else paddle.finfo(x.dtype).eps * builtins.max(x.shape[-2:])
    rtol, atol = (unsqueeze(v, -1) if is_tensor(v) else v for v in (rtol, atol or 0))
    kept = gt(s, clamp(mul(amax(s, -1, True), rtol), min=atol))
    found = matmul(mul(mT(vh), unsqueeze(where(kept, reciprocal(s), 0), -2)), mT(u))
    if not _tracked(A):
        return found
    x = _constant(A)
    change = sub(A, x)  # zero, with the gradient of ``A``
    left = matmul(matmul(found, mT(found)), sub(mT(change), matmul(mT(change), matmul(x, found))))
    right = matmul(sub(mT(change), matmul(matmul(found, x), mT(change))), matmul(mT(found), found))
    return add(sub(found, matmul(matmul(found, change), found)), add(left, right))


@_method
def pinverse(input, rcond=1e-15):
    return pinv(input, rcond)


@_method
def matrix_power(input, n):
    found = _broadcast(eye(size(input, -1), dtype=input.dtype, device=device(input)), size(input))
    base = inverse(input) if n < 0 else input
    for digit in bin(n).lstrip("-0b"):
        found = matmul(found, found)
        found = matmul(found, base) if digit == "1" else found
    return clone(found)


baddbmm_ = _method(addmm_, "baddbmm_")
