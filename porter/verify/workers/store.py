"""Trees of arrays and plain values, and their file format: an ``.npz`` without pickles."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .recipe import Recipe

FORMAT = 2  # 2 added views, and what saved results say of aliases and sources
FLOATS = ("float16", "bfloat16", "float32", "float64")
DIFFERENTIABLE = (*FLOATS, "complex64", "complex128")


@dataclass(frozen=True, eq=False)
class Array:
    """A tensor outside any framework. bfloat16 values are held as float32."""

    data: np.ndarray
    dtype: str
    cpu: bool = False  # stays on the CPU
    grad: bool = False
    # Unless it is dense and alone: which memory it lies in, its offset and its strides, in elements
    view: tuple[int, int, tuple[int, ...]] | None = None

    @property
    def floating(self) -> bool:
        return self.dtype in FLOATS

    @property
    def differentiable(self) -> bool:
        return self.dtype in DIFFERENTIABLE


def rounded(data: np.ndarray, dtype: str) -> np.ndarray:
    """``data`` with the precision of ``dtype``, so that no framework rounds it in its own way."""
    if dtype != "bfloat16":
        with np.errstate(over="ignore"):
            return np.asarray(data).astype(dtype)
    bits = np.array(data, dtype="float32").reshape(-1).view("uint32") & np.uint32(0xFFFF0000)
    return bits.view("float32").reshape(np.shape(data))


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, Recipe):
        args = tree.args and map_leaves(function, tree.args)
        return Recipe(tree.name, args, map_leaves(function, tree.kwargs))
    if isinstance(tree, dict):
        return {key: map_leaves(function, item) for key, item in tree.items()}
    if isinstance(tree, (list, tuple)):
        items = [map_leaves(function, item) for item in tree]
        return items if isinstance(tree, list) else tuple(items)
    return function(tree)


def leaves(tree: Any, label: str) -> Iterator[tuple[str, Any]]:
    """Each leaf with the name that reports give it, such as ``out[1]``."""
    if isinstance(tree, Recipe):
        yield from leaves(tree.args or (), label)
        yield from leaves(tree.kwargs, label)
    elif isinstance(tree, (dict, list, tuple)):
        for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from leaves(item, f"{label}[{key}]")
    else:
        yield label, tree


def argument_leaves(args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    named = [*enumerate(args), *kwargs.items()]
    return dict(leaf for key, value in named for leaf in leaves(value, f"arg {key}"))


def save(path: str | os.PathLike[str], tree: Any, compress: bool = False) -> None:
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, Array):
            return {
                "array": [
                    encode(value.data),
                    value.dtype,
                    value.cpu,
                    value.grad,
                    encode(value.view),
                ]
            }
        if isinstance(value, Recipe):
            return {"recipe": encode([value.name, value.args, value.kwargs])}
        if isinstance(value, np.ndarray):
            name = names.setdefault(id(value), f"a{len(names)}")
            arrays[name] = value
            return {"data": name}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, (list, tuple)):
            items = [encode(item) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if value is None or isinstance(value, (bool, int, float, str)):
            return value
        raise TypeError(f"a value of type {type(value).__name__} cannot be stored")

    text = json.dumps({"format": FORMAT, "tree": encode(tree)})
    arrays["index"] = np.frombuffer(text.encode(), "uint8")
    with open(path, "wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
        index = json.loads(archive["index"].tobytes())
        if index["format"] > FORMAT:
            raise ValueError(f"it has format {index['format']}; this porter reads up to {FORMAT}")
        arrays = {name: archive[name] for name in archive.files}

    def decode(value: Any) -> Any:
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((kind, content),) = value.items()
        if kind == "data":
            return arrays[content]
        content = decode(content)
        if kind in ("dict", "tuple"):
            return dict(content) if kind == "dict" else tuple(content)
        return {"array": Array, "recipe": Recipe, "complex": complex}[kind](*content)

    return decode(index["tree"])
