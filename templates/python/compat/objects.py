"""What code learns when it looks at a tensor, a type or torch itself as a Python object."""

import builtins
import functools
import itertools
import re

import numpy
import paddle

from .absent import unported
from .core import _is_empty, _overrides, _type_name, data, is_tensor
from .creation import tensor


class _Version(str):
    """Compares as a version number, with texts and with tuples: 2.13 comes after 2.4."""

    __hash__ = str.__hash__

    def _order(self, other):
        """Negative if this is the earlier one, zero if they are the same."""
        texts = [self, ".".join(map(str, other)) if isinstance(other, tuple) else str(other)]
        if not (found := re.match(r"v?(\d+(?:\.\d+)*)(\.?(?:a|b|rc|dev))?", texts[1])):
            return (str(self) > texts[1]) - (str(self) < texts[1])
        columns = itertools.zip_longest(self.split("."), found[1].split("."), fillvalue=0)
        steps = [int(mine) - int(theirs) for mine, theirs in columns]
        return next(filter(None, steps), int(bool(found[2])))

    def __eq__(self, other):
        return self._order(other) == 0

    def __ne__(self, other):
        return self._order(other) != 0

    def __lt__(self, other):
        return self._order(other) < 0

    def __le__(self, other):
        return self._order(other) <= 0

    def __gt__(self, other):
        return self._order(other) > 0

    def __ge__(self, other):
        return self._order(other) >= 0


# The release of torch whose behaviour these helpers have, for code that chooses by version.
TORCH_VERSION = _Version("2.13.0")


def _is_dtype(value):
    return isinstance(value, (paddle.dtype, paddle.base.core.VarDesc.VarType))


def identical(a, b):
    """``a is b``. torch has one object for each element type; Paddle 2.6 makes new ones."""
    return _type_name(a) == _type_name(b) if _is_dtype(a) and _is_dtype(b) else a is b


class _TypeText(str):
    __repr__ = str.__str__


def printable(value):
    """A value that is about to become text. An element type has the name that torch gives it."""
    return _TypeText(f"torch.{_type_name(value)}") if _is_dtype(value) else value


def is_floating_type(value):
    return "float" in _type_name(value) if _is_dtype(value) else value.is_floating_point


def is_complex_type(value):
    return "complex" in _type_name(value) if _is_dtype(value) else value.is_complex


def itemsize(value):
    """The bytes in one element of a tensor or a type."""
    if not (is_tensor(value) or _is_dtype(value)):
        return value.itemsize
    name = _type_name(value.dtype if is_tensor(value) else value)
    return numpy.dtype(name.removeprefix("b") if name == "bfloat16" else name).itemsize


def make_subclass(cls, source, require_grad=False):
    """An instance of a subclass of tensors, with the memory of ``source``."""
    own = cls.__mro__[: cls.__mro__.index(paddle.Tensor)]
    cls._overridden = {name for base in own for name in vars(base)}
    x = paddle.Tensor.__new__(cls)
    paddle.Tensor.__init__(x)
    x.get_tensor()._share_data_with(source.get_tensor())
    x.stop_gradient = not require_grad
    return x


def bound(x, name, helper):
    """A method that is taken as a value."""
    return (
        functools.partial(helper, x)
        if is_tensor(x) and not _overrides(x, name)
        else getattr(x, name)
    )


def _members():
    """porter fills this in: the helpers for methods, those for attributes, and the unchanged."""
    return {}, {}, ()


def member(x, name, *default):
    """``getattr``, with a name that is known only when it runs."""
    methods, attributes, unchanged = _members()
    if not is_tensor(x) or name in unchanged or name.startswith("_"):
        return getattr(x, name, *default)
    if name in attributes:
        return attributes[name](x)
    if name in methods:
        return functools.partial(methods[name], x)
    return unported(x, name) if hasattr(type(x), name) else getattr(x, name, *default)


# For a name that may come from outside the package, so that every helper must be there.
any_member = member


def has_member(x, name):
    """``hasattr``, for a name that torch's tensors have."""
    return is_tensor(x) or hasattr(x, name)


class _Memory:
    """Shows NumPy the memory of a tensor on the CPU, and keeps it alive."""

    def __init__(self, x):
        self.x, dtype = data(x), numpy.dtype(_type_name(x.dtype))
        self.__array_interface__ = {
            "version": 3,
            "data": (x.data_ptr(), False),
            "shape": tuple(x.shape),
            "strides": tuple(step * dtype.itemsize for step in x.get_strides()),
            "typestr": dtype.str,
        }


def to_numpy(x, *args, **kwargs):
    """The array shares the tensor's memory, where Paddle's would be a copy."""
    if not is_tensor(x):
        return x.numpy(*args, **kwargs)
    if not paddle.in_dynamic_mode():
        return x.numpy()
    if _is_empty(x):
        return numpy.empty(x.shape, _type_name(x.dtype))
    return numpy.asarray(_Memory(x)) if x.place.is_cpu_place() else x.numpy()


def as_array(value, *args, **kwargs):
    return numpy.asarray(to_numpy(value) if is_tensor(value) else value, *args, **kwargs)


def from_numpy(array):
    """The tensor shares the array's memory."""
    usable = array.size and array.flags.writeable and builtins.min(array.strides, default=0) >= 0
    if not usable or not paddle.in_dynamic_mode():
        return tensor(array)
    steps = [step // array.itemsize for step in array.strides]
    span = 1 + builtins.sum((n - 1) * step for n, step in zip(array.shape, steps, strict=True))
    flat = numpy.lib.stride_tricks.as_strided(array, [span], [array.itemsize])
    x = paddle.Tensor(value=flat, place=paddle.CPUPlace(), zero_copy=True)
    if array.flags.c_contiguous:
        return x.reshape(array.shape)
    return paddle.as_strided(x, array.shape, steps)


def _names():
    """porter fills this in: what stands for each name in the modules that ``Namespace`` offers."""
    return {}


class Namespace:
    """A module of torch's, in which names are looked up as the program runs."""

    def __init__(self, name):
        self.__name__ = name

    @property
    def __dict__(self):
        parts = ((*name.rpartition("."), value) for name, value in _names().items())
        return {last: value for owner, _, last, value in parts if owner == self.__name__}

    def __getattr__(self, name):
        if name.startswith("__") or name not in vars(self):
            raise AttributeError(f"{self.__name__}.{name} has not been ported to Paddle.")
        return vars(self)[name]
