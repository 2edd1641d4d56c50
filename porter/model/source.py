"""The original, as read: its builds, its bindings and its Python modules.

A *formula* is a C++ expression over the types of ``port/shape.h`` that InferShape or InferDtype
can evaluate. It names parameters as ``${x.shape}`` (a ``port::Shape``), ``${x.dtype}`` (a
``paddle::DataType``) and ``${n}`` (a ``port::Dim`` for integers and flags, a ``port::Shape`` for
integer lists, else the value itself). For an optional ``x``, ``${x.given}`` is a ``port::Dim``.
``None`` in place of a formula means that nothing is known.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from porter.diagnostics import Diagnostic, Location

Kind = Literal[
    "tensor", "tensors", "bool", "int", "float", "double", "string", "ints", "doubles",
    "int_rows", "double_rows", "other",
]  # fmt: skip
"""What crosses a binding. Every integer type and enum is ``int``. Rows, which are lists of lists,
cross only as results; ``other`` cannot cross."""


@dataclass(frozen=True)
class Variant:
    """One way to compile an extension. Paths are POSIX and relative to ``Project.base``."""

    sources: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    cxx_flags: tuple[str, ...] = ()
    nvcc_flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extension:
    """One shared library of the original."""

    name: str  # the dotted name given to CUDAExtension, CppExtension or load
    build: Variant  # as built where CUDA is present
    cpu_build: Variant | None  # as built without CUDA; None if it cannot be
    jit: bool
    location: Location


@dataclass(frozen=True)
class Project:
    root: Path  # the folder that the user named, absolute
    base: Path  # absolute; holds root and every source (the folder of setup.py, if there is one)
    name: str  # an identifier: the distribution's name, or else the folder's
    extensions: tuple[Extension, ...]
    config: Mapping[str, Any] = field(default_factory=dict)  # porter.toml, validated
    diagnostics: tuple[Diagnostic, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # by distribution, as setup.py says


@dataclass(frozen=True)
class Parameter:
    name: str  # a Python identifier: the keyword if the binding gives one, else the C++ name
    kind: Kind
    cpp_type: str  # as the port declares it, such as "const paddle::Tensor&"
    optional: bool = False  # std::optional in the port
    default: str | None = None  # a Python literal
    written: bool = False  # the call may change the tensor's elements
    resized: bool = False  # the call may change its shape; ``shape`` is the new one
    shape: str | None = None


@dataclass(frozen=True)
class Result:
    kind: Kind
    shape: str | None = None  # a formula
    dtype: str | None = None  # a formula
    optional: bool = False  # a std::optional, or a tensor that may be undefined


@dataclass(frozen=True)
class Implementation:
    """A C++ function with external linkage in the port, which the glue declares and calls."""

    name: str  # qualified
    device: Literal["any", "cpu", "gpu"] = "any"  # the dispatch key that it is registered for
    needs_cuda: bool = False  # absent from a build without CUDA
    key: str = ""  # the original's entry in the function table of ``model.ir``


@dataclass(frozen=True)
class Binding:
    """A function that Python can call."""

    name: str
    module: str  # the extension's name, or "torch.ops.<namespace>"
    location: Location
    parameters: tuple[Parameter, ...]
    cpp_result: str  # the return type as the port declares it
    returns: Literal["none", "value", "tuple", "list"]  # void; one; tuple or pair; vector
    results: tuple[Result, ...]
    implementations: tuple[Implementation, ...]
    doc: str = ""
    blockers: tuple[Diagnostic, ...] = ()  # empty if it is portable


@dataclass(frozen=True)
class Enumeration:
    """A C++ enum that Python can name."""

    name: str
    module: str
    members: tuple[tuple[str, int], ...]
    exported: bool  # the members are also names of the module


@dataclass(frozen=True)
class Origin:
    """What a global name of a wrapper stands for.

    ``external``: the dotted ``module``, such as ``torch.nn.functional.pad``.
    ``extension``: the ``Binding.module`` so named, or with ``attribute`` one of its functions.
    ``wrapper``: the ``Wrapper.name`` so named, or with ``attribute`` one of its globals.
    """

    kind: Literal["external", "extension", "wrapper"]
    module: str
    attribute: str | None = None


@dataclass(frozen=True)
class Wrapper:
    """A Python module of the original that becomes part of the port."""

    name: str  # dotted, as the original imports it
    port_name: str  # dotted, starting with the port's package
    path: str  # relative to Project.base; empty for a module that porter derived from C++
    location: Location
    text: str
    is_package: bool = False
    imports: Mapping[str, Origin] = field(default_factory=dict)
    public: tuple[str, ...] = ()


@dataclass(frozen=True)
class Package:
    """The Python side of a port, before it is rewritten."""

    name: str
    wrappers: tuple[Wrapper, ...]
    extension_modules: Mapping[str, str]  # Binding.module -> dotted module of the port
    diagnostics: tuple[Diagnostic, ...] = ()
    enumerations: tuple[Enumeration, ...] = ()
    left_out: tuple[Binding, ...] = ()  # by ``--only``
