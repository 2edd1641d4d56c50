"""The functions behind layers."""

import builtins
import collections
import math

import paddle

from .arithmetic import add, div, gt, lt, mul, pow, remainder, sub
from .core import (
    _cast,
    _constant,
    _function,
    _is_empty,
    _is_floating,
    _method,
    _sizes,
    _wide,
    _widely,
    device,
    is_tensor,
)
from .creation import arange, clone, new_full, new_zeros
from .elementwise import abs, clamp, erf, exp, expm1, lerp, log1p, neg, rsqrt, sigmoid, square, tanh
from .indexing import index_select, masked_fill, where
from .matrices import matmul
from .reductions import amax, mean, norm, sum, var
from .shapes import cat, narrow, reshape, size, squeeze, t, unsqueeze
from .writes import _overwrite, _write


def _repeated(count):
    return lambda x: tuple(x) if isinstance(x, collections.abc.Iterable) else (x,) * count


single = _repeated(1)
pair = _repeated(2)
triple = _repeated(3)


@_function
def linear(input, weight, bias=None):
    if _is_floating(input) and not (_is_empty(input) or _is_empty(weight)):
        product = _widely(paddle.matmul, input, _wide(weight), transpose_y=len(weight.shape) > 1)
    else:
        product = matmul(input, t(weight))
    return product if bias is None else add(product, bias)


def _listed(value, rank):
    if isinstance(value, str):
        return value
    values = list(_repeated(rank)(value))
    return values * rank if len(values) == 1 else values


def _batched(function, input, rank, *args):
    """Lets a function of a batch take one item, with ``rank`` dimensions after its channels."""
    if len(input.shape) > rank + 1:
        return function(input, *args)
    result = function(unsqueeze(input, 0), *args)
    return squeeze(result, 0) if is_tensor(result) else tuple(squeeze(y, 0) for y in result)


def _convolved(kernel, input, weight, bias):
    """Paddle's kernels need floats, and at least one item."""
    count, dtype = input.shape[0], input.dtype
    if count == 0:
        input = new_zeros(input, 1, *size(input)[1:])
    if not _is_floating(input):
        reach = amax(abs(_cast(input, "float64"))) * sum(abs(_cast(weight, "float64")))
        if not paddle.in_dynamic_mode() or reach >= 2**53:
            raise NotImplementedError(
                "Paddle convolves integers as doubles, which may round these."
            )
    input, weight = (_wide(x) if _is_floating(x) else _cast(x, "float64") for x in (input, weight))
    y = _cast(kernel(input, weight), dtype)
    y = y if bias is None else add(y, reshape(bias, -1, *[1] * (len(y.shape) - 2)))
    return narrow(y, 0, 0, 0) if count == 0 else y


