"""Tensors, devices and element types."""

import builtins
import contextlib
import functools

import paddle

TENSOR_TYPES = (paddle.Tensor, paddle.static.Variable, paddle.base.libpaddle.pir.Value) + (
    (paddle.pir.OpResult,) if hasattr(paddle.pir, "OpResult") else ()
)

_PADDLE2 = paddle.__version__.startswith("2.")


_TRIED = []  # the call that to_static's default mode is trying on placeholders


def is_tensor(value):
    return isinstance(value, TENSOR_TYPES)


def is_gpu(x):
    if isinstance(x, paddle.Tensor) and paddle.in_dynamic_mode():
        return not x.place.is_cpu_place()  # operators copy pinned memory to the GPU
    return paddle.get_device().startswith("gpu")


def gpu_place(index=None):
    if index is None:
        current = paddle.get_device()
        index = int(current.partition(":")[2]) if current.startswith("gpu:") else 0
    return paddle.CUDAPlace(index)


def gpu_available():
    return paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0


def cuda_version():
    return paddle.version.cuda() if paddle.is_compiled_with_cuda() else None


_AMP_OFF = paddle.base.core.AmpLevel.O0, "float32"
_TRACER = _PADDLE2 and paddle.base.core.Tracer()


def _amp():
    """This thread's state. The eager tracer has it too, but is gone while a graph is built."""
    return _TRACER or paddle.base.core._get_amp_attrs()


def is_autocast_enabled(device_type=None):
    return _amp()._amp_level != _AMP_OFF[0]


@contextlib.contextmanager
def _amp_set(level, dtype):
    state = _amp()
    before = state._amp_level, state._amp_dtype
    state._amp_level, state._amp_dtype = level, dtype
    try:
        yield
    finally:
        state._amp_level, state._amp_dtype = before


class _Rejected(RuntimeError, ValueError):
    """Arguments that an operation cannot take. torch and Paddle each raise one of the two."""


def _function(function):
    """Gives a helper torch's other keywords and torch's errors, and keeps auto_cast out of it."""

    @functools.wraps(function)
    def checked(*args, **kwargs):
        if kwargs:
            aliases = {"axis": "dim", "keepdims": "keepdim"}
            kwargs = {aliases.get(key, key): value for key, value in kwargs.items()}
        try:
            if is_autocast_enabled():
                with _amp_set(*_AMP_OFF):
                    return function(*args, **kwargs)
            return function(*args, **kwargs)
        except (ValueError, AssertionError) as error:
            raise _Rejected(str(error)) from error

    return checked


def _overrides(x, name):
    """Whether ``x`` belongs to a subclass of tensors that defines this method anew."""
    return name in getattr(type(x), "_overridden", ())


def _method(function, name=None):
    """Marks a helper that replaces a method: other receivers than tensors keep their own."""
    name, checked = name or function.__name__, _function(function)

    @functools.wraps(function)
    def method(*args, **kwargs):
        if args and (_overrides if is_tensor(args[0]) else hasattr)(args[0], name):
            return getattr(args[0], name)(*args[1:], **kwargs)
        return checked(*args, **kwargs)

    method.__name__ = name
    return method


def _attribute(function):
    """Marks a helper that replaces an attribute: other objects than tensors keep their own."""
    return functools.wraps(function)(
        lambda x: function(x) if is_tensor(x) else getattr(x, function.__name__)
    )


_TYPE_NAMES = {
    getattr(paddle, name): name for name in ("float32", "float64", "int64", "int32", "bool")
}


def _type_name(dtype):
    """The name of a type, such as float32, from any of its spellings."""
    if isinstance(dtype, str):
        return dtype
    if type(dtype) is type(paddle.float32) and dtype in _TYPE_NAMES:
        return _TYPE_NAMES[dtype]
    if dtype in (float, int, bool, complex):
        return {float: "float64", int: "int64", bool: "bool", complex: "complex128"}[dtype]
    name = paddle.base.data_feeder.convert_dtype(dtype)
    return "bfloat16" if name == "uint16" else name


def _is_inexact(name):
    return "float" in name or "complex" in name


def _is_floating(x):
    """Complex numbers count too."""
    return _is_inexact(_type_name(x.dtype))


def _is_complex(x):
    return "complex" in _type_name(x.dtype)


def _constant(x):
    """``x`` without its gradient. Paddle 3's graphs may overwrite what ``detach`` still shares."""
    if x.stop_gradient:
        return x
    if paddle.in_dynamic_mode() or _PADDLE2:
        return x.detach()
    same = paddle.assign(x)
    same.stop_gradient = True
    return same


