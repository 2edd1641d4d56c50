"""Turns what ``backward`` receives and returns into the kernel of a gradient operator."""

from __future__ import annotations

from porter.lower import coerce
from porter.lower.passes.replay import replayed
from porter.lower.primitives import call
from porter.lower.trace import Trace
from porter.lower.values import NONE, Choice, Scalar, Tensor, Value
from porter.model.kernel import Assign, Block, Expression, Step, Variable, variables, walk
from porter.model.operator import Gradient, Output


class GradientBuilder:
    def __init__(
        self, trace: Trace, outputs: list[Output], names: list[str], kept: list[Tensor]
    ) -> None:
        """``names`` are what ``backward`` calls the gradients of the visible ``outputs``.

        ``kept`` are the forward operator's inputs and outputs, as the gradient operator gets them.
        """
        self.kept = kept
        self.trace, self.outputs = trace, outputs
        self.incoming: list[Tensor] = []
        self.results: dict[Variable, Expression] = {}  # the gradient of each input that has one
        self._returned: list[Tensor] = []
        for position, output in enumerate(outputs):
            code = Variable(
                trace.names.fresh(names[position] if names[position:] else "grad"), "tensor"
            )
            self.incoming.append(Tensor(code, output.shape, output.dtype, dense=True))
            if (rank := trace.path.ranks.get(Variable(output.name, "tensor"))) is not None:
                trace.path.ranks[code] = rank

    def give(self, parameter: str, argument: Value, gradient: Value) -> None:
        trace, gradient = self.trace, self.trace.path.resolve(gradient)
        if gradient == NONE:
            return
        tensor = coerce.as_tensor(
            trace, argument.then if isinstance(argument, Choice) else argument
        )
        sources: list[Tensor] = []
        code = call("gradient", self._code(gradient, sources), tensor.code)
        if isinstance(gradient, Tensor) and gradient.shape == tensor.shape:
            if gradient.code in trace.fresh:
                code = call("cast", gradient.code, call("dtype", tensor.code))
            elif not gradient.maybe_unset:
                code = call("fitting", gradient.code, tensor.code)
        # Paddle adds gradients in place, so none may share memory with another tensor.
        shared = [
            other.code
            for other in (*self.incoming, *self._returned, *self.kept)
            if any(self._may_share(source, other) for source in sources)
        ]
        if shared or any(source.code not in trace.allocated for source in sources):
            code = call("output", code, *[call("tensors", *shared)] * bool(shared))
        if not isinstance(gradient, Choice):
            trace.prove(tensor)  # torch refuses a gradient for anything else
        elif isinstance(needed := trace.needs[parameter], Scalar):  # no zeros for nobody
            code = call(
                "operator?", needed.code, code, call("empty_like", tensor.code), type="tensor"
            )
        self.results[tensor.code] = code
        self._returned += sources

    def _may_share(self, source: Tensor, other: Tensor) -> bool:
        from_binding = any(storage.opaque for storage in source.storage)
        return bool(set(source.storage) & set(other.storage)) or (
            from_binding and self.incoming == [other]
        )

    def _code(self, value: Value, sources: list[Tensor]) -> Expression:
        value = self.trace.path.resolve(value)
        if isinstance(value, Choice):
            sides = [self._code(side, sources) for side in (value.then, value.otherwise)]
            return call("operator?", value.condition.code, *sides, type="tensor")
        if value == NONE:
            return call("undefined")
        sources.append(coerce.as_tensor(self.trace, value))
        return sources[-1].code

    def build(self, forward: Block, operands: list[str], parameters: list[Variable]) -> Gradient:
        """``operands`` are the forward operator's inputs and outputs."""
        trace, results = self.trace, list(self.results.values())
        live = variables(*(step.value for step in walk(tuple(trace.block))), *results)
        several = sum(output.differentiable for output in self.outputs) > 1
        prologue: list[Step] = []
        received = {}
        for output, tensor in zip(self.outputs, self.incoming, strict=True):
            like = Variable(output.name, "tensor")
            code: Expression = call("zeros_like", like)
            if output.differentiable:
                changed = tensor.storage[0].written or tensor.storage[0].reshaped
                name = tensor.code.name
                name = received[output.name] = (
                    trace.names.fresh(f"given_{name}") if several or changed else name
                )
                code = Variable(name, "tensor")
                code = call("or_zeros", code, like) if several else code
                code = call("clone", code) if changed else code
            if code != tensor.code:
                prologue.append(Assign(code, target=tensor.code))
            elif tensor.code in live:
                prologue.append(Step(call("place_if_empty", code, next(iter(self.results)))))
        tensors = [Variable(name, "tensor") for name in (*operands, *received.values())]
        steps = (*prologue, *replayed(forward), *trace.block)
        kernel = trace.kernel(dict.fromkeys([*tensors, *parameters]), steps, results)
        used = {each.name for each in kernel.parameters}
        return Gradient(
            kernel, tuple(name for name in operands if name in used), tuple(received.items())
        )
