"""Eager calls whose values an operator's inputs, attributes and outputs cannot stand for."""

import contextvars
import ctypes
import inspect
import numbers
import weakref

import numpy
import paddle

from . import _compat
from .calls import _eager, _is_tensor, listed_operands
from .loans import Loan, _address, _flat, _library, itself

TYPES = {}  # the bound classes and enums, by their names in C++


_OBJECTS = weakref.WeakValueDictionary()  # by their address and class in C++


_PLACES = (paddle.base.core.Place, paddle.CPUPlace, paddle.CUDAPlace)


_EXACT = contextvars.ContextVar("exact", default=False)  # an integer may not stand for a float


class _Mismatch(TypeError):
    """The arguments do not have the types of the parameters."""


class Exchange:
    """One call. Its tensors are lent, and the rest goes as the words of ``port/exchange.h``."""

    def __init__(self, name, entry, values, written=(), strided=()):
        if not _eager():
            raise NotImplementedError(
                f"{name} runs in eager mode only, as a graph cannot hold what it takes or gives. "
                "Call it outside the graph, or use to_static without full_graph=True."
            )
        if any(_is_tensor(x) and x.place.is_cuda_pinned_place() for x in _flat(written)):
            raise NotImplementedError(f"{name} cannot write into pinned memory. Pass a copy.")
        self.name, self.values, self.tensors, self.objects = name, values, [], []
        words = [word for value in values for word in self._words(value)]
        self.attributes = {"entry": entry, "words": " ".join([str(int(_EXACT.get())), *words])}
        self.inputs = listed_operands({"tensors@VECTOR": self.tensors or [paddle.empty([1])]})
        self.loan = Loan(self.tensors, written, strided)

    def __enter__(self):
        self.loan.__enter__()

    def __exit__(self, *_):
        self.loan.__exit__()

    def _words(self, value):
        if isinstance(value, paddle.Tensor):
            self.tensors.append(value)
            yield "tensor -"
        elif isinstance(value, Object) and value._handle:
            self.objects.append(value)
            yield f"object {value._handle}"
        elif isinstance(value, (paddle.dtype, type(paddle.float32))):
            yield f"dtype {_compat._type_name(value)}"
        elif isinstance(value, (_compat.Device, *_PLACES)):
            yield f"device {_compat.Device(value)}"
        elif isinstance(value, (bool, numpy.bool_)):
            yield f"bool {int(value)}"
        elif isinstance(value, numbers.Integral):
            yield f"int {int(value)}"
        elif isinstance(value, numbers.Real):
            yield f"float {float(value).hex()}"
        elif isinstance(value, (str, bytes)):
            yield f"str -{(value.encode() if isinstance(value, str) else value).hex()}"
        elif isinstance(value, (dict, list, tuple, set, frozenset, range, numpy.ndarray)):
            is_dict = isinstance(value, dict)
            yield f"{'dict' if is_dict else 'list'} {len(value)}"
            for item in [x for pair in value.items() for x in pair] if is_dict else value:
                yield from self._words(item)
        else:
            yield "none -" if value is None else "other -"

    def result(self):
        reply = _library().port_reply
        reply.restype = ctypes.c_char_p
        return self._value(iter(reply().decode().split()))

    def _value(self, words):
        kind, text = next(words), next(words)
        if kind == "mismatch":
            given = type(self.values[int(text)]).__name__
            raise _Mismatch(f"{self.name} cannot take this {given} as argument {int(text) + 1}")
        if kind == "tensor":
            tensor = paddle.Tensor()
            _library().port_take(ctypes.c_void_p(_address(tensor)))
            tensor.stop_gradient = True
            return itself(tensor, *self.tensors)
        if kind in ("list", "tuple", "set"):
            items = [self._value(words) for _ in range(int(text))]
            return {"list": list, "tuple": tuple, "set": set}[kind](items)
        if kind == "dict":
            return dict((self._value(words), self._value(words)) for _ in range(int(text)))
        if kind == "enum":
            return TYPES.get(self._value(words), int)(int(text))
        if kind == "object":
            return _object(int(text), self._value(words), self._value(words))
        readers = {
            "none": lambda _: None,
            "bool": lambda text: text == "1",
            "int": int,
            "float": float.fromhex,
            "str": lambda text: bytes.fromhex(text[1:]).decode(),
            "dtype": lambda text: getattr(paddle, text),
            "device": _compat.Device,
        }
        return readers[kind](text)


class Object:
    """An object of a bound class. C++ holds it for as long as Python does."""

    _handle = 0

    def __init_subclass__(cls):
        if "_cpp_name" in vars(cls):
            TYPES[cls._cpp_name] = cls

    def __init__(self, *args, **kwargs):
        raise TypeError(f"{type(self).__name__} has no constructor")

    def __getstate__(self):
        raise TypeError(f"cannot copy or pickle a {type(self).__name__}")

    def _hold(self, handle, key):
        self._handle, self._key, _OBJECTS[key] = handle, key, self
        release = _library().port_release
        self._release = weakref.finalize(self, release, ctypes.c_void_p(handle))
        self._release.atexit = False  # Paddle's memory may be gone by then


def _object(handle, name, address):
    """Python sees one object for each of C++'s."""
    if (known := _OBJECTS.get((address, name))) is not None:
        _library().port_release(ctypes.c_void_p(handle))
        return known
    made = object.__new__(TYPES.get(name, Object))
    made._hold(handle, (address, name))
    return made


def constructor(make):
    def __init__(self, *args, **kwargs):
        made = make(*args, **kwargs)
        made._release.detach()
        self._hold(made._handle, made._key)

    return _compat.apart(__init__)


def overloaded(*functions):
    """Calls the first that takes the arguments as they are, or else the first to convert them."""
    signatures = list(map(inspect.signature, functions))

    def choose(*args, **kwargs):
        fitting = [f for f, s in zip(functions, signatures, strict=True) if _fits(s, args, kwargs)]
        ported = [function for function in fitting if not hasattr(function, "is_unported")]
        unported = [function for function in fitting if function not in ported]
        for exact, tried in ((True, ported), (False, unported or ported)):
            for function in tried:
                token = _EXACT.set(exact)
                try:
                    return function(*args, **kwargs)
                except _Mismatch:
                    pass
                finally:
                    _EXACT.reset(token)
        given = ", ".join(type(each).__name__ for each in (*args, *kwargs.values()))
        raise _Mismatch(f"no overload takes these arguments: {given}")

    return _compat.apart(choose)


def _fits(signature, args, kwargs):
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def unported(reason):
    def refuse(*args, **kwargs):
        raise NotImplementedError(reason)

    refuse.is_unported = True
    return refuse
