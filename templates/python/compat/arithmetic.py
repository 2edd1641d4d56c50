"""Python's operators on tensors, with torch's type promotion."""

import builtins
import functools
import math
import numbers
import operator

import numpy
import paddle

from .core import (
    _cast,
    _constant,
    _factors,
    _hollow,
    _is_complex,
    _is_empty,
    _is_floating,
    _is_inexact,
    _joined_parts,
    _method,
    _moved,
    _overrides,
    _parts,
    _refuse_complex,
    _Rejected,
    _tracked,
    _type_name,
    _unwatched,
    _wide,
    device,
    is_tensor,
)
from .creation import _filled, _number_type, clone, tensor
from .elementwise import nan_to_num, rsqrt, sqrt, trunc
from .indexing import where
from .reductions import any
from .shapes import _common_size
from .writes import _in_place, _overwrite

_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
_TYPE_ORDER = ("bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64")


def _category(name):
    return 0 if name == "bool" else 2 if "float" in name else 3 if "complex" in name else 1


def _wider(a, b):
    if "complex" in a + b:
        return "complex128" if {a, b} & {"float64", "complex128"} else "complex64"
    special = {("int8", "uint8"): "int16", ("bfloat16", "float16"): "float32"}
    return special.get(tuple(sorted((a, b))), builtins.max(a, b, key=_TYPE_ORDER.index))


def _result_type(*values):
    """Tensors with dimensions decide, then those without, then numbers.

    A lower rank counts only if its kind of type (bool, integer, floating) is higher.
    """
    ranks = [None, None, None]
    for value in values:
        rank = 2 if not is_tensor(value) else 0 if len(value.shape) else 1
        name = _type_name(_number_type(value))
        ranks[rank] = _wider(ranks[rank] or name, name)
    names = list(filter(None, ranks))
    found = builtins.max(names, key=_category)
    if "complex" in found:  # of the precision of the first floating type
        return _wider(next(filter(_is_inexact, names)), "complex64")
    return found


def _promoted(*values, dtype=None):
    """The values as tensors of one type on one device."""
    dtype = dtype or _result_type(*values)
    tensors = [value for value in values if is_tensor(value)]
    if len(tensors) == len(values) and builtins.all(len(x.shape) for x in tensors):
        return [_cast(x, dtype) for x in tensors]
    place = device(builtins.max(tensors, key=lambda x: len(x.shape)))
    return [
        _cast(value if len(value.shape) else _moved(value, place), dtype)
        if is_tensor(value)
        else _filled([], value, dtype, place)
        for value in values
    ]


def _floating(x):
    return x if _is_floating(x) else _cast(x, paddle.get_default_dtype())


def _operand(value):
    if isinstance(value, numpy.ndarray):
        return tensor(value)
    return value.item() if isinstance(value, numpy.generic) else value


def _overrides_operator(x, function):
    return function and _overrides(x, f"__{function.__name__.rstrip('_')}__")


def _binary(function, a, b, kernel=None, result=None):
    """``function(a, b)``. If a tensor is involved, ``kernel`` gets two of the promoted type.

    ``result`` is "bool" or "float" where the result has that kind of type whatever the operands.
    """
    if not (is_tensor(a) or is_tensor(b)) or _overrides_operator(a, function):
        return function(a, b)
    a, b = _operand(a), _operand(b)
    if not builtins.all(is_tensor(v) or isinstance(v, (int, float, complex)) for v in (a, b)):
        return function(a, b)
    dtype = _result_type(a, b)
    if result == "float" and not _is_inexact(dtype):
        dtype = paddle.get_default_dtype()
    result = "bool" if result == "bool" else dtype
    precise = "float16" in result and not (is_tensor(a) and is_tensor(b))  # the number stays whole
    a, b = _promoted(a, b, dtype="float32" if precise else dtype)
    if _is_empty(a) or _is_empty(b):
        return _hollow(a if _tracked(a) else b, _common_size(a, b), result)
    try:
        return _cast((kernel or function)(_wide(a), _wide(b)), result)
    except ValueError as error:
        raise _Rejected(str(error)) from error


def _linear(function, a, b):
    """A sum or product. For float32 Paddle's own is right, and quicker."""
    if not (_is_simple(a) and _is_simple(b)):
        return _binary(function, a, b)
    try:
        return function(a, b)
    except ValueError as error:
        raise _Rejected(str(error)) from error


def _is_simple(value):
    if is_tensor(value):
        return value.dtype == paddle.float32 and not _is_empty(value)
    return type(value) in (int, float)


