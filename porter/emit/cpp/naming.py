"""Gives a kernel's variables the names that they have in the original.

Lowering makes a new variable for each assignment. Where the old value is no longer needed, C++ can
assign to the same name, as the Python did.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from porter.model.kernel import Assign, Block, Branch, Expression, Kernel, Step, Variable, variables
from porter.model.names import Names

_Path = tuple[int, ...]  # the sides of branches around a step
_MADE_UP = ("tmp", "returned", "results")


def readable(
    kernel: Kernel, stems: Mapping[str, str], parameters: Collection[str]
) -> tuple[Kernel, dict[str, str]]:
    """The kernel, and each new name. A tensor parameter that is assigned to ends in ``_in``."""
    steps = list(_placed(kernel.steps, ()))
    last = {each: at for at, (step, _) in enumerate(steps) for each in _mentioned(step)}
    last |= dict.fromkeys(variables(*kernel.results), len(steps))
    tensors = {each.name for each in kernel.parameters if each.type == "tensor"}
    names = Names(parameters)
    renamed: dict[str, str] = {}
    holders: dict[str, tuple[Variable, _Path]] = {}
    again = set()
    for at, (step, path) in enumerate(steps):
        if not isinstance(step, Assign) or not step.declares:
            continue
        target, stem = step.target, stems.get(step.target.name, step.target.name)
        holder, scope = holders.get(stem, (None, path))
        is_free = holder and last[holder] <= at and path[: len(scope)] == scope
        if holder and is_free and step.value and holder.type == target.type == "tensor":
            renamed[target.name], path = renamed[holder.name], scope
            again.add(target)
        elif stem in tensors and stem not in renamed:
            renamed[target.name], renamed[stem] = stem, names.fresh(f"{stem}_in")
        else:
            renamed[target.name] = names.fresh(stem)
        if stem not in _MADE_UP:
            holders[stem] = target, path

    def rename(part: Expression) -> Expression:
        is_renamed = isinstance(part, Variable) and part.name in renamed
        return Variable(renamed[part.name], part.type) if is_renamed else part  # type: ignore[union-attr]

    return replace(kernel, steps=_assigning(kernel.steps, again)).rewritten(rename), renamed


def _placed(block: Block, path: _Path) -> Iterator[tuple[Step, _Path]]:
    for position, step in enumerate(block):
        yield step, path
        if isinstance(step, Branch):
            yield from _placed(step.then, (*path, 2 * position))
            yield from _placed(step.otherwise, (*path, 2 * position + 1))


def _mentioned(step: Step) -> set[Variable]:
    return variables(step.value, step.target if isinstance(step, Assign) else None)


def _assigning(block: Block, again: Collection[Variable]) -> Block:
    return tuple(
        replace(
            step, then=_assigning(step.then, again), otherwise=_assigning(step.otherwise, again)
        )
        if isinstance(step, Branch)
        else replace(step, declares=False)
        if isinstance(step, Assign) and step.target in again
        else step
        for step in block
    )
