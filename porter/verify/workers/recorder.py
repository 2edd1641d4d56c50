"""Captures the calls that a program makes of the original. Runs inside that program.

Only the outermost call is kept, as the program wrote it. NumPy and torch are not imported before
the program imports them, and nothing that goes wrong here reaches the program.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import enum
import functools
import hashlib
import importlib.abc
import importlib.machinery
import importlib.util
import json
import os
import re
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .recipe import Recipe

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_ALIKE = 2  # calls kept that differ only in sizes and numbers


class _AfterImport(importlib.abc.MetaPathFinder):
    """Calls a function on each of some modules, once the usual loader has run it."""

    def __init__(self, hooks: dict[str, Callable[[Any], None]]) -> None:
        self.hooks = hooks
        self.searching: set[str] = set()

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        if fullname not in self.hooks or fullname in self.searching:
            return None
        self.searching.add(fullname)
        try:
            spec: Any = importlib.util.find_spec(fullname)
        finally:
            self.searching.remove(fullname)
        if spec and spec.loader:
            spec.loader = _HookedLoader(spec.loader, self.hooks[fullname])
        return spec


class _HookedLoader:
    def __init__(self, loader: Any, hook: Callable[[Any], None]) -> None:
        self._loader = loader
        self._hook = hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._hook(module)


class _Recorder:
    def __init__(self, folder: Path, calls: int, size: int, modules: set[str]) -> None:
        self.modules = modules
        self.folder = folder
        self.calls = calls
        self.size = size
        self.seen: set[str] = set()
        self.counts: collections.Counter[str] = collections.Counter()
        self.local = threading.local()

    def patch(self, names: list[str], module: Any) -> None:
        for name in names:
            value, label = vars(module).get(name), f"{module.__name__}.{name}"
            if isinstance(value, type) and hasattr(value, "backward"):
                if "apply" not in vars(value):
                    apply = value.apply.__func__  # type: ignore[attr-defined]
                    type.__setattr__(value, "apply", classmethod(self.wrap(label, apply, value)))
            elif isinstance(value, _FUNCTIONS) and not hasattr(value, "_porter_recorded"):
                setattr(module, name, self.wrap(label, value))

    def patch_operators(self, namespaces: list[str], module: Any) -> None:
        """``module`` is ``torch._ops``, whose classes make every call of ``torch.ops``."""

        def watched(call: Any, name_of: Callable[[Any], str]) -> Any:
            def recorded(operator: Any, /, *args: Any, **kwargs: Any) -> Any:
                name = "torch.ops." + name_of(operator).replace("::", ".")
                if name.rpartition(".")[0] not in namespaces:
                    return call(operator, *args, **kwargs)
                return self.wrap(name, functools.partial(call, operator))(*args, **kwargs)

            return recorded

        packet, overload = module.OpOverloadPacket, module.OpOverload
        packet.__call__ = watched(packet.__call__, lambda each: each._qualified_op_name)
        overload.__call__ = watched(overload.__call__, lambda each: each._schema.name)

    def wrap(self, name: str, function: Any, owner: type | None = None) -> Any:
        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            if getattr(self.local, "inside", False) or (owner and args[0] is not owner):
                return function(*args, **kwargs)
            try:
                keep = self.capture(name, args[1:] if owner else args, kwargs)
            except Exception:  # an argument is no plain data; perhaps an inner call's are
                keep = False
            if keep is False:
                return function(*args, **kwargs)
            self.local.inside = True
            try:
                result = function(*args, **kwargs)
            finally:
                self.local.inside = False
            if keep:
                with contextlib.suppress(Exception):
                    keep()
            return result

        vars(recorded).update(_porter_recorded=True, __prepare_scriptable__=lambda: function)
        return recorded

    def described(self, value: Any) -> Any:
        """``value`` with a recipe for each dtype, device, enum and record of the original's."""
        torch, kind = sys.modules["torch"], type(value)
        name = f"{kind.__module__}.{kind.__qualname__}"
        if isinstance(value, (torch.dtype, torch.device)):
            return Recipe(getattr(value, "type", str(value)), None, {})
        fields = getattr(kind, "_fields", None) if isinstance(value, tuple) else None
        if dataclasses.is_dataclass(kind):
            fields = [each.name for each in dataclasses.fields(kind)]
        if fields is not None or isinstance(value, enum.Enum):
            if kind.__module__ not in self.modules:
                raise TypeError(f"the port lacks {name}")
            if fields is None:
                return Recipe(f"{name}.{value.name}", None, {})
            return Recipe(name, (), self.described({key: getattr(value, key) for key in fields}))
        if isinstance(value, dict):
            return {key: self.described(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return (list if isinstance(value, list) else tuple)(map(self.described, value))
        return value

    def capture(self, name: str, args: Any, kwargs: Any) -> Any:
        """Copies the arguments if the call is worth keeping, and returns what saves them."""
        from . import store

        torch = sys.modules["torch"]
        if torch._C._current_graph_task_id() != -1:  # called by a backward pass
            return None
        args, kwargs = self.described((args, kwargs))
        tensors, exact, rough = [], [name], [name]
        rough.append(repr(store.map_leaves(lambda _: None, (args, kwargs))))  # the recipes' names
        for label, value in store.argument_leaves(args, kwargs).items():
            if type(value) in (torch.Tensor, torch.nn.Parameter):
                tensors.append(value)
                grad = value.requires_grad and torch.is_grad_enabled()
                rough.append(f"{label} {value.dtype} {value.dim()} {value.is_cuda} {grad}")
                rough.append(str(value.numel() == 0))
                exact.append(str(value.shape))
            elif value is None or isinstance(value, (bool, str)):
                rough.append(f"{label} {value}")
            else:
                exact.append(f"{label} {complex(value)}")
        views = _views(tensors)
        rough += [
            str(view and (view[0], tensor.is_contiguous()))
            for tensor, view in zip(tensors, views, strict=True)
            if view
        ]
        kind = repr(rough)
        key = hashlib.sha256(repr([kind, exact]).encode()).hexdigest()[:12]
        if not tensors or key in self.seen or self.counts[kind] >= _ALIKE:
            return None
        self.seen.add(key)
        stem = re.sub(r"[^\w.]", "_", name)[-150:]
        kept = list(self.folder.glob("*.npz"))
        room = self.size - sum(path.stat().st_size for path in kept)
        size = sum(tensor.numel() * max(tensor.element_size(), 4) for tensor in tensors)
        if size > room or sum(path.name.startswith(f"{stem}-") for path in kept) >= self.calls:
            return None

        def copy(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            dtype = str(value.dtype).rpartition(".")[2]
            data = value.detach().cpu().resolve_conj()
            data = (data.float() if dtype == "bfloat16" else data).numpy().copy()
            grad = value.requires_grad and torch.is_grad_enabled()
            return store.Array(data, dtype, not value.is_cuda, grad, views.pop(0))

        call = {"function": name, "name": f"recorded {key[:6]}"}
        content: dict[str, Any] = {**call, "host": not any(tensor.is_cuda for tensor in tensors)}
        content["args"], content["kwargs"] = store.map_leaves(copy, (args, kwargs))

        def save() -> None:
            self.counts[kind] += 1
            self.folder.mkdir(exist_ok=True)
            partial = self.folder / f".{key}.{os.getpid()}"
            try:
                store.save(partial, {"call": content})
                partial.replace(self.folder / f"{stem}-{key}.npz")
            finally:
                partial.unlink(missing_ok=True)

        return save


def _views(tensors: list[Any]) -> list[Any]:
    """``Array.view`` of each. Memory has its first tensor's number, and starts where it is used."""
    memory = [(x.untyped_storage().data_ptr(), x.dtype) if x.numel() else None for x in tensors]
    views = []
    for tensor, own in zip(tensors, memory, strict=True):
        group = [x for x, other in zip(tensors, memory, strict=True) if other == own]
        offset = tensor.storage_offset() - min(x.storage_offset() for x in group)
        plain = own is None or (len(group) == 1 and tensor.is_contiguous())
        views.append(None if plain else (memory.index(own), offset, tuple(tensor.stride())))
    return views


def install(settings_file: str) -> None:
    settings = json.loads(Path(settings_file).read_text(encoding="utf-8"))
    modules = {name for name, _ in settings["modules"]}
    recorder = _Recorder(Path(settings["folder"]), settings["calls"], settings["size"], modules)
    hooks: dict[str, Callable[[Any], None]] = {
        name: functools.partial(recorder.patch, public) for name, public in settings["modules"]
    }
    if namespaces := [name for name in hooks if name.startswith("torch.ops.")]:
        hooks["torch._ops"] = functools.partial(recorder.patch_operators, namespaces)
    if staged := settings["staged"]:

        def prepare(_: Any) -> None:
            from . import torch_device

            torch_device.use_prebuilt(staged["libraries"])
            if staged["mode"] == "emulated":
                torch_device.claim_cuda()

        hooks["torch"] = prepare
        sys.meta_path.insert(0, _Staged(staged["path"]))
    sys.meta_path.insert(0, _AfterImport(hooks))


class _Staged(importlib.abc.MetaPathFinder):
    """Prefers the staged original even to the unbuilt sources beside the program."""

    def __init__(self, path: str) -> None:
        self.path = path

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        spec = None if path else importlib.machinery.PathFinder.find_spec(fullname, [self.path])
        return spec if spec and spec.loader else None
