"""Which top-level statements of a module a port needs, where it does not take all of them."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from porter.read.python import triton
from porter.read.python.links import Linker
from porter.read.python.roles import functions_in, is_demonstration
from porter.read.python.source import (
    Source,
    bound,
    dotted,
    loaded,
    local_name,
    same_scope,
    strings,
)

_DRIVER = re.compile(r"main|(test|bench|benchmark|train|check|profile)(_.*)?")


def needed(
    source: Source, names: Collection[str], roots: Collection[ast.stmt] = ()
) -> tuple[list[ast.stmt], set[str]]:
    """``roots`` and the statements that define or change ``names``; the globals that they need."""
    lost = triton.lost(source)
    imported = {local_name(alias) for node in source.imports for alias in node.names}
    functions = [s for s in source.tree.body if isinstance(s, ast.FunctionDef)]
    effects = {function.name: _effects(function) for function in functions}
    effects = {name: found for name, found in effects.items() if not _DRIVER.fullmatch(name)}

    def changed(statement: ast.stmt) -> set[str]:
        steps = [n.value for n in same_scope(statement) if isinstance(n, ast.Expr)]
        callees = [step.func for step in steps if isinstance(step, ast.Call)]
        called = loaded([*callees, *getattr(statement, "decorator_list", ())])
        return _changed(statement).union(*(effects.get(name, ()) for name in called)) - imported

    facts = {
        statement: ({*bound(statement), *changed(statement)}, loaded([statement]))
        for statement in source.tree.body
        if not is_demonstration(statement)
    }
    used, kept = set(names), []
    size = -1
    while size != len(used):
        size = len(used)
        kept = [s for s, (defined, _) in facts.items() if s in roots or defined & used]
        used.update(*(facts[statement][1] for statement in kept if statement not in lost))
    for statement, (_, read) in facts.items():
        own = read & {*source.globals}
        if isinstance(statement, ast.Assert) or "os.environ" in _changed(statement):
            kept += [statement] * (bool(own) and own <= used)
    for node in source.imports:
        if node.col_offset and any(node in ast.walk(statement) for statement in kept):
            used.update(local_name(alias) for alias in node.names)
        elif node.names[0].name == "*" or getattr(node, "module", "") == "__future__":
            kept.append(node)
            used.update(local_name(alias) for alias in node.names)
    return kept, used


def _effects(function: ast.FunctionDef) -> set[str]:
    """The globals that a call of the function changes."""
    declared = {
        n for node in ast.walk(function) if isinstance(node, ast.Global) for n in node.names
    }
    local = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
    local.update(*map(bound, function.body))
    steps = (n for n in ast.walk(function) if isinstance(n, ast.stmt) and n is not function)
    return declared | {name for step in steps for name in _changed(step)} - local


def _changed(statement: ast.stmt) -> set[str]:
    """The globals whose objects a statement stores into, or registers something with."""
    owners: list[ast.expr] = []
    for node in same_scope(statement):
        match node:
            case ast.Subscript(owner, _, ast.Store()) | ast.Attribute(owner, _, ast.Store()):
                owners.append(owner)
            case ast.Expr(ast.Call(ast.Attribute(owner))):
                owners.append(owner)
            case ast.FunctionDef(decorator_list=decorators):
                callees = (getattr(each, "func", each) for each in decorators)
                owners += [each for each in callees if ".register" in (dotted(each) or "")]
    names = {dotted(owner) or "" for owner in owners}
    return {name if name == "os.environ" else name.partition(".")[0] for name in names}


def reaching(linker: Linker, source: Source, extensions: Collection[str]) -> list[ast.stmt]:
    """The top-level statements that import, load, call or extend one of the extensions."""
    links = [link for link in linker.links(source) if link.extension in extensions]
    nodes = {id(link.node) for link in links}
    names = {link.local.partition(".")[0] for link in links}
    prefixes = tuple(name.removeprefix("torch.ops.") + "::" for name in extensions)

    def reaches(statement: ast.stmt) -> bool:
        return any(word.startswith(prefixes) for word in strings(statement)) or any(
            id(node) in nodes
            or (isinstance(node, ast.Name) and node.id in names and type(node.ctx) is ast.Load)
            or (isinstance(node, ast.Attribute) and source.qualified(node) in extensions)
            or (isinstance(node, ast.Call) and linker.loaded_by(source, node) in extensions)
            for node in ast.walk(statement)
        )

    return [s for s in source.tree.body if not is_demonstration(s) and reaches(s)]


def users(source: Source, statements: Collection[ast.stmt]) -> list[ast.stmt]:
    """The statements, and those that need them, directly or not."""
    found = list(statements)
    while True:
        names = {name for statement in found for name in bound(statement)}
        more = [s for s in source.tree.body if s not in found and names & loaded([s])]
        if not more:
            return found
        found += more


def wrappers(linker: Linker, source: Source, *, layers: bool) -> list[ast.stmt]:
    """Of a program: what loads the extensions, the autograd functions, and the functions around.

    With ``layers``, also the classes that are built on those.
    """
    direct = reaching(linker, source, linker.ported)
    loaders = {id(link.node) for link in linker.links(source) if link.extension}
    kinds = (ast.FunctionDef, ast.ClassDef) if layers else (ast.FunctionDef,)

    def defines(statement: ast.stmt, wanted: tuple[type, ...]) -> bool:
        if isinstance(statement, ast.Assign):  # another name for one
            return dotted(statement.value) is not None
        inside = [node for node in same_scope(statement) if isinstance(node, wanted)]
        is_work = isinstance(statement, ast.For | ast.While) or is_demonstration(statement)
        return not is_work and any(not _DRIVER.fullmatch(bound(node)[0]) for node in inside)

    def sets_up(statement: ast.stmt) -> bool:
        return any(
            id(node) in loaders
            or source.qualified(node).startswith(("torch.library.", "torch.utils.cpp_extension"))
            for node in same_scope(statement)
        )

    found = [s for s in direct if sets_up(s) or defines(s, (ast.FunctionDef, ast.ClassDef))]
    found += [s for s in source.tree.body if functions_in(source, s) and not is_demonstration(s)]
    while True:
        names = {name for statement in found for name in bound(statement)}
        more = [s for s in source.tree.body if s not in found and names & loaded([s])]
        if not (more := [statement for statement in more if defines(statement, kinds)]):
            return found
        found += more
