"""Moves each temporary that is read once into the step that reads it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from porter.lower.passes.prune import has_effects
from porter.model.kernel import (
    Assign,
    Block,
    Branch,
    Expression,
    Kernel,
    Step,
    Variable,
    parts,
    rewritten,
    variables,
)


def inline(kernel: Kernel, temporaries: Collection[Variable]) -> Kernel:
    reads = Counter(part for part in kernel.expressions() if isinstance(part, Variable))
    return replace(kernel, steps=_inlined(kernel.steps, {t for t in temporaries if reads[t] == 1}))


def _inlined(block: Block, single: set[Variable]) -> Block:
    result: list[Step] = []
    for step in block:
        if isinstance(step, Branch):
            then, otherwise = _inlined(step.then, single), _inlined(step.otherwise, single)
            result.append(replace(step, then=then, otherwise=otherwise))
            continue
        # Only the directly preceding definitions move, so that none passes a write.
        while result and isinstance(last := result[-1], Assign) and last.value and step.value:
            if last.target not in single & variables(step.value) or has_effects(last.value):
                break
            if any(getattr(getattr(p, "op", None), "repeats", False) for p in parts(step.value)):
                break
            step = replace(step, value=_with(step.value, last.target, last.value))
            result.pop()
        result.append(step)
    return tuple(result)


def _with(value: Expression, variable: Variable, definition: Expression) -> Expression:
    return rewritten(value, lambda part: definition if part == variable else part)
