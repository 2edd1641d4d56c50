"""The original, as read: its builds, its bindings and its Python modules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from porter.diagnostics import Diagnostic, Location
from porter.model.formula import Formula
from porter.model.op import Type

Kind = Literal[
    "tensor", "tensors", "bool", "int", "float", "double", "string", "ints", "doubles",
    "int_rows", "double_rows", "other",
]  # fmt: skip
"""What crosses a binding. Every integer type and enum is ``int``. Rows, which are lists of lists,
cross only as results; ``other`` crosses in eager mode at most."""
Layout = Literal["free", "measured", "checked", "assumed"]
"""How a function deals with a tensor's strides: it takes any, it reads them, it raises unless they
are dense, or it goes through a pointer as if it knew them."""
_INTEGERS = ("char", "short", "int", "long")
_KINDS: dict[str, Kind] = {
    "Tensor": "tensor", "bool": "bool", "float": "float", "double": "double", "Scalar": "double",
    "basic_string": "string", "basic_string_view": "string",
}  # fmt: skip
_LISTS: dict[Kind, Kind] = {
    "tensor": "tensors", "int": "ints", "float": "doubles", "double": "doubles",
    "ints": "int_rows", "doubles": "double_rows",
}  # fmt: skip

Role = Literal[
    "function", "class", "module", "constant", "enum",
    "constructor", "method", "static", "getter", "setter",
]  # fmt: skip
"""What a binding is. The last five are members of a class."""
SEQUENCES = ("vector", "array", "list", "deque", "set", "unordered_set", "tuple", "pair")
MAPPINGS = ("map", "unordered_map", "Dict")
POINTERS = ("pointer", "shared_ptr", "unique_ptr")


@dataclass(frozen=True)
class Variant:
    """One way to compile an extension. Paths are POSIX and relative to ``Project.base``."""

    sources: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()  # NAME or NAME=VALUE
    cxx_flags: tuple[str, ...] = ()
    nvcc_flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()  # -lNAME, -LFOLDER, and the paths of prebuilt objects


@dataclass(frozen=True)
class Extension:
    """One shared library of the original."""

    name: str  # the dotted name given to CUDAExtension, CppExtension or load
    build: Variant  # as built where CUDA is present
    cpu_build: Variant | None  # as built without CUDA; None if it cannot be
    jit: bool
    location: Location


@dataclass(frozen=True)
class Generated:
    """A file that only the original's build writes, such as a source of ``load_inline``."""

    text: str
    places: tuple[Location, ...]  # where its lines come from; the last also stands for the rest

    def place(self, line: int) -> Location:
        return self.places[min(max(line, 1), len(self.places)) - 1]


@dataclass(frozen=True)
class Project:
    root: Path  # the folder that the user named, absolute
    base: Path  # absolute; holds root and every source (the folder of setup.py, if there is one)
    name: str  # an identifier: the distribution's name, or else the folder's
    extensions: tuple[Extension, ...]
    config: Mapping[str, Any] = field(default_factory=dict)  # porter.toml, validated
    diagnostics: tuple[Diagnostic, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # by distribution, as setup.py says
    generated: Mapping[str, Generated] = field(default_factory=dict)  # by absolute path
    environment: Mapping[str, str] = field(default_factory=dict)  # what the modules expect
    pinned: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    """By extension: the environment variables that decide what its ``load`` call compiles."""
    arguments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By extension: the plain values of the parameters of the function that calls ``load``."""
    left_out: tuple[Extension, ...] = ()  # found, but not asked for


@dataclass(frozen=True)
class CppType:
    """The type of a bound function's parameter or result."""

    name: str  # with no namespace; ``vector`` for torch's lists, ``object`` for the project's
    arguments: tuple[CppType, ...] = ()  # of a container, an optional or a pointer
    const: bool = False  # what it refers to is
    reference: Literal["", "&", "&&"] = ""
    enum: str = field(default="", compare=False)  # the project's enum that this integer stands for
    spelling: str = field(default="", compare=False)  # in the original
    record: str = ""  # the qualified name of an object's class
    length: int = 0  # of an array
    fixed: CppType | None = None  # the tuple or array that this list stands for

    def parts(self) -> Iterator[CppType]:
        """The type, and those that it is made of."""
        yield self
        for argument in self.arguments:
            yield from argument.parts()

    @property
    def holds_tensors(self) -> bool:
        """Those in an object do not count."""
        return any(part.name == "Tensor" for part in self.parts())

    @property
    def crosses(self) -> bool:
        """Whether an eager call can pass it between Python and C++."""
        if self.name in POINTERS:
            (target,) = self.arguments
            is_text = (self.name, target.name, target.const) == ("pointer", "char", True)
            return is_text or bool(target.record)
        if self.name in (*SEQUENCES, *MAPPINGS, "optional"):
            return all(each.crosses for each in self.arguments)
        return self.kind != "other" or self.name in ("object", "Device", "ScalarType", "Generator")

    @property
    def optional(self) -> bool:
        return self.name == "optional"

    @property
    def kind(self) -> Kind:
        """An optional has the kind of its content."""
        if self.name not in ("optional", "vector"):
            return "int" if self.name.split()[-1] in _INTEGERS else _KINDS.get(self.name, "other")
        (content,) = self.arguments
        if content.optional or content.enum:
            return "other"
        return content.kind if self.optional else _LISTS.get(content.kind, "other")

    @property
    def is_uint64(self) -> bool:
        """Whether its integers may lie beyond those of the int64 in which they travel."""
        if self.name in ("optional", "vector"):
            return self.arguments[0].is_uint64
        return self.name in ("unsigned long", "unsigned long long")

    @property
    def members(self) -> tuple[CppType, ...]:
        """As a result: the values that it holds."""
        return self.arguments if self.name in ("tuple", "pair") else (self,) * (self.name != "void")

    @property
    def returns(self) -> Literal["none", "value", "tuple", "list"]:
        if self.name in ("tuple", "pair"):
            return "tuple"
        is_list = self.name == "vector" and self.kind == "tensors"
        return "none" if self.name == "void" else "list" if is_list else "value"


@dataclass(frozen=True)
class Parameter:
    name: str  # a Python identifier: the keyword if the binding gives one, else the C++ name
    cpp_type: CppType
    default: str | None = None  # a Python literal
    written: bool = False  # the call may change the tensor's elements
    resized: bool = False  # the call may change its shape; ``shape`` is the new one
    shape: Formula = None
    kept: bool = False  # the function may hold on to the tensor after the call
    returned: bool = False  # a result may share its memory
    launched: bool = False  # its own memory may reach a CUDA kernel
    is_result: bool = False  # the result is always this very tensor
    layout: Layout = "free"
    count: int = 0  # a single number stands for a list of so many, as in a schema's ``int[2]``

    @property
    def kind(self) -> Kind:
        return "other" if self.cpp_type.kind in ("int_rows", "double_rows") else self.cpp_type.kind

    @property
    def optional(self) -> bool:
        return self.cpp_type.optional

    @property
    def type(self) -> Type:
        """What a kernel must pass for it."""
        content = self.cpp_type.arguments[0] if self.optional else self.cpp_type
        return "number" if content.name == "Scalar" else self.kind


@dataclass(frozen=True)
class Result:
    kind: Kind
    shape: Formula = None
    dtype: Formula = None
    optional: bool = False  # a std::optional, or a tensor that may be undefined


@dataclass(frozen=True)
class Implementation:
    """A C++ function with external linkage in the port, which the glue declares and calls."""

    name: str  # qualified
    device: Literal["any", "cpu", "gpu"] = "any"  # the dispatch key that it is registered for
    needs_cuda: bool = False  # absent from a build without CUDA
    key: str = ""  # the original's entry in the function table of ``model.ir``; a field has none
    serves: bool = False  # it takes a ``port::Exchange``, as the glue cannot see its types


@dataclass(frozen=True)
class Binding:
    """A function that Python can call, or another name of an extension's module.

    The overloads of a function share its name, and the members of a class have that of the class.
    """

    name: str
    module: str  # the extension's name, or "torch.ops.<namespace>"
    location: Location
    parameters: tuple[Parameter, ...]
    cpp_result: CppType
    results: tuple[Result, ...]
    implementations: tuple[Implementation, ...]
    doc: str = ""
    blockers: tuple[Diagnostic, ...] = ()  # empty if it is portable
    unwritten: tuple[str, ...] = ()  # the keys of the functions that it needs the user to write
    changes_state: bool = False  # it may change a global or static variable
    draws: bool = False  # random numbers, so that two equal calls may differ
    internal: bool = False  # it is not listed among the original's functions
    role: Role = "function"
    member: str = ""  # its name in its class, or torch's name for this overload
    bases: tuple[str, ...] = ()  # of a class, whose type is ``cpp_result``
    value: str = ""  # of a constant, as a Python literal
    eager: str = ""  # why it runs in eager mode only, with its values exchanged as they are
    below: Binding | None = None  # its kernels for the devices, if it has one for autograd too

    @property
    def title(self) -> str:
        return f"{self.name}.{self.member}" if self.member else self.name

    @property
    def returns(self) -> Literal["none", "value", "tuple", "list"]:
        return self.cpp_result.returns

    @property
    def repeats(self) -> bool:
        """Whether a call chooses by device, for which it evaluates an operand twice."""
        return any(each.device != "any" for each in self.implementations)


@dataclass(frozen=True)
class Enumeration:
    """A C++ enum that Python can name."""

    name: str
    module: str
    members: tuple[tuple[str, int], ...]
    exported: bool  # the members are also names of the module
    cpp_name: str = ""
    owner: str = ""  # the bound class that it lies in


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
    omitted_lines: tuple[int, ...] = ()  # of the top-level statements that the port leaves out
    omitted_names: tuple[str, ...] = ()  # that the original imports, and the port does not


@dataclass(frozen=True)
class Package:
    """The Python side of a port, before it is rewritten."""

    name: str
    wrappers: tuple[Wrapper, ...]
    extension_modules: Mapping[str, str]  # Binding.module -> dotted module of the port
    diagnostics: tuple[Diagnostic, ...] = ()
    enumerations: tuple[Enumeration, ...] = ()
    left_out: tuple[Binding, ...] = ()  # by ``--only``
