"""Stand-ins for what a port lacks."""

import importlib

import paddle

from .core import is_tensor


class _Absent:
    """Stands for something that the port lacks. It can be named, and raises when it is used."""

    def __init__(self, error):
        self._error = error

    def _fail(self, *args, **kwargs):
        raise self._error

    __getitem__ = __iter__ = __enter__ = __exit__ = __bool__ = __instancecheck__ = _fail
    __lt__ = __le__ = __gt__ = __ge__ = _fail

    def __call__(self, *args, **kwargs):
        decorates = len(args) == 1 and hasattr(args[0], "__qualname__")
        return self if decorates else self._fail()

    def __getattr__(self, name):
        if name == "__version__":
            self._fail()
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


def dtype_named(name):
    """An element type that only some releases of Paddle have. In others, no type equals it."""
    return getattr(paddle, name) if hasattr(paddle, name) else f"{name}, which this Paddle lacks"
