"""The operator model. C++ glue and Python calls are both rendered from it, so they agree."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from porter.diagnostics import Location
from porter.model import formula
from porter.model.dtype import DType
from porter.model.formula import Formula
from porter.model.kernel import Kernel
from porter.model.source import Binding

Encoding = Literal[
    "bool", "int", "uint64", "float", "double", "number", "string", "ints", "int_or_ints", "doubles"
]
"""How a Python value travels as an attribute. A ``double`` and a ``number`` go as exact text."""
_PLAIN = ("bool", "int", "float", "string", "ints")


@dataclass(frozen=True)
class Argument:
    """A parameter of the Python function that calls an operator."""

    name: str
    kind: str  # "tensor", an Encoding, or "unused"
    optional: bool = False
    default: str | None = None
    written: bool = False
    guards: tuple[str, ...] = ()  # the types that it must have for the operator to be used
    shared: bool = False  # in eager mode the function gets the caller's memory, not a copy
    strided: bool = False  # even where that is not dense
    kept: bool = False
    count: int = 0  # a single number stands for a list of so many
    viewed: bool = False  # a caller passes a view, and the function reads its memory in order


@dataclass(frozen=True)
class Input:
    name: str
    argument: str | None  # None for the stand-in of an operator that takes no tensor
    optional: bool = False  # a stand-in travels in place of None, and an attribute says so
    differentiable: bool = False
    is_list: bool = False


@dataclass(frozen=True)
class Attribute:
    name: str
    argument: str
    encoding: Encoding
    role: Literal["value", "given", "needs_grad", "autocast"] = "value"
    optional: bool = False


@dataclass(frozen=True)
class Output:
    name: str
    shape: Formula  # over the operator's inputs and attributes
    dtype: Formula
    differentiable: bool = False
    hidden: bool = False  # only the gradient needs it
    writes: str | None = None  # the argument whose new content it is
    resizes: bool = False  # and whose shape it may change


@dataclass(frozen=True)
class Gradient:
    body: Kernel
    inputs: tuple[str, ...]  # inputs and outputs of the forward operator
    incoming: tuple[tuple[str, str], ...]  # an output, and the name of its gradient
    raises: bool = False  # the original has no backward
    unread: tuple[str, ...] = ()  # the inputs whose elements it does not need


@dataclass(frozen=True)
class ModuleVariable:
    """A global whose value an operator was made with."""

    module: str  # as the port calls it
    name: str
    value: Any = field(compare=False)  # ``...`` stands for a function
    in_backward: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Entry:
    """A Python function that exchanges its values with C++ through an operator, in eager mode."""

    binding: Binding
    arguments: tuple[Argument, ...]
    python_name: str = ""


@dataclass(frozen=True)
class Operator:
    name: str  # as registered with Paddle
    python_name: str  # of its function in the port's ``_ops``
    function: str  # the autograd function or binding that it stands for
    module: str
    location: Location
    arguments: tuple[Argument, ...]
    inputs: tuple[Input, ...]
    attributes: tuple[Attribute, ...]
    outputs: tuple[Output, ...]
    body: Kernel
    result: str  # the Python expression returned, over the outputs' names
    bindings: tuple[Binding, ...]  # that it calls
    gradient: Gradient | None = None
    doc: str = ""
    amp_dtype: str | None = None  # what floating inputs are cast to under automatic mixed precision
    keeps_bindings: bool = False  # the functions that it calls stay operators of their own too
    variables: tuple[ModuleVariable, ...] = ()
    eager_only: bool = False  # a graph could not tell the dtype of a result
    dense_only: bool = False  # its caller may pass it the strides of its inputs
    built_upon: bool = False  # other code inherits or calls the class's methods
    autocasts: bool = False  # under mixed precision torch computes it otherwise
    has_effects: bool = False  # a graph could drop, merge or reorder its calls wrongly
    only_checks: bool = False  # it gives nothing, so a graph would drop it
    returns_numbers: bool = False  # or anything else that is not simply tensors
    entries: tuple[Entry, ...] = ()  # it has these, and no body, if its bindings are ``eager``
    stems: Mapping[str, str] = field(default_factory=dict, compare=False)  # the variables' names
    order: tuple[str, ...] | None = None  # of its arguments, if the user has named it

    def may_attach_integers(self, output: Output) -> bool:
        """Whether some call could give that output a gradient although it holds integers."""
        trained = [each.name for each in self.inputs if each.differentiable]
        dtype = output.dtype
        follows = isinstance(dtype, formula.Input) and dtype.aspect and [dtype.name] == trained
        return output.differentiable and not (follows or isinstance(dtype, DType))

    @property
    def keeps_class(self) -> bool:
        """Whether some calls of the autograd function run it as a PyLayer."""
        guards = (self.guarded, self.variables, self.eager_only, self.dense_only, self.autocasts)
        return any(guards) or self.built_upon

    @property
    def is_bare(self) -> bool:
        """Whether Paddle's own Python function for it, which only passes values on, will do."""
        operands: list[Input | Attribute] = [*self.inputs, *self.attributes]
        kinds = {each.differentiable for each in self.outputs}
        return (
            self.fits_any_graph
            and not (self.keeps_class or self.amp_dtype or any(b.draws for b in self.bindings))
            and tuple(each.name for each in operands) == self.order
            and all(each.name == each.argument for each in operands)
            and not any(each.optional or each.default or each.count for each in self.arguments)
            and not any(each.is_list for each in self.inputs)
            and all(each.encoding in _PLAIN for each in self.attributes)
            and not any(each.hidden or each.writes for each in self.outputs)
            and len(kinds) == 1
            and (len(self.outputs) > 1 or self.result == self.outputs[0].name)
        )

    @property
    def fits_any_graph(self) -> bool:
        """Whether a call means in a graph all that it means in eager mode."""
        obstacles = (self.borrows, self.eager_only, self.has_effects, self.returns_numbers)
        return self.infers_shapes and not any(obstacles)

    @property
    def prepares_inputs(self) -> bool:
        """Whether its C++ checks and detaches the inputs of an eager call. Else Python does."""
        return not (self.entries or any(each.is_list for each in self.inputs))

    @property
    def borrows(self) -> bool:
        """Whether an eager call hands it the caller's own tensors."""
        return bool(self.entries) or any(argument.shared for argument in self.arguments)

    @property
    def guarded(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments if argument.guards)

    @property
    def infers_shapes(self) -> bool:
        return not self.entries and all(
            out.hidden or (out.shape and out.dtype) for out in self.outputs
        )
