"""Layers and their functions. Parameters keep torch's names, layouts and initial distributions."""

import builtins
import collections
import math

import paddle

from .arithmetic import clamp, div, lerp, remainder
from .core import _place, _write, device
from .creation import arange, fill_, new_full, normal_, ones, uniform_, zeros
from .indexing import index_select
from .reductions import mean, norm, softmax, var
from .shapes import cat, contiguous, narrow, size


def _repeated(count):
    return lambda x: tuple(x) if isinstance(x, collections.abc.Iterable) else (x,) * count


single = _repeated(1)
pair = _repeated(2)
triple = _repeated(3)


def Parameter(data, requires_grad=True):
    values = paddle.nn.initializer.Constant(0)
    parameter = paddle.create_parameter(list(data.shape), data.dtype, default_initializer=values)
    parameter.set_value(contiguous(data.detach()).numpy())
    parameter.trainable = requires_grad
    return parameter


class Module(paddle.nn.Layer):
    """A Layer with the methods of torch's Module that Paddle lacks or spells otherwise."""

    def register_parameter(self, name, param):
        self.add_parameter(name, param)

    def register_buffer(self, name, tensor, persistent=True, persistable=True):
        super().register_buffer(name, tensor, persistent and persistable)

    def add_module(self, name, module):
        self.add_sublayer(name, module)

    def modules(self):
        return self.sublayers(include_self=True)

    def named_modules(self):
        return self.named_sublayers(include_self=True)

    def cuda(self, device=None):
        return self.to(device=_place("cuda" if device is None else device))

    def cpu(self):
        return self.to(device=paddle.CPUPlace())

    def train(self, mode=True):
        super().train() if mode else super().eval()
        return self

    def eval(self):
        return self.train(False)


class Sequential(Module, paddle.nn.Sequential):
    def __init__(self, *layers):
        named = len(layers) == 1 and isinstance(layers[0], dict)
        super().__init__(*(layers[0].items() if named else layers))


def _fans(x):
    field = math.prod(x.shape[2:])
    return {"fan_in": x.shape[1] * field, "fan_out": x.shape[0] * field}


def calculate_gain(nonlinearity, param=None):
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": 2**0.5, "selu": 0.75, "leaky_relu": (2 / (1 + slope**2)) ** 0.5}
    return gains.get(nonlinearity, 1)


def init_constant_(tensor, val):
    fill_(tensor.detach(), val)
    return tensor


def init_uniform_(tensor, a=0.0, b=1.0):
    uniform_(tensor.detach(), a, b)
    return tensor


def init_normal_(tensor, mean=0.0, std=1.0):
    normal_(tensor.detach(), mean, std)
    return tensor


def xavier_uniform_(tensor, gain=1.0):
    bound = gain * math.sqrt(6 / math.fsum(_fans(tensor).values()))
    return init_uniform_(tensor, -bound, bound)


def xavier_normal_(tensor, gain=1.0):
    return init_normal_(tensor, 0, gain * math.sqrt(2 / math.fsum(_fans(tensor).values())))


def kaiming_uniform_(tensor, a=0, mode="fan_in", nonlinearity="leaky_relu"):
    bound = calculate_gain(nonlinearity, a) * math.sqrt(3 / _fans(tensor)[mode])
    return init_uniform_(tensor, -bound, bound)


def kaiming_normal_(tensor, a=0, mode="fan_in", nonlinearity="leaky_relu"):
    return init_normal_(tensor, 0, calculate_gain(nonlinearity, a) / _fans(tensor)[mode] ** 0.5)


class _Weighted(Module):
    def _create(self, sizes, outputs, bias):
        bound = 1 / math.sqrt(math.prod(sizes[1:]))
        self.weight = Parameter(uniform_(zeros(sizes), -bound, bound))
        self.bias = Parameter(uniform_(zeros(outputs), -bound, bound)) if bias else None


def linear(input, weight, bias=None):
    product = paddle.matmul(input, weight, transpose_y=True)
    return product if bias is None else product + bias


class Linear(_Weighted):
    """The weight is ``[out_features, in_features]``, the transpose of ``paddle.nn.Linear``'s."""

    def __init__(self, in_features, out_features, bias=True):
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self._create([out_features, in_features], out_features, bias)

    def forward(self, input):
        return linear(input, self.weight, self.bias)


def _listed(value, rank):
    if isinstance(value, str):
        return value
    values = list(_repeated(rank)(value))
    return values * rank if len(values) == 1 else values


