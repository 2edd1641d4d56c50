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
        if isinstance(node, ast.Attribute) and node.attr == "__version__":
            name = source.qualified(node)
            is_foreign = not loaded([node]) & ours and name.split(".")[0] not in ("torch", "numpy")
            return bool(name) and is_foreign
        return source.qualified(node) in _ASKERS

    versions: set[str] = set()
    assignments: list[ast.stmt] = []
    checks: list[ast.stmt] = []
    for statement in source.tree.body:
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
