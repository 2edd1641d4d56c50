"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""

import builtins
import contextlib
import functools
import inspect
import math
import sys
import weakref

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


def _hollow(like, sizes, dtype=None):
    """A result with no elements, which few of Paddle's kernels can make."""
    name = _type_name(dtype or like.dtype)
    sizes = [n if is_tensor(n) or n >= 0 else paddle.shape(like)[i] for i, n in enumerate(sizes)]
    with device_of(like):
        x = paddle.empty(sizes, name) if paddle.in_dynamic_mode() else paddle.full(sizes, 0, name)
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


def current_device():
    return Device(paddle.get_device()).index or 0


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


def _is_trial():
    trials = not _PADDLE2 and sys.modules.get("paddle.jit.sot.infer_meta")
    return trials and paddle.static.default_main_program() is trials.VariableCreator().main_program


def whole(function, fits=None):
    """One step of a graph. If that raises, or does not fit the call, it runs eagerly."""
    if _PADDLE2:
        return apart(function)

    @functools.wraps(function)
    def step(*args, **kwargs):
        if paddle.in_dynamic_mode() or _TRIED or not _is_trial():
            return function(*args, **kwargs)
        given = [x for x in paddle.utils.flatten([args, kwargs]) if is_tensor(x)]
        if builtins.any(not x.shape and x.dtype == paddle.int64 for x in given):
            raise TypeError("may be a Python integer")  # to_static tries again with its value
        _TRIED.append(function)
        try:
            result = function(*args, **kwargs)
            if fits is None or fits(given, result):
                return result
        except Exception:
            pass
        finally:
            _TRIED.clear()
        errors = paddle.jit.sot.utils.exceptions
        raise errors.BreakGraphError(errors.ForceBreak(reason_str=function.__name__))

    return paddle.jit.marker.unified(step)


def _are_plain(given, result):
    """Whether a helper gives in a graph what it gives eagerly.

    There a number becomes a tensor, and it is unknown whether a tensor will have elements.
    """
    results = result if type(result) in (list, tuple) else [result]
    tensors = builtins.all(is_tensor(y) and (y.shape or "FLOAT" in y.dtype.name) for y in results)
    return tensors and builtins.all(n > 0 for x in (*given, *results) for n in x.shape)


def apart(function):
    """Runs eagerly, between two graphs."""
    if not _PADDLE2 or sys.version_info < (3, 12):  # otherwise there is no such mode
        from paddle.jit.sot.utils import paddle_api_config as known

        if _PADDLE2:
            known.paddle_api_list.append(function)
        (known.break_graph_set if _PADDLE2 else known.break_graph_functions).add(function)
    return function


def untranslated(function, /, *args, **kwargs):
    """Calls it so that to_static sees nothing of what it runs."""
    translator = paddle.base.core.set_eval_frame(None)
    try:
        return function(*args, **kwargs)
    finally:
        paddle.base.core.set_eval_frame(translator)


def _mark_helpers(steps=()):
    """to_static may follow the tests of types, and so keep a graph whole across an operator."""
    for name, value in list(globals().items()):
        if name in steps:
            globals()[name] = whole(value, _are_plain)
        elif inspect.isfunction(value) and name not in ("is_tensor", "has_type", "is_grad_enabled"):
            apart(value)


# By the id of each view in use: a weak reference to it, its base, the function, its graph, and
# whether it would be contiguous in torch if its base is.
_VIEWS = {}


def _graph():
    return None if paddle.in_dynamic_mode() else paddle.static.default_main_program()


def _view(x, function, certain=True, dense=True):
    """``function(x)``: a view in torch, if that is ``certain`` or if it is one in Paddle too."""
    view = function(x)
    if view is x or _is_empty(view):
        return view
    if certain or paddle.in_dynamic_mode() and view._is_shared_buffer_with(x):
        key, forget = id(view), _VIEWS.pop
        _VIEWS[key] = (weakref.ref(view, lambda _: forget(key, None)), x, function, _graph(), dense)
    return view


def latest(x):
    """In a static graph, the value that has replaced ``x`` through writes."""
    return x if paddle.in_dynamic_mode() else paddle.jit.dy2static.Ld(x)


def _views():
    """The views in use, each with its base and function. Those of other graphs do not count."""
    graph = _graph()
    links = [(view(), *rest) for view, *rest in list(_VIEWS.values())]
    return [link[:3] for link in links if link[0] is not None and link[3] is graph]


def _is_dense(x):
    """Whether torch would find it contiguous. A static graph has no strides to ask."""
    if paddle.in_dynamic_mode():
        return _is_empty(x) or x.is_contiguous()
    for view, base, _ in _views():
        if _is_same(view, x):
            return _VIEWS[id(view)][4] and _is_dense(base)
    return True


def _is_same(a, b):
    if paddle.in_dynamic_mode() or type(a) is not type(b):
        return a is b
    return latest(a) is latest(b) if _PADDLE2 else latest(a).is_same(latest(b))


class Size(tuple):
    def numel(self):
        return math.prod(self)

    def __getitem__(self, index):
        item = super().__getitem__(index)
        return Size(item) if isinstance(index, slice) else item

    def __add__(self, other):
        return Size((*self, *other))

    def __repr__(self):
        return f"torch.Size({list(self)})"


def _axis(dim, rank):
    """A dimension counted from the front. A tensor without dimensions accepts 0 and -1."""
    rank = rank or 1
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension {dim} is out of range for {rank} dimensions.")
    return int(dim) % rank


@_method
def size(x, dim=None):
    """In a static graph, a size that is not known yet is a tensor."""
    sizes = Size(n if n >= 0 else paddle.shape(x)[i] for i, n in enumerate(x.shape))
    return sizes if dim is None else sizes[dim]


@_method
def contiguous(x, memory_format=None):
    return x if _is_dense(x) else paddle.assign(x)


@_method
def permute(input, *order, dims=None):
    order = _sizes(order if dims is None else [dims])
    order = [_axis(axis, len(order)) for axis in order]
    if _is_empty(input):
        return _hollow(input, [size(input, axis) for axis in order])
    if len(order) < 2:
        return input
    moved = [axis for axis in order if input.shape[axis] != 1]
    return _view(input, lambda x: paddle.transpose(x, order), dense=moved == sorted(moved))


# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    paddle.base.core.eval_frame_skip_file_prefix((__file__,))
_mark_helpers(steps=["contiguous", "permute"])
