"""The last pass over a wrapper: imports that fit its rewritten code."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import libcst as cst

from porter.emit.python.kinds import dotted
from porter.emit.python.layout import REMOVED, first_line, is_removed, tidy
from porter.emit.python.rewrite import call, code, is_torch
from porter.model.source import Origin, Wrapper
from porter.rules.python.table import import_line

_ALWAYS_PRESENT = {*sys.stdlib_module_names, "numpy", "paddle"}


def is_third_party(origin: Origin | None, package: str) -> bool:
    if origin is None or origin.kind != "external" or is_torch(origin.module):
        return False
    return origin.module.partition(".")[0] not in {*_ALWAYS_PRESENT, package}


def names_read(text: str) -> set[str]:
    """The names that a module reads or lists in ``__all__``."""
    names = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.Assign | ast.AugAssign) and "__all__" in ast.unparse(node)[:8]:
            names.update(str(n.value) for n in ast.walk(node) if isinstance(n, ast.Constant))
    return names


class Imports(cst.CSTTransformer):
    """Drops the imports that nothing needs, and lets a module load without third-party ones."""

    def __init__(self, wrapper: Wrapper, used: Collection[str]) -> None:
        self.wrapper, self.used = wrapper, used
        self.package = wrapper.port_name.partition(".")[0]
        self.bound: set[str] = set()
        self._foreign = {n for n, o in wrapper.imports.items() if is_third_party(o, self.package)}
        self._classes = 0  # a lambda would not see their variables
        self._depth = 0  # of functions and ``try`` blocks, where a failing import does no harm

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._depth += isinstance(node, cst.FunctionDef | cst.Try)
        self._classes += isinstance(node, cst.ClassDef)
        return not isinstance(node, cst.BaseExpression)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        node = super().on_leave(original_node, updated_node)
        self._depth -= isinstance(node, cst.FunctionDef | cst.Try)
        self._classes -= isinstance(node, cst.ClassDef)
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            guarded = [
                d.with_changes(decorator=self._guarded(d.decorator)) for d in node.decorators
            ]
            return node.with_changes(decorators=guarded)
        if isinstance(node, cst.Assign | cst.Expr):
            value = self._guarded(node.value)
            if isinstance(node, cst.Assign) and value is not node.value and not self._classes:
                targets = (each.target for each in node.targets)
                self._foreign.update(each.value for each in targets if isinstance(each, cst.Name))
            return node.with_changes(value=value)
        return (
            node.with_changes(test=self._guarded(node.test)) if isinstance(node, cst.If) else node
        )

    def _guarded(self, node: cst.BaseExpression) -> cst.BaseExpression:
        """Wraps an expression that runs on import and depends on a third-party package."""
        if self._depth or isinstance(node, cst.BaseString):
            return node
        if not self._foreign or self._foreign.isdisjoint(names_read(f"({code(node)})")):
            return node
        return call("_compat.if_installed", cst.Lambda(cst.Parameters(), node))

    def _needed(self, statement: cst.Import | cst.ImportFrom, alias: cst.ImportAlias) -> bool:
        local = alias.evaluated_alias or alias.evaluated_name.partition(".")[0]
        module = dotted(statement.module if isinstance(statement, cst.ImportFrom) else alias.name)
        relative = isinstance(statement, cst.ImportFrom) and bool(statement.relative)
        if not relative and is_torch(module):
            return False
        exported = relative and self.wrapper.path.endswith("__init__.py")
        needed = local in self.used or exported or module == "__future__"
        if needed:
            self.bound.add(local)
        return needed

    def _statement(self, node: cst.BaseSmallStatement) -> list[cst.BaseSmallStatement]:
        if not isinstance(node, cst.Import | cst.ImportFrom):
            return [node]
        module = dotted(node.module) if isinstance(node, cst.ImportFrom) else ""
        relative = isinstance(node, cst.ImportFrom) and bool(node.relative)
        if isinstance(node.names, cst.ImportStar):
            return [] if is_torch(module) and not relative else [node]
        kept, optional = [], []
        for alias in node.names:
            if not self._needed(node, alias):
                continue
            local = alias.evaluated_alias or alias.evaluated_name.partition(".")[0]
            origin = Origin("external", module or alias.evaluated_name)
            if relative or self._depth or not is_third_party(origin, self.package):
                kept.append(alias)
                continue
            full = f"{module}.{alias.evaluated_name}" if module else alias.evaluated_name
            top = ", top=True" if "." in full and not module and not alias.asname else ""
            line = cst.parse_statement(f'{local} = _compat.optional_import("{full}"{top})')
            optional.append(cst.ensure_type(line, cst.SimpleStatementLine).body[0])
        if kept and len(kept) < len(node.names):
            kept[-1] = kept[-1].with_changes(comma=node.names[-1].comma)
        return [*([node.with_changes(names=kept)] if kept else []), *optional]

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.SimpleStatementLine | cst.FlattenSentinel[cst.BaseStatement]:
        if not any(isinstance(s, cst.Import | cst.ImportFrom) for s in updated_node.body):
            return updated_node
        parts = [new for old in updated_node.body for new in self._statement(old)]
        plain = [part.with_changes(semicolon=cst.MaybeSentinel.DEFAULT) for part in parts]
        first = updated_node.with_changes(body=plain[:1] or [_REMOVED])
        return cst.FlattenSentinel([first, *(cst.SimpleStatementLine([p]) for p in plain[1:])])


_REMOVED = cst.Expr(cst.Name(REMOVED))


class _LateImports(cst.CSTTransformer):
    """``to_static`` runs a function outside its package, where a relative import fails."""

    def __init__(self, wrapper: Wrapper) -> None:
        self._package = wrapper.port_name.split(".")[1 : None if wrapper.is_package else -1]
        self._functions = 0

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseExpression) and super().on_visit(node)

    def visit_Try(self, node: cst.Try) -> bool:
        return False  # it may count on an ImportError

    def visit_FunctionDef(self, node: cst.FunctionDef) -> bool:
        self._functions += 1
        return node.name.value != "__init__"

    def leave_FunctionDef(
        self, original_node: cst.FunctionDef, updated_node: cst.FunctionDef
    ) -> cst.FunctionDef:
        self._functions -= 1
        return updated_node

    def leave_ImportFrom(
        self, original_node: cst.ImportFrom, updated_node: cst.ImportFrom
    ) -> cst.ImportFrom | cst.FlattenSentinel[cst.BaseSmallStatement]:
        node, up = updated_node, len(updated_node.relative) - 1
        if not self._functions or isinstance(node.names, cst.ImportStar):
            return node
        if not 0 <= up <= len(self._package):
            return node
        owner = self._package[: len(self._package) - up]
        module = ".".join([*owner, *([dotted(node.module)] if node.module else [])])
        lines = (
            f"{alias.evaluated_alias or name} = "
            f'__import__("{module}", _compat.__dict__, None, ["{name}"], 1).{name}'
            for alias in node.names
            for name in [alias.evaluated_name]
        )
        parsed = (cst.ensure_type(cst.parse_statement(x), cst.SimpleStatementLine) for x in lines)
        return cst.FlattenSentinel(line.body[0] for line in parsed)


def finish(
    wrapper: Wrapper,
    module: cst.Module,
    asked: Collection[str],
    ports: Mapping[tuple[str, str], str],
) -> str:
    """``asked``: globals that other modules use. ``ports``: (kind, module) -> the port's module."""
    fixer = Imports(wrapper, {*names_read(module.code), *asked, *wrapper.public})
    text = module.visit(fixer).visit(_LateImports(wrapper)).code
    used = names_read(text)
    package = wrapper.port_name.partition(".")[0]

    def line(target: str, attribute: str | None, local: str) -> str:
        return import_line(wrapper.port_name, wrapper.is_package, target, attribute, local)

    helpers = ", ".join(name for name in ("_compat", "_ops") if name in used)
    local = [line(package, helpers, helpers)] if helpers else []
    assigned = {
        node.id
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    starred = " import *" in text
    for name, origin in wrapper.imports.items():
        implied = starred and origin.attribute == name
        missing = name in used and name not in fixer.bound | assigned and not implied
        if missing and origin.kind != "external":
            local.append(line(ports[origin.kind, origin.module], origin.attribute, name))
    third = ["import paddle"] if "paddle" in used and "paddle" not in fixer.bound else []
    first = []
    if wrapper.port_name == package:
        first = ["import zlib  # noqa: F401  Paddle 2.6 can crash unless this is loaded before it."]
    return _with_imports(text, first, third, local)


def _with_imports(text: str, *groups: Sequence[str]) -> str:
    """Adds standard, third-party and local imports, each at the start of its own group."""
    body = ast.parse(text).body
    lines = text.split("\n")
    header = []
    for statement in body:
        docstring = statement is body[0] and ast.get_docstring(ast.Module(body, [])) is not None
        if docstring or is_removed(statement) or isinstance(statement, ast.Import | ast.ImportFrom):
            header.append(statement)
        else:
            break
    # With no imports yet, they go below the comments that open the file.
    row = next((i for i, line in enumerate(lines) if not line.startswith("#")), len(lines))
    if body and not header and row + 1 == first_line(body[0]) and row:
        row = 0
    insertions = []
    for rank, group in enumerate(groups):
        before = [s for s in header if _rank(s) < rank or (_rank(s) == rank == 1)]
        peers = [s for s in header if _rank(s) == rank == 2]
        if peers:
            at, padded = peers[0].lineno - 1, list(group)
        elif before:
            at = before[-1].end_lineno or 0
            padded = [*([""] if _rank(before[-1]) < rank else []), *group]
        else:
            at, padded = (header[0].lineno - 1 if header else row), list(group)
        following = next((s for s in header if s.lineno > at and not is_removed(s)), None)
        if group:
            same = following is not None and _rank(following) == rank
            insertions.append((at, rank, padded if same else [*padded, ""]))
    for at, _, group in sorted(insertions, reverse=True):
        lines[at:at] = group
    return tidy("\n".join(lines))


def _rank(statement: ast.stmt) -> int:
    """-1 for what must come first, then 0 standard, 1 third-party, 2 local."""
    if isinstance(statement, ast.ImportFrom):
        name = "" if statement.level else statement.module or ""
    elif isinstance(statement, ast.Import):
        name = statement.names[0].name
    else:
        return 1 if is_removed(statement) else -1
    if name == "__future__":
        return -1
    return 0 if name.partition(".")[0] in sys.stdlib_module_names else 1 if name else 2
