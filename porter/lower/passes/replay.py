"""Repeats, in a gradient's kernel, the steps of the forward pass that need not be saved."""

from __future__ import annotations

from dataclasses import replace

from porter.model.kernel import Block, Branch


def replayed(forward: Block) -> Block:
    return tuple(
        replace(step, then=replayed(step.then), otherwise=replayed(step.otherwise))
        if isinstance(step, Branch)
        else step
        for step in forward
        if step.replay
    )