def _scaled(value, alpha):
    return value if alpha == 1 else mul(value, alpha)


def _operands(input, other, older, alpha):
    if older:  # the factor once came first
        alpha, other = other, *older
    if alpha != 1 and (is_tensor(input) or is_tensor(other)):
        input, other, alpha = _promoted(input, other, alpha, dtype=_result_type(input, other))
        return input, mul(other, alpha)
    return input, _scaled(other, alpha)


def add(input, other, *older, alpha=1):
    return _linear(operator.add, *_operands(input, other, older, alpha))


def sub(input, other, *older, alpha=1):
    return _linear(operator.sub, *_operands(input, other, older, alpha))


def _complex_product(a, b):
    """Paddle's own lacks the conjugates in its second derivative."""
    (p, q), (r, s) = _parts(a), _parts(b)
    return _joined_parts(p * r - q * s, p * s + q * r)


def mul(input, other):
    if builtins.any(_tracked(x) and _is_complex(x) for x in (input, other)):
        return _binary(operator.mul, input, other, _complex_product)
    return _linear(operator.mul, *_factors(input, other))


def total(values, start=0):
    """Python's ``sum``."""
    values = list(values)
    if builtins.any(map(is_tensor, (start, *values))):
        return functools.reduce(add, values, start)
    return builtins.sum(values, start)


def div(input, other, *, rounding_mode=None):
    if rounding_mode is None:
        return _binary(operator.truediv, input, other, _quotient, result="float")
    if rounding_mode == "floor":
        return floor_divide(input, other)
    return _binary(lambda a, b: math.trunc(a / b), input, other, _truncated_quotient)


def _quotient(a, b):
    """Paddle's gradient by ``b`` reads the result, which torch lets the caller change."""
    if _tracked(b):
        return clone(a / b) if paddle.in_dynamic_mode() else a / b
    return _unwatched(_unwatched(a) / b)


def _sloped(value, *slopes):
    """``value`` with a given gradient. Each slope is an operand and the derivative by it."""
    for x, slope in slopes:
        if _tracked(x):
            x = paddle.where(paddle.isfinite(_constant(x)), x, paddle.zeros_like(x))
            value = value + (x - _constant(x)) * nan_to_num(slope, 0, 0, 0)
    return value


def _truncated_rest(a, b):
    """C's ``fmod`` and ``%``, without a gradient."""
    a, b = _constant(a), _constant(b)
    rest = paddle.remainder(paddle.abs(a), paddle.abs(b))
    return paddle.where(a < paddle.zeros_like(a), paddle.zeros_like(rest) - rest, rest)


def _truncated_quotient(a, b):
    if _is_floating(a):
        return trunc(_constant(a) / _constant(b))
    return paddle.floor_divide(a - _truncated_rest(a, b), b)


def _floored_quotient(a, b):
    """Python's ``//``. Rounding ``a / b`` down would make 1 // 0.1 ten rather than nine."""
    a, b = _constant(a), _constant(b)
    rest = _truncated_rest(a, b)
    under = _cast(ne(rest, 0) & (lt(rest, 0) ^ lt(b, 0)), a.dtype)
    if not _is_floating(a):
        return paddle.floor_divide(a - rest, b) - under
    return where(eq(b, 0), a / b, paddle.round((a - rest) / b - under))


def floor_divide(input, other):
    return _binary(operator.floordiv, input, other, _floored_quotient)


def _rest(a, b, value, quotient):
    if not (_tracked(a) or _tracked(b)):
        return value
    return _sloped(value, (a, paddle.ones_like(value)), (b, -quotient(a, b)))


def remainder(input, other):
    def kernel(a, b):
        return _rest(a, b, paddle.remainder(_constant(a), _constant(b)), _floored_quotient)

    return _binary(operator.mod, input, other, kernel)


@_method
def fmod(input, other):
    def kernel(a, b):
        return _rest(a, b, _truncated_rest(a, b), _truncated_quotient)

    return _binary(math.fmod, input, other, kernel)


def _whole_power(base, exponent):
    """By squaring, since Paddle computes with doubles. A negative exponent leaves only 1 and -1."""
    result, left = paddle.ones_like(base), paddle.abs(exponent)
    vanishes = lt(exponent, 0) & ne(paddle.abs(base), 1)
    if not paddle.in_dynamic_mode():  # a graph holds every step; from 64 on, 2 already overflows
        left = where(gt(left, 63), add(remainder(left, 2), 64), left)
    for _ in range(63 if paddle.in_dynamic_mode() else 7):
        result = result * where(eq(remainder(left, 2), 1), base, 1)
        base, left = base * base, paddle.floor_divide(left, paddle.full_like(left, 2))
        if paddle.in_dynamic_mode() and not any(left):
            break
    return where(vanishes, 0, result)


