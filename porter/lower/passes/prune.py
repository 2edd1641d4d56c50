"""Drops the steps and parameters that no result and no effect needs."""

from __future__ import annotations

from dataclasses import replace

from porter.model.kernel import (
    Assign,
    Block,
    Branch,
    Call,
    Expression,
    Kernel,
    Step,
    Variable,
    has_code,
    parts,
    variables,
)
from porter.model.source import Binding


def prune(kernel: Kernel) -> Kernel:
    live = variables(*kernel.results)
    steps = _needed(kernel.steps, live)
    return Kernel(tuple(each for each in kernel.parameters if each in live), steps, kernel.results)


def has_effects(value: Expression | None) -> bool:
    ops = [part.op for part in parts(value) if isinstance(part, Call)]
    return any(isinstance(op, Binding) or getattr(op, "has_effects", False) for op in ops)


def _needed(block: Block, live: set[Variable]) -> Block:
    kept: list[Step] = []
    for step in reversed(block):
        if isinstance(step, Branch):
            then, otherwise = _needed(step.then, live), _needed(step.otherwise, live)
            if not has_code(then + otherwise):
                kept += reversed(then + otherwise)  # its comments
                continue
            step = replace(step, then=then, otherwise=otherwise)
        elif isinstance(step, Assign) and step.target not in live:
            if not has_effects(step.value):
                continue
            step = Step(step.value, step.line)
        live |= variables(step.value)
        kept.append(step)
    return tuple(reversed(kept))
