"""Finds the functions that do more than map arguments to results, which a graph cannot see."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from porter.model import ir

_READS = frozenset({"at", "begin", "count", "data", "end", "find", "get", "lock", "unlock"})
_FILLS = frozenset({"assign", "emplace", "insert", "push_back", "reset", "resize", "resize_"})
_RANDOM = re.compile(r"(?i)rand|bernoulli|multinomial|mt19937|philox|uniform|normal_|clock|time$")


def draws(function: ir.Function) -> bool:
    """Whether it may use random numbers or the time. A false alarm costs a copy in a graph."""
    return any(map(_RANDOM.search, {call.name for call in function.calls}))


def changes_state(functions: Collection[ir.Function]) -> bool:
    """Whether a call that reaches these may leave a global or static variable changed.

    Filling a cache does not count, nor does uploading constants for the call's own kernels.
    """
    calls = (call for function in functions for call in function.calls)
    uploads = any(call.name.startswith("cudaMemcpyToSymbol") for call in calls)
    launches = any(function.kernel for function in functions)
    return (uploads and not launches) or any(_assigns_state(f) for f in functions if not f.kernel)


def _assigns_state(function: ir.Function) -> bool:
    statics = {n.variable for n in function.nodes if isinstance(n, ir.Declare) and n.static}
    guarded = {id(part) for node in function.nodes for part in _cache_filling(node, statics)}
    nodes = [node for node in function.nodes if id(node) not in guarded]
    return any(
        (isinstance(root, ir.Global) and not root.library) or root in statics
        for root in map(ir.root, _targets(nodes))
        if isinstance(root, ir.Global | ir.Variable) and not root.type.const
    )


def _cache_filling(node: ir.Node, statics: set[ir.Variable]) -> Iterator[ir.Node]:
    """As in ``if (table.empty()) table = make(n);``: statics get what no static gave."""
    if statics and isinstance(node, ir.If) and _names(node.condition, statics):
        for part in ir.walk(node.then):
            match part:
                case ir.Operation(operator="=", operands=(target, value)):
                    yield from [part] * (_names(target, statics) > _names(value, statics))
                case ir.Call(receiver=receiver) if receiver and _names(receiver, statics):
                    yield from [part] * (part.base_name in _FILLS)


def _names(expression: ir.Expression, variables: set[ir.Variable]) -> bool:
    return any(
        isinstance(part, ir.Variable) and part in variables for part in ir.walk([expression])
    )


def _targets(nodes: Iterable[ir.Node]) -> Iterator[ir.Expression]:
    for node in nodes:
        match node:
            case ir.Operation(operator=operator, operands=(target, *_)) if (
                operator in ir.ASSIGNMENTS or operator in ir.INCREMENTS
            ):
                yield target
            case ir.Call(receiver=receiver, const=False) if receiver:
                yield from [receiver] * (node.base_name not in _READS)
