"""What a lowered autograd function checks before it calls its operator."""

import sys
import warnings

from . import _compat
from .calls import _eager, _is_tensor


class _Sealed(type):
    def __init__(cls, name, bases, members):
        if any(base.__bases__ != (object,) for base in bases):
            for member in members:
                cls._refuse(member)

    def __setattr__(cls, name, value):
        cls._refuse(name)
        super().__setattr__(name, value)

    def _refuse(cls, member):
        if member in ("forward", "backward", "setup_context"):
            raise TypeError(
                f"{cls.__name__} runs as a native operator, whose {member} cannot be replaced. "
                "Convert with --autograd pylayer."
            )


class Native(metaclass=_Sealed):
    """An autograd function whose forward and backward are an operator."""


class shortcut:
    """An ``apply`` that calls an operator. It serves one class, with the methods that it had."""

    def __init__(self, apply):
        self.apply = apply

    def __call__(self, *args, **kwargs):  # to_static decorates its own version of it again
        return self.apply(*args, **kwargs)

    def __set_name__(self, owner, name):
        self.owner, self.methods = owner, (owner.forward, owner.backward)

    def __get__(self, instance, owner):
        if owner is self.owner and (owner.forward, owner.backward) == self.methods:
            return self.apply
        return super(self.owner, owner).apply


def holds(module, name, value):
    """Whether a global of this package has the value that an operator was made with."""
    found = sys.modules.get(__package__ + module)
    for part in name.split("."):
        found = getattr(found, part, ...)
    return _equal(found, value)


def _equal(found, value):
    if value is ...:  # a function
        return callable(found)
    if not isinstance(found, type(value)) or isinstance(found, bool) != isinstance(value, bool):
        return False
    if isinstance(value, dict):
        return _equal(list(found.items()), list(value.items()))
    if isinstance(value, (list, tuple)):
        return len(found) == len(value) and all(map(_equal, found, value))
    return found == value


def watch(outputs, module, name, value):
    """Stops a backward pass that would compute with a global's earlier value."""

    def check(gradient):
        if not holds(module, name, value):
            message = f"{name} changed between forward and backward; use --autograd pylayer."
            warnings.warn(message, stacklevel=2)  # Paddle drops the text of a hook's exception
            raise RuntimeError(message)

    for output in outputs:
        if _eager() and not output.stop_gradient:
            output.register_hook(check)


@_compat.apart
def are_dense(*tensors):
    return not _eager() or all(x.is_contiguous() for x in tensors if _is_tensor(x))
