"""Elementwise arithmetic with torch's type promotion, and matrix products."""

import builtins
import operator

import paddle

from .core import (
    _cast,
    _in_place,
    _is_empty,
    _is_floating,
    _method,
    _moved,
    _overwrite,
    _tracked,
    _type_name,
    device,
    is_tensor,
)
from .creation import _filled, _number_type, to
from .indexing import where
from .reductions import norm
from .shapes import broadcast_tensors, size, unsqueeze

_INTEGERS = ("uint8", "int8", "int16", "int32", "int64")
_TYPE_ORDER = ("bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64")


def _category(name):
    return 0 if name == "bool" else 2 if "float" in name else 1


def _wider(a, b):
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
    return builtins.max(filter(None, ranks), key=_category)


def _promoted(*values, dtype=None):
    """The values as tensors of one type on one device."""
    dtype = dtype or _result_type(*values)
    tensors = [value for value in values if is_tensor(value)]
    place = device(builtins.max(tensors, key=lambda x: len(x.shape)))
    return [
        _cast(value if len(value.shape) else _moved(value, place), dtype)
        if is_tensor(value)
        else _filled([], value, dtype, place)
        for value in values
    ]


def _floating(x):
    return x if _is_floating(x) else _cast(x, paddle.get_default_dtype())


def _binary(function, a, b, exact=False):
    """``function(a, b)``, after promotion if a tensor is involved."""
    numeric = builtins.all(is_tensor(v) or isinstance(v, (int, float)) for v in (a, b))
    if not numeric or not (is_tensor(a) or is_tensor(b)):
        return function(a, b)
    dtype = _result_type(a, b)
    if dtype == "bool" and function in (operator.add, operator.mul):
        function = operator.or_ if function is operator.add else operator.and_
    if function is operator.truediv and "float" not in dtype:
        dtype = paddle.get_default_dtype()
    exact = exact or dtype == "float64"  # Paddle 2.6 rounds an added number to float32
    if is_tensor(a) and not is_tensor(b) and "float" in dtype and not exact:
        return function(_cast(a, dtype), b)
    a, b = _promoted(a, b, dtype=dtype)
    if _is_empty(a) or _is_empty(b):
        a, b = broadcast_tensors(a, b)
    return function(a, b)


def _scaled(value, alpha):
    return value if alpha == 1 else mul(value, alpha)


def add(input, other, *older, alpha=1):
    if older:  # the factor once came first
        alpha, other = other, *older
    return _binary(operator.add, input, _scaled(other, alpha))


def sub(input, other, *older, alpha=1):
    if older:  # the factor once came first
        alpha, other = other, *older
    return _binary(operator.sub, input, _scaled(other, alpha))


def mul(input, other):
    return _binary(operator.mul, input, other)


def div(input, other, *, rounding_mode=None):
    if rounding_mode is None:
        return _binary(operator.truediv, input, other)
    if rounding_mode == "floor":
        return floor_divide(input, other)
    return sign(input) * sign(_promoted(input, other)[1]) * floor_divide(abs(input), abs(other))


def floor_divide(input, other):
    return _binary(operator.floordiv, input, other, exact=True)


def remainder(input, other):
    return _binary(operator.mod, input, other, exact=True)


def pow(input, exponent):
    return _binary(operator.pow, input, exponent)


def bitwise_and(input, other):
    return _binary(operator.and_, input, other)


def bitwise_or(input, other):
    return _binary(operator.or_, input, other)


def update(target, function, value):
    """``target += value`` and its kin. Paddle's own would leave the old tensor unchanged."""
    if is_tensor(target):
        return _overwrite(target, function, value)
    names = {"div": "truediv", "floor_divide": "floordiv", "remainder": "mod"}
    name = names.get(function.__name__, function.__name__.removeprefix("bitwise_"))
    return getattr(operator, f"i{name}")(target, value)


def updated(target, function, value):
    """``update`` for a tensor that nothing else refers to, which need not be overwritten."""
    if not is_tensor(target):
        return update(target, function, value)
    kept = function not in (add, sub) and _tracked(value)  # the gradient needs the old values
    return _cast(function(target.clone() if kept else target, value), target.dtype)


def _comparison(function):
    def compare(input, other):
        result = _binary(function, input, other, exact=True)
        return result.detach() if is_tensor(result) else result

    return compare


eq = _comparison(operator.eq)
ne = _comparison(operator.ne)
lt = _comparison(operator.lt)
le = _comparison(operator.le)
gt = _comparison(operator.gt)
ge = _comparison(operator.ge)


def _logical(name):
    function = getattr(paddle, name)
    return _method(lambda *operands: function(*[to(x, dtype="bool") for x in operands]), name)


logical_and = _logical("logical_and")
logical_or = _logical("logical_or")
logical_xor = _logical("logical_xor")
logical_not = _logical("logical_not")


def _real(name):
    """A function that torch computes in floating point, also for integers."""
    function = getattr(paddle, name, None) or getattr(paddle.nn.functional, name)
    return _method(lambda input: input if _is_empty(input) else function(_floating(input)), name)


exp = _real("exp")
expm1 = _real("expm1")
log = _real("log")
log2 = _real("log2")
log10 = _real("log10")
log1p = _real("log1p")
sqrt = _real("sqrt")
rsqrt = _real("rsqrt")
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
sigmoid = _real("sigmoid")


def _predicate(name):
    return _method(lambda input: getattr(paddle, name)(_floating(input.detach())), name)


