"""The rarer layers and initializers, and torch's utilities for parameters and sequences."""

import builtins
import collections
import functools
import math

from .algebra import qr
from .arithmetic import add, div, lt, mul, mul_
from .core import _is_empty, data, device, is_tensor
from .creation import (
    _filled,
    arange,
    as_tensor,
    copy_,
    cpu,
    eye,
    new_full,
    ones,
    randn,
    to,
    uniform_,
    zeros,
)
from .elementwise import clamp, equal, isfinite, sign
from .functional import _batched, _padded, _repeated, logsigmoid, pad, selu, single, softplus
from .images import (
    adaptive_avg_pool1d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    pixel_shuffle,
    unfold,
)
from .indexing import index_put, index_select, indexed, nonzero
from .layers import PARAMETER_TYPE, Module, Parameter, _fans, _layer, init_constant_, init_normal_
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    celu,
    cosine_embedding_loss,
    cosine_similarity,
    cross_entropy,
    dropout_channels,
    embedding,
    fold,
    glu,
    hardsigmoid,
    hardswish,
    hardtanh,
    hinge_embedding_loss,
    huber_loss,
    instance_norm,
    kl_div,
    l1_loss,
    margin_ranking_loss,
    mish,
    mse_loss,
    nll_loss,
    pairwise_distance,
    prelu,
    relu6,
    rms_norm,
    smooth_l1_loss,
    soft_margin_loss,
    softsign,
    triplet_margin_loss,
)
from .matrices import diag
from .ordering import argsort
from .reductions import log_softmax, max, norm, sum
from .shapes import (
    cat,
    flatten,
    narrow,
    numel,
    select,
    size,
    split,
    stack,
    t,
    transpose,
    unsqueeze,
    view_as,
)
from .special import erfinv


class Embedding(Module):
    def __init__(self, num_embeddings, embedding_dim, padding_idx=None, *, device=None, dtype=None):
        super().__init__()
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = padding_idx if padding_idx is None else padding_idx % num_embeddings
        self.weight = Parameter(zeros(num_embeddings, embedding_dim, dtype=dtype))
        self.reset_parameters()

    def reset_parameters(self):
        init_normal_(self.weight)
        if self.padding_idx is not None:
            init_constant_(select(self.weight.detach(), 0, self.padding_idx), 0)

    def forward(self, input):
        return embedding(input, self.weight, self.padding_idx)


class RMSNorm(Module):
    def __init__(
        self, normalized_shape, eps=None, elementwise_affine=True, device=None, dtype=None
    ):
        super().__init__()
        self.normalized_shape, self.eps = single(normalized_shape), eps
        scale = ones(self.normalized_shape, dtype=dtype)
        self.weight = Parameter(scale) if elementwise_affine else None

    def forward(self, input):
        return rms_norm(input, self.normalized_shape, self.weight, self.eps)


class _InstanceNorm(Module):
    def __init__(self, num_features, eps=1e-5, *, affine=False, device=None, dtype=None):
        super().__init__()
        self.num_features, self.eps, self.affine = num_features, eps, affine
        self.weight = Parameter(ones(num_features, dtype=dtype)) if affine else None
        self.bias = Parameter(zeros(num_features, dtype=dtype)) if affine else None

    def forward(self, input):
        options = {"weight": self.weight, "bias": self.bias, "eps": self.eps}
        return _batched(functools.partial(instance_norm, **options), input, self.rank)


class InstanceNorm1d(_InstanceNorm):
    rank = 1


class InstanceNorm2d(_InstanceNorm):
    rank = 2


class InstanceNorm3d(_InstanceNorm):
    rank = 3


class Dropout2d(Module):
    def __init__(self, p=0.5, inplace=False):
        super().__init__()
        self.p, self.inplace = p, inplace

    def forward(self, input):
        return dropout_channels(input, self.p, self.training, self.inplace)


class PReLU(Module):
    def __init__(self, num_parameters=1, init=0.25, device=None, dtype=None):
        super().__init__()
        self.weight = Parameter(_filled([num_parameters], init, dtype, None))

    def forward(self, input):
        return prelu(input, self.weight)


class ParameterDict(Module):
    def __init__(self, parameters=None):
        super().__init__()
        self.update(parameters or {})

    def update(self, parameters):
        ordered = not isinstance(parameters, dict) or isinstance(
            parameters, collections.OrderedDict
        )
        given = dict(parameters)
        for key in given if ordered else sorted(given):
            self[key] = given[key]

    def __setitem__(self, key, value):
        self.add_parameter(key, value if isinstance(value, PARAMETER_TYPE) else Parameter(value))

    def __getitem__(self, key):
        return self._parameters[key]

    def __iter__(self):
        return iter(self._parameters)

    def __len__(self):
        return len(self._parameters)

    def keys(self):
        return self._parameters.keys()

    def values(self):
        return self._parameters.values()

    def items(self):
        return self._parameters.items()


def _padding(rank, mode):
    def padded(input, padding, value=None):
        return pad(input, _repeated(2 * rank)(padding), mode, value)

    return _layer(padded)


