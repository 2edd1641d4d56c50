"""Products and parts of matrices."""

import builtins

import paddle

from .arithmetic import _scaled, add, gt, lt, mul, ne, sub
from .core import (
    _cast,
    _factors,
    _function,
    _is_empty,
    _is_floating,
    _method,
    _wide,
    _widely,
    device,
    is_tensor,
)
from .creation import arange
from .functional import pad
from .indexing import index_select, masked_fill
from .reductions import norm, sum
from .shapes import _broadcast, broadcast_tensors, flatten, permute, reshape, roll, size, unsqueeze
from .writes import _in_place


def matmul(input, other):
    if not (is_tensor(input) and is_tensor(other)):
        return input @ other
    if _is_floating(input) and not (_is_empty(input) or _is_empty(other)):
        input, other = _factors(input, other)
        ranks = len(input.shape), len(other.shape)
        if builtins.min(ranks) > 2 and ranks[0] != ranks[1]:  # Paddle's gradient would fail
            input, other = (
                reshape(x, (1,) * (builtins.max(ranks) - len(x.shape)) + size(x))
                for x in (input, other)
            )
        return _function(_widely)(paddle.matmul, input, _wide(other))
    # Paddle has no kernel for integers, or for no elements.
    if len(input.shape) == 1 or len(other.shape) == 1:
        column = unsqueeze(input, -1) if len(other.shape) > 1 else input
        terms, dim = mul(column, other), -2 if len(other.shape) > 1 else -1
    else:
        terms, dim = mul(unsqueeze(input, -1), unsqueeze(other, -3)), -2
    return _cast(sum(terms, dim), input.dtype)


tensor_matmul = _method(matmul)


@_method
def addmm(input, mat1, mat2, *older, beta=1, alpha=1):
    if older:  # the factors once stood among the tensors
        given = (input, mat1, mat2, *older)
        input, mat1, mat2 = filter(is_tensor, given)
        beta, alpha, *_ = *(value for value in given if not is_tensor(value)), 1
    if not _is_floating(input):
        beta, alpha = int(beta), int(alpha)
    product = _scaled(matmul(mat1, mat2), alpha)
    return add(_scaled(input, beta), product) if beta else product


addmm_ = _in_place(addmm)


@_method
def cross(input, other, dim=None):
    input, other = broadcast_tensors(input, other)
    dim = list(input.shape).index(3) if dim is None else dim
    ahead = mul(roll(input, -1, dim), roll(other, 1, dim))
    return sub(ahead, mul(roll(input, 1, dim), roll(other, -1, dim)))


@_function
def einsum(equation, *operands):
    operands = operands[0] if isinstance(operands[0], (list, tuple)) else operands
    given, _, wanted = equation.replace(" ", "").partition("->")
    if given.isalpha() and sorted(given) == sorted(wanted):  # a view
        return permute(operands[0], [given.index(letter) for letter in wanted])
    return paddle.einsum(equation, *operands)


@_function
def cdist(x1, x2, p=2.0, compute_mode=None):
    return norm(sub(unsqueeze(x1, -2), unsqueeze(x2, -3)), p, -1)


@_method
def dot(input, other):
    return _cast(sum(mul(input, other)), input.dtype)


@_method
def outer(input, vec2):
    return mul(unsqueeze(input, 1), vec2)


@_method
def inverse(input):
    return _widely(paddle.linalg.inv, input)


def _offset_from_diagonal(x):
    rows, columns = (arange(size(x, dim), device=device(x)) for dim in (-2, -1))
    return sub(columns, unsqueeze(rows, 1))


@_method
def diag(input, diagonal=0):
    above, below = builtins.max(diagonal, 0), builtins.max(-diagonal, 0)
    if len(input.shape) == 1:
        line = pad(input, (above, below))
        square = _broadcast(line, [size(line, 0)] * 2)
        return masked_fill(square, ne(_offset_from_diagonal(square), diagonal), 0)
    rows, columns = size(input)
    count = builtins.max(builtins.min(rows - below, columns - above), 0)
    steps = mul(arange(count, device=device(input)), columns + 1)
    return index_select(flatten(input), 0, add(steps, below * columns + above))


@_method
def tril(input, diagonal=0):
    return masked_fill(input, gt(_offset_from_diagonal(input), diagonal), 0)


@_method
def triu(input, diagonal=0):
    return masked_fill(input, lt(_offset_from_diagonal(input), diagonal), 0)
