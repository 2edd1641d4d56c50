"""Finds the checks, on import, that another package is new enough. A port may run without it."""

from __future__ import annotations

import ast

from porter.read.python.links import Linker
from porter.read.python.roles import is_check
from porter.read.python.source import Source, bound, loaded, same_scope

_ASKERS = ("importlib.metadata.version", "pkg_resources.get_distribution")


def version_checks(linker: Linker, source: Source) -> list[ast.stmt]:
    """The statements that only raise or warn, and the assignments that only they read."""
    ours = {link.local for link in linker.links(source)}

    def reads_version(node: ast.AST) -> bool:
        name = source.qualified(node)
        if name.endswith(".__version__"):
            return not loaded([node]) & ours and name.split(".")[0] not in ("torch", "numpy")
        return name in _ASKERS

    def only_checks(function: ast.stmt) -> bool:
        if not isinstance(function, ast.FunctionDef):
            return False
        body = function.body[ast.get_docstring(function) is not None :]
        steps = [s for s in body if not isinstance(s, ast.Assign | ast.Import | ast.ImportFrom)]
        is_plain = bool(steps) and all(is_check(source, step) for step in steps)
        return is_plain and any(map(reads_version, ast.walk(function)))

    checkers = {name for s in source.tree.body if only_checks(s) for name in bound(s)}
    versions: set[str] = set()
    assignments: list[ast.stmt] = []
    checks: list[ast.stmt] = []
    for statement in source.tree.body:
        match statement:
            case ast.Expr(ast.Call(ast.Name(callee))) if callee in checkers:
                checks.append(statement)
                continue
        read = statement.test if isinstance(statement, ast.If | ast.Assert) else statement
        if not (loaded([read]) & versions or any(map(reads_version, same_scope(read)))):
            continue
        if isinstance(statement, ast.Assign):
            assignments.append(statement)
            versions.update(bound(statement))
        elif read is not statement and is_check(source, statement):
            checks.append(statement)
    for statement in reversed(assignments if checks else []):
        rest = [other for other in source.tree.body if other not in checks]
        names = set(bound(statement))
        if names & loaded(checks) and names.isdisjoint({*loaded(rest), *(source.exported or ())}):
            checks += [statement] * ("__version__" not in names)
    return checks
