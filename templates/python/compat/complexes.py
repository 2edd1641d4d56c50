"""Complex numbers, and Fourier transforms."""

import functools
import math

import paddle

from .arithmetic import _floating, _sloped, _wider, lt, mul
from .core import (
    _attribute,
    _cast,
    _constant,
    _function,
    _hollow,
    _is_complex,
    _is_empty,
    _method,
    _reinterpreted,
    _sizes,
    _type_name,
)
from .creation import _conversion, new_full
from .elementwise import atan2, cos, isnan, neg, sign, sin
from .indexing import where
from .reductions import _axes
from .shapes import broadcast_tensors, contiguous, roll, select, size, stack
from .writes import _view


@_method
def is_complex(input):
    return _is_complex(input)


def _part_type(x):
    return "float64" if _type_name(x.dtype) == "complex128" else "float32"


@_function
def view_as_real(input):
    if _is_empty(input):
        return _hollow(input, (*size(input), 2), _part_type(input))
    return _view(input, functools.partial(_reinterpreted, paddle.as_real))


@_function
def view_as_complex(input):
    if _is_empty(input):
        return _hollow(input, size(input)[:-1], _wider(_type_name(input.dtype), "complex64"))
    return _view(input, lambda x: _reinterpreted(paddle.as_complex, contiguous(x)))


@_attribute
def real(input):
    return select(view_as_real(input), -1, 0) if _is_complex(input) else input


@_attribute
def imag(input):
    if not _is_complex(input):
        raise RuntimeError("imag needs a complex tensor.")
    return select(view_as_real(input), -1, 1)


@_function
def from_parts(real, imag):
    pairs = stack(broadcast_tensors(real, imag), -1)
    return view_as_complex(pairs) if _is_empty(pairs) else _reinterpreted(paddle.as_complex, pairs)


@_function
def polar(abs, angle):
    abs = _sloped(_constant(abs), (abs, sign(abs)))  # torch's gradient follows the result's sign
    return from_parts(mul(abs, cos(angle)), mul(abs, sin(angle)))


def _conjugate(x):
    return from_parts(real(x), neg(imag(x)))


@_method
def conj_physical(input):
    return _conjugate(input) if _is_complex(input) else input


@_method
def conj(input):
    return _view(input, _conjugate) if _is_complex(input) else input


@_method
def angle(input):
    if _is_complex(input):
        return atan2(imag(input), real(input))
    x = _floating(input)
    return where(isnan(x), x, where(lt(x, 0), new_full(x, [], math.pi), 0))


def _transform(name):
    def transform(input, *args, dim=None, **kwargs):
        function = getattr(paddle.fft, name if dim is None else name.replace("2", "n"))
        if dim is not None:
            kwargs.update({"axis": dim} if name.endswith("fft") else {"axes": _sizes([dim])})
        if "norm" in kwargs:
            kwargs["norm"] = kwargs["norm"] or "backward"
        x = contiguous(_floating(input))
        if not name.startswith(("rfft", "ihfft")):
            x = _cast(x, _wider(_type_name(x.dtype), "complex64"))
        return function(x, *args, **kwargs)

    return _function(transform)


fft = _transform("fft")
ifft = _transform("ifft")
rfft = _transform("rfft")
irfft = _transform("irfft")
fft2 = _transform("fft2")
ifft2 = _transform("ifft2")
rfft2 = _transform("rfft2")
irfft2 = _transform("irfft2")
fftn = _transform("fftn")
ifftn = _transform("ifftn")
rfftn = _transform("rfftn")
irfftn = _transform("irfftn")


def _centred(x, dim, sign):
    axes = _axes(x, dim)
    return roll(x, [sign * (size(x, axis) // 2) for axis in axes], axes)


def fftshift(input, dim=None):
    return _centred(input, dim, 1)


def ifftshift(input, dim=None):
    return _centred(input, dim, -1)


resolve_conj = _method(lambda input: input, "resolve_conj")
to_cfloat = _conversion("cfloat", "complex64")
to_cdouble = _conversion("cdouble", "complex128")
