"""Carries the state on ``ctx`` from the forward operator to the gradient operator."""

from __future__ import annotations

from porter.lower.primitives import call
from porter.lower.trace import Trace
from porter.lower.values import (
    NotLowerable,
    Operand,
    Scalar,
    Storage,
    Tensor,
    Value,
    literal,
    map_operands,
)
from porter.model.dtype import DType, is_whole
from porter.model.formula import Items, without
from porter.model.kernel import Expression, Variable
from porter.model.operator import Output


class Saved:
    """What the gradient cannot compute again from the inputs becomes a hidden output."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.outputs: list[tuple[Output, Expression]] = []
        self.received: dict[Variable, Tensor] = {}  # by the gradient operator, for each output

    def output(self, tensor: Tensor, hidden: bool = False, constant: bool = False) -> Tensor:
        """Makes the tensor an output. Returns it as the gradient operator receives it."""
        name = self.trace.renames.get(tensor.code.name, tensor.code.name)
        if tensor.code in self.trace.temporaries:
            name = self.trace.names.fresh("saved" if hidden else "out")
        elif tensor.repeatable or tensor.code in self.received:
            name = self.trace.names.fresh(name)
        code = call("or_placeholder", tensor.code) if tensor.maybe_unset else tensor.code
        differentiable = not (hidden or is_whole(tensor.dtype) or constant)
        # InferShape is given no dtypes, and InferDtype no shapes.
        shape, dtype = without("dtype", tensor.shape), without("shape", tensor.dtype)
        self.outputs.append((Output(name, shape, dtype, differentiable, hidden), code))
        storage = (Storage(None if hidden else name),)
        received = Tensor(
            Variable(name, "tensor"), shape, tensor.dtype, storage, dense=True, given=tensor.given
        )
        ranks = self.trace.path.ranks
        if tensor.dims is not None or tensor.code in ranks:
            ranks[received.code] = ranks[tensor.code] if tensor.dims is None else len(tensor.dims)
        self.received.setdefault(tensor.code, received)
        return received

    def carry(self, name: str, value: Value) -> Value:
        def carry(part: Operand) -> Value:
            if isinstance(part, Scalar):
                return part if part.replay else self.numbers(name, part)
            if part.code in self.received or not part.replay:
                return self.received.get(part.code) or self.output(part, hidden=True)
            if part.dims and not all(dim.replay for dim in part.dims):
                part.dims = None
            return part

        carried: Value = map_operands(value, carry)
        return carried

    def numbers(self, name: str, value: Scalar) -> Scalar:
        """Makes the value a hidden output. Returns it as the gradient operator receives it."""
        kind, code = value.type, value.code
        if kind not in ("bool", "int", "double", "number", "ints", "doubles", "string"):
            raise NotLowerable(f"`ctx.{name}` holds the {kind} of an intermediate tensor")
        real, single = kind in ("double", "doubles"), kind in ("bool", "int", "double")
        if single:
            code = call("doubles" if real else "ints", code)
        elif kind in ("string", "number"):
            code = call("bytes", code)
        box = Variable(self.trace.names.fresh(f"saved_{name}"), "tensor")
        shape, dtype = Items((1 if single else None,)), DType.FLOAT64 if real else DType.INT64
        self.outputs.append((Output(box.name, shape, dtype, hidden=True), call("box", code)))
        code = call("unbox_doubles" if real else "unbox_ints", box)
        if single:
            code = call("first", code) if real else call("at", code, literal(0).code)
        if kind in ("bool", "string", "number"):
            code = call("as_bool" if single else f"{kind}_of", code)
        return Scalar(code, form=value.form)
