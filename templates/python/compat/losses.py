"""Losses, and the rarer functions behind layers."""

import math

import paddle

from .arithmetic import _sloped, _wider, add, div, eq, ge, gt, le, lt, mul, mul_, sub
from .arranging import _gathered, mT, take
from .core import _cast, _constant, _function, _is_floating, _method, _tracked, _type_name, device
from .creation import arange, new_ones, new_zeros, ones_like
from .elementwise import (
    abs,
    clamp,
    exp,
    expm1,
    log,
    log1p,
    minimum,
    neg,
    rsqrt,
    sigmoid,
    sqrt,
    square,
    tanh,
)
from .functional import (
    _activation,
    _listed,
    dropout,
    layer_norm,
    logsigmoid,
    relu,
    single,
    softplus,
)
from .images import unfold
from .indexing import _along, _is_mask, gather, index_add, masked_fill, where
from .matrices import _offset_from_diagonal, matmul
from .reductions import all, log_softmax, mean, norm, softmax, sum
from .shapes import (
    broadcast_tensors,
    chunk,
    flatten,
    narrow,
    numel,
    repeat_interleave,
    reshape,
    size,
    squeeze,
    unflatten,
    unsqueeze,
    view_as,
)
from .special import xlogy


def _reduced(losses, reduction, size_average=None, reduce=None):
    if size_average is not None or reduce is not None:  # how it was once said
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"{reduction} is not a valid value for reduction.")
    return losses if reduction == "none" else (mean if reduction == "mean" else sum)(losses)


@_function
def mse_loss(input, target, size_average=None, reduce=None, reduction="mean"):
    return _reduced(square(sub(input, target)), reduction, size_average, reduce)


@_function
def l1_loss(input, target, size_average=None, reduce=None, reduction="mean"):
    return _reduced(abs(sub(input, target)), reduction, size_average, reduce)


def _huber(input, target, delta):
    gap = abs(sub(input, target))
    return where(lt(gap, delta), mul(square(gap), 0.5), mul(sub(gap, delta / 2), delta))


@_function
def huber_loss(input, target, reduction="mean", delta=1.0):
    return _reduced(_huber(input, target, delta), reduction)


@_function
def smooth_l1_loss(input, target, size_average=None, reduce=None, reduction="mean", beta=1.0):
    losses = div(_huber(input, target, beta), beta) if beta else abs(sub(input, target))
    return _reduced(losses, reduction, size_average, reduce)


@_function
def binary_cross_entropy(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean"
):
    x = _constant(input)
    log_yes, log_no = (clamp(each, min=-100) for each in (log(x), log1p(neg(x))))
    least = 9.999999960041972e-13  # 1e-12 as a float32
    slope = div(sub(x, _constant(target)), clamp(mul(x, sub(1, x)), min=least))
    losses = _sloped(neg(add(mul(target, log_yes), mul(sub(1, target), log_no))), (input, slope))
    losses = losses if weight is None else mul(losses, weight)
    return _reduced(losses, reduction, size_average, reduce)


@_function
def binary_cross_entropy_with_logits(
    input, target, weight=None, size_average=None, reduce=None, reduction="mean", pos_weight=None
):
    log_yes = logsigmoid(input)
    if pos_weight is not None:
        log_yes = mul(log_yes, add(mul(sub(pos_weight, 1), target), 1))
    losses = sub(mul(sub(1, target), input), log_yes)
    losses = losses if weight is None else mul(losses, weight)
    return _reduced(losses, reduction, size_average, reduce)


def _by_class(logs, weight):
    return logs if weight is None else mul(logs, _along(weight, int(len(logs.shape) > 1), logs))


def _class_loss(logs, target, weight, ignore_index, reduction, smoothing):
    dim, skipped = int(len(logs.shape) > 1), eq(target, ignore_index)
    classes = _cast(masked_fill(target, skipped, 0), "int64")
    logs = _by_class(logs, weight)
    index = reshape(classes, (*size(logs)[:dim], 1, *size(logs)[dim + 1 :]))
    losses = neg(squeeze(gather(logs, dim, index), dim))
    if smoothing:
        losses = sub(mul(losses, 1 - smoothing), mul(mean(logs, dim), smoothing))
    losses = masked_fill(losses, view_as(skipped, losses), 0)
    if reduction != "mean":
        return _reduced(losses, reduction)
    shares = ones_like(classes) if weight is None else take(weight, classes)
    return div(sum(losses), sum(masked_fill(shares, skipped, 0)))