def _cast(x, dtype):
    if dtype is None or (name := _type_name(dtype)) == _type_name(x.dtype):
        return x
    if _is_empty(x):
        return _hollow(x, x.shape, name)
    if "complex" not in name:
        _refuse_complex(x)
    # Paddle would keep integers in the graph, and then fail to sum their gradients.
    differentiable = _is_inexact(name) and _is_floating(x)
    return (x if differentiable else _constant(x)).astype(name)


def _wide(x):
    """``x`` in a type that all of Paddle's kernels take."""
    name = _type_name(x.dtype)
    if name in ("bool", "uint8", "int8", "int16"):
        return _cast(x, "int32")
    return _cast(x, "float32") if name.endswith("16") and not paddle.is_compiled_with_cuda() else x


def _widely(function, x, *args, **kwargs):
    """A function of Paddle's that keeps the shape and type, for every type and for no elements."""
    if _is_empty(x):
        return _hollow(x, x.shape)
    return _cast(function(_wide(x), *args, **kwargs), x.dtype)


def _hollow(like, sizes, dtype=None):
    """A result with no elements, which few of Paddle's kernels can make."""
    name = _type_name(dtype or like.dtype)
    sizes = [n if is_tensor(n) or n >= 0 else paddle.shape(like)[i] for i, n in enumerate(sizes)]
    if paddle.in_dynamic_mode():
        place = gpu_place() if like.place.is_cuda_pinned_place() else like.place
        with paddle.base.framework._dygraph_place_guard(place):
            x = paddle.empty(sizes, name)
    else:
        x = paddle.full(sizes, 0, name)
    x.stop_gradient = not (_tracked(like) and _is_inexact(name))
    return x if x.stop_gradient else paddle.assign(x)  # a leaf would refuse writes


def _is_empty(x):
    return 0 in x.shape


def _sizes(sizes):
    """A list, from sizes that are given one by one or as a sequence."""
    if len(sizes) == 1 and isinstance(sizes[0], (list, tuple)):
        sizes = sizes[0]
    symbolic = not paddle.in_dynamic_mode()
    return [size if symbolic and is_tensor(size) else int(size) for size in sizes]


def is_grad_enabled():
    """Paddle 2.6 says no while it builds a graph, which may well be trained."""
    return paddle.is_grad_enabled() or _PADDLE2 and not paddle.in_dynamic_mode()


def _tracked(x):
    recording = paddle.is_grad_enabled() or not paddle.in_dynamic_mode()
    return recording and is_tensor(x) and not x.stop_gradient


class Device:
    """A device as torch names it: the type is "cpu" or "cuda"."""

    def __init__(self, type, index=None):
        if isinstance(type, int):
            type, index = "cuda", type
        name, _, number = str(type).removeprefix("Place(").rstrip(")").partition(":")
        self.type = "cuda" if name == "gpu" else name
        self.index = int(number) if number else index

    def __eq__(self, other):
        return isinstance(other, Device) and str(self) == str(other)

    def __hash__(self):
        return hash(str(self))

    def __repr__(self):
        return self.type if self.index is None else f"{self.type}:{self.index}"


@_attribute
def device(x):
    if not is_gpu(x):
        return Device("cpu")
    on_card = paddle.in_dynamic_mode() and x.place.is_gpu_place()
    return Device("cuda", x.place.gpu_device_id() if on_card else current_device())


@_attribute
def is_cuda(x):
    return is_gpu(x)


@_method
def get_device(x):
    return device(x).index if is_gpu(x) else -1


def current_device():
    return Device(paddle.get_device()).index or 0


def set_device(device):
    if paddle.in_dynamic_mode() and paddle.is_compiled_with_cuda():
        paddle.set_device(f"gpu:{Device(device).index or 0}")


def synchronize(device=None):
    if paddle.is_compiled_with_cuda():
        paddle.device.synchronize()


def _place(device):
    device = Device("cpu" if device is None else device)
    return gpu_place(device.index) if device.type == "cuda" else paddle.CPUPlace()


def _require_graphs_device(device):
    """A graph has one device. Where to_static can choose, a call for another one runs eagerly."""
    if _TRIED and Device(_place(device)).type != Device(paddle.get_device()).type:
        raise NotImplementedError


