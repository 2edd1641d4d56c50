"""Finds the steps of a function that only prepare a call of ``load``, which a port never makes."""

from __future__ import annotations

import ast
from collections.abc import Collection

from porter.read.python.source import Source, bound, loaded

_GROWING = ("append", "extend", "insert")


def function_around(source: Source, call: ast.Call) -> ast.FunctionDef | None:
    functions = (node for node in source.nodes if isinstance(node, ast.FunctionDef))
    return next(reversed([each for each in functions if call in ast.walk(each)]), None)


def steps_of(function: ast.FunctionDef, call: ast.Call) -> list[ast.stmt]:
    """The function's statements, with those that hold the call taken apart."""
    steps, pending = [], list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        if call in ast.walk(node):
            pending += ast.iter_child_nodes(node)
        elif isinstance(node, ast.stmt):
            steps.append(node)
    return steps


def written(step: ast.stmt) -> set[str]:
    members = (node for node in ast.walk(step) if isinstance(node, ast.Attribute))
    return {*bound(step), *loaded(member.value for member in members if member.attr in _GROWING)}


def feeding(steps: list[ast.stmt], names: set[str]) -> set[str]:
    """The names, and the variables that they depend on."""
    size = 0
    while size != len(names):
        size = len(names)
        names = names | loaded(step for step in steps if names & written(step))
    return names


def preparation(source: Source, call: ast.Call, spared: Collection[str]) -> list[ast.stmt]:
    """``spared`` are the variables that the call's replacement reads."""
    function = function_around(source, call)
    if function is None:
        return []
    steps = steps_of(function, call)
    fed = feeding(steps, loaded([call]))
    shared = (n for n in ast.walk(function) if isinstance(n, ast.Global | ast.Nonlocal))
    spared = {*spared, *(name for node in shared for name in node.names)}
    own = {name for statement in function.body for name in bound(statement)}
    dead = [s for s in steps if written(s) & fed and written(s) <= own and _only_computes(s)]
    while True:
        gone = {node for part in (call, *dead) for node in ast.walk(part)}
        names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
        live = {name.id for name in names if name not in gone} | {*spared}
        still = [step for step in dead if not written(step) & live]
        if still == dead:
            return dead
        dead = still


def _only_computes(step: ast.stmt) -> bool:
    match step:
        case ast.If(_, body, orelse) | ast.For(_, _, body, orelse):
            return all(map(_only_computes, body + orelse))
        case ast.With(_, body):
            return all(map(_only_computes, body))
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(), method))):
            return method in _GROWING
        case ast.Assign([target]) | ast.AugAssign(target) | ast.AnnAssign(target):
            return isinstance(target, ast.Name | ast.Tuple)
    return False
