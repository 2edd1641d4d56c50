"""What a Python expression can be while a function is lowered.

A run-time value has ``code``, which computes it in the operator, and formulas, which describe it
in InferShape and InferDtype. ``replay`` says that the gradient operator can compute it again from
the operator's inputs.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from porter.model.dtype import DType
from porter.model.formula import Formula
from porter.model.kernel import Constant, Expression, Variable
from porter.model.op import Type
from porter.model.source import Origin, Wrapper

NUMBERS = ("bool", "int", "double", "number")
Form = Literal["tuple", "list", "size", "set", "iterator"]
Part = tuple[str, Expression | None]  # a parameter, and one element or slice of it if not all


class NotLowerable(Exception):
    """The function cannot become a native operator. ``line`` is filled in on the way out."""

    line = 0

    def __init__(self, reason: str, remedy: str = "") -> None:
        """``remedy`` says what would make it native, where rewriting the line is not the way."""
        super().__init__(reason)
        self.remedy = remedy


class Untyped(NotLowerable):
    """Nothing says what a parameter is, and no type is worth trying. ``porter.toml`` can say."""

    def __init__(self, parameter: str, word: str) -> None:
        super().__init__(f"`{parameter}` may be a number or a tensor")
        self.parameter, self.word = parameter, word  # the type that it would have as a number


class Retype(Exception):
    """A use has suggested a type for some parameters; lowering starts again, to try that one."""

    def __init__(self, kind: Type | Literal["optional"], *parameters: str) -> None:
        super().__init__(kind)
        self.kind, self.parameters = kind, parameters


class Raised(Exception):
    """The path being followed ends in an exception, with this message."""


@dataclass(frozen=True, eq=False)
class Const:
    value: Any

    def __eq__(self, other: object) -> bool:
        """1, 1.0 and True are three constants."""
        return isinstance(other, Const) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))


@dataclass(eq=False)
class Frame:
    """One call of a Python function."""

    caller: Frame | None
    variables: dict[str, Value] | None = None  # while it waits for a call of its own


@dataclass(eq=False)
class Identity:
    """One list object. Only the call that made it may change it, as no other holds it then."""

    owner: Frame | None


NONE = Const(None)


@dataclass(frozen=True)
class Open:
    """A parameter whose type no use has shown yet."""

    name: str
    optional: bool = False  # the case of None is handled around it


@dataclass(frozen=True)
class Scalar:
    """A run-time value that is no tensor."""

    code: Expression
    formula: Formula = None  # for a ``number`` and for options, of the dtype
    replay: bool = True
    given: frozenset[Part] = frozenset()  # what it is, or is arithmetic of
    rank: tuple[Variable, int, bool] | None = None  # the tensor's, if this flag is as given
    shape_of: Tensor | None = None
    members: tuple[Operand, ...] | None = None  # of a list that is written out
    form: Form | None = field(default=None, compare=False)  # of a list; unknown for a parameter

    @property
    def type(self) -> Type:
        return self.code.type


@dataclass(eq=False)
class Storage:
    """Memory that tensors may share."""

    owner: str | None = None  # the parameter or incoming gradient that it belongs to
    written: bool = False
    reshaped: bool = False
    opaque: bool = False  # returned by a bound function, so possibly one of its arguments


@dataclass(eq=False)
class Tensor:
    code: Variable
    shape: Formula = None
    dtype: Formula = None
    storage: tuple[Storage, ...] = field(default_factory=lambda: (Storage(),))
    dims: tuple[Scalar, ...] | None = None
    dense: bool = False
    repeatable: bool = False
    twinned: bool = False  # another of these may stand for the same tensor object
    maybe_unset: bool = False  # only one side of a branch defines it
    given: frozenset[Part] = frozenset()

    @property
    def hollow(self) -> bool:
        """Whether it certainly has no elements."""
        return any(dim.code == Constant(0, "int") for dim in self.dims or ())

    @property
    def replay(self) -> bool:
        return self.repeatable and not any(storage.written for storage in self.storage)


@dataclass(frozen=True)
class Seq:
    items: tuple[Value, ...]
    form: Form | None = "tuple"  # None: a branch decides
    identity: Identity | None = field(default=None, compare=False)  # of a list that may change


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
    frame: Frame | None = None  # the call whose variables it sees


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
    Const
    | Open
    | Scalar
    | Tensor
    | Seq
    | Table
    | Choice
    | Global
    | Definition
    | Method
    | Context
    | Slice
)
Operand = Scalar | Tensor


def literal(value: Any) -> Scalar:
    types: dict[type, Type] = {
        bool: "bool",
        int: "int",
        float: "double",
        str: "string",
        DType: "dtype",
    }
    if type(value) not in types or (isinstance(value, int) and abs(value) >= 2**63):
        raise NotLowerable(f"{value!r:.30} is used as a number")
    formula = None if isinstance(value, float) else int(value) if isinstance(value, bool) else value
    return Scalar(Constant(value, types[type(value)]), formula)


def type_of(value: Value | None) -> Type | None:
    """The type that it would have in a kernel."""
    if isinstance(value, Const):
        return literal(value.value).type if isinstance(value.value, int | float | str) else None
    if isinstance(value, Seq):
        return "tensors" if "tensor" in map(type_of, value.items) else "ints"
    if isinstance(value, Choice):
        return type_of(value.otherwise if value.then == NONE else value.then)
    return value.code.type if isinstance(value, Scalar | Tensor) else None


def map_members(value: Value, change: Callable[[Value], Value]) -> Any:
    """The value with ``change`` applied to all that it holds, and then to itself."""

    def inner(part: Value) -> Any:
        return map_members(part, change)

    match value:
        case Seq(items):
            value = replace(value, items=tuple(map(inner, items)))
        case Table(items):
            value = Table(tuple((key, inner(item)) for key, item in items))
        case Choice(a, b, c) | Slice(a, b, c):
            value = type(value)(inner(a), inner(b), inner(c))
        case Method(owner, name):
            value = Method(inner(owner), name)
    return change(value)


def map_operands(value: Value, change: Callable[[Operand], Value]) -> Any:
    """The value with ``change`` applied to each run-time value that it holds."""
    return map_members(value, lambda part: change(part) if isinstance(part, Operand) else part)


def members_of(value: Value) -> Iterator[Value]:
    """The value, and all that it holds."""
    found: list[Value] = []
    map_members(value, lambda member: found.append(member) or member)  # type: ignore[func-returns-value]
    return iter(found)


def tensors_of(operands: Iterable[Operand | None]) -> list[Tensor]:
    """With those in lists."""
    members = [each for value in operands for each in getattr(value, "members", None) or [value]]
    return [each for each in members if isinstance(each, Tensor)]


def freeze(value: Value) -> None:
    """From now on, a change of any list in the value keeps the function a PyLayer."""
    for member in members_of(value):
        if isinstance(member, Seq) and member.identity:
            member.identity.owner = None


def describe(value: Value) -> str:
    if isinstance(value, Const):
        return f"{value.value!r:.30}"
    if isinstance(value, Global):
        return f"`{value.origin.attribute or value.origin.module}`"
    if isinstance(value, Scalar):
        return f"a value of type {value.type}"
    names = {Tensor: "a tensor", Seq: "a sequence", Table: "a dict"}
    return names.get(type(value), "an object")
