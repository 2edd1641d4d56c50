"""Functions of each element."""

import builtins
import functools
import math

import paddle

from .arithmetic import (
    _binary,
    _floating,
    _promoted,
    _result_type,
    add,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    div,
    eq,
    gt,
    le,
    lt,
    mul,
    pow,
    sub,
)
from .core import (
    _cast,
    _constant,
    _hollow,
    _is_complex,
    _is_empty,
    _is_floating,
    _method,
    _refuse_complex,
    _tracked,
    _type_name,
    _wide,
    _widely,
    is_gpu,
    is_tensor,
)
from .creation import clone, to
from .indexing import where
from .reductions import all
from .shapes import broadcast_tensors, size
from .writes import _in_place


def _logical(name, function):
    def logical(input, other):
        return function(to(input, dtype="bool"), to(other, dtype="bool"))

    return _method(logical, name)


logical_and = _logical("logical_and", bitwise_and)
logical_or = _logical("logical_or", bitwise_or)
logical_xor = _logical("logical_xor", bitwise_xor)


@_method
def logical_not(input):
    return _widely(paddle.logical_not, to(input, dtype="bool"))


def _real(name, fragile=False):
    """A function that torch computes in floating point, also for integers.

    Paddle's float32 kernel for a ``fragile`` one is wrong on the CPU at the ends of the range.
    """
    function = getattr(paddle, name, None) or getattr(paddle.nn.functional, name)

    def real(input):
        x = _floating(input)
        if name in ("atan", "asinh", "acosh") and _tracked(x):
            _refuse_complex(x)  # Paddle's gradient is wrong
        precise = fragile and not (_is_complex(x) or paddle.is_compiled_with_cuda() and is_gpu(x))
        return _cast(_widely(function, _cast(x, "float64") if precise else x), x.dtype)

    return _method(real, name)


exp = _real("exp", fragile=True)
expm1 = _real("expm1")
log = _real("log", fragile=True)
log2 = _real("log2", fragile=True)
log10 = _real("log10", fragile=True)
log1p = _real("log1p")
sqrt = _real("sqrt", fragile=True)
rsqrt = _real("rsqrt", fragile=True)
reciprocal = _real("reciprocal")
sin = _real("sin")
cos = _real("cos")
tan = _real("tan")
asin = _real("asin")
acos = _real("acos")
atan = _real("atan")
sinh = _real("sinh")
cosh = _real("cosh")
tanh = _real("tanh")
erf = _real("erf")
sigmoid = _real("sigmoid", fragile=True)


def _predicate(name):
    def predicate(input):
        if _is_empty(input):
            return _hollow(input, input.shape, "bool")
        return getattr(paddle, name)(_wide(_floating(_constant(input))))

    return _method(predicate, name)


isnan = _predicate("isnan")
isinf = _predicate("isinf")
isfinite = _predicate("isfinite")


def _rounding(name):
    function = getattr(paddle, name)
    return _method(lambda x: _widely(function, x) if _is_floating(x) else clone(x), name)


floor = _rounding("floor")
ceil = _rounding("ceil")
trunc = _rounding("trunc")


@_method
def round(input, *, decimals=0):
    """Halves go to the even neighbour; Paddle 2.6 rounds them away from zero."""
    if not _is_floating(input) or _is_empty(input):
        return clone(input)
    forth, back = (mul, div) if decimals > 0 else (div, mul)
    scale = 10.0 ** builtins.abs(decimals)
    x = _wide(forth(input, scale) if decimals else input)
    x = paddle.where(eq(x - x.floor(), 0.5), paddle.round(x / 2) * 2, paddle.round(x))
    return _cast(back(x, scale) if decimals else x, input.dtype)


def abs(input):
    if not is_tensor(input):
        return builtins.abs(input)
    if _is_complex(input) and _is_empty(input):
        return _hollow(
            input, input.shape, "float32" if "64" in _type_name(input.dtype) else "float64"
        )
    return paddle.abs(input) if _is_complex(input) else _widely(paddle.abs, input)


@_method
def neg(input):
    return mul(input, -1)


@_method
def sign(input):
    x = sub(_cast(gt(input, 0), "int32"), _cast(lt(input, 0), "int32"))
    return _cast(x, input.dtype)


@_method
def square(input):
    return pow(input, 2)


