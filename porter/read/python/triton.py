"""Finds Triton kernels, which are not ported, and the functions that only launch them."""

from __future__ import annotations

import ast

from porter.read.python.source import Source, loaded, same_scope


def kernels(source: Source) -> list[ast.FunctionDef]:
    def is_jit(decorator: ast.expr) -> bool:
        name = source.qualified(decorator.func if isinstance(decorator, ast.Call) else decorator)
        return name.startswith("triton.") and name.endswith(".jit")

    nodes = same_scope(source.tree) if "triton" in source.packages else ()
    functions = (node for node in nodes if isinstance(node, ast.FunctionDef))
    return [node for node in functions if any(map(is_jit, node.decorator_list))]


def lost(source: Source) -> list[ast.FunctionDef]:
    """The kernels, and the functions that cannot return a result without launching one."""
    found = kernels(source)
    names = {kernel.name for kernel in found}
    others = [s for s in source.tree.body if isinstance(s, ast.FunctionDef) and s not in found]
    return found + [function for function in others if names and _launches(function.body, names)]


def _launches(body: list[ast.stmt], names: set[str]) -> bool:
    for statement in body:
        match statement:
            case ast.With(body=inner) if _launches(inner, names):
                return True
            case ast.Expr(ast.Call(ast.Subscript(kernel))) if loaded([kernel]) & names:
                return True
        if any(isinstance(node, ast.Return) for node in same_scope(statement)):
            return False
    return False


def guarded_imports(source: Source) -> list[ast.stmt]:
    """The imports of Triton without which the module has a way of its own."""
    attempts = [node for node in source.nodes if isinstance(node, ast.Try) and node.handlers]
    return [
        statement
        for attempt in attempts
        for statement in attempt.body
        if isinstance(statement, ast.Import)
        and [alias.name for alias in statement.names] == ["triton"]
        and not any(isinstance(node, ast.Raise) for h in attempt.handlers for node in h.body)
    ]
