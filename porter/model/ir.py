"""C++ functions as small frozen trees, which is all that the analyses see of the sources.

Templates appear once for each instantiation that a function uses, so types are concrete. Implicit
conversions, parentheses and copies are left out.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from porter.diagnostics import Location

Category = Literal[
    "void", "bool", "int", "float", "tensor", "pointer", "array", "record", "function", "unknown"
]


@dataclass(frozen=True, slots=True)
class Type:
    category: Category
    name: str = ""  # qualified, with no template arguments, qualifiers or reference
    arguments: tuple[Type, ...] = ()  # template arguments; the target of a pointer or an array
    const: bool = False
    reference: bool = False
    handle: bool = False  # a value can lead to a tensor's elements: pointers, tensors, accessors
    fields: tuple[str, ...] = ()  # of a record of the user's, in order
    owner: str = ""  # what the ``Member`` nodes of that record call it
    length: int = 0  # of an array, if it is fixed

    @property
    def base_name(self) -> str:
        return self.name.rpartition("::")[2]


UNKNOWN = Type("unknown", handle=True)


@dataclass(frozen=True, slots=True)
class Constant:
    type: Type
    value: bool | int | float | str | None  # None is a null pointer


@dataclass(frozen=True, slots=True)
class Variable:
    """A parameter or a local. ``name`` is unique in its function: a second ``i`` is ``i#2``."""

    type: Type
    name: str


@dataclass(frozen=True, slots=True)
class Global:
    """A variable outside any function, or an enumerator."""

    type: Type
    name: str
    value: bool | int | float | str | None = None  # if it is a constant
    library: bool = False


@dataclass(frozen=True, slots=True)
class FunctionName:
    type: Type
    key: str


@dataclass(frozen=True, slots=True)
class Member:
    """``base.name``; ``p->name`` has ``*p`` as its base."""

    type: Type
    base: Expression
    name: str
    owner: str = ""  # the class, with its template arguments


@dataclass(frozen=True, slots=True)
class Operation:
    """A built-in operator, or one that a library overloads; also ``[]``, ``?:`` and ``cast``."""

    type: Type
    operator: str  # postfix forms are "x++" and "x--"
    operands: tuple[Expression, ...]
    overloaded: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    """A call of the user's functions (``keys``), of a value (``target``), or else of a library."""

    type: Type
    name: str  # qualified; only the last part is known in code that depends on a template
    arguments: tuple[Expression, ...]  # without a library's defaults
    receiver: Expression | None = None
    keys: tuple[str, ...] = ()  # several where overloads are not resolved
    target: Expression | None = None
    parameters: tuple[Type, ...] = ()  # as declared, if the callee is known
    constructs: bool = False
    const: bool = False  # a const method
    virtual: bool = False
    owner: Type = UNKNOWN  # the class of a static method
    index: int | None = None  # the N of std::get<N>
    line: int = 0
    declared_at: int = 0  # the line of a library's declaration, which tells its overloads apart

    @property
    def base_name(self) -> str:
        return self.name.rpartition("::")[2]


@dataclass(frozen=True, slots=True)
class Braces:
    type: Type
    items: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Lambda:
    type: Type
    parameters: tuple[Variable, ...]
    body: Block
    copies: bool = False  # it captures something by value


@dataclass(frozen=True, slots=True)
class Opaque:
    """Anything else. Analyses assume the worst of its parts."""

    type: Type
    parts: tuple[Node, ...] = ()


@dataclass(frozen=True, slots=True)
class Declare:
    variable: Variable
    value: Expression | None
    static: bool = False


@dataclass(frozen=True, slots=True)
class Unpack:
    """A structured binding."""

    variables: tuple[Variable, ...]
    value: Expression


@dataclass(frozen=True, slots=True)
class If:
    condition: Expression
    then: Block
    otherwise: Block


@dataclass(frozen=True, slots=True)
class Loop:
    condition: Expression | None
    body: Block
    step: Block = ()
    body_first: bool = False  # do ... while


@dataclass(frozen=True, slots=True)
class ForEach:
    variables: tuple[Variable, ...]
    items: Expression
    body: Block


@dataclass(frozen=True, slots=True)
class Switch:
    value: Expression
    cases: tuple[tuple[Expression | None, Block], ...]  # in order; None labels the default


@dataclass(frozen=True, slots=True)
class Return:
    value: Expression | None


@dataclass(frozen=True, slots=True)
class Jump:
    kind: Literal["break", "continue", "goto", "throw"]


Expression = (
    Constant
    | Variable
    | Global
    | FunctionName
    | Member
    | Operation
    | Call
    | Braces
    | Lambda
    | Opaque
)
Node = Expression | Declare | Unpack | If | Loop | ForEach | Switch | Return | Jump
Block = tuple[Node, ...]

THIS = Variable(Type("pointer", arguments=(UNKNOWN,), handle=True), "this")
ASSIGNMENTS = frozenset({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="})
INCREMENTS = frozenset({"++", "--", "x++", "x--"})


@dataclass(frozen=True)
class Function:
    key: str
    origin: str  # the key of the text that it comes from: its template's, or else its own
    name: str  # qualified
    location: Location
    parameters: tuple[Variable, ...]
    result: Type
    body: Block
    kernel: bool = False  # __global__
    external: bool = False  # a plain function that another unit can declare and call
    owner: str = ""  # the qualified class of a method
    bases: tuple[str, ...] = ()  # of that class
    broken_lines: tuple[int, ...] = ()  # where it does not parse, so that the tree lacks code

    @functools.cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Everything in its body, in source order."""
        return tuple(walk(self.body))

    @functools.cached_property
    def calls(self) -> tuple[Call, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Call))


@dataclass(frozen=True)
class Program:
    """The functions of an extension."""

    functions: Mapping[str, Function] = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)  # instantiation -> its template
    startup: Block = ()  # the initialisers of globals, as assignments

    def find(self, key: str) -> Function | None:
        """The definition; for a template instantiated in another unit, the template itself."""
        return self.functions.get(key) or self.functions.get(self.origins.get(key, ""))


_PARTS: dict[type, Callable[[Any], Sequence[Node | None]]] = {
    Operation: lambda node: node.operands,
    Call: lambda node: (node.receiver, node.target, *node.arguments),
    Member: lambda node: (node.base,),
    **dict.fromkeys((Declare, Unpack, Return), lambda node: (node.value,)),
    Braces: lambda node: node.items,
    Lambda: lambda node: node.body,
    Opaque: lambda node: node.parts,
    If: lambda node: (node.condition, *node.then, *node.otherwise),
    Loop: lambda node: (node.condition, *node.body, *node.step),
    ForEach: lambda node: (node.items, *node.body),
    Switch: lambda node: (node.value, *(part for _, body in node.cases for part in body)),
}


def parts(node: Node) -> Sequence[Node | None]:
    """The nodes directly below ``node``."""
    below = _PARTS.get(type(node))
    return below(node) if below else ()


def walk(block: Iterable[Node | None]) -> Iterator[Node]:
    """Every node in and below ``block``, in source order."""
    pending = list(block)[::-1]
    while pending:
        node = pending.pop()
        if node is not None:
            yield node
            if below := _PARTS.get(type(node)):
                pending += below(node)[::-1]


def root(expression: Expression) -> Expression:
    """The object that ``a.b[i]`` or ``*a`` is reached from."""
    while True:
        match expression:
            case Member(base=inner) | Call(receiver=inner) if inner is not None:
                expression = inner
            case Operation(operator="[]" | "*" | "&" | "+" | "-" | "cast", operands=(inner, *_)):
                expression = inner
            case _:
                return expression
