"""Prepares torch to run a staged original, also where its kernels run on the CPU."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.abc
import importlib.machinery
import importlib.metadata
import importlib.util
import re
import sys
import types
from pathlib import Path
from typing import Any

import torch

_TYPED = ("Float", "Double", "Half", "BFloat16", "Int", "Long", "Short", "Char", "Byte", "Bool")
# What the CPU runtime tells C++ of its device, in templates/cuda_on_cpu/runtime.h.
_DEVICE = types.SimpleNamespace(
    name="CUDA on the CPU",
    major=8,
    minor=0,
    multi_processor_count=4,
    warp_size=32,
    total_memory=1 << 34,
)

# The operations whose inputs CUDA's autocast casts, which it does not do to CPU tensors.
_NARROW = re.compile(r"__r?matmul__|matmul|b?mm|mv|b?add(b?mm|mv|r)|linear|einsum|conv\w*\dd")
_WIDE = re.compile(
    r"(__r?)?pow(__)?|square|a(cos|sin)|cosh|sinh|tan|exp(m1)?|log(1p|2|10)?|rsqrt|reciprocal|cdist"
    r"|(cum)?(sum|prod)|logsumexp|(layer_|group_)?norm|(log_)?softmax|softplus|interpolate"
)


def _autocast(name: str, value: Any) -> Any:
    if not isinstance(value, torch.Tensor) or value.dtype == torch.float64:
        return value
    if value.is_floating_point() and _NARROW.fullmatch(name):
        return value.to(torch.get_autocast_dtype("cuda"))
    return value.float() if value.is_floating_point() and _WIDE.fullmatch(name) else value


def _to_cpu(value: Any) -> Any:
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("cpu")
    if isinstance(value, str) and value.partition(":")[0] == "cuda":
        return "cpu"
    return value


class ClaimCuda(torch.overrides.TorchFunctionMode):
    """Tells Python code that CPU tensors are on a GPU, and keeps on the CPU what it moves there."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name == "__get__":
            claims = {"is_cuda": True, "is_cpu": False, "device": torch.device("cuda", 0)}
            attribute = getattr(func.__self__, "__name__", "")
            if attribute in claims:
                return claims[attribute]
        elif name in ("cuda", "pin_memory"):
            return args[0]
        elif name == "get_device":
            return 0
        if torch.is_autocast_enabled():
            args = [_autocast(name, value) for value in args]
        if func is not torch.device:
            args = [_to_cpu(value) for value in args]
            kwargs = {
                key: "cpu" if key == "device" and value is not None else value
                for key, value in (kwargs or {}).items()
            }
        return func(*args, **(kwargs or {}))


