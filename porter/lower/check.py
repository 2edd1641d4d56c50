"""Checks that a kernel is well formed. One that is not shows a bug in porter."""

from __future__ import annotations

from collections.abc import Sequence

from porter.model.kernel import Assign, Block, Branch, Call, Check, Kernel, Variable, variables
from porter.model.op import Op, Type
from porter.model.source import Binding

_WIDER: dict[Type, tuple[Type, ...]] = {
    "bool": ("int", "double", "number"),
    "int": ("double", "number"),
    "float": ("double",),
    "double": ("float", "number"),
    "int_or_ints": ("ints",),
}


class MalformedKernel(Exception):
    pass


def fits(given: Type, wanted: Type) -> bool:
    return wanted in (given, "other", *_WIDER.get(given, ()))


def takes(op: Op, types: Sequence[Type]) -> bool:
    """``void`` stands for an argument that is left out."""
    wanted = [each.kind for each in op.operands]
    return op.accepts(len(types) - bool(op.owner)) and all(
        given == "void" or fits(given, wanted[min(position, len(wanted) - 1)])
        for position, given in enumerate(types)
    )


def check(kernel: Kernel) -> Kernel:
    """Each variable is declared once and before its uses, and each value has the right type."""

    def require(holds: bool, problem: str) -> None:
        if not holds:
            raise MalformedKernel(f"{problem}, in\n{kernel}")

    def check_block(block: Block, scope: set[Variable]) -> set[Variable]:
        for step in block:
            require(variables(step.value) <= scope, f"line {step.line} reads an unknown variable")
            if isinstance(step, Assign):
                name, value = step.target.name, step.value or step.target
                require(step.declares != (step.target in scope), f"{name} is not declared once")
                require(fits(value.type, step.target.type), f"{name} gets a {value.type}")
                scope = scope | {step.target}
            elif isinstance(step, Check | Branch) and step.value:
                require(step.value.type == "bool", f"line {step.line} tests no flag")
            for side in (step.then, step.otherwise) if isinstance(step, Branch) else ():
                check_block(side, scope)
        return scope

    scope = check_block(kernel.steps, set(kernel.parameters))
    for result in kernel.results:
        require(
            result.type == "tensor" and variables(result) <= scope, "a result is no known tensor"
        )
    for call in kernel.expressions():
        if isinstance(call, Call):
            require(_is_typed(call), f"{call.op.name} does not take its operands")
    return kernel


def _is_typed(call: Call) -> bool:
    types = [operand.type for operand in call.operands]
    if not isinstance(call.op, Binding):
        return not isinstance(call.op, Op) or takes(call.op, types)
    wanted = ["other" if each.optional else each.type for each in call.op.parameters]
    return len(types) == len(wanted) and all(map(fits, types, wanted))
