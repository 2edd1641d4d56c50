"""One operation: a row of a rule table, with all that any stage needs to know of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from porter.model.formula import Absent, Formula, Input, Items, Sort, evaluate, of_sort

OpKind = Literal["method", "function", "operator", "type", "constant", "macro"]
Type = Literal[
    "tensor", "tensors", "bool", "int", "float", "double", "number", "string", "dtype", "place",
    "options", "ints", "int_or_ints", "doubles", "int_rows", "double_rows", "void", "other",
]  # fmt: skip
"""Of a value in a kernel. A ``number`` is an integer or a double, as each call decides. An
``int_or_ints`` is a list in which one integer stands for itself. ``other`` takes any value."""
SORTS: dict[Type, Sort] = {  # of the types that formulas can hold
    "int": "size", "bool": "flag", "ints": "shape", "int_or_ints": "shape", "dtype": "dtype",
    "string": "other",
}  # fmt: skip
SCHEMA_TYPES: dict[str, Type] = {  # by their words in torch's schemas
    "Tensor": "tensor", "Tensor[]": "tensors", "bool": "bool", "int": "int", "SymInt": "int",
    "float": "number", "Scalar": "number", "str": "string", "int[]": "ints", "SymInt[]": "ints",
    "float[]": "doubles", "int[2]": "int_or_ints", **{f"int[{n}]": "int_or_ints" for n in "134"},
}  # fmt: skip
FIELD = re.compile(r"(, )?\{(self|template|args|\d+\+?)(?::(\w+))?\}")  # in a pattern


@dataclass(frozen=True)
class OpParameter:
    name: str
    type: str  # as the row declares it
    default: str | None = None
    kind: Type = "other"
    value: Formula = None  # of the default


@dataclass(frozen=True, eq=False)
class Op:
    kind: OpKind
    name: str  # without at::, torch:: or c10::
    paddle: tuple[str, ...]  # patterns; the first that applies is used
    offers: Mapping[str, str] = field(default_factory=dict)  # other spellings, by spec
    owner: str = ""  # a method's class
    result: str = ""  # as the row declares it
    returns: tuple[Type, ...] = ()  # one for each member of a tuple
    parameters: tuple[OpParameter, ...] = ()
    template: str = ""  # the template parameter list
    declare: str = ""
    shape: tuple[Formula, ...] = ()  # one for each result
    dtype: tuple[Formula, ...] = ()
    default_dtype: Formula = None  # where the call names none
    value: Formula = None  # of a result that is not a tensor
    view: bool | None = None  # the result may share memory with ``self``; None: with any operand
    writes: tuple[str, ...] = ()  # the parameters whose elements change
    resizes: bool = False  # ``self`` takes the result's shape
    layout: Literal["dense", "kept", "unknown"] = "unknown"  # kept: dense if the operands are
    gradient: tuple[str, ...] | None = None  # the parameters that get one; None: any may
    cuda: bool = False  # exists only in a build with CUDA
    sample: str = ""
    note: str = ""
    subject: str = ""  # the heading that the docs list it under
    self_first: bool = False  # a function whose first argument is the patterns' {self}
    derived: bool = False  # the ``_out`` form of another row

    @property
    def operands(self) -> tuple[OpParameter, ...]:
        """The parameters, after a method's receiver."""
        receiver = OpParameter(
            "self", self.owner, kind="tensor" if self.owner == "Tensor" else "other"
        )
        return (receiver, *self.parameters) if self.owner else self.parameters

    @property
    def has_effects(self) -> bool:
        return bool(self.writes or self.resizes or self.view is None or self.returns == ("void",))

    @property
    def repeats(self) -> bool:
        """Whether its Paddle form may evaluate an operand twice."""
        return self.view is None

    def accepts(self, count: int) -> bool:
        """Whether a call can have this many arguments."""
        fixed = [p for p in self.parameters if p.name != "..."]
        required = sum(p.default is None for p in fixed)
        return count >= required and (count <= len(fixed) or len(fixed) < len(self.parameters))

    def fits(self, count: int) -> bool:
        """Whether a pattern applies to this many operands, however they are written."""
        count -= bool(self.owner or self.self_first)
        return any(
            all(
                spec in ("", "dtype") and not (name.isdigit() and int(name) >= count)
                for _, name, spec in FIELD.findall(pattern)
            )
            for pattern in self.paddle
        )

    def infer(self, formula: Formula, given: Callable[[Input], Any]) -> Any:
        """One of this row's formulas, for one call."""

        def look_up(name: Input) -> Any:
            value = given(name)
            unnamed = value is Absent.VALUE and name.sort == "dtype" and self.default_dtype
            return evaluate(self.default_dtype, given) if unnamed else value

        return evaluate(formula, look_up)

    def infer_tensor(self, position: int, given: Callable[[Input], Any]) -> tuple[Any, Any]:
        """The shape and dtype of a result."""

        def ranked(name: Input) -> Any:
            # InferDtype sees no shapes. Promotion asks only whether a tensor has dimensions.
            value = given(name)
            return Items((1,)) if name.aspect == "shape" and value != Items(()) else value

        shape, dtype = ((*formulas[position:], None)[0] for formulas in (self.shape, self.dtype))
        return of_sort("shape", self.infer(shape, given)), of_sort(
            "dtype", self.infer(dtype, ranked)
        )
