"""New tensors, and changes of type and device."""

import builtins
import functools
import math

import numpy
import paddle

from .arithmetic import _result_type, _wider, add, div, eq, lt, mul, ne, sub
from .complexes import real
from .core import (
    Device,
    _cast,
    _dense_copy,
    _hollow,
    _is_complex,
    _is_empty,
    _method,
    _moved,
    _place,
    _sizes,
    _type_name,
    device,
    is_gpu,
    is_tensor,
    on_device,
    requires_grad_,
)
from .indexing import where
from .objects import from_numpy
from .shapes import Size, _broadcast, size, stack, unsqueeze
from .writes import _stands_alone, _write


def _filled(sizes, value, dtype, device, requires_grad=False):
    dtype = _type_name(dtype or paddle.get_default_dtype())
    sizes = _sizes([sizes])
    if is_tensor(value):
        x = clone(_broadcast(to(value.detach(), device=device, dtype=dtype), sizes))
        return requires_grad_(x, requires_grad)
    value = value.item() if isinstance(value, numpy.generic) else value
    with on_device(device):  # on Paddle 2.6, full() can put a tensor with no elements on the CPU
        if paddle.in_dynamic_mode() and 0 in sizes:
            x = paddle.empty(sizes, dtype)
        elif "complex" in dtype:
            part = "float64" if dtype == "complex128" else "float32"
            x = paddle.complex(*(paddle.full(sizes, n, part) for n in (value.real, value.imag)))
        elif "int" in dtype and builtins.abs(value) > 2**24:  # full() may take it for a float
            x = paddle.zeros(sizes, "int64")
            for shift in (48, 32, 16, 0):
                x = x * paddle.full([], 2**16, "int64") + (int(value) >> shift & 0xFFFF)
            x = _cast(x, dtype)
        elif value != value and not paddle.in_dynamic_mode():  # Paddle 3 cannot load a saved NaN
            nothing = paddle.full(sizes, 0, "float32")
            x = _cast(nothing / nothing, dtype)
        else:
            x = paddle.full(sizes, value, dtype)
    x.stop_gradient = not requires_grad
    return x


def _number_type(value):
    if is_tensor(value):
        return value.dtype
    kinds = {"b": "bool", "i": "int64", "u": "int64", "c": "complex64"}
    return kinds.get(numpy.asarray(value).dtype.kind, paddle.get_default_dtype())


def zeros(
    *sizes, size=None, dtype=None, device=None, requires_grad=False, pin_memory=False, layout=None
):
    return _filled(_sizes(sizes) if size is None else size, 0, dtype, device, requires_grad)


def ones(
    *sizes, size=None, dtype=None, device=None, requires_grad=False, pin_memory=False, layout=None
):
    return _filled(_sizes(sizes) if size is None else size, 1, dtype, device, requires_grad)


def empty(
    *sizes,
    size=None,
    dtype=None,
    device=None,
    requires_grad=False,
    pin_memory=False,
    layout=None,
    memory_format=None,
):
    sizes = _sizes(sizes if size is None else [size])
    if not paddle.in_dynamic_mode():
        return _filled(sizes, 0, dtype, device, requires_grad)
    with on_device(device):
        x = paddle.empty(sizes, _type_name(dtype or paddle.get_default_dtype()))
    return requires_grad_(x, requires_grad)


def full(
    size, fill_value, *, dtype=None, device=None, requires_grad=False, pin_memory=False, layout=None
):
    return _filled(size, fill_value, dtype or _number_type(fill_value), device, requires_grad)


def _like(x, options):
    """The options for a tensor that takes its type and device from ``x``."""
    options.pop("memory_format", None)
    options.pop("layout", None)
    place = device(x) if options.get("device") is None else options["device"]
    return {**options, "dtype": options.get("dtype") or x.dtype, "device": place}


def zeros_like(input, **options):
    return zeros(size(input), **_like(input, options))


def ones_like(input, **options):
    return ones(size(input), **_like(input, options))


def empty_like(input, **options):
    return empty(size(input), **_like(input, options))