@_function
def nll_loss(input, target, weight=None, *, ignore_index=-100, reduction="mean"):
    return _class_loss(input, target, weight, ignore_index, reduction, 0)


@_function
def cross_entropy(
    input, target, weight=None, *, ignore_index=-100, reduction="mean", label_smoothing=0.0
):
    dim = int(len(input.shape) > 1)
    logs = log_softmax(input, dim)
    if not _is_floating(target):
        return _class_loss(logs, target, weight, ignore_index, reduction, label_smoothing)
    shares = add(mul(target, 1 - label_smoothing), label_smoothing / size(input, dim))
    return _reduced(neg(sum(mul(_by_class(logs, weight), shares), dim)), reduction)


@_function
def kl_div(input, target, size_average=None, reduce=None, reduction="mean", log_target=False):
    if log_target:
        losses = mul(exp(target), sub(target, input))
    else:
        losses = sub(xlogy(target, target), mul(target, input))
    if reduction == "batchmean" and size_average is None and reduce is None:
        return div(sum(losses), size(input, 0) if len(input.shape) else 1)
    return _reduced(losses, reduction, size_average, reduce)


@_function
def cosine_similarity(x1, x2, dim=1, eps=1e-8):
    def unit(x):
        length = norm(x, 2, dim, True)  # torch bounds its value, but not its gradient
        return div(x, add(length, relu(sub(eps, _constant(length)))))

    return sum(mul(*map(unit, broadcast_tensors(x1, x2))), dim)


@_function
def pairwise_distance(x1, x2, p=2.0, eps=1e-6, keepdim=False):
    return norm(add(sub(x1, x2), eps), p, -1, keepdim)


@_function
def soft_margin_loss(input, target, size_average=None, reduce=None, reduction="mean"):
    return _reduced(log1p(exp(neg(mul(input, target)))), reduction, size_average, reduce)


@_function
def margin_ranking_loss(
    input1, input2, target, margin=0, size_average=None, reduce=None, reduction="mean"
):
    losses = clamp(add(mul(neg(target), sub(input1, input2)), margin * 1.0), min=0)
    return _reduced(losses, reduction, size_average, reduce)


@_function
def hinge_embedding_loss(
    input, target, margin=1.0, size_average=None, reduce=None, reduction="mean"
):
    apart = masked_fill(clamp(sub(margin, input), min=0), eq(target, 1), 0)
    losses = add(apart, masked_fill(input, eq(target, -1), 0))
    return _reduced(losses, reduction, size_average, reduce)


@_function
def cosine_embedding_loss(
    input1, input2, target, margin=0, size_average=None, reduce=None, reduction="mean"
):
    a, b = (add(sum(square(x), -1), 1e-12) for x in (input1, input2))
    cosine = div(sum(mul(input1, input2), -1), sqrt(mul(a, b)))
    apart = where(eq(target, -1), clamp(sub(cosine, margin), min=0), 0)
    losses = add(where(eq(target, 1), sub(1, cosine), 0), apart)
    return _reduced(losses, reduction, size_average, reduce)


@_function
def triplet_margin_loss(
    anchor,
    positive,
    negative,
    margin=1.0,
    p=2,
    eps=1e-6,
    swap=False,
    size_average=None,
    reduce=None,
    reduction="mean",
):
    far = pairwise_distance(anchor, negative, p, eps)
    far = minimum(far, pairwise_distance(positive, negative, p, eps)) if swap else far
    losses = clamp(sub(add(pairwise_distance(anchor, positive, p, eps), margin), far), min=0)
    return _reduced(losses, reduction, size_average, reduce)


@_function
def embedding(input, weight, padding_idx=None):
    found = _gathered(weight, 0, input)
    if padding_idx is None or not _tracked(weight):
        return found
    return where(unsqueeze(eq(input, padding_idx % size(weight, 0)), -1), _constant(found), found)


