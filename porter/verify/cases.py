"""Finds a port's cases, and turns each into a *call*: a tree of plain data for the workers."""

from __future__ import annotations

import contextlib
import sys
import traceback
import types
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from porter.diagnostics import PorterError
from porter.read.text import read_source
from porter.verify.case import Case
from porter.verify.workers import store
from porter.verify.workers.recipe import Recipe
from porter.verify.workers.store import DIFFERENTIABLE, FLOATS, Array

Call = dict[str, Any]
CASES_FILE = "porter_cases.py"
RECORDED = "porter_recorded"
_DTYPES = (*DIFFERENTIABLE, "bool", "uint8", "int8", "int16", "int32", "int64")
_DAMAGE = (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


def case_files(port: Path, source: Path) -> list[Path]:
    written = dict.fromkeys(folder.resolve() / CASES_FILE for folder in (source, port))
    return [path for path in written if path.is_file()] + sorted((port / RECORDED).glob("*.npz"))


def read_calls(path: Path, seed: int) -> list[Call]:
    """The cases of a Python file, a recording, or a folder of recordings."""
    if path.is_dir():
        return [call for file in sorted(path.glob("*.npz")) for call in read_calls(file, seed)]
    if not path.is_file():
        raise PorterError(f"{path} does not exist.", "Name a Python file of cases or a recording.")
    if path.suffix == ".py":
        return [to_call(case, seed) for case in _run_cases_file(path, seed)]
    stored = read_stored(path, "call")
    with _damage_reported(path):
        blank = to_call(Case(stored["function"]), seed)
        for key in ("args", "kwargs", "name", "ignore"):
            if key in stored and not isinstance(stored[key], type(blank[key])):
                raise TypeError(f"its {key} is of the wrong type")
        return [{**blank, **stored}]


@contextlib.contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, RecursionError, MemoryError) as error:
        raise PorterError(
            f"{path} cannot be read: {error}.", "Delete it or write it again."
        ) from None


def read_stored(path: Path, key: str) -> Any:
    with _damage_reported(path):
        content = store.load(path)
        if key not in content:
            raise ValueError(f"it holds no {key}")
        return content[key]


def _run_cases_file(path: Path, seed: int) -> list[Case]:
    module = types.ModuleType("porter_cases")
    module.__file__ = str(path)
    text = read_source(path)
    sys.modules[module.__name__] = module
    folder, caching = str(path.parent), sys.dont_write_bytecode
    sys.path.append(folder)  # for helpers beside the cases
    sys.dont_write_bytecode = True
    try:
        exec(compile(text, str(path), "exec"), vars(module))
        if not callable(getattr(module, "cases", None)):
            raise TypeError("it defines no function cases(rng)")
        return list(module.cases(np.random.default_rng(seed)) or ())
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        where = f"{path}:{frames[-1].lineno}" if frames else str(path)
        raise PorterError(f"{where}: {type(error).__name__}: {error}.", "Fix the cases.") from None
    finally:
        sys.modules.pop(module.__name__, None)
        sys.path.remove(folder)
        sys.dont_write_bytecode = caching


def to_call(case: Case, seed: int) -> Call:
    if not isinstance(case, Case) or not isinstance(case.function, str):
        raise PorterError(
            f"{case!r:.60} is not a case.", 'Yield porter.Case("function", args=...).'
        )
    try:
        return _to_call(case, seed)
    except (TypeError, ValueError) as error:
        raise PorterError(f"A case of {case.function} is invalid: {error}.", "Fix it.") from None


def _to_call(case: Case, seed: int) -> Call:
    if not isinstance(case.args, (tuple, list)):
        raise TypeError("args must be a tuple, such as (x,)")
    if case.device not in (None, "cpu"):
        raise ValueError('device must be "cpu" or None')
    if case.dtype not in (None, *FLOATS):
        raise ValueError(f"dtype must be one of {', '.join(FLOATS)}")
    if isinstance(case.reference, str) and not case.reference.startswith(("paddle.", "torch.")):
        raise ValueError("a reference's name must start with paddle. or torch.")
    keys = [*range(len(case.args)), *case.kwargs]
    for key in (*case.grad, *case.cpu):
        if key not in keys:
            raise ValueError(f"it has no argument {key!r}")

    def convert(key: int | str | None, value: Any) -> Any:
        def leaf(item: Any) -> Any:
            if isinstance(item, np.ndarray):
                dtype = item.dtype.name
                if dtype not in _DTYPES:
                    raise TypeError(f"tensors cannot have dtype {dtype}")
                dtype = case.dtype if case.dtype and dtype in FLOATS else dtype
                cpu = case.device == "cpu" or key in case.cpu
                grad = key in case.grad and dtype in DIFFERENTIABLE
                return Array(store.rounded(item, dtype), dtype, cpu, grad)
            item = item.item() if isinstance(item, np.generic) else item
            if item is not None and not isinstance(item, (bool, int, float, complex, str)):
                kind = type(item).__name__
                raise TypeError(f"argument {key!r} is a {kind}; use NumPy arrays, Made or Named")
            return item

        tree = store.map_leaves(leaf, value)
        items = [item for _, item in store.leaves(tree, "")]
        if key in case.grad and not any(isinstance(i, Array) and i.grad for i in items):
            raise TypeError(f"argument {key!r} is in grad but is not a floating-point array")
        return tree

    return {
        "function": case.function,
        "name": str(case.name),
        "args": tuple(convert(index, value) for index, value in enumerate(case.args)),
        "kwargs": {key: convert(key, value) for key, value in case.kwargs.items()},
        "init": convert(None, case.init),
        "state": {},
        "fields": {},
        "host": case.device == "cpu",
        "dtype": case.dtype,
        "raises": bool(case.raises),
        "ignore": [case.ignore] if isinstance(case.ignore, str) else list(case.ignore),
        "rtol": None if case.rtol is None else float(case.rtol),
        "atol": None if case.atol is None else float(case.atol),
        "reference": case.reference,
        "seed": seed,
    }


def arrays_of(call: Call) -> dict[str, Array]:
    given = store.argument_leaves(call["args"], call["kwargs"])
    return {label: value for label, value in given.items() if isinstance(value, Array)}


def with_arrays(call: Call, arrays: dict[str, Array]) -> Call:
    """``call`` with the arrays of these labels replaced."""
    given = store.argument_leaves(call["args"], call["kwargs"])
    ordered = iter({**given, **arrays}.values())
    args, kwargs = store.map_leaves(lambda _: next(ordered), (call["args"], call["kwargs"]))
    return {**call, "args": args, "kwargs": kwargs}


def names_in(call: Call) -> set[str]:
    """The parts of the name that ``call`` calls, and of those that make its first argument."""
    names, first = set(call["function"].split(".")), call["args"][:1]
    while first and isinstance(first[0], Recipe):
        names.update(first[0].name.split("."))
        first = (first[0].args or ())[:1]
    return names - {""}


def storable(call: Call) -> Call:
    return {**call, "reference": None} if callable(call["reference"]) else call


def name_calls(calls: list[Call]) -> None:
    """Gives each call a name that no other call of its function has."""
    taken = set()
    for call in calls:
        first = next(iter(arrays_of(call).values()), None)
        base = call["name"] or (f"{first.dtype}{list(first.data.shape)}" if first else "no tensors")
        name, number = base, 1
        while (call["function"], name) in taken:
            number += 1
            name = f"{base} #{number}"
        taken.add((call["function"], name))
        call["name"] = name