def on_device(device):
    """A context in which new tensors are made on ``device``; ``None`` is the CPU."""
    if not paddle.in_dynamic_mode():
        _require_graphs_device(device)
        return contextlib.nullcontext()
    return paddle.base.framework._dygraph_place_guard(_place(device))


def device_of(x):
    return on_device(device(x))


def _moved(x, device):
    if device is None:
        return x
    if not paddle.in_dynamic_mode():
        _require_graphs_device(device)
        return x
    place = _place(device)
    if str(place) == str(x.place):
        return x
    if _is_empty(x):
        with on_device(device):
            return paddle.empty(x.shape, x.dtype)
    return x.cpu() if Device(place).type == "cpu" else x.cuda(place.get_device_id())


# A graph's backward block gets constant copies of saved tensors. These were trainable.
_SAVED_TRAINABLE = []


@_attribute
def requires_grad(x):
    saved = builtins.any(x is each for each in _SAVED_TRAINABLE)
    return saved or (not x.stop_gradient and _is_floating(x))


@_method
def requires_grad_(x, requires_grad=True):
    x.stop_gradient = not requires_grad
    return x


def set_requires_grad(x, value):
    if is_tensor(x):
        x.stop_gradient = not value
    else:
        x.requires_grad = value


def set_grad(x, value):
    if not is_tensor(x):
        x.grad = value
    elif value is None:
        x.clear_gradient(False)
    else:
        x.grad = value


@_attribute
def data(x):
    """Unlike a write through ``detach()``, one through this does not count as a change of ``x``."""
    if not paddle.in_dynamic_mode() or _is_empty(x):
        return x.detach()
    alias = paddle.Tensor()
    alias.get_tensor()._share_data_with(x.get_tensor())
    return alias


def _unwatched(x):
    """``x``, for an operator that saves it but whose gradient will not read it.

    Paddle raises if any saved tensor is changed later, and saves more than torch does.
    """
    if not (paddle.in_dynamic_mode() and _tracked(x)) or x.is_leaf or _is_empty(x):
        return x
    twin = paddle._C_ops.reshape(x, x.shape)  # paddle.reshape would return ``x`` itself
    return unwatch(twin)


def _dense_copy(x):
    if not paddle.in_dynamic_mode() or x.is_contiguous():
        return paddle.assign(x)
    # assign() would copy twice. contiguous() changes the tensor itself, so it gets a second view.
    return paddle.transpose(x, list(range(len(x.shape)))).contiguous()


def unwatch(x):
    """From now on, what has saved ``x`` for its gradient does not notice a change of it."""
    if paddle.in_dynamic_mode() and not _is_empty(x):
        data(x)._share_underline_tensor_to(x)
    return x


def _factors(a, b):
    """The operands of a product. The gradient of each reads only the other."""
    if not (is_tensor(a) and is_tensor(b)) or _tracked(a) == _tracked(b):
        return a, b
    return _unwatched(a), _unwatched(b)


def unchanged(function=None, *args, **kwargs):
    """A decorator, with or without arguments, that does nothing."""
    return function if callable(function) else lambda decorated: decorated


class Region(contextlib.ContextDecorator, contextlib.nullcontext):
    """A profiler's mark, which does nothing."""


def check(condition, message="Expected the condition to hold."):
    if not condition:
        raise RuntimeError(message() if callable(message) else message)


def never(*args):
    return False


def ignore(*args, **kwargs):
    return None


def _reinterpreted(function, x):
    """``as_real`` or ``as_complex``. Paddle 2.6 misreads a strided tensor, or gradient, in both."""
    if not _PADDLE2 or paddle.in_dynamic_mode() and x.is_contiguous() and not _tracked(x):
        return function(x)
    return paddle.assign(function(paddle.assign(x)))


def _parts(x):
    """The real and the imaginary part, each with a last dimension of 1."""
    return map(paddle.assign, paddle.split(_reinterpreted(paddle.as_real, x), 2, -1))


def _joined_parts(real, imag):
    return _reinterpreted(paddle.as_complex, paddle.concat([real, imag], -1))


def _by_parts(function, *values):
    """A function that is linear in these tensors, where Paddle has no kernel for complex ones."""
    halves = zip(*map(_parts, values), strict=True)
    found = (function(*(paddle.assign(x.squeeze(-1)) for x in half)) for half in halves)
    return _joined_parts(*(paddle.unsqueeze(y, -1) for y in found))


def _refuse_complex(*values):
    if builtins.any(is_tensor(x) and _is_complex(x) for x in values):
        raise NotImplementedError("This operation has not been ported for complex numbers.")