def _power(base, exponent):
    if not _is_floating(base):
        return _whole_power(base, exponent)
    if not (_tracked(base) or _tracked(exponent)):
        return paddle.pow(base, exponent)
    _refuse_complex(base)  # Paddle's gradient is wrong
    zero = eq(base, 0)  # where Paddle's gradients would be NaN
    at_zero = paddle.pow(where(zero & ne(exponent, 0), base, 1), _constant(exponent))
    return where(zero, at_zero, paddle.pow(where(zero, 1, base), exponent))


def pow(input, exponent):
    if is_tensor(input) and type(exponent) in (int, float):
        if exponent in (0.5, -0.5):
            return sqrt(input) if exponent > 0 else rsqrt(input)
        if exponent in (2, 3):
            x = _cast(input, _result_type(input, exponent))
            return mul(x, x) if exponent == 2 else mul(mul(x, x), x)
    return _binary(operator.pow, input, exponent, _power)


def bitwise_and(input, other):
    return _binary(operator.and_, input, other)


def bitwise_or(input, other):
    return _binary(operator.or_, input, other)


def bitwise_xor(input, other):
    return _binary(operator.xor, input, other)


def _shifted(a, b, left):
    bits = 64 if _type_name(a.dtype) == "int64" else 32
    b = where(lt(b, 0) | gt(b, bits), bits, b)
    half = floor_divide(b, 2)  # in two steps, so that each factor fits
    for steps in (half, b - half):
        factor = _cast(paddle.round(pow(2.0, _cast(steps, "float64"))), a.dtype)
        a = a * factor if left else _floored_quotient(a, factor)
    return a


def bitwise_left_shift(input, other):
    return _binary(operator.lshift, input, other, lambda a, b: _shifted(a, b, True))


def bitwise_right_shift(input, other):
    return _binary(operator.rshift, input, other, lambda a, b: _shifted(a, b, False))


def update(target, function, value):
    """``target += value`` and its kin. Paddle's own would leave the old tensor unchanged."""
    if is_tensor(target) and function.__name__ != "matmul":  # torch has no ``@=`` of its own
        return _overwrite(target, function, value)
    if is_tensor(target) or is_tensor(value) and isinstance(target, numbers.Number):
        return function(target, value)
    names = {"div": "truediv", "floor_divide": "floordiv", "remainder": "mod"}
    names.update(left_shift="lshift", right_shift="rshift")
    name = function.__name__.removeprefix("bitwise_")
    return getattr(operator, f"i{names.get(name, name)}")(target, value)


def updated(target, function, value):
    """``update`` for a tensor that nothing else refers to, which need not be overwritten."""
    if not is_tensor(target) or function.__name__ == "matmul":
        return update(target, function, value)
    kept = function not in (add, sub) and _tracked(value)  # the gradient needs the old values
    return _cast(function(clone(target) if kept else target, value), target.dtype)


def _comparison(function, kernel=None):
    def detached(a, b):
        return _constant((kernel or function)(_constant(a), _constant(b)))

    return lambda input, other: _binary(function, input, other, detached, "bool")


def _equal(a, b):
    """Paddle takes floats that differ by less than 1e-8 for equal."""
    if _is_complex(a):
        return paddle.all(paddle.concat(list(map(_equal, _parts(a), _parts(b))), -1), -1)
    return (a <= b) & (a >= b) if _is_floating(a) else a == b


eq = _comparison(operator.eq, _equal)
ne = _comparison(
    operator.ne, lambda a, b: ~_equal(a, b) if _is_inexact(_type_name(a.dtype)) else a != b
)
lt = _comparison(operator.lt)
le = _comparison(operator.le)
gt = _comparison(operator.gt)
ge = _comparison(operator.ge)

# As methods: a set has ``add`` too, and a pattern has ``sub``.
tensor_add = _method(add)
tensor_sub = _method(sub)
tensor_mul = _method(mul)
tensor_div = _method(div)
add_ = _in_place(add)
sub_ = _in_place(sub)
mul_ = _in_place(mul)
div_ = _in_place(div)
pow_ = _in_place(pow)