@_function
def conv(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    rank = len(weight.shape) - 2
    stride, padding, dilation = (_listed(value, rank) for value in (stride, padding, dilation))
    if padding == "same":  # which in Paddle ignores the dilation
        spans = [step * (n - 1) for step, n in zip(dilation, weight.shape[2:], strict=True)]
        input = pad(input, [side for n in spans[::-1] for side in (n // 2, n - n // 2)])
    padding = 0 if isinstance(padding, str) else padding
    function = getattr(paddle.nn.functional, f"conv{rank}d")

    def kernel(x, w):
        return function(x, w, None, stride, padding, dilation, groups)

    return _batched(lambda x: _convolved(kernel, x, weight, bias), input, rank)


@_function
def conv_transpose(
    input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    rank = len(weight.shape) - 2
    steps = (_listed(value, rank) for value in (stride, padding, output_padding, dilation))
    stride, padding, extra, dilation = steps
    function = getattr(paddle.nn.functional, f"conv{rank}d_transpose")

    def kernel(x, w):  # Paddle takes fewer values of output_padding than torch does
        y = function(x, w, None, stride, groups=groups, dilation=dilation)
        margins = zip(padding[::-1], extra[::-1], strict=True)
        return pad(y, [side for n, more in margins for side in (-n, more - n)])

    return _batched(lambda x: _convolved(kernel, x, weight, bias), input, rank)


@_function
def batch_norm(
    input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5
):
    if _is_empty(input):
        return clone(input)
    axes = [0, *range(2, len(input.shape))]
    center, spread = running_mean, running_var
    if training:
        center, spread = mean(input, axes), var(input, axes, False)
        if running_mean is not None:
            paddle.assign(lerp(running_mean, _constant(center), momentum), running_mean)
            paddle.assign(lerp(running_var, var(_constant(input), axes), momentum), running_var)
    channel = [-1] + [1] * (len(axes) - 1)
    y = (input - center.reshape(channel)) * rsqrt(add(spread, eps)).reshape(channel)
    y = y if weight is None else y * weight.reshape(channel)
    return y if bias is None else y + bias.reshape(channel)


@_function
def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    axes = list(range(-len(single(normalized_shape)), 0))
    centred = sub(input, mean(input, axes, True))
    y = mul(centred, rsqrt(add(mean(square(centred), axes, True), eps)))
    y = y if weight is None else mul(y, weight)
    return y if bias is None else add(y, bias)


def _activation(function):
    def activate(input, *args, inplace=False, **kwargs):
        if args and isinstance(args[-1], bool):
            *args, inplace = args
        if inplace:
            return _overwrite(input, function, *args, **kwargs)
        return function(input, *args, **kwargs)

    return _method(activate, function.__name__)


@_activation
def relu(input):
    """Paddle's own would turn NaN into zero."""
    return _widely(
        lambda x: paddle.where(_constant(x) <= 0, paddle.zeros_like(_constant(x)), x), input
    )


@_activation
def leaky_relu(input, negative_slope=0.01):
    return where(gt(input, 0), input, mul(input, negative_slope))


@_activation
def elu(input, alpha=1.0):
    positive = gt(input, 0)
    return where(positive, input, mul(expm1(masked_fill(input, positive, 0)), alpha))


@_activation
def selu(input):
    return mul(elu(input, 1.6732632423543772), 1.0507009873554805)


@_activation
def silu(input):
    return mul(input, sigmoid(input))


def softplus(input, beta=1.0, threshold=20.0):
    x = mul(input, beta)
    straight = gt(x, threshold)
    return where(straight, input, div(log1p(exp(masked_fill(x, straight, 0))), beta))


def logsigmoid(input):
    negative = lt(input, 0)
    tail = log1p(exp(where(negative, input, neg(input))))
    return sub(where(negative, input, 0), tail)


def gelu(input, approximate="none"):
    if approximate == "tanh":
        curve = tanh(mul(add(input, mul(pow(input, 3), 0.044715)), math.sqrt(2 / math.pi)))
    else:
        curve = erf(mul(input, math.sqrt(0.5)))
    return mul(mul(input, 0.5), add(curve, 1))


def dropout(input, p=0.5, training=True, inplace=False):
    if not training or p == 0:
        return input
    result = _widely(paddle.nn.functional.dropout, input, p)
    return _write(input, result) if inplace else result


@_function
def normalize(input, p=2.0, dim=1, eps=1e-12):
    return div(input, clamp(norm(input, p, dim, True), min=eps))


@_function
def pad(input, pad, mode="constant", value=None):
    """The sizes run from the last dimension to the first, and negative ones crop."""
    result, pad = input, _sizes([pad])
    for position in range(len(pad) // 2):
        dim, before, after = -1 - position, pad[2 * position], pad[2 * position + 1]
        result = _padded(result, dim, before, after, mode, value or 0)
    return clone(input) if result is input else result


def _padded(x, dim, before, after, mode, value):
    length = size(x, dim)
    if mode == "constant" or mode == "circular":
        start, stop = builtins.max(-before, 0), length + builtins.min(after, 0)
        if before < 0 or after < 0:
            x, length = narrow(x, dim, start, stop - start), stop - start
        before, after = builtins.max(before, 0), builtins.max(after, 0)
    if mode == "constant":
        sizes = size(x)[:dim], size(x)[dim:][1:]
        margins = [new_full(x, (*sizes[0], n, *sizes[1]), value) for n in (before, after)]
        return cat([margins[0], x, margins[1]], dim)
    index = arange(-before, length + after, device=device(x))
    if mode == "replicate":
        return index_select(x, dim, clamp(index, 0, length - 1))
    if mode == "circular":
        return index_select(x, dim, remainder(index, length))
    if mode == "reflect":
        return index_select(x, dim, sub(length - 1, abs(sub(length - 1, abs(index)))))
    raise NotImplementedError(f"There is no padding mode {mode!r}.")