def full_like(input, fill_value, **options):
    return full(size(input), fill_value, **_like(input, options))


@_method
def new_zeros(x, *sizes, **options):
    return zeros(*sizes, **_like(x, options))


@_method
def new_ones(x, *sizes, **options):
    return ones(*sizes, **_like(x, options))


@_method
def new_empty(x, *sizes, **options):
    return empty(*sizes, **_like(x, options))


@_method
def new_full(x, size, fill_value, **options):
    return full(size, fill_value, **_like(x, options))


@_method
def new_tensor(x, data, **options):
    return tensor(data, **_like(x, options))


@_method
def new(x, *args, device=None):
    options = _like(x, {"device": device})
    return _TensorType(options["dtype"], options["device"])(*args)


def _data_type(data, array):
    """NumPy's arrays and scalars keep their type, also inside a list."""
    if not isinstance(data, (list, tuple)):
        typed = isinstance(data, (numpy.ndarray, numpy.generic))
        return str(array.dtype) if typed else _number_type(array)
    kinds = {type(item): item for item in paddle.utils.flatten(data)}.values()
    names = [_type_name(_data_type(item, numpy.asarray(item))) for item in kinds]
    return functools.reduce(_wider, names) if names else _number_type(array)


def tensor(data, dtype=None, device=None, requires_grad=False, pin_memory=False):
    if is_tensor(data):
        x = to(data.detach(), device=device, dtype=dtype, copy=True)
    elif isinstance(data, (list, tuple)) and builtins.any(
        map(is_tensor, paddle.utils.flatten(data))
    ):
        x = to(stack([tensor(item) for item in data]), device=device, dtype=dtype)
    else:
        array = numpy.asarray(data)
        name = _type_name(dtype or _data_type(data, array))
        if array.size == 0:
            return _filled(array.shape, 0, name, device, requires_grad)
        array = array.astype("float32" if name == "bfloat16" else name)
        x = _cast(paddle.to_tensor(array, place=_place(device)), name)
    return requires_grad_(x, requires_grad)


def as_tensor(data, dtype=None, device=None):
    data = from_numpy(data) if isinstance(data, numpy.ndarray) else data
    return to(data, device=device, dtype=dtype) if is_tensor(data) else tensor(data, dtype, device)


class _TensorType:
    """``torch.cuda.FloatTensor`` and its kin: numbers and a Size are sizes, a list is data."""

    def __init__(self, dtype, device):
        self.dtype, self.device = dtype, device

    def __call__(self, *args, device=None):
        device = self.device if device is None else device
        values = args[0] if len(args) == 1 and not isinstance(args[0], Size) else None
        if isinstance(values, (list, tuple, range, numpy.ndarray)):
            return tensor(values, self.dtype, device)
        if is_tensor(values) and len(values.shape):
            return to(values, device=device, dtype=self.dtype)
        return empty(*(args or (0,)), dtype=self.dtype, device=device)

    def __instancecheck__(self, x):
        return is_tensor(x) and _type_name(x.dtype) == self.dtype and device(x).type == self.device


FloatTensor = _TensorType("float32", "cpu")
DoubleTensor = _TensorType("float64", "cpu")
HalfTensor = _TensorType("float16", "cpu")
IntTensor = _TensorType("int32", "cpu")
LongTensor = _TensorType("int64", "cpu")
ByteTensor = _TensorType("uint8", "cpu")
BoolTensor = _TensorType("bool", "cpu")
ShortTensor = _TensorType("int16", "cpu")
CharTensor = _TensorType("int8", "cpu")
BFloat16Tensor = _TensorType("bfloat16", "cpu")
CudaFloatTensor = _TensorType("float32", "cuda")
CudaDoubleTensor = _TensorType("float64", "cuda")
CudaHalfTensor = _TensorType("float16", "cuda")
CudaIntTensor = _TensorType("int32", "cuda")
CudaLongTensor = _TensorType("int64", "cuda")
CudaByteTensor = _TensorType("uint8", "cuda")
CudaBoolTensor = _TensorType("bool", "cuda")


