"""Layers. Parameters keep torch's names, layouts and initial distributions."""

import collections
import math

import paddle

from .arithmetic import div
from .core import Device, _is_empty, _is_floating, device
from .creation import fill_, normal_, ones, to, uniform_, zeros
from .elementwise import sigmoid, tanh
from .functional import (
    _repeated,
    batch_norm,
    conv,
    conv_transpose,
    elu,
    gelu,
    layer_norm,
    leaky_relu,
    linear,
    pad,
    relu,
    silu,
    single,
)
from .images import (
    adaptive_avg_pool2d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    interpolate,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from .losses import group_norm
from .reductions import softmax
from .shapes import contiguous, reshape

PARAMETER_TYPE = paddle.base.framework.EagerParamBase


def Parameter(data=None, requires_grad=True):
    data = zeros(0) if data is None else data
    values = paddle.nn.initializer.Constant(0)
    parameter = paddle.create_parameter(list(data.shape), data.dtype, default_initializer=values)
    if not _is_empty(data):
        parameter.set_value(contiguous(data.detach()).numpy())
    parameter.trainable = requires_grad
    return parameter


_Keys = collections.namedtuple("_Keys", "missing_keys unexpected_keys")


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

    def to(self, *args, blocking=None, **kwargs):
        """Integer buffers keep their type."""
        for x in (*self.parameters(), *self.buffers()):
            new = to(x.detach(), *args, **kwargs)
            new = new if _is_floating(x) else to(x.detach(), device(new))
            if not _is_empty(x):
                x.get_tensor()._share_data_with(new.get_tensor())
        return self

    def cuda(self, device=None):
        return self.to(Device("cuda" if device is None else device))

    def cpu(self):
        return self.to("cpu")

    def half(self):
        return self.to(dtype="float16")

    def float(self):
        return self.to(dtype="float32")

    def double(self):
        return self.to(dtype="float64")

    def bfloat16(self):
        return self.to(dtype="bfloat16")

    def requires_grad_(self, requires_grad=True):
        for parameter in self.parameters():
            parameter.trainable = requires_grad
        return self

    def zero_grad(self, set_to_none=True):
        for parameter in self.parameters():
            parameter.clear_gradient(not set_to_none)

    def register_forward_hook(self, hook):
        return self.register_forward_post_hook(hook)

    def load_state_dict(self, state_dict, strict=True):
        own = self.state_dict()
        missing = [name for name in own if name not in state_dict]
        unexpected = [name for name in state_dict if name not in own]
        if strict and (missing or unexpected):
            raise RuntimeError(f"The state lacks {missing}, and has unexpected {unexpected}.")
        for name in own.keys() & state_dict.keys():
            own[name].set_value(to(state_dict[name], own[name]))
        return _Keys(missing, unexpected)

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
    def _create(self, sizes, outputs, bias, dtype):
        self.weight = Parameter(zeros(sizes, dtype=dtype))
        self.bias = Parameter(zeros(outputs, dtype=dtype)) if bias else None
        self.reset_parameters()

    def reset_parameters(self):
        bound = 1 / math.sqrt(_fans(self.weight)["fan_in"] or 1)
        for parameter in (self.weight, self.bias):
            if parameter is not None:
                init_uniform_(parameter, -bound, bound)


class Linear(_Weighted):
    """The weight is ``[out_features, in_features]``, the transpose of ``paddle.nn.Linear``'s."""

    def __init__(self, in_features, out_features, bias=True, device=None, dtype=None):
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self._create([out_features, in_features], out_features, bias, dtype)

    def forward(self, input):
        return linear(input, self.weight, self.bias)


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
        device=None,
        dtype=None,
    ):
        super().__init__()
        sized = _repeated(self.rank)
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = map(sized, (kernel_size, stride, dilation))
        self.padding = padding if isinstance(padding, str) else sized(padding)
        self.padding_mode = padding_mode
        self._create(
            [out_channels, in_channels // groups, *self.kernel_size], out_channels, bias, dtype
        )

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


class _ConvTranspose(_Weighted):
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
        *,
        device=None,
        dtype=None,
    ):
        super().__init__()
        self.kernel_size = _repeated(self.rank)(kernel_size)
        self.options = (stride, padding, output_padding, groups, dilation)
        self._create(
            [in_channels, out_channels // groups, *self.kernel_size], out_channels, bias, dtype
        )

    def forward(self, input):
        return conv_transpose(input, self.weight, self.bias, *self.options)


class ConvTranspose1d(_ConvTranspose):
    rank = 1


class ConvTranspose2d(_ConvTranspose):
    rank = 2


class ConvTranspose3d(_ConvTranspose):
    rank = 3


class BatchNorm(Module):
    """For any number of spatial dimensions. The running variance is unbiased, unlike Paddle's."""

    def __init__(
        self,
        num_features,
        eps=1e-5,
        momentum=0.1,
        affine=True,
        track_running_stats=True,
        device=None,
        dtype=None,
    ):
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.weight = Parameter(ones(num_features)) if affine else None
        self.bias = Parameter(zeros(num_features)) if affine else None
        if track_running_stats:
            self.register_buffer("running_mean", paddle.zeros([num_features]))
            self.register_buffer("running_var", paddle.ones([num_features]))
            self.register_buffer("num_batches_tracked", paddle.zeros([], "int64"))
        else:
            self.running_mean = self.running_var = self.num_batches_tracked = None
        self.to(dtype=dtype)

    def forward(self, input):
        tracks, share = self.track_running_stats, self.momentum
        if self.training and tracks:
            paddle.assign(self.num_batches_tracked + 1, self.num_batches_tracked)
            share = div(1, self.num_batches_tracked) if share is None else share
        running = self.running_mean, self.running_var
        training = self.training or not tracks
        return batch_norm(input, *running, self.weight, self.bias, training, share, self.eps)


class LayerNorm(Module, paddle.nn.LayerNorm):
    def __init__(
        self,
        normalized_shape,
        eps=1e-5,
        elementwise_affine=True,
        bias=True,
        device=None,
        dtype=None,
    ):
        scale = None if elementwise_affine else False
        shift = scale if bias else False
        super().__init__(normalized_shape, eps, weight_attr=scale, bias_attr=shift)
        self.normalized_shape, self.eps = single(normalized_shape), eps
        self.elementwise_affine = elementwise_affine
        self.to(dtype=dtype)

    def forward(self, input):
        own = (self.weight, self.bias)  # which Paddle keeps flat
        weight, bias = (p if p is None else reshape(p, self.normalized_shape) for p in own)
        return layer_norm(input, self.normalized_shape, weight, bias, self.eps)


class GroupNorm(Module, paddle.nn.GroupNorm):
    def __init__(self, num_groups, num_channels, eps=1e-5, affine=True, device=None, dtype=None):
        used = None if affine else False
        super().__init__(num_groups, num_channels, eps, weight_attr=used, bias_attr=used)
        self.num_groups, self.eps, self.affine = num_groups, eps, affine
        self.to(dtype=dtype)

    def forward(self, input):
        own = (self.weight, self.bias) if self.affine else (None, None)
        return group_norm(input, self.num_groups, *own, self.eps)


class Dropout(paddle.nn.Dropout):
    def __init__(self, p=0.5, inplace=False):
        super().__init__(p)


def _layer(function):
    """The class of a layer without parameters, which calls ``function`` with its options."""

    class Layer(Module):
        def __init__(self, *args, **kwargs):
            super().__init__()
            self._call = lambda *inputs: function(*inputs, *args, **kwargs)

        def forward(self, input, *others):
            return self._call(input, *others)

    return Layer


ReLU = _layer(relu)
LeakyReLU = _layer(leaky_relu)
ELU = _layer(elu)
SiLU = _layer(silu)
GELU = _layer(gelu)
Softmax = _layer(softmax)
MaxPool1d = _layer(max_pool1d)
MaxPool2d = _layer(max_pool2d)
MaxPool3d = _layer(max_pool3d)
AvgPool1d = _layer(avg_pool1d)
AvgPool2d = _layer(avg_pool2d)
AvgPool3d = _layer(avg_pool3d)
AdaptiveAvgPool2d = _layer(adaptive_avg_pool2d)
Sigmoid = _layer(sigmoid)
Tanh = _layer(tanh)
Upsample = _layer(interpolate)
