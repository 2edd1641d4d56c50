"""Finds the tensors that a kernel only measures: it asks for their sizes, type or device."""

from __future__ import annotations

import re
from collections.abc import Iterator

from porter.model.kernel import Assign, Call, Expression, Kernel, Variable, walk
from porter.model.op import Op

_MEASURE_FIRST = re.compile(
    r"shape|sizes?|dim|numel|dtype|device|is_cuda|is_cpu|defined|new_(empty|zeros|ones|full)"
    r"|(empty|zeros|ones|full)_like"
)
_MEASURE_SECOND = ("gradient", "fitting", "output", "or_zeros", "place_if_empty")


def unread(kernel: Kernel) -> set[str]:
    read = {name for result in kernel.results for name in _read(result)}
    for step in reversed(list(walk(kernel.steps))):
        if isinstance(step, Assign) and step.replay and step.target.name not in read:
            continue  # a view that is itself only measured, or a number made of sizes
        read.update(_read(step.value))
    return {each.name for each in kernel.parameters if each.type == "tensor"} - read


def _read(expression: Expression | None) -> Iterator[str]:
    if isinstance(expression, Variable):
        yield expression.name
    elif isinstance(expression, Call):
        name = expression.op.name if isinstance(expression.op, Op) else ""
        measured = 0 if _MEASURE_FIRST.fullmatch(name) else 1 if name in _MEASURE_SECOND else None
        for position, operand in enumerate(expression.operands):
            is_named = isinstance(operand, Variable) or name == "output"  # or a list of names
            yield from () if position == measured and is_named else _read(operand)