def arange(start=0, end=None, step=1, *, dtype=None, device=None, requires_grad=False):
    start, end = (0, start) if end is None else (start, end)
    bounds = [v.item() if isinstance(v, paddle.Tensor) else v for v in (start, end, step)]
    whole = "float" not in _result_type(*bounds)
    dtype = _type_name(dtype or ("int64" if whole else paddle.get_default_dtype()))
    if builtins.any(map(is_tensor, bounds)):
        return _cast(paddle.arange(*bounds, dtype="int64" if whole else "float64"), dtype)
    start, end, step = bounds
    if dtype == "int64" and int(step):
        start, end, step, whole = int(start), int(end), int(step), True
    count = len(range(start, end, step)) if whole else math.ceil((end - start) / step)
    if count <= 0:
        return _filled([0], 0, dtype, device, requires_grad)
    with on_device(device):
        x = paddle.arange(count, dtype="int64" if whole else "float64")
    if "int" in dtype:
        start, step = int(start), int(step)
    if (start, step) != (0, 1):
        x = add(mul(x, step), start)
    return requires_grad_(_cast(x, dtype), requires_grad)


def linspace(start, end, steps, *, dtype=None, device=None, requires_grad=False):
    dtype = _type_name(dtype or paddle.get_default_dtype())
    start, end = (_filled([], bound, dtype, device) for bound in (start, end))
    start, end = _cast(start, "float64"), _cast(end, "float64")
    position = arange(steps, dtype="float64", device=device)
    step = div(end - start, builtins.max(steps - 1, 1))
    rising, falling = add(start, mul(position, step)), sub(end, mul(sub(steps - 1, position), step))
    x = where(lt(position, builtins.max(steps // 2, 1)), rising, falling)  # both ends are exact
    return requires_grad_(_cast(x, dtype), requires_grad)


def eye(n, m=None, *, dtype=None, device=None, requires_grad=False):
    rows, columns = arange(n, device=device), arange(n if m is None else m, device=device)
    x = _cast(eq(unsqueeze(rows, 1), columns), dtype or paddle.get_default_dtype())
    return requires_grad_(x, requires_grad)


def _random(function, sizes, dtype, device, requires_grad):
    sizes, dtype = _sizes([sizes]), _type_name(dtype or paddle.get_default_dtype())
    if builtins.any(not is_tensor(n) and n == 0 for n in sizes):
        return _filled(sizes, 0, dtype, device, requires_grad)
    with on_device(device):
        return requires_grad_(_cast(function(sizes), dtype), requires_grad)


def _pairs(draw, dtype, scale=1):
    """For a complex type, draws both parts."""
    if "complex" not in _type_name(dtype or "float32"):
        return draw
    return lambda sizes: paddle.complex(draw(sizes) * scale, draw(sizes) * scale)


def rand(*sizes, size=None, dtype=None, device=None, requires_grad=False, generator=None):
    sizes = _sizes(sizes) if size is None else size
    draw = generator._drawing("random", dtype="float32") if generator else paddle.rand
    return _random(_pairs(draw, dtype), sizes, dtype, device, requires_grad)


def randn(*sizes, size=None, dtype=None, device=None, requires_grad=False, generator=None):
    sizes = _sizes(sizes) if size is None else size
    draw = generator._drawing("standard_normal") if generator else paddle.randn
    return _random(_pairs(draw, dtype, math.sqrt(0.5)), sizes, dtype, device, requires_grad)


def rand_like(input, **options):
    return rand(size(input), **_like(input, options))


def randn_like(input, **options):
    return randn(size(input), **_like(input, options))


def randint(
    low=0, high=None, size=None, *, dtype=None, device=None, requires_grad=False, generator=None
):
    if size is None:
        low, high, size = 0, low, high
    elif high is None:
        low, high = 0, low
    draw = functools.partial(paddle.randint, low, high)
    draw = generator._drawing("integers", low, high) if generator else draw
    return _random(draw, size, dtype or "int64", device, requires_grad)


def randperm(n, *, dtype=None, device=None, generator=None):
    if generator:
        return tensor(generator._source.permutation(int(n)), dtype, device)
    with on_device(device):
        return _cast(paddle.randperm(n), dtype)


def parse_to(*args, device=None, dtype=None, non_blocking=False, memory_format=None):
    """What the arguments of ``to`` ask for."""
    for value in args:
        if is_tensor(value):
            dtype, device = value.dtype, _like(value, {})["device"]
        elif isinstance(value, (str, Device)) or type(value) is int or "Place" in str(type(value)):
            device = value
        elif value is not None and not isinstance(value, bool):
            dtype = value
    return device if device is None else Device(device), dtype, non_blocking, memory_format


@_method
def to(x, *args, device=None, dtype=None, non_blocking=False, copy=False, memory_format=None):
    flags = [value for value in args if isinstance(value, bool)]  # non_blocking, then copy
    copy = copy or flags[1:] == [True]
    device, dtype, *_ = parse_to(*args, device=device, dtype=dtype)
    name, source = dtype and _type_name(dtype), _moved(x, device)
    if name and "complex" not in name and _is_complex(x):
        source = ne(source, 0) if name == "bool" else clone(real(source))
    result = _cast(source, name)
    return clone(result) if copy and result is x else result


def _conversion(name, dtype):
    return _method(lambda x, memory_format=None: to(x, dtype=dtype), name)


to_float = _conversion("float", "float32")
to_double = _conversion("double", "float64")
to_half = _conversion("half", "float16")
to_bfloat16 = _conversion("bfloat16", "bfloat16")
to_int = _conversion("int", "int32")
to_long = _conversion("long", "int64")
to_short = _conversion("short", "int16")
to_char = _conversion("char", "int8")
to_byte = _conversion("byte", "uint8")
to_bool = _conversion("bool", "bool")


@_method
def cuda(x, device=None, non_blocking=False):
    return _moved(x, "cuda" if device is None else device)


@_method
def cpu(x):
    return _moved(x, "cpu")


@_method
def type_as(x, other):
    return to(x, other)


def tensor_type(x, dtype=None):
    if not is_tensor(x):
        return x.type() if dtype is None else x.type(dtype)
    names = {"float32": "Float", "float64": "Double", "float16": "Half", "bfloat16": "BFloat16"}
    names.update(int32="Int", int64="Long", int16="Short", int8="Char", uint8="Byte", bool="Bool")
    if dtype is None:
        return f"torch.{'cuda.' * is_gpu(x)}{names[_type_name(x.dtype)]}Tensor"
    if isinstance(dtype, str):
        name = next(key for key in names if dtype.endswith(f".{names[key]}Tensor"))
        dtype = _TensorType(name, "cuda" if ".cuda." in dtype else "cpu")
    if isinstance(dtype, _TensorType):
        return to(x, device=dtype.device, dtype=dtype.dtype)
    return to(x, dtype=dtype)


@_method
def is_floating_point(input):
    return "float" in _type_name(input.dtype)


@_method
def clone(input, memory_format=None):
    return _hollow(input, input.shape) if _is_empty(input) else _dense_copy(input)


@_method
def copy_(x, src, non_blocking=False):
    return _write(x, to(src, x) if is_tensor(src) else full_like(x, src))


@_method
def fill_(x, value):
    limit = {"float32": 1e38, "float64": 1e38, "int32": 2**24, "int64": 2**24}  # of Paddle's fill
    fits = type(value) in (int, float) and builtins.abs(value) < limit.get(_type_name(x.dtype), 0)
    if not (fits and paddle.in_dynamic_mode() and _stands_alone(x)):
        return copy_(x, value)
    paddle._C_ops.fill_(x.detach(), float(value))
    return x


@_method
def zero_(x):
    return fill_(x, 0)


@_method
def uniform_(x, a=0.0, b=1.0, *, generator=None):
    return _write(x, rand_like(x, generator=generator) * (b - a) + a)


@_method
def normal_(x, mean=0.0, std=1.0, *, generator=None):
    return _write(x, randn_like(x, generator=generator) * std + mean)
