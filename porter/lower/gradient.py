"""Turns what ``backward`` receives and returns into the body of a gradient operator."""

from __future__ import annotations

from porter.lower import code, coerce
from porter.lower.code import Block
from porter.lower.trace import Trace
from porter.lower.values import NONE, Choice, Scalar, Storage, Tensor, Value
from porter.model.operator import Gradient, Output


class GradientBuilder:
    def __init__(self, trace: Trace, outputs: list[Output], names: list[str]) -> None:
        """``names`` are what ``backward`` calls the gradients of the visible ``outputs``."""
        self.trace, self.outputs = trace, outputs
        self.incoming: list[Tensor] = []
        self.results: dict[str, str] = {}  # C++ for the gradient of each input that has one
        self._returned: list[Tensor] = []
        for position, output in enumerate(outputs):
            name = trace.names.fresh(names[position] if names[position:] else "grad")
            self.incoming.append(Tensor(name, None, output.dtype, (Storage(),), dense=True))
            if output.name in trace.path.ranks:
                trace.path.ranks[name] = trace.path.ranks[output.name]

    def give(self, parameter: str, argument: Value, gradient: Value) -> None:
        gradient = self.trace.resolve(gradient)
        if gradient == NONE:
            return
        tensor = coerce.as_tensor(
            self.trace, argument.then if isinstance(argument, Choice) else argument
        )
        sources: list[Tensor] = []
        text = f"port::gradient({self._text(gradient, sources)}, {tensor.code})"
        # Paddle adds gradients in place, so no two may share memory.
        shared = [
            other.code
            for other in (*self.incoming, *self._returned)
            if any(self._may_share(source, other) for source in sources)
        ]
        if shared or any(source.code not in self.trace.allocated for source in sources):
            others = f", {{{', '.join(shared)}}}" if shared else ""
            text = f"port::output({text}{others})"
        needed = self.trace.needs[parameter]
        if isinstance(gradient, Choice) and isinstance(needed, Scalar):  # no zeros for nobody
            text = f"{needed.code} ? {text} : port::empty_like({tensor.code})"
        self.results[tensor.code] = text
        self._returned += sources

    def _may_share(self, source: Tensor, other: Tensor) -> bool:
        from_binding = any(storage.opaque for storage in source.storage)
        return bool(set(source.storage) & set(other.storage)) or (
            from_binding and self.incoming == [other]
        )

    def _text(self, value: Value, sources: list[Tensor]) -> str:
        value = self.trace.resolve(value)
        if isinstance(value, Choice):
            then, otherwise = self._text(value.then, sources), self._text(value.otherwise, sources)
            return f"({value.condition.code} ? {then} : {otherwise})"
        if value == NONE:
            return "paddle::Tensor()"
        sources.append(coerce.as_tensor(self.trace, value))
        return sources[-1].code

    def build(self, forward: Block, operands: list[str]) -> Gradient:
        """``operands`` are the forward operator's inputs and outputs."""
        results = list(self.results.values())
        body = self.trace.pruned(code.replayed(forward) + self.trace.block, results)
        live = code.identifiers([*body, *results])
        several = sum(output.differentiable for output in self.outputs) > 1
        prologue, received = [], []
        for output, tensor in zip(self.outputs, self.incoming, strict=True):
            text = f"port::zeros_like({output.name})"
            if output.differentiable:
                changed = tensor.storage[0].written or tensor.storage[0].reshaped
                text = (
                    self.trace.names.fresh(f"given_{tensor.code}")
                    if several or changed
                    else tensor.code
                )
                received.append((output.name, text))
                text = f"glue::or_zeros({text}, {output.name})" if several else text
                text = f"port::clone({text})" if changed else text
            if text == tensor.code and tensor.code in live:
                prologue.append(f"glue::place_if_empty({text}, {next(iter(self.results))});")
            elif tensor.code in live:
                prologue.append(f"auto {tensor.code} = {text};")
        lines = self.trace.finished([*prologue, *body], results)
        used = code.identifiers(lines)
        return Gradient(lines, tuple(name for name in operands if name in used), tuple(received))
