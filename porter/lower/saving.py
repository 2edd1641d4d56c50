"""Carries the state on ``ctx`` from the forward operator to the gradient operator."""

from __future__ import annotations

from dataclasses import replace

from porter.lower.code import bare
from porter.lower.trace import Trace
from porter.lower.values import (
    CPP_TYPES,
    Choice,
    Ints,
    NotLowerable,
    Scalar,
    Seq,
    Storage,
    Table,
    Tensor,
    Value,
)
from porter.model.operator import Output


class Saved:
    """What the gradient cannot compute again from the inputs becomes a hidden output."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.outputs: list[tuple[Output, str]] = []  # each with the C++ that gives it
        self._tensors: dict[Tensor, Tensor] = {}

    def output(self, tensor: Tensor, hidden: bool = False) -> Tensor:
        """Makes the tensor an output. Returns it as the gradient operator receives it."""
        name = self.trace.renames.get(tensor.code, tensor.code)
        if tensor.code in self.trace.temporaries:
            name = self.trace.names.fresh("saved" if hidden else "out")
        elif tensor.repeatable or tensor in self._tensors:
            name = self.trace.names.fresh(name)
        code = f"glue::or_placeholder({tensor.code})" if tensor.maybe_unset else tensor.code
        whole = (
            (tensor.dtype or "")
            .removeprefix("paddle::DataType::")
            .startswith(("INT", "UINT", "BOOL"))
        )
        differentiable = not (hidden or whole or tensor.non_differentiable)
        # InferShape is given no dtypes, and InferDtype no shapes.
        shape = None if ".dtype}" in (tensor.shape or "") else tensor.shape
        dtype = None if ".shape}" in (tensor.dtype or "") else tensor.dtype
        self.outputs.append((Output(name, shape, dtype, differentiable, hidden), code))
        received = Tensor(
            name, None, tensor.dtype, (Storage(None if hidden else name),), dense=True
        )
        ranks = self.trace.path.ranks
        if tensor.dims is not None or tensor.code in ranks:
            ranks[name] = ranks[tensor.code] if tensor.dims is None else len(tensor.dims)
        self._tensors.setdefault(tensor, received)
        return received

    def carry(self, name: str, value: Value) -> Value:
        if isinstance(value, Tensor):
            if value in self._tensors:
                return self._tensors[value]
            if not value.replay:
                return self.output(value, hidden=True)
            if value.dims and not all(dim.replay for dim in value.dims):
                value.dims = None
            return value
        if isinstance(value, Seq):
            return replace(value, items=tuple(self.carry(name, item) for item in value.items))
        if isinstance(value, Table):
            return Table(tuple((key, self.carry(name, item)) for key, item in value.items))
        if isinstance(value, Choice):
            parts = (value.condition, value.then, value.otherwise)
            return Choice(*(self.carry(name, part) for part in parts))  # type: ignore[arg-type]
        if isinstance(value, Scalar | Ints) and not value.replay:
            return self._numbers(name, value)
        return value

    def _numbers(self, name: str, value: Scalar | Ints) -> Value:
        kind = value.kind if isinstance(value, Scalar) else "ints"
        if kind not in ("bool", "int", "float", "ints", "doubles", "string"):
            raise NotLowerable(f"`ctx.{name}` holds the {kind} of an intermediate tensor")
        real = kind in ("float", "doubles")
        element, dtype = ("double", "FLOAT64") if real else ("int64_t", "INT64")
        box = self.trace.names.fresh(f"saved_{name}")
        contents = {
            "ints": value.code,
            "doubles": value.code,
            "string": f"glue::bytes({value.code})",
        }
        content = contents.get(kind, f"{{{element}({bare(value.code)})}}")
        shape = "port::Shape{-1}" if kind in contents else "port::Shape{1}"
        output = Output(box, shape, f"paddle::DataType::{dtype}", hidden=True)
        self.outputs.append((output, f"glue::boxed<{element}>({content})"))
        if isinstance(value, Ints):
            return Ints(f"glue::unboxed<int64_t>({box})")
        if kind == "doubles":
            return Scalar("doubles", f"glue::unboxed<double>({box})")
        if kind == "string":
            return Scalar("string", f"glue::text(glue::unboxed<int64_t>({box}))")
        return Scalar(value.kind, f"{CPP_TYPES[kind]}(glue::unboxed<{element}>({box}).at(0))")
