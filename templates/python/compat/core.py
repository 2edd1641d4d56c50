"""Tensors, devices, element types, and stand-ins for what a port lacks."""

import builtins
import contextlib
import functools
import importlib

import paddle

TENSOR_TYPES = (paddle.Tensor, paddle.static.Variable, paddle.base.libpaddle.pir.Value) + (
    (paddle.pir.OpResult,) if hasattr(paddle.pir, "OpResult") else ()
)

# The release of torch whose behaviour these helpers have, for code that chooses by version.
TORCH_VERSION = "2.4.0"


def is_tensor(value):
    return isinstance(value, TENSOR_TYPES)


def is_gpu(x):
    if isinstance(x, paddle.Tensor) and paddle.in_dynamic_mode():
        return x.place.is_gpu_place()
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


def _method(function, name=None):
    """Marks a helper that replaces a method: other receivers than tensors keep their own."""

    @functools.wraps(function)
    def method(*args, **kwargs):
        if args and not is_tensor(args[0]) and hasattr(args[0], name or function.__name__):
            return getattr(args[0], name or function.__name__)(*args[1:], **kwargs)
        out = kwargs.pop("out", None)
        aliases = {"axis": "dim", "keepdims": "keepdim"}
        kwargs = {aliases.get(key, key): value for key, value in kwargs.items()}
        result = function(*args, **kwargs)
        return result if out is None else _write(out, result)

    method.__name__ = name or function.__name__
    return method


def _attribute(function):
    """Marks a helper that replaces an attribute: other objects than tensors keep their own."""
    return functools.wraps(function)(
        lambda x: function(x) if is_tensor(x) else getattr(x, function.__name__)
    )


def _type_name(dtype):
    """The name of a type, such as float32, from any of its spellings."""
    if dtype in (float, int, bool):
        return {float: "float64", int: "int64", bool: "bool"}[dtype]
    name = paddle.base.data_feeder.convert_dtype(dtype)
    return "bfloat16" if name == "uint16" else name


def _is_floating(x):
    return "float" in _type_name(x.dtype)


def _cast(x, dtype):
    if dtype is None or _type_name(x.dtype) == _type_name(dtype):
        return x
    # Paddle would keep integers in the graph, and then fail to sum their gradients.
    differentiable = _is_floating(x) and "float" in _type_name(dtype)
    return (x if differentiable or x.stop_gradient else x.detach()).astype(dtype)


def _is_empty(x):
    return 0 in list(x.shape)


def _sizes(sizes):
    """A list, from sizes that are given one by one or as a sequence."""
    if len(sizes) == 1 and isinstance(sizes[0], (list, tuple)):
        sizes = sizes[0]
    symbolic = not paddle.in_dynamic_mode()
    return [size if symbolic and is_tensor(size) else int(size) for size in sizes]


def _tracked(x):
    recording = paddle.is_grad_enabled() or not paddle.in_dynamic_mode()
    return recording and is_tensor(x) and not x.stop_gradient


def _write(x, value):
    """Stores ``value`` in ``x``, so that every view of ``x`` shows it."""
    if _is_empty(x):
        return x
    if _is_floating(value) and not _is_floating(x):
        raise TypeError(f"A floating result cannot be stored in a tensor of {_type_name(x.dtype)}.")
    value = _cast(value, x.dtype)
    if not paddle.in_dynamic_mode():
        x[...] = value
        return value
    if _tracked(x) or _tracked(value):
        x[...] = value
    else:
        with paddle.no_grad():
            paddle.assign(
                value.broadcast_to(x.shape) if value.shape != x.shape else value, x.detach()
            )
    return x


def _overwrite(x, function, *args, **kwargs):
    # The gradient may need the values from before the write.
    tracked = builtins.any(map(_tracked, (x, *args, *kwargs.values())))
    return _write(x, function(x.clone() if tracked else x, *args, **kwargs))


def _in_place(function):
    """The form of a helper that stores its result in its first argument."""
    name = f"{function.__name__}_"
    return _method(lambda x, *args, **kwargs: _overwrite(x, function, *args, **kwargs), name)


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
    return Device("cuda", x.place.gpu_device_id() if on_card else 0)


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


def current_stream(device=None):
    return paddle.device.current_stream() if paddle.is_compiled_with_cuda() else None


def synchronize(device=None):
    if paddle.is_compiled_with_cuda():
        paddle.device.synchronize()


def _place(device):
    device = Device("cpu" if device is None else device)
    return gpu_place(device.index) if device.type == "cuda" else paddle.CPUPlace()


def on_device(device):
    """A context in which new tensors are made on ``device``; ``None`` is the CPU."""
    if not paddle.in_dynamic_mode():
        return contextlib.nullcontext()
    return paddle.base.framework._dygraph_place_guard(_place(device))


def device_of(x):
    return on_device(device(x))


def _moved(x, device):
    if device is None or not paddle.in_dynamic_mode():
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
    saved = builtins.any(x is copy for copy in _SAVED_TRAINABLE)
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


@_attribute
def data(x):
    return x.detach()


def set_data(x, value):
    if not is_tensor(x):
        x.data = value
    elif x.shape == value.shape and x.dtype == value.dtype:
        _write(x.detach(), value.detach())
    else:
        x.data = value.detach()


def unchanged(function=None, *args, **kwargs):
    """A decorator, with or without arguments, that does nothing."""
    return function if callable(function) else lambda decorated: decorated


class Region(contextlib.ContextDecorator, contextlib.nullcontext):
    """A profiler's mark, which does nothing."""


def check(condition, message="Expected the condition to hold."):
    if not condition:
        raise RuntimeError(message() if callable(message) else message)


def never():
    return False


def ignore(*args, **kwargs):
    return None


class _Absent:
    """Stands for something that the port lacks. It can be named, and raises when it is used."""

    def __init__(self, error):
        self._error = error

    def _fail(self, *args, **kwargs):
        raise self._error

    __getitem__ = __iter__ = __enter__ = __exit__ = __bool__ = __instancecheck__ = _fail

    def __call__(self, *args, **kwargs):
        decorates = len(args) == 1 and hasattr(args[0], "__qualname__")
        return self if decorates else self._fail()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __mro_entries__(self, bases):
        return (type("Absent", (), {"__new__": self._fail}),)


def unsupported(name):
    return _Absent(NotImplementedError(f"{name} has not been ported to Paddle."))


def unported(x, name):
    return unsupported(f"Tensor.{name}") if is_tensor(x) else getattr(x, name)


def optional_import(name, top=False):
    """A module or a module's attribute; if it is not installed, a stand-in that raises on use."""
    owner, _, last = name.rpartition(".")
    try:
        if owner and not top and hasattr(importlib.import_module(owner), last):
            return getattr(importlib.import_module(owner), last)
        module = importlib.import_module(name)
    except ImportError as error:
        return _Absent(error)
    return importlib.import_module(name.partition(".")[0]) if top else module


class _Skipped(_Absent):
    """The value of an expression that needs a missing package: false, and no decorator."""

    def __bool__(self):
        return False

    def __call__(self, *args, **kwargs):
        return args[0] if super().__call__(*args, **kwargs) is self else None


def if_installed(expression):
    """Evaluates an expression that runs on import, unless a package that it needs is missing."""
    try:
        value = expression()
    except ImportError as error:
        return _Skipped(error)
    return _Skipped(value._error) if isinstance(value, _Absent) else value