ConstantPad1d = _padding(1, "constant")
ConstantPad2d = _padding(2, "constant")
ReflectionPad1d = _padding(1, "reflect")
ReflectionPad2d = _padding(2, "reflect")
ReplicationPad1d = _padding(1, "replicate")
ReplicationPad2d = _padding(2, "replicate")
Flatten = _layer(lambda input, start_dim=1, end_dim=-1: flatten(input, start_dim, end_dim))
Softplus = _layer(softplus)
Softsign = _layer(softsign)
LogSoftmax = _layer(log_softmax)
LogSigmoid = _layer(logsigmoid)
SELU = _layer(selu)
CELU = _layer(celu)
GLU = _layer(glu)
Mish = _layer(mish)
ReLU6 = _layer(relu6)
Hardtanh = _layer(hardtanh)
Hardsigmoid = _layer(hardsigmoid)
Hardswish = _layer(hardswish)
PixelShuffle = _layer(pixel_shuffle)
Unfold = _layer(unfold)
Fold = _layer(fold)
AdaptiveAvgPool1d = _layer(adaptive_avg_pool1d)
AdaptiveMaxPool1d = _layer(adaptive_max_pool1d)
AdaptiveMaxPool2d = _layer(adaptive_max_pool2d)
MSELoss = _layer(mse_loss)
L1Loss = _layer(l1_loss)
SmoothL1Loss = _layer(smooth_l1_loss)
HuberLoss = _layer(huber_loss)
BCELoss = _layer(binary_cross_entropy)
BCEWithLogitsLoss = _layer(binary_cross_entropy_with_logits)
NLLLoss = _layer(nll_loss)
CrossEntropyLoss = _layer(cross_entropy)
KLDivLoss = _layer(kl_div)
SoftMarginLoss = _layer(soft_margin_loss)
MarginRankingLoss = _layer(margin_ranking_loss)
HingeEmbeddingLoss = _layer(hinge_embedding_loss)
CosineEmbeddingLoss = _layer(cosine_embedding_loss)
TripletMarginLoss = _layer(triplet_margin_loss)
PairwiseDistance = _layer(pairwise_distance)
CosineSimilarity = _layer(cosine_similarity)


def fan_in_and_out(tensor):
    return tuple(_fans(tensor).values())


def correct_fan(tensor, mode):
    return _fans(tensor)[mode.lower()]


def _initialized(tensor, values):
    copy_(tensor.detach(), view_as(values, tensor))
    return tensor


def eye_(tensor):
    return _initialized(tensor, eye(*size(tensor)))


def trunc_normal_(tensor, mean=0.0, std=1.0, a=-2.0, b=2.0):
    ends = (math.erf((end - mean) / std / math.sqrt(2)) for end in (a, b))
    draws = erfinv(uniform_(zeros(size(tensor), dtype="float64"), *ends))
    return _initialized(tensor, clamp(add(mul(draws, std * math.sqrt(2)), mean), a, b))


def orthogonal_(tensor, gain=1):
    if _is_empty(tensor):
        return tensor
    rows, columns = size(flatten(tensor, 1))
    q, r = qr(randn(sorted((rows, columns), reverse=True)))
    q = mul(mul(q, sign(diag(r))), gain)
    return _initialized(tensor, t(q) if rows < columns else q)


def clip_grad_norm_(parameters, max_norm, norm_type=2.0, error_if_nonfinite=False, foreach=None):
    given = [parameters] if is_tensor(parameters) else parameters
    grads = [data(p.grad) for p in given if p.grad is not None]
    if not grads:
        return zeros(())
    length = norm(stack([norm(g, float(norm_type)) for g in grads]), float(norm_type))
    if error_if_nonfinite and not isfinite(length):
        raise RuntimeError("The norm of the gradients is not finite, so it cannot be clipped.")
    for g in grads:
        mul_(g, clamp(div(max_norm, add(length, 1e-6)), max=1.0))
    return length


def flatten_dense_tensors(tensors):
    return cat(list(map(flatten, tensors)))


def unflatten_dense_tensors(flat, tensors):
    return tuple(map(view_as, split(flat, list(map(numel, tensors))), tensors))


def checkpoint(function, *args, use_reentrant=None, preserve_rng_state=True, **kwargs):
    return function(*args, **kwargs)


PackedSequence = collections.namedtuple(
    "PackedSequence", "data batch_sizes sorted_indices unsorted_indices", defaults=[None] * 2
)


def pack_padded_sequence(input, lengths, batch_first=False, enforce_sorted=True):
    x, lengths = (
        transpose(input, 0, 1) if batch_first else input,
        as_tensor(lengths, "int64", "cpu"),
    )
    order = argsort(lengths, 0, True)
    if enforce_sorted and not equal(index_select(lengths, 0, order), lengths):
        raise RuntimeError(
            "The lengths must be in decreasing order, unless enforce_sorted is False."
        )
    present = lt(unsqueeze(arange(int(max(lengths))), 1), index_select(lengths, 0, order))
    order = to(order, device(x))
    x = narrow(index_select(x, 1, order), 0, 0, size(present, 0))
    orders = () if enforce_sorted else (order, argsort(order))
    return PackedSequence(indexed(x)[to(present, device(x))], sum(present, 1), *orders)


def pad_packed_sequence(sequence, batch_first=False, padding_value=0.0, total_length=None):
    values, counts, _, order = sequence
    present = lt(arange(int(max(counts))), unsqueeze(counts, 1))
    sizes = (total_length or size(present, 0), size(present, 1), *size(values)[1:])
    places = nonzero(to(present, device(values)), as_tuple=True)
    x, lengths = index_put(new_full(values, sizes, padding_value), places, values), sum(present, 0)
    if order is not None:
        x, lengths = index_select(x, 1, order), index_select(lengths, 0, cpu(order))
    return transpose(x, 0, 1) if batch_first else x, lengths


def pad_sequence(sequences, batch_first=False, padding_value=0.0):
    longest = builtins.max(size(x, 0) for x in sequences)
    padded = [_padded(x, 0, 0, longest - size(x, 0), "constant", padding_value) for x in sequences]
    return stack(padded, int(not batch_first))
