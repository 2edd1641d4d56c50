"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""

import builtins
import contextlib
import functools
import inspect
import sys

import paddle

TENSOR_TYPES = (paddle.Tensor, paddle.static.Variable, paddle.base.libpaddle.pir.Value) + (
    (paddle.pir.OpResult,) if hasattr(paddle.pir, "OpResult") else ()
)


_PADDLE2 = paddle.__version__.startswith("2.")


_TRIED = []  # the call that to_static's default mode is trying on placeholders


def is_tensor(value):
    return isinstance(value, TENSOR_TYPES)


def gpu_place(index=None):
    if index is None:
        current = paddle.get_device()
        index = int(current.partition(":")[2]) if current.startswith("gpu:") else 0
    return paddle.CUDAPlace(index)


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


def _tracked(x):
    recording = paddle.is_grad_enabled() or not paddle.in_dynamic_mode()
    return recording and is_tensor(x) and not x.stop_gradient


def _dense_copy(x):
    if not paddle.in_dynamic_mode() or x.is_contiguous():
        return paddle.assign(x)
    # assign() would copy twice. contiguous() changes the tensor itself, so it gets a second view.
    return paddle.transpose(x, list(range(len(x.shape)))).contiguous()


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
        given = [x for x in paddle.utils.flatten([args, kwargs]) if isinstance(x, paddle.pir.Value)]
        if [x for x in given if not x.shape and x.dtype == paddle.int64]:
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


def _view(x, function, certain=True, dense=True):
    return function(x)


def _axis(dim, rank):
    """A dimension counted from the front. A tensor without dimensions accepts 0 and -1."""
    rank = rank or 1
    if not -rank <= dim < rank:
        raise IndexError(f"Dimension {dim} is out of range for {rank} dimensions.")
    return int(dim) % rank


@_method
def contiguous(x, memory_format=None):
    is_dense = not paddle.in_dynamic_mode() or _is_empty(x) or x.is_contiguous()
    return x if is_dense else _dense_copy(x)


@_method
def permute(input, *order, dims=None):
    order = _sizes(order if dims is None else [dims])
    order = [_axis(axis, len(order)) for axis in order]
    if _is_empty(input):
        sizes = [n if n >= 0 else paddle.shape(input)[i] for i, n in enumerate(input.shape)]
        return _hollow(input, [sizes[axis] for axis in order])
    if len(order) < 2:
        return input
    moved = [axis for axis in order if input.shape[axis] != 1]
    return _view(input, lambda x: paddle.transpose(x, order), dense=moved == sorted(moved))


# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
if __file__.isascii():  # any other path makes Paddle write out of bounds
    paddle.base.core.eval_frame_skip_file_prefix((__file__,))
_mark_helpers(steps=["contiguous", "permute"])
