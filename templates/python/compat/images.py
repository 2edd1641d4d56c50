"""Pooling and resampling."""

import builtins
import math

import numpy
import paddle

from .arithmetic import add, bitwise_and, div, eq, ge, gt, lt, mul, remainder, sub, total
from .core import (
    _cast,
    _constant,
    _function,
    _hollow,
    _is_empty,
    _is_floating,
    _sizes,
    _type_name,
    _wide,
    _widely,
    device,
    is_tensor,
)
from .creation import (
    arange,
    clone,
    linspace,
    new_full,
    new_ones,
    new_tensor,
    new_zeros,
    ones_like,
    tensor,
)
from .elementwise import abs, clamp, floor, isnan, round
from .functional import _batched, _listed, pad
from .indexing import _picked, gather, index_select, masked_fill, where
from .matrices import matmul
from .reductions import any, argmax, sum
from .shapes import (
    _broadcast,
    cat,
    flatten,
    flip,
    meshgrid,
    movedim,
    narrow,
    permute,
    reshape,
    shape,
    size,
    squeeze,
    stack,
    transpose,
    unbind,
    unsqueeze,
)


def _whole_windows(x, spans, stride, padding, ceil_mode):
    """The margins, as ``pad`` takes them, with which every window lies inside ``x``."""
    margins = []
    for length, span, step, side in zip(x.shape[2:], spans, stride, padding, strict=True):
        more = 0
        if ceil_mode:
            if length < 0:
                raise NotImplementedError("In a static graph, ceil_mode needs a fixed image size.")
            last = -(-(length + 2 * side - span) // step) * step  # where the last window starts
            more = last + span - length - 2 * side if last < length + side else 0
        margins = [side, side + more, *margins]
    return margins


def _windows(x, dim, kernel, stride, dilation=1):
    """``x`` with the windows along ``dim``, and the elements of each in a dimension after it."""
    span = dilation * (kernel - 1) + 1
    starts = arange(0, size(x, dim) - span + 1, stride, device=device(x))
    return _picked(x, {dim: add(unsqueeze(starts, 1), arange(0, span, dilation, device=device(x)))})


def _pooled(name, x, kernel, stride):
    """Paddle's pooling, without padding."""
    if _is_empty(x):
        steps = zip(x.shape[2:], kernel, stride, strict=True)
        return _hollow(x, [*size(x)[:2], *((n - k) // step + 1 for n, k, step in steps)])
    function = getattr(paddle.nn.functional, f"{name}_pool{len(kernel)}d")
    return _widely(function, x, kernel, stride)


def _largest_in_windows(x, margins, kernel, stride, dilation):
    """The values and their positions in each image, one dimension after the other."""
    positions = reshape(arange(math.prod(size(x)[2:]), device=device(x)), size(x)[2:])
    positions = _broadcast(pad(positions, margins, value=-1), size(pad(x, margins)))
    lowest = -math.inf if _is_floating(x) else int(numpy.iinfo(_type_name(x.dtype)).min)
    x = pad(x, margins, value=lowest)
    for axis in reversed(range(len(kernel))):
        dim, steps = axis + 2, (kernel[axis], stride[axis], dilation[axis])
        x, positions = _windows(x, dim, *steps), _windows(positions, dim, *steps)
        best = argmax(x, dim + 1, True)
        missing = flip(isnan(x), dim + 1)  # of several NaNs, the last one counts
        last = sub(kernel[axis] - 1, argmax(missing, dim + 1, True))
        best = where(any(missing, dim + 1, True), last, best)
        padded = lt(gather(positions, dim + 1, best), 0)  # an element wins against the margin
        best = where(padded, argmax(ge(positions, 0), dim + 1, True), best)
        x, positions = (squeeze(gather(y, dim + 1, best), dim + 1) for y in (x, positions))
    return x, positions


def _max_pool(rank):
    def pool(x, kernel, stride, padding, dilation, ceil_mode, return_indices):
        spans = [step * (n - 1) + 1 for step, n in zip(dilation, kernel, strict=True)]
        margins = _whole_windows(x, spans, stride, padding, ceil_mode)
        if return_indices or spans != kernel or not _is_floating(x):
            found = _largest_in_windows(x, margins, kernel, stride, dilation)
            return found if return_indices else found[0]
        # Paddle's kernel passes over NaN and -inf, so a second pass looks for them.
        x = pad(x, margins, value=-math.inf) if builtins.any(margins) else x
        kinds = where(isnan(x), 2, _cast(gt(x, -math.inf), "float32"))
        y, kinds = _pooled("max", x, kernel, stride), _pooled("max", kinds, kernel, stride)
        return masked_fill(masked_fill(y, eq(kinds, 0), -math.inf), eq(kinds, 2), math.nan)

    def max_pool(
        input,
        kernel_size,
        stride=None,
        padding=0,
        dilation=1,
        ceil_mode=False,
        return_indices=False,
    ):
        steps = [_listed(v, rank) for v in (kernel_size, stride or kernel_size, padding, dilation)]
        return _batched(pool, input, rank, *steps, ceil_mode, return_indices)

    return _function(max_pool)


def _window_sums(x, kernel, stride):
    """Paddle's pooling takes no integers, and has only float32's precision in its gradient."""
    if _is_floating(x) and _type_name(x.dtype) != "float64":
        return mul(_pooled("avg", _cast(x, "float32"), kernel, stride), math.prod(kernel))
    for axis, steps in enumerate(zip(kernel, stride, strict=True)):
        x = sum(_windows(x, axis + 2, *steps), axis + 3)
    return x


def _avg_pool(rank):
    def pool(x, kernel, stride, padding, ceil_mode, count_include_pad, divisor):
        margins = _whole_windows(x, kernel, stride, padding, ceil_mode)
        sums = _window_sums(pad(x, margins) if builtins.any(margins) else x, kernel, stride)
        sides = [n * count_include_pad for n in padding[::-1] for _ in range(2)]
        if not divisor and margins != sides:
            counted = pad(new_ones(x, 1, 1, *size(x)[2:], dtype="int64"), sides, value=1)
            counted = pad(counted, [a - b for a, b in zip(margins, sides, strict=True)])
            divisor = _window_sums(counted, kernel, stride)
        divisor = divisor if is_tensor(divisor) else divisor or math.prod(kernel)
        return _cast(
            div(sums, divisor, rounding_mode=None if _is_floating(x) else "trunc"), x.dtype
        )

    def avg_pool(
        input,
        kernel_size,
        stride=None,
        padding=0,
        ceil_mode=False,
        count_include_pad=True,
        divisor_override=None,
    ):
        steps = [_listed(v, rank) for v in (kernel_size, stride or kernel_size, padding)]
        return _batched(pool, input, rank, *steps, ceil_mode, count_include_pad, divisor_override)

    return _function(avg_pool)


max_pool1d = _max_pool(1)
max_pool2d = _max_pool(2)
max_pool3d = _max_pool(3)
avg_pool1d = _avg_pool(1)
avg_pool2d = _avg_pool(2)
avg_pool3d = _avg_pool(3)


def _adaptive_average(x, sizes):
    if _is_empty(x) or 0 in sizes:
        return _hollow(x, [*size(x)[:2], *sizes])
    if _type_name(x.dtype) != "float64":  # for which Paddle's gradient is too coarse
        function = getattr(paddle.nn.functional, f"adaptive_avg_pool{len(sizes)}d")
        return _widely(function, x, sizes if sizes[1:] else sizes[0])
    for dim, count in enumerate(sizes, 2):
        length, trailing = size(x, dim), [1] * (len(x.shape) - dim - 1)
        starts = [i * length // count for i in range(count)]
        widths = [-(-(i + 1) * length // count) - start for i, start in enumerate(starts)]
        starts, steps = (
            tensor(starts, device=device(x)),
            arange(builtins.max(widths), device=device(x)),
        )
        index = clamp(add(unsqueeze(starts, 1), steps), max=length - 1)
        widths = reshape(new_tensor(starts, widths), count, *trailing)
        beyond = ge(reshape(steps, -1, *trailing), unsqueeze(widths, 1))
        x = div(sum(masked_fill(_picked(x, {dim: index}), beyond, 0), dim + 1), widths)
    return x


@_function
def adaptive_avg_pool2d(input, output_size):
    wanted = zip(_listed(output_size, 2), size(input)[-2:], strict=True)
    return _batched(_adaptive_average, input, 2, [old if n is None else n for n, old in wanted])


def adaptive_avg_pool1d(input, output_size):
    return squeeze(adaptive_avg_pool2d(unsqueeze(input, -2), [1, *_listed(output_size, 1)]), -2)


def _adaptive_max(rank):
    def pool(input, output_size, return_indices=False):
        places = reshape(
            arange(math.prod(size(input)[-rank:]), device=device(input)), size(input)[-rank:]
        )
        places = _broadcast(places, size(input))
        for dim, count in reversed(list(enumerate(_listed(output_size, rank), -rank))):
            length = size(input, dim)
            count = length if count is None else count
            spans = [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
            best = [add(argmax(narrow(input, dim, a, b - a), dim, True), a) for a, b in spans]
            input, places = (gather(x, dim, cat(best, dim)) for x in (input, places))
        return (input, places) if return_indices else input

    return _function(pool)


adaptive_max_pool1d = _adaptive_max(1)
adaptive_max_pool2d = _adaptive_max(2)


def _cubic(distance, near):
    a = -0.75
    if near:
        return add(mul(mul(sub(mul(distance, a + 2), a + 3), distance), distance), 1)
    return sub(mul(add(mul(sub(mul(distance, a), 5 * a), distance), 8 * a), distance), 4 * a)


def _resampled(x, dim, count, factor, mode, align_corners):
    """One dimension of ``interpolate``. Paddle's own places the samples otherwise."""
    length = size(x, dim)
    dtype = "float64" if _type_name(x.dtype) == "float64" and "nearest" not in mode else "float32"
    place = arange(count, dtype=dtype, device=device(x))
    if align_corners:
        ratio = div(new_full(place, [], length - 1), clamp(new_full(place, [], count - 1), min=1))
    else:
        ratio = 1 / factor if factor else div(new_full(place, [], length), count)
    if "nearest" in mode:
        source = mul(add(place, 0.5) if mode == "nearest-exact" else place, ratio)
        return index_select(x, dim, clamp(_cast(source, "int64"), max=length - 1))
    source = mul(place, ratio) if align_corners else sub(mul(add(place, 0.5), ratio), 0.5)
    source = source if mode == "bicubic" else clamp(source, min=0)
    left = floor(source)
    past = reshape(sub(source, left), -1, *[1] * (len(x.shape) - dim - 1))
    weights = {0: sub(1, past), 1: past}
    if mode == "bicubic":
        weights = {k: _cubic(abs(sub(past, k)), k in (0, 1)) for k in (-1, 0, 1, 2)}
    taps = {k: clamp(add(_cast(left, "int64"), k), 0, length - 1) for k in weights}
    return total(mul(index_select(x, dim, taps[k]), weight) for k, weight in weights.items())


@_function
def interpolate(
    input,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=None,
    recompute_scale_factor=None,
):
    rank, lengths = len(input.shape) - 2, shape(input)[2:]
    if "nearest" not in mode and not _is_floating(input):
        raise NotImplementedError(
            f"{mode} interpolation of integers has not been ported to Paddle."
        )
    factors = _listed(scale_factor, rank) if size is None else [None] * rank
    if size is None:
        size = [mul(n, factor) for n, factor in zip(lengths, factors, strict=True)]
        size = [_cast(n, "int64") if is_tensor(n) else int(n) for n in size]
    counts, x = _sizes([_listed(size, rank)]), input
    if mode == "area":
        return _adaptive_average(x, counts)
    for axis in reversed(range(rank)):
        factor = None if recompute_scale_factor else factors[axis]
        x = _resampled(x, axis + 2, counts[axis], factor, mode, align_corners)
    return _cast(x, input.dtype)


def _within(place, length, padding_mode, align_corners):
    """A coordinate, brought into the image as the padding mode says."""
    if padding_mode == "reflection":
        low, span = (0, length - 1) if align_corners else (-0.5, length)
        place = add(sub(span, abs(sub(remainder(sub(place, low), 2 * span or 1), span))), low)
    return place if padding_mode == "zeros" else clamp(place, 0, length - 1)


def _sampled(input, grid, mode, padding_mode, align_corners):
    """The modes of ``grid_sample`` that Paddle lacks, or rounds otherwise."""
    points, taps = flatten(grid, 1, -2), [(0, 1, True)]  # offset, weight, and whether it is inside
    for length, place in zip(size(input)[2:], unbind(points, -1)[::-1], strict=True):
        place = mul(add(place, 1), length - 1 if align_corners else length)
        place = mul(place if align_corners else sub(place, 1), 0.5)
        if mode == "nearest":
            near = [(round(_within(place, length, padding_mode, align_corners)), 1)]
        else:
            left = floor(_constant(place))
            near = [
                (
                    _within(add(left, k), length, padding_mode, align_corners),
                    _cubic(abs(sub(sub(place, left), k)), k in (0, 1)),
                )
                for k in (-1, 0, 1, 2)
            ]
        taps = [
            (
                add(mul(offset, length), _cast(clamp(at, 0, length - 1), "int64")),
                mul(weight, factor),
                bitwise_and(ge(at, 0) & lt(at, length), inside),
            )
            for offset, weight, inside in taps
            for at, factor in near
        ]
    images, terms = movedim(flatten(input, 2), 1, 0), []
    items = unsqueeze(arange(size(input, 0), device=device(input)), 1)
    for offset, weight, inside in taps:
        terms.append(mul(where(inside, _picked(images, {1: items, 2: offset}), 0), weight))
    return reshape(movedim(total(terms), 0, 1), *size(input)[:2], *size(grid)[1:-1])


@_function
def grid_sample(input, grid, mode="bilinear", padding_mode="zeros", align_corners=None):
    if _is_empty(input) or _is_empty(grid):
        return _hollow(input, (*size(input)[:2], *size(grid)[1:-1]))
    options = mode, padding_mode, bool(align_corners)
    if mode != "bilinear":
        return _sampled(input, grid, *options)
    return _widely(paddle.nn.functional.grid_sample, input, _wide(grid), *options)


@_function
def affine_grid(theta, size, align_corners=None):
    axes = []
    for count in list(size)[2:]:
        edge = 0 if count == 1 else 1 if align_corners else (count - 1) / count
        axes.append(linspace(-edge, edge, count, dtype=theta.dtype, device=device(theta)))
    grids = meshgrid(*axes)
    points = reshape(stack([*grids[::-1], ones_like(grids[0])], -1), -1, len(axes) + 1)
    return reshape(matmul(points, transpose(theta, 1, 2)), size[0], *size[2:], len(axes))


@_function
def unfold(input, kernel_size, dilation=1, padding=0, stride=1):
    steps = [_listed(value, 2) for value in (kernel_size, stride, padding, dilation)]

    def columns(x):
        if x.shape[0] == 0:
            return narrow(columns(new_zeros(x, 1, *size(x)[1:])), 0, 0, 0)
        wide = x if _is_floating(x) else _cast(x, "float64")
        return _cast(_widely(paddle.nn.functional.unfold, wide, *steps), x.dtype)

    return _batched(columns, input, 2)


@_function
def pixel_shuffle(input, upscale_factor):
    *batch, channels, height, width = size(input)
    channels, factor = channels // upscale_factor**2, upscale_factor
    x = reshape(input, math.prod(batch) * channels, factor, factor, height, width)
    x = clone(permute(x, 0, 3, 1, 4, 2))
    return reshape(x, *batch, channels, height * factor, width * factor)