isnan = _predicate("isnan")
isinf = _predicate("isinf")
isfinite = _predicate("isfinite")


def _rounding(name):
    function = getattr(paddle, name)
    return _method(lambda input: function(input) if _is_floating(input) else input.clone(), name)


floor = _rounding("floor")
ceil = _rounding("ceil")
trunc = _rounding("trunc")


@_method
def round(input, *, decimals=0):
    """Halves go to the even neighbour; Paddle 2.6 rounds them away from zero."""
    if not _is_floating(input):
        return input.clone()
    x = input * 10.0**decimals if decimals else input
    x = paddle.where((x - x.floor()) == 0.5, paddle.round(x / 2) * 2, paddle.round(x))
    return x / 10.0**decimals if decimals else x


def abs(input):
    return paddle.abs(input) if is_tensor(input) else builtins.abs(input)


@_method
def neg(input):
    return -input


@_method
def sign(input):
    return paddle.sign(input) if _is_floating(input) else _cast(sign(_floating(input)), input.dtype)


@_method
def square(input):
    return input * input


@_method
def atan2(input, other):
    return paddle.atan2(*broadcast_tensors(*_promoted(_floating(input), other)))


def _extreme(function, a, b):
    """Where both are equal, each gets half of the gradient."""
    if (_tracked(a) or _tracked(b)) and _is_floating(a):
        fixed = a.detach() == b.detach()
        return where(fixed & paddle.isfinite(a.detach()), a / 2 + b / 2, function(a, b))
    return function(a, b)


@_method
def maximum(input, other):
    return _binary(lambda a, b: _extreme(paddle.maximum, a, b), input, other, exact=True)


@_method
def minimum(input, other):
    return _binary(lambda a, b: _extreme(paddle.minimum, a, b), input, other, exact=True)


@_method
def clamp(input, min=None, max=None):
    """An element that equals a bound keeps its gradient, which ``paddle.clip`` would drop."""
    for bound, beyond in ((min, lt), (max, gt)):
        if bound is not None:
            input = where(beyond(input, bound), bound, input)
    return input


@_method
def clamp_min(input, min):
    return clamp(input, min=min)


@_method
def clamp_max(input, max):
    return clamp(input, max=max)


@_method
def lerp(input, end, weight):
    return add(input, mul(sub(end, input), weight))


@_method
def addcmul(input, tensor1, tensor2, *older, value=1):
    if older:  # the factor once came first
        value, tensor1, tensor2 = tensor1, tensor2, *older
    return add(input, mul(tensor1, tensor2), alpha=value)


@_method
def addcdiv(input, tensor1, tensor2, *older, value=1):
    if older:  # the factor once came first
        value, tensor1, tensor2 = tensor1, tensor2, *older
    return add(input, div(tensor1, tensor2), alpha=value)


@_method
def matmul(input, other):
    return paddle.matmul(input, other)


@_method
def addmm(input, mat1, mat2, *older, beta=1, alpha=1):
    if older:  # the factors once stood among the tensors
        given = (input, mat1, mat2, *older)
        input, mat1, mat2 = filter(is_tensor, given)
        beta, alpha, *_ = *(value for value in given if not is_tensor(value)), 1
    product = _scaled(paddle.matmul(mat1, mat2), alpha)
    return add(_scaled(input, beta), product) if beta else product


@_method
def cross(input, other, dim=None):
    input, other = broadcast_tensors(input, other)
    return paddle.cross(input, other, list(input.shape).index(3) if dim is None else dim)


def einsum(equation, *operands):
    operands = operands[0] if isinstance(operands[0], (list, tuple)) else operands
    return paddle.einsum(equation, *operands)


def cdist(x1, x2, p=2.0):
    return norm(unsqueeze(x1, -2) - unsqueeze(x2, -3), p, -1)


@_method
def dot(input, other):
    return sum(input * other)


@_method
def outer(input, vec2):
    return mul(unsqueeze(input, 1), vec2)


@_method
def inverse(input):
    return paddle.linalg.inv(input)


@_method
def diag(input, diagonal=0):
    return paddle.diag(input, diagonal)


@_method
def nan_to_num(input, nan=0.0, posinf=None, neginf=None):
    limit = paddle.finfo(getattr(paddle, _type_name(input.dtype))).max
    x = where(input == float("inf"), limit if posinf is None else posinf, input)
    x = where(input == float("-inf"), -limit if neginf is None else neginf, x)
    return where(isnan(input), nan, x)


@_method
def fmod(input, other):
    return sub(input, mul(div(input, other, rounding_mode="trunc").detach(), other))


@_method
def tril(input, diagonal=0):
    return paddle.tril(input, diagonal)


@_method
def triu(input, diagonal=0):
    return paddle.triu(input, diagonal)


@_method
def equal(input, other):
    return size(input) == size(other) and bool(all(eq(input, other)))


@_method
def isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False):
    return paddle.isclose(*broadcast_tensors(input, other), rtol, atol, equal_nan).detach()


@_method
def allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False):
    return bool(all(isclose(input, other, rtol, atol, equal_nan)))


# As methods: a set has ``add`` too, and a pattern has ``sub``.
tensor_add = _method(add)
tensor_sub = _method(sub)
tensor_mul = _method(mul)
tensor_div = _method(div)
clip = _method(lambda input, min=None, max=None: clamp(input, min, max), "clip")
add_ = _in_place(add)
sub_ = _in_place(sub)
mul_ = _in_place(mul)
div_ = _in_place(div)
pow_ = _in_place(pow)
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
addmm_ = _in_place(addmm)
