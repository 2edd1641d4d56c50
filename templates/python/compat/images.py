"""Pooling and resampling."""

import builtins
import math

import paddle

from .arithmetic import add, div, eq, ge, gt, lt, mul, sub, total
from .core import (
    _cast,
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
from .creation import arange, clone, linspace, new_full, new_ones, new_zeros, ones_like
from .elementwise import abs, clamp, floor, isnan, round
from .functional import _batched, _listed, pad
from .indexing import _picked, gather, index_select, masked_fill, where
from .matrices import matmul
from .reductions import argmax
from .shapes import (
    _broadcast,
    meshgrid,
    narrow,
    permute,
    reshape,
    shape,
    size,
    squeeze,
    stack,
    transpose,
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
    dtype, x = x.dtype, pad(x if _is_floating(x) else _cast(x, "float64"), margins, value=-math.inf)
    for axis in reversed(range(len(kernel))):
        dim, span = axis + 2, dilation[axis] * (kernel[axis] - 1) + 1
        starts = arange(0, size(x, dim) - span + 1, stride[axis], device=device(x))
        index = add(unsqueeze(starts, 1), arange(0, span, dilation[axis], device=device(x)))
        x, positions = (_picked(y, {dim: index}) for y in (x, positions))
        best = argmax(x, dim + 1, True)
        padded = lt(gather(positions, dim + 1, best), 0)  # an element wins against the margin
        best = where(padded, argmax(ge(positions, 0), dim + 1, True), best)
        x, positions = (squeeze(gather(y, dim + 1, best), dim + 1) for y in (x, positions))
    return _cast(x, dtype), positions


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


def _avg_pool(rank):
    def pool(x, kernel, stride, padding, ceil_mode, count_include_pad, divisor):
        margins = _whole_windows(x, kernel, stride, padding, ceil_mode)
        wide = x if _is_floating(x) else _cast(x, "float64")
        y = _pooled("avg", pad(wide, margins) if builtins.any(margins) else wide, kernel, stride)
        if not divisor and wide is x and not builtins.any(margins):
            return y
        if not divisor:
            sides = [n * count_include_pad for n in padding[::-1] for _ in range(2)]
            counted = pad(new_ones(wide, 1, 1, *size(x)[2:]), sides)
            counted = pad(counted, [a - b for a, b in zip(margins, sides, strict=True)])
            divisor = round(mul(_pooled("avg", counted, kernel, stride), math.prod(kernel)))
        y = mul(y, math.prod(kernel))
        return _cast(div(y if wide is x else round(y), divisor), x.dtype)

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
    return _widely(
        getattr(paddle.nn.functional, f"adaptive_avg_pool{len(sizes)}d"),
        x,
        sizes if sizes[1:] else sizes[0],
    )


@_function
def adaptive_avg_pool2d(input, output_size):
    wanted = zip(_listed(output_size, 2), size(input)[-2:], strict=True)
    return _batched(_adaptive_average, input, 2, [old if n is None else n for n, old in wanted])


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


@_function
def grid_sample(input, grid, mode="bilinear", padding_mode="zeros", align_corners=None):
    if mode == "bicubic":
        raise NotImplementedError("Paddle has no bicubic grid_sample.")
    if _is_empty(input) or _is_empty(grid):
        return _hollow(input, (*size(input)[:2], *size(grid)[1:-1]))
    options = mode, padding_mode, bool(align_corners)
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