@_function
def rms_norm(input, normalized_shape, weight=None, eps=None):
    x = _cast(input, _wider(_type_name(input.dtype), "float32"))
    eps = paddle.finfo(x.dtype).eps if eps is None else eps
    axes = list(range(-len(single(normalized_shape)), 0))
    y = mul(x, rsqrt(add(mean(square(x), axes, True), eps)))
    return _cast(y if weight is None else mul(y, weight), input.dtype)


@_function
def group_norm(input, num_groups, weight=None, bias=None, eps=1e-5):
    """Paddle's own loses the variance of values that lie far from zero."""
    groups = unflatten(input, 1, (num_groups, size(input, 1) // num_groups))
    y = view_as(layer_norm(groups, size(groups)[2:], eps=eps), input)
    channel = [size(input, 1)] + [1] * (len(input.shape) - 2)
    y = y if weight is None else mul(y, reshape(weight, channel))
    return y if bias is None else add(y, reshape(bias, channel))


@_function
def instance_norm(input, *, weight=None, bias=None, eps=1e-5):
    return group_norm(input, size(input, 1), weight, bias, eps)


@_function
def fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1):
    """Sums each element into the place that ``unfold`` would take it from."""
    sizes, field = _listed(output_size, 2), math.prod(_listed(kernel_size, 2))
    places = reshape(arange(1, math.prod(sizes) + 1, device=device(input)), 1, *sizes)
    places = flatten(unfold(places, kernel_size, dilation, padding, stride))  # 0 in the padding
    batch = (*size(input)[:-2], size(input, -2) // field)
    total = new_zeros(input, *batch, math.prod(sizes) + 1)
    total = index_add(total, -1, places, reshape(input, *batch, numel(places)))
    return reshape(narrow(total, -1, 1, math.prod(sizes)), *batch, *sizes)


def dropout_channels(input, p=0.5, training=True, inplace=False):
    if not training or p == 0:
        return input
    kept = dropout(new_ones(input, size(input)[:2] + (1,) * (len(input.shape) - 2)), p)
    return mul_(input, kept) if inplace else mul(input, kept)


@_function
def scaled_dot_product_attention(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    if enable_gqa:
        key, value = (
            repeat_interleave(x, size(query, -3) // size(x, -3), -3) for x in (key, value)
        )
    scores = mul(matmul(query, mT(key)), size(query, -1) ** -0.5 if scale is None else scale)
    if is_causal:
        scores = masked_fill(scores, gt(_offset_from_diagonal(scores), 0), -math.inf)
    if attn_mask is not None:
        scores = (
            where(attn_mask, scores, -math.inf) if _is_mask(attn_mask) else add(scores, attn_mask)
        )
    hidden = all(eq(scores, -math.inf), -1, True)  # such a row attends to nothing
    shares = masked_fill(softmax(masked_fill(scores, hidden, 0), -1), hidden, 0)
    return matmul(dropout(shares, dropout_p), value)


@_activation
def hardtanh(input, min_val=-1.0, max_val=1.0):
    return masked_fill(masked_fill(input, le(input, min_val), min_val), ge(input, max_val), max_val)


@_activation
def relu6(input):
    return hardtanh(input, 0, 6)


@_activation
def hardsigmoid(input):
    return div(add(hardtanh(input, -3, 3), 3), 6)


@_activation
def hardswish(input):
    return mul(input, hardsigmoid(input))


@_activation
def mish(input):
    return mul(input, masked_fill(tanh(softplus(input)), eq(input, -math.inf), 0))


@_activation
def celu(input, alpha=1.0):
    positive = gt(input, 0)
    return where(positive, input, mul(expm1(div(masked_fill(input, positive, 0), alpha)), alpha))


@_activation
def threshold(input, threshold, value):
    return masked_fill(input, le(input, threshold), value)


def softsign(input):
    return div(input, add(abs(input), 1))


@_function
def glu(input, dim=-1):
    values, gates = chunk(input, 2, dim)
    return mul(values, sigmoid(gates))


@_method
def prelu(input, weight):
    slope = reshape(weight, [numel(weight)] * (len(input.shape) > 1) + [1] * (len(input.shape) - 2))
    return where(gt(input, 0), input, mul(input, slope))
