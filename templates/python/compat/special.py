"""The rarer functions of each element, and the forms that store their result in place."""

import collections
import math
import operator

import paddle

from .arithmetic import (
    _binary,
    _category,
    _floating,
    _promoted,
    add,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    div,
    eq,
    floor_divide,
    fmod,
    ge,
    gt,
    le,
    lt,
    mul,
    ne,
    pow,
    remainder,
    sub,
)
from .core import _cast, _constant, _method, _type_name, _widely
from .elementwise import (
    _real,
    abs,
    acos,
    addcdiv,
    asin,
    atan,
    atan2,
    ceil,
    clamp,
    clamp_max,
    clip,
    cos,
    erf,
    expm1,
    floor,
    isfinite,
    isinf,
    isnan,
    lerp,
    log,
    log1p,
    log2,
    logical_and,
    logical_not,
    logical_or,
    neg,
    reciprocal,
    rsqrt,
    sign,
    sin,
    sqrt,
    square,
    tanh,
    trunc,
)
from .indexing import where
from .matrices import tril, triu
from .reductions import cumsum, logsumexp
from .shapes import broadcast_tensors, stack
from .writes import _in_place

asinh = _real("asinh", fragile=True)
acosh = _real("acosh", fragile=True)
atanh = _real("atanh", fragile=True)
lgamma = _real("lgamma")


@_method
def erfinv(input):
    """Paddle's own loses the digits of a small number, and gives no NaN beyond 1."""
    x = _floating(input)
    series = mul(mul(x, math.sqrt(math.pi) / 2), add(mul(square(x), math.pi / 12), 1))
    found = where(lt(abs(x), 1e-3), series, _widely(paddle.erfinv, x))
    return where(le(abs(x), 1), found, math.nan)


@_method
def erfc(input):
    x = _floating(input)
    return _cast(sub(1, erf(_cast(x, "float64"))), x.dtype)


@_method
def exp2(input):
    return pow(2.0, _floating(input))


@_method
def frac(input):
    return sub(input, trunc(_constant(input)))


@_method
def logit(input, eps=None):
    x = _floating(input) if eps is None else clamp(_floating(input), eps, 1 - eps)
    return log(div(x, sub(1, x)))


@_method
def sinc(input):
    zero = eq(input, 0)
    turn = mul(where(zero, 1, _floating(input)), math.pi)
    return where(zero, 1, div(sin(turn), turn))


@_method
def deg2rad(input):
    return mul(input, math.pi / 180)


@_method
def rad2deg(input):
    return mul(input, 180 / math.pi)


@_method
def hypot(input, other):
    def kernel(a, b):
        length = sqrt(add(square(_cast(a, "float64")), square(_cast(b, "float64"))))
        return where(bitwise_or(isinf(a), isinf(b)), math.inf, length)

    return _binary(math.hypot, input, other, kernel, "float")


@_method
def signbit(input):
    return bitwise_or(lt(input, 0), lt(reciprocal(_constant(input)), 0))


@_method
def copysign(input, other):
    def kernel(a, b):
        flipped = bitwise_xor(signbit(a), signbit(b))
        return where(
            flipped, neg(where(eq(a, 0), _constant(a), a)), where(eq(a, 0), _constant(a), a)
        )

    return _binary(math.copysign, input, other, kernel, "float")


@_method
def logaddexp(input, other):
    return logsumexp(stack(broadcast_tensors(*_promoted(input, other))), 0)


@_method
def xlogy(input, other):
    def kernel(a, b):
        skipped = bitwise_and(eq(a, 0), le(b, 0) | isinf(b))
        return mul(a, log(where(skipped, 1, b)))

    return _binary(None, input, other, kernel, "float")


def _ignoring_nan(name, holds):
    def kernel(a, b):
        return where(bitwise_or(holds(a, b), isnan(b)), a, b)

    return _method(lambda input, other: _binary(None, input, other, kernel), name)


fmax = _ignoring_nan("fmax", ge)
fmin = _ignoring_nan("fmin", le)


_Parts = collections.namedtuple("_Parts", "mantissa exponent")


@_method
def frexp(input):
    x = _cast(input, "float64")
    plain = bitwise_and(isfinite(x), ne(x, 0))
    length = where(plain, abs(_constant(x)), 0.5)
    exponent = floor(log2(length))  # which rounding can leave one too high
    exponent = add(exponent, _cast(ge(length, exp2(exponent)), "float64"))
    half = floor(div(exponent, 2))  # in two steps, so that each factor is finite
    mantissa = mul(mul(x, exp2(neg(half))), exp2(sub(half, exponent)))
    return _Parts(_cast(mantissa, input.dtype), _cast(exponent, "int32"))


@_method
def heaviside(input, values):
    return where(eq(input, 0), _constant(values), _cast(gt(input, 0), input.dtype))


@_method
def isposinf(input):
    return bitwise_and(isinf(input), gt(input, 0))


@_method
def isneginf(input):
    return bitwise_and(isinf(input), lt(input, 0))


@_method
def bitwise_not(input):
    return _widely(operator.invert, input) if _category(_type_name(input.dtype)) else eq(input, 0)


# Other names of the same operations.
absolute = _method(abs, "absolute")
negative = _method(neg, "negative")
arcsin = _method(asin, "arcsin")
arccos = _method(acos, "arccos")
arctan = _method(atan, "arctan")
arctan2 = _method(atan2, "arctan2")
greater = _method(gt, "greater")
greater_equal = _method(ge, "greater_equal")
less = _method(lt, "less")
less_equal = _method(le, "less_equal")
not_equal = _method(ne, "not_equal")

sin_ = _in_place(sin)
cos_ = _in_place(cos)
tanh_ = _in_place(tanh)
erf_ = _in_place(erf)
erfinv_ = _in_place(erfinv)
ceil_ = _in_place(ceil)
trunc_ = _in_place(trunc)
sign_ = _in_place(sign)
square_ = _in_place(square)
rsqrt_ = _in_place(rsqrt)
reciprocal_ = _in_place(reciprocal)
log1p_ = _in_place(log1p)
log2_ = _in_place(log2)
expm1_ = _in_place(expm1)
frac_ = _in_place(frac)
clip_ = _in_place(clip)
clamp_max_ = _in_place(clamp_max)
lerp_ = _in_place(lerp)
addcdiv_ = _in_place(addcdiv)
fmod_ = _in_place(fmod)
remainder_ = _in_place(remainder)
floor_divide_ = _in_place(floor_divide)
logical_and_ = _in_place(logical_and)
logical_or_ = _in_place(logical_or)
logical_not_ = _in_place(logical_not)
bitwise_and_ = _in_place(bitwise_and)
bitwise_or_ = _in_place(bitwise_or)
bitwise_xor_ = _in_place(bitwise_xor)
bitwise_not_ = _in_place(bitwise_not)
cumsum_ = _in_place(cumsum)
tril_ = _in_place(tril)
triu_ = _in_place(triu)
eq_ = _in_place(eq, "eq_")
ne_ = _in_place(ne, "ne_")
lt_ = _in_place(lt, "lt_")
le_ = _in_place(le, "le_")
gt_ = _in_place(gt, "gt_")
ge_ = _in_place(ge, "ge_")
