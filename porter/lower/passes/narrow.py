"""Gives a number the plainest type that all its uses allow: a double, or even a float."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from porter.lower.primitives import to_double
from porter.model.kernel import (
    Assign,
    Block,
    Branch,
    Call,
    Expression,
    Kernel,
    Variable,
    operands_of,
    walk,
)
from porter.model.source import Binding, Parameter


def narrow(kernels: Sequence[Kernel]) -> list[Kernel]:
    """The kernels of one operator, which share their parameters."""
    kernels = list(kernels)
    parameters = [each for kernel in kernels for each in kernel.parameters]
    targets = [s.target for k in kernels for s in walk(k.steps) if isinstance(s, Assign)]
    for number in dict.fromkeys(reversed([*parameters, *targets])):  # users before what they use
        if number.type != "number":
            continue
        parts = [part for kernel in kernels for part in kernel.expressions()]
        read = to_double(number)
        if parts.count(number) == parts.count(read):
            floats = sum(_float_arguments(part).count(read) for part in parts)
            is_float = number in parameters and floats == parts.count(read)
            plain = Variable(number.name, "float" if is_float else "double")
            kernels = [_retyped(kernel, number, plain) for kernel in kernels]
    return kernels


def _float_arguments(call: Expression) -> list[Expression]:
    if isinstance(call, Call) and isinstance(call.op, Parameter) and call.op.kind == "float":
        return list(call.operands)
    # Exported models hold a double for a function with a kernel for each device.
    if isinstance(call, Call) and isinstance(call.op, Binding) and not call.op.implementations[1:]:
        return [
            x for p, x in zip(call.op.parameters, call.operands, strict=True) if p.kind == "float"
        ]
    return []


def _retyped(kernel: Kernel, number: Variable, plain: Variable) -> Kernel:
    def change(part: Expression) -> Expression:
        return plain if part == number or operands_of("to_double", part) == (plain,) else part

    def converted(block: Block) -> Block:
        return tuple(
            replace(step, then=converted(step.then), otherwise=converted(step.otherwise))
            if isinstance(step, Branch)
            else replace(step, value=to_double(step.value))
            if isinstance(step, Assign) and step.target == number and step.value
            else step
            for step in block
        )

    return replace(kernel, steps=converted(kernel.steps)).rewritten(change)
