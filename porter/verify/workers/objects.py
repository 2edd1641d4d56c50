"""The arguments and results that are neither tensors nor plain data: objects, dtypes, devices."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from .recipe import HAVING, THEN, Recipe
from .store import Array

if TYPE_CHECKING:
    from .calls import Caller

_DEEPEST = 6  # objects within objects, which may form a cycle


def member(name: str, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a method, or reads an attribute."""
    found = getattr(owner, name)
    return found(*args, **kwargs) if callable(found) else found


def built(side: Caller, tree: Any) -> Any:
    """``tree`` with what each recipe makes in its place."""
    if isinstance(tree, dict):
        return {key: built(side, item) for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        return type(tree)(built(side, item) for item in tree)
    if not isinstance(tree, Recipe):
        return tree
    if tree.args is None:
        return _named(side, tree.name)
    args, kwargs = built(side, (tree.args, tree.kwargs))
    if tree.name == THEN:
        member(args[1], args[0], *args[2:], **kwargs)
    elif tree.name == HAVING:
        for name, value in kwargs.items():
            setattr(args[0], name, value)
    elif tree.name.startswith("."):
        return member(tree.name[1:], *args, **kwargs)
    else:
        return side.find(tree.name, callable)(*args, **kwargs)
    return args[0]


def _named(side: Caller, name: str) -> Any:
    if name in ("cpu", "cuda"):
        return side.device_of(side.tensor(Array(np.zeros(1, "float32"), "float32", name == "cpu")))
    if name.startswith("torch.") and name.count(".") == 1:
        return side.named_dtype(name.partition(".")[2])
    return side.find(name, lambda _: True)


def fields_of(value: Any) -> list[str]:
    """What an object of the original holds. Properties count only in a class that C++ binds."""
    if isinstance(value, (type, ModuleType)) or hasattr(value, "state_dict"):
        return []
    names = list(getattr(value, "__dict__", ()))
    for kind in type(value).__mro__:
        if type(kind).__name__ == "pybind11_type":
            names += [name for name, item in vars(kind).items() if isinstance(item, property)]
    return [name for name in names if not name.startswith("__")]


def opened(side: Caller, result: Any, fields: Callable[[str, Any], list[str]]) -> Any:
    """``result`` with each object as a dict of the ``fields`` that its label and it have."""

    def visit(value: Any, label: str, depth: int = 0) -> Any:
        if name := side.name_of(value):
            return name
        if hasattr(type(value), "__members__"):  # an enum, of Python or of pybind11
            return value.name
        if value is None or isinstance(value, (int, float, str, np.ndarray, np.generic)):
            return value
        if side.is_tensor(value) or hasattr(value, "stop_gradient"):  # the latter, in a graph
            return value
        if isinstance(value, complex):
            return np.array(value, "complex64")
        if isinstance(value, dict):
            return {key: visit(item, f"{label}[{key}]", depth) for key, item in value.items()}
        if isinstance(value, (list, tuple, bytes, range, set, frozenset)):
            items = sorted(value) if isinstance(value, (set, frozenset)) else value
            return [visit(item, f"{label}[{at}]", depth) for at, item in enumerate(items)]
        found = {}
        for name in fields(label, value) if depth < _DEEPEST else ():
            with contextlib.suppress(AttributeError):  # which shows as a missing result
                found[name] = visit(getattr(value, name), f"{label}[{name}]", depth + 1)
        return found

    return visit(result, "out")