def conv(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    rank = len(weight.shape) - 2
    steps = [_listed(value, rank) for value in (stride, padding, dilation)]
    return getattr(paddle.nn.functional, f"conv{rank}d")(input, weight, bias, *steps, groups)


def conv_transpose(
    input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    rank = len(weight.shape) - 2
    steps = [_listed(value, rank) for value in (stride, padding, output_padding)]
    function = getattr(paddle.nn.functional, f"conv{rank}d_transpose")
    return function(input, weight, bias, *steps, groups=groups, dilation=_listed(dilation, rank))


class _Conv(_Weighted):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        padding=0,
        dilation=1,
        groups=1,
        bias=True,
        padding_mode="zeros",
    ):
        super().__init__()
        sized = _repeated(self.rank)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = map(sized, (kernel_size, stride, dilation))
        self.padding = padding if isinstance(padding, str) else sized(padding)
        self.padding_mode = padding_mode
        self._create([out_channels, in_channels // groups, *self.kernel_size], out_channels, bias)

    def forward(self, input):
        padding = self.padding
        if self.padding_mode != "zeros":
            sides = [side for n in padding[::-1] for side in (n, n)]
            input, padding = pad(input, sides, self.padding_mode), 0
        return conv(input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups)


class Conv1d(_Conv):
    rank = 1


class Conv2d(_Conv):
    rank = 2


class Conv3d(_Conv):
    rank = 3


class ConvTranspose2d(_Weighted):
    def __init__(
        self,
        in_channels,
        out_channels,
        kernel_size,
        stride=1,
        padding=0,
        output_padding=0,
        groups=1,
        bias=True,
        dilation=1,
    ):
        super().__init__()
        self.options = (stride, padding, output_padding, groups, dilation)
        self._create([in_channels, out_channels // groups, *pair(kernel_size)], out_channels, bias)

    def forward(self, input):
        return conv_transpose(input, self.weight, self.bias, *self.options)


class BatchNorm(Module):
    """For any number of spatial dimensions. The running variance is unbiased, unlike Paddle's."""

    def __init__(self, num_features, eps=1e-5, momentum=0.1, affine=True, track_running_stats=True):
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.track_running_stats = track_running_stats
        self.weight = Parameter(ones(num_features)) if affine else None
        self.bias = Parameter(zeros(num_features)) if affine else None
        if track_running_stats:
            self.register_buffer("running_mean", paddle.zeros([num_features]))
            self.register_buffer("running_var", paddle.ones([num_features]))
            self.register_buffer("num_batches_tracked", paddle.zeros([], "int64"))

    def forward(self, input):
        tracks, share = self.track_running_stats, self.momentum
        if self.training and tracks:
            paddle.assign(self.num_batches_tracked + 1, self.num_batches_tracked)
            share = div(1, self.num_batches_tracked) if share is None else share
        running = (self.running_mean, self.running_var) if tracks else (None, None)
        training = self.training or not tracks
        return batch_norm(input, *running, self.weight, self.bias, training, share, self.eps)


def batch_norm(
    input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5
):
    axes = [0, *range(2, len(input.shape))]
    center, spread = running_mean, running_var
    if training:
        center, spread = mean(input, axes), var(input, axes, False)
        if running_mean is not None:
            paddle.assign(lerp(running_mean, center.detach(), momentum), running_mean)
            paddle.assign(lerp(running_var, var(input.detach(), axes), momentum), running_var)
    channel = [-1] + [1] * (len(axes) - 1)
    y = (input - center.reshape(channel)) * paddle.rsqrt(spread + eps).reshape(channel)
    y = y if weight is None else y * weight.reshape(channel)
    return y if bias is None else y + bias.reshape(channel)


class LayerNorm(paddle.nn.LayerNorm):
    def __init__(self, normalized_shape, eps=1e-5, elementwise_affine=True, bias=True):
        scale = None if elementwise_affine else False
        shift = scale if bias else False
        super().__init__(normalized_shape, eps, weight_attr=scale, bias_attr=shift)


def layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5):
    return paddle.nn.functional.layer_norm(input, list(single(normalized_shape)), weight, bias, eps)


class GroupNorm(paddle.nn.GroupNorm):
    def __init__(self, num_groups, num_channels, eps=1e-5, affine=True):
        used = None if affine else False
        super().__init__(num_groups, num_channels, eps, weight_attr=used, bias_attr=used)


def _activation(function):
    def activate(input, *args, inplace=False, **kwargs):
        if args and isinstance(args[-1], bool):
            *args, inplace = args
        result = function(input.clone() if inplace else input, *args, **kwargs)
        return _write(input, result) if inplace else result

    return activate


relu = _activation(paddle.nn.functional.relu)
leaky_relu = _activation(paddle.nn.functional.leaky_relu)
elu = _activation(paddle.nn.functional.elu)
selu = _activation(paddle.nn.functional.selu)
silu = _activation(paddle.nn.functional.silu)


def gelu(input, approximate="none"):
    return paddle.nn.functional.gelu(input, approximate == "tanh")


def dropout(input, p=0.5, training=True, inplace=False):
    result = paddle.nn.functional.dropout(input, p, training=training)
    return _write(input, result) if inplace else result


class Dropout(paddle.nn.Dropout):
    def __init__(self, p=0.5, inplace=False):
        super().__init__(p)


def _layer(function):
    """The class of a layer without parameters, which calls ``function`` with its options."""

    class Layer(Module):
        def __init__(self, *args, **kwargs):
            super().__init__()
            self._call = lambda input: function(input, *args, **kwargs)

        def forward(self, input):
            return self._call(input)

    return Layer


def normalize(input, p=2.0, dim=1, eps=1e-12):
    return input / clamp(norm(input, p, dim, True), min=eps)


def pad(input, pad, mode="constant", value=None):
    """The sizes run from the last dimension to the first, and negative ones crop."""
    for position in range(len(pad) // 2):
        dim, before, after = -1 - position, pad[2 * position], pad[2 * position + 1]
        length = size(input, dim)
        if mode != "constant":
            index = arange(-before, length + after, device=device(input))
            index = {
                "replicate": clamp(index, 0, length - 1),
                "circular": remainder(index + length, length),
                "reflect": length - 1 - abs(length - 1 - abs(index)),
            }[mode]
            input = index_select(input, dim, index)
            continue
        margins = []
        for width in (before, after):
            sizes = list(size(input))
            sizes[dim] = builtins.max(width, 0)
            margins.append(new_full(input, sizes, value or 0))
        if before < 0 or after < 0:
            start = builtins.max(-before, 0)
            input = narrow(input, dim, start, length - start + builtins.min(after, 0))
        input = cat([margins[0], input, margins[1]], dim)
    return input


def max_pool(input, kernel_size, stride=None, padding=0, *, ceil_mode=False):
    rank = len(input.shape) - 2
    steps = [_listed(value, rank) for value in (kernel_size, stride or kernel_size, padding)]
    return getattr(paddle.nn.functional, f"max_pool{rank}d")(input, *steps, ceil_mode=ceil_mode)


def avg_pool(input, kernel_size, stride=None, padding=0, *, count_include_pad=True):
    rank = len(input.shape) - 2
    steps = [_listed(value, rank) for value in (kernel_size, stride or kernel_size, padding)]
    function = getattr(paddle.nn.functional, f"avg_pool{rank}d")
    return function(input, *steps, exclusive=not count_include_pad)


def interpolate(input, size=None, scale_factor=None, mode="nearest", align_corners=None):
    rank = len(input.shape) - 2
    size, scale = [v if v is None else _listed(v, rank) for v in (size, scale_factor)]
    layout = {1: "NCW", 2: "NCHW", 3: "NCDHW"}[rank]
    return paddle.nn.functional.interpolate(
        input, size, scale, mode, bool(align_corners), 0, layout
    )


def grid_sample(input, grid, mode="bilinear", padding_mode="zeros", align_corners=None):
    return paddle.nn.functional.grid_sample(input, grid, mode, padding_mode, bool(align_corners))


def affine_grid(theta, size, align_corners=None):
    return paddle.nn.functional.affine_grid(theta, list(size), bool(align_corners))


def unfold(input, kernel_size, dilation=1, padding=0, stride=1):
    steps = [_listed(value, 2) for value in (kernel_size, stride, padding, dilation)]
    return paddle.nn.functional.unfold(input, *steps)


ReLU = _layer(relu)
LeakyReLU = _layer(leaky_relu)
ELU = _layer(elu)
SiLU = _layer(silu)
GELU = _layer(gelu)
Softmax = _layer(softmax)
MaxPool = _layer(max_pool)
AvgPool = _layer(avg_pool)
Upsample = _layer(interpolate)