@_method
def atan2(input, other):
    def kernel(a, b):
        a, b = broadcast_tensors(a, b)
        if _tracked(a) or _tracked(b):  # torch gives the origin a gradient of zero
            origin = eq(a, 0) & eq(b, 0)
            angle = paddle.atan2(where(origin, 1, a), b)
            return where(origin, paddle.atan2(_constant(a), _constant(b)), angle)
        return paddle.atan2(a, b)

    return _binary(math.atan2, input, other, kernel, "float")


def _extreme(beats, a, b):
    """NaN wins. Where both are equal, each gets half of the gradient."""
    chosen = where(beats(a, b) | isnan(a), a, b)
    if _tracked(a) or _tracked(b):
        return where(eq(a, b) & isfinite(a), a + (b - a) / 2, chosen)
    return chosen


@_method
def maximum(input, other):
    return _binary(builtins.max, input, other, functools.partial(_extreme, gt))


@_method
def minimum(input, other):
    return _binary(builtins.min, input, other, functools.partial(_extreme, lt))


@_method
def clamp(input, min=None, max=None):
    """An element that equals a bound keeps its gradient, which ``paddle.clip`` would drop."""
    if min is None and max is None:
        raise ValueError("clamp needs min or max.")
    x = _cast(input, _result_type(*(v for v in (input, min, max) if v is not None)))
    if _tracked(min) and max is not None:
        min = where(eq(min, max), _constant(min), min)
    for bound, beyond in ((min, lt), (max, gt)):
        if bound is not None:
            x, bound = _promoted(x, bound, dtype=x.dtype)
            x = where(bitwise_or(beyond(x, bound), isnan(bound)), bound, x)
    return x


@_method
def clamp_min(input, min):
    return clamp(input, min=min)


@_method
def clamp_max(input, max):
    return clamp(input, max=max)


@_method
def lerp(input, end, weight):
    """From the nearer end, so that both ends are exact."""
    gap = sub(end, input)
    if not is_tensor(weight):
        near = builtins.abs(weight) < 0.5
        return add(input, mul(gap, weight)) if near else add(end, mul(gap, weight - 1))
    near = lt(abs(weight), 0.5)
    return add(where(near, input, end), mul(gap, where(near, weight, sub(weight, 1))))


def _add_combined(function, input, tensor1, tensor2, older, value):
    if older:  # the factor once came first
        value, tensor1, tensor2 = tensor1, tensor2, *older
    dtype = _result_type(input, tensor1, tensor2)
    input, tensor1, tensor2, value = _promoted(input, tensor1, tensor2, value, dtype=dtype)
    return add(input, function(mul(tensor1, value), tensor2))


@_method
def addcmul(input, tensor1, tensor2, *older, value=1):
    return _add_combined(mul, input, tensor1, tensor2, older, value)


@_method
def addcdiv(input, tensor1, tensor2, *older, value=1):
    return _add_combined(div, input, tensor1, tensor2, older, value)


@_method
def nan_to_num(input, nan=0.0, posinf=None, neginf=None):
    if not _is_floating(input):
        return clone(input)
    limit = paddle.finfo(getattr(paddle, _type_name(input.dtype))).max
    x = where(eq(input, math.inf), limit if posinf is None else posinf, input)
    x = where(eq(input, -math.inf), -limit if neginf is None else neginf, x)
    return where(isnan(input), nan or 0, x)


def _holds(condition):
    """Whether it is true everywhere: a ``bool``, or in a static graph a tensor."""
    return bool(all(condition)) if paddle.in_dynamic_mode() else all(condition)


@_method
def equal(input, other):
    return size(input) == size(other) and _holds(eq(input, other))


@_method
def isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False):
    a, b = _floating(_constant(input)), _floating(_constant(other))
    gap = abs(sub(a, b))
    near = bitwise_and(le(gap, add(abs(mul(b, rtol)), atol)), isfinite(gap))
    near = bitwise_or(near, eq(input, other))
    return bitwise_or(near, bitwise_and(isnan(a), isnan(b))) if equal_nan else near


@_method
def allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False):
    return _holds(isclose(input, other, rtol, atol, equal_nan))


clip = _method(lambda input, min=None, max=None: clamp(input, min, max), "clip")
neg_ = _in_place(neg)
abs_ = _in_place(abs)
exp_ = _in_place(exp)
log_ = _in_place(log)
sqrt_ = _in_place(sqrt)
floor_ = _in_place(floor)
round_ = _in_place(round)
sigmoid_ = _in_place(sigmoid)
clamp_ = _in_place(clamp)
clamp_min_ = _in_place(clamp_min)
addcmul_ = _in_place(addcmul)
nan_to_num_ = _in_place(nan_to_num)