def claim_cuda() -> None:
    """From now on, this thread's tensors pass for CUDA tensors."""
    for name in _TYPED:
        setattr(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
    torch.cuda.is_available = lambda: True
    torch.cuda.is_bf16_supported = lambda *_, **__: True
    torch.cuda.device_count = lambda: 1
    torch.cuda.current_device = lambda: 0
    torch.cuda.get_device_properties = lambda *_, **__: _DEVICE
    torch.cuda.get_device_capability = lambda *_, **__: (_DEVICE.major, _DEVICE.minor)
    torch.cuda.get_device_name = lambda *_, **__: _DEVICE.name
    # Each is a function of its own, because torch._dynamo files them by identity.
    torch.cuda.synchronize = lambda *_, **__: None
    torch.cuda.set_device = lambda *_, **__: None
    stream = types.SimpleNamespace(synchronize=torch.cuda.synchronize, cuda_stream=0)
    torch.cuda.current_stream = lambda *_, **__: stream
    torch.cuda.default_stream = lambda *_, **__: stream
    torch.cuda.device = torch.cuda.device_of = contextlib.nullcontext
    ClaimCuda().__enter__()


def use_prebuilt(libraries: dict[str, str]) -> None:
    """Makes the original's own ways of loading its extensions find the staged libraries."""
    load_library = torch.ops.load_library

    def load(name: str, *_: Any, is_python_module: bool = True, **__: Any) -> Any:
        known = next((each for each in libraries if each.rpartition(".")[2] == name), name)
        known = known if len(libraries) > 1 else next(iter(libraries))
        if known not in libraries:  # the CPU and CUDA twins of one extension are built as one
            stem = name.rpartition("_")[0]
            known = next((other for other in libraries if other.startswith(stem)), name)
        if is_python_module:
            return importlib.import_module(known)
        load_library(libraries[known])
        return libraries[known]

    # The real module takes a second to import, and is only wanted for these two functions.
    def lazily(attribute: str) -> Any:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        real = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(real)  # type: ignore[union-attr]
        vars(real).update(CUDA_HOME=real.CUDA_HOME or real._find_cuda_home())  # as with CUDA
        vars(module).update({**vars(real), **vars(module)})
        return getattr(real, attribute)

    name = "torch.utils.cpp_extension"
    spec: Any = importlib.util.find_spec(name)
    module = types.ModuleType(name)
    vars(module).update(load=load, load_inline=load, __getattr__=lazily)
    sys.modules[name] = torch.utils.cpp_extension = module


def _importer() -> Any:
    """For a finder: the frame of the import that it is asked about."""
    frame: Any = sys._getframe(2)
    while frame.f_code.co_filename.startswith("<frozen importlib._"):
        frame = frame.f_back
    return frame


class AsInstalled(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers the imports that would work had the original been installed in its own day.

    An extension that is built in place gets its package from where it lies, not from its name.
    """

    def __init__(self, staged: str, libraries: dict[str, str]) -> None:
        self.staged = staged
        endings = [name.rpartition(".")[2] for name in libraries]
        pairs = zip(endings, libraries, strict=True)
        self.extensions = {end: name for end, name in pairs if endings.count(end) == 1}

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        known = fullname == "pkg_resources" or fullname.rpartition(".")[2] in self.extensions
        if known and _importer().f_code.co_filename.startswith(self.staged):
            return importlib.machinery.ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        if module.__name__ == "pkg_resources":  # which setuptools has dropped
            vars(module).update(get_distribution=importlib.metadata.distribution)
        else:
            real = importlib.import_module(self.extensions[module.__name__.rpartition(".")[2]])
            sys.modules[module.__name__] = real


class _Absent(type):
    """Stands for a name of a package that is not installed: a decorator or a base class that does
    nothing, and an error for any other use."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_") or "_absent" not in vars(cls):
            raise AttributeError(name)
        return _absent(f"{cls.__name__}.{name}")

    # While the original is imported, features are off and versions are new enough.
    def __bool__(cls) -> bool:
        return "_absent" not in vars(cls)

    def __ge__(cls, other: Any) -> Any:
        return True if _importing() else NotImplemented

    def __le__(cls, other: Any) -> Any:
        return False if _importing() else NotImplemented

    __gt__, __lt__ = __ge__, __le__

    def __getitem__(cls, key: Any) -> Any:
        return _Absent.__call__(cls) if "_absent" in vars(cls) else cls

    def __iter__(cls) -> Any:
        raise ImportError(f"{cls.__name__} is used, but its package is not installed")

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if "_absent" not in vars(cls):
            return super().__call__(*args, **kwargs)
        if not _importing():
            raise ImportError(f"{cls.__name__} is used, but its package is not installed")
        if len(args) == 1 and callable(args[0]) and not kwargs:
            return args[0]
        return cls


def _absent(name: str) -> Any:
    return _Absent(name, (), {"_absent": True})


def _importing() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame is not None and frame.f_globals["__name__"] != "__main__"


class _AbsentModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _absent(f"{self.__name__}.{name}")


class AbsentPackages(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets the original import what is not installed, unless it has a fallback of its own."""

    def __init__(self, staged: str) -> None:
        self.staged = staged
        self.names: set[str] = set()

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> Any:
        frame = _importer()
        file = frame.f_code.co_filename
        if not file.startswith(self.staged) or frame.f_code.co_name != "<module>":
            return None
        for statement in ast.parse(Path(file).read_bytes()).body:
            if statement.lineno <= frame.f_lineno <= (statement.end_lineno or 0):
                if not isinstance(statement, (ast.Import, ast.ImportFrom)):
                    return None
                self.names.add(fullname)
                return importlib.machinery.ModuleSpec(fullname, self, is_package=True)
        return None

    def create_module(self, spec: Any) -> types.ModuleType:
        return _AbsentModule(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass
