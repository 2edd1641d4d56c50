"""What a Python expression can be while a function is lowered.

A run-time value has ``code``, which computes it in the operator, and formulas (see
``porter.model``), which describe it in InferShape and InferDtype. ``replay`` says that the
gradient operator can compute it again from the operator's inputs.
"""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from porter.model.names import cpp_string
from porter.model.source import Origin, Wrapper

UNKNOWN = "port::Dim::unknown()"
ScalarKind = Literal[
    "bool", "int", "float", "string", "dtype", "place", "doubles", "tensors", "int_rows",
    "double_rows",
]  # fmt: skip
CPP_TYPES = {
    "bool": "bool",
    "int": "int64_t",
    "float": "double",
    "string": "std::string",
    "dtype": "paddle::DataType",
    "place": "paddle::Place",
    "ints": "std::vector<int64_t>",
    "doubles": "std::vector<double>",
    "tensor": "paddle::Tensor",
}


class NotLowerable(Exception):
    """The function cannot become a native operator. ``line`` is filled in on the way out."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.line = 0


class Retype(Exception):
    """A use has shown what some parameters are; lowering starts again with that knowledge."""

    def __init__(self, parameters: frozenset[str], kind: str, guess: bool = False) -> None:
        super().__init__(kind)
        self.parameters, self.kind, self.guess = parameters, kind, guess


class Raised(Exception):
    """The path being followed ends in an exception."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


@dataclass(frozen=True)
class Const:
    value: Any


NONE = Const(None)


@dataclass(frozen=True)
class Open:
    """A parameter whose type no use has shown yet."""

    name: str
    optional: bool = False  # the case of None is handled around it


@dataclass(frozen=True)
class Scalar:
    kind: ScalarKind
    code: str
    formula: str | None = None
    replay: bool = True
    guessed: frozenset[str] = frozenset()  # parameters that were only guessed to be floats or flags
    rank: tuple[str, int, bool] | None = None  # the tensor has that rank if this flag is as given


@dataclass(frozen=True)
class Ints:
    """A sequence of integers whose length is known only at run time."""

    code: str
    formula: str | None = None
    replay: bool = True
    shape_of: Tensor | None = None
    or_int: bool = False  # a parameter that may also be one integer, which has length 1


@dataclass(eq=False)
class Storage:
    """Memory that tensors may share."""

    owner: str | None = None  # the parameter or incoming gradient that it belongs to
    written: bool = False
    reshaped: bool = False
    opaque: bool = False  # returned by a bound function, so possibly one of its arguments


@dataclass(eq=False)
class Tensor:
    code: str
    shape: str | None
    dtype: str | None
    storage: tuple[Storage, ...] = field(default_factory=lambda: (Storage(),))
    dims: tuple[Scalar, ...] | None = None
    dense: bool = False
    repeatable: bool = False
    non_differentiable: bool = False
    maybe_unset: bool = False  # only one side of a branch defines it

    @property
    def hollow(self) -> bool:
        """Whether it certainly has no elements."""
        return any(dim.code == "0" for dim in self.dims or ())

    @property
    def replay(self) -> bool:
        return self.repeatable and not any(storage.written for storage in self.storage)


@dataclass(frozen=True)
class Seq:
    items: tuple[Value, ...]
    form: Literal["tuple", "list", "size"] = field(default="tuple", compare=False)


@dataclass(frozen=True)
class Table:
    items: tuple[tuple[Any, Value], ...]


@dataclass(frozen=True)
class Choice:
    """One of two values that share no C++ type, such as a tensor or None."""

    condition: Scalar
    then: Value
    otherwise: Value


@dataclass(frozen=True)
class Global:
    """A module or one of its members."""

    origin: Origin


@dataclass(frozen=True)
class Definition:
    node: ast.FunctionDef | ast.Lambda | ast.ClassDef
    module: Wrapper = field(compare=False)
    closure: dict[str, Value] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Method:
    owner: Value
    name: str


@dataclass(frozen=True)
class Context:
    """The ``ctx`` object. Its attributes live in the trace."""


@dataclass(frozen=True)
class Slice:
    start: Value
    stop: Value
    step: Value


Value = (
    Const | Open | Scalar | Ints | Tensor | Seq | Table | Choice | Global | Definition | Method
    | Context | Slice
)  # fmt: skip


def literal(value: object) -> Scalar:
    if isinstance(value, bool):
        return Scalar("bool", str(value).lower(), f"port::Dim({int(value)})")
    if isinstance(value, int) and abs(value) < 2**63:
        return Scalar("int", str(value), f"port::Dim({value})")
    if isinstance(value, float):
        special = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "(-INFINITY)"
        code = repr(value) if math.isfinite(value) else special
        return Scalar("float", code, code)
    if isinstance(value, str):
        return Scalar("string", cpp_string(value), cpp_string(value))
    raise NotLowerable(f"{value!r:.30} is used as a number")


def shape_formula(dims: tuple[Scalar, ...]) -> str:
    return "port::Shape{" + ", ".join(dim.formula or UNKNOWN for dim in dims) + "}"


def describe(value: Value) -> str:
    if isinstance(value, Const):
        return f"{value.value!r:.30}"
    if isinstance(value, Global):
        return f"`{value.origin.attribute or value.origin.module}`"
    if isinstance(value, Scalar):
        return f"a value of type {value.kind}"
    names = {Tensor: "a tensor", Seq: "a sequence", Ints: "a sequence", Table: "a dict"}
    return names.get(type(value), "an object")
