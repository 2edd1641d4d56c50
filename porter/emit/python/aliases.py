"""Who can see a write into a tensor.

Paddle's views carry no gradient back to their base, and a static graph has no views at all. So a
write that nothing else can see is done out of place, and one that must reach a base is reported.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

_VIEWS = {
    "view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze",
    "transpose", "permute", "t", "T", "movedim", "expand", "expand_as", "narrow", "select", "split",
    "chunk", "unbind", "diagonal",
}  # fmt: skip
_MAY_RETURN_SELF = {
    "contiguous", "detach", "data", "to", "type", "type_as", "float", "double", "half", "int",
    "long", "bool", "cpu", "cuda", "numpy", "as_tensor", "from_numpy", "broadcast_to",
    "requires_grad_",
}  # fmt: skip


@dataclass
class Writes:
    """Statements, each given by its place among the assignments and expression statements."""

    unobserved: set[int] = field(default_factory=set)
    through_views: dict[int, str] = field(default_factory=dict)  # to the name of the base


def find_writes(text: str, methods: frozenset[str]) -> Writes:
    """``methods`` are the tensor methods that have a rule."""
    tree = ast.parse(text)
    simple = [n for n in ast.walk(tree) if isinstance(n, ast.Assign | ast.AugAssign | ast.Expr)]
    places = {id(node): index for index, node in enumerate(sorted(simple, key=_position))}
    applies = {
        ast.unparse(target)
        for node in tree.body
        if isinstance(node, ast.Assign) and ast.unparse(node.value).endswith(".apply")
        for target in node.targets
    }
    writes = Writes()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            function = _Function(node, methods, applies)
            writes.unobserved |= {places[id(s)] for s in function.unobserved_updates()}
            writes.through_views |= {places[id(s)]: b for s, b in function.writes_through_views()}
    return writes


def _position(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _method(node: ast.AST | None) -> tuple[ast.expr, str] | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.value, node.func.attr
    return None


def _writes(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name != "requires_grad_"


class _Function:
    def __init__(self, node: ast.FunctionDef, methods: frozenset[str], applies: set[str]) -> None:
        self.node = node
        self.applies = applies  # the globals that stand for an autograd function
        self.computing = {m for m in methods - _VIEWS - _MAY_RETURN_SELF if not m.endswith("_")}
        self.parents = {
            c: parent for parent in ast.walk(node) for c in ast.iter_child_nodes(parent)
        }
        self.names = sorted((n for n in ast.walk(node) if isinstance(n, ast.Name)), key=_position)

    def _is_new(self, value: ast.expr, name: str) -> bool:
        """Whether the value shares memory with nothing but ``name``, which it replaces."""
        callee = ast.unparse(value.func) if isinstance(value, ast.Call) else ""
        if callee in self.applies or callee.endswith(".apply"):
            return True
        if call := _method(value):
            receiver, method = call
            if isinstance(receiver, ast.Name) and receiver.id == "torch":
                return method not in _VIEWS | _MAY_RETURN_SELF and not _writes(method)
            return method in self.computing or (
                (method in _VIEWS | _MAY_RETURN_SELF or _writes(method))
                and self._is_new(receiver, name)
            )
        return isinstance(value, ast.BinOp) or (isinstance(value, ast.Name) and value.id == name)

    def _stays_private(self, use: ast.Name) -> bool:
        parent = self.parents[use]
        if isinstance(use.ctx, ast.Store):
            if isinstance(parent, ast.Assign):
                return len(parent.targets) == 1 and self._is_new(parent.value, use.id)
            return isinstance(parent, ast.AugAssign)
        if isinstance(parent, ast.Attribute):
            statement = self.parents.get(self.parents[parent])
            rebinds = isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0])
            discarded = isinstance(statement, ast.Expr)
            return parent.attr in self.computing or rebinds == use.id or discarded
        if isinstance(parent, ast.Subscript) and isinstance(parent.ctx, ast.Store):
            return True
        return isinstance(parent, ast.BinOp | ast.Compare | ast.UnaryOp | ast.Return)

    def unobserved_updates(self) -> list[ast.AugAssign]:
        """Each ``x += y`` whose ``x`` has had no other name since it was made."""
        found = []
        made: dict[str, tuple[int, int]] = {}
        shared = any(isinstance(n, ast.Global | ast.Nonlocal) for n in ast.walk(self.node))
        for statement in () if shared else self.node.body:
            end = (statement.end_lineno or 0, statement.end_col_offset or 0)
            for update in ast.walk(statement):
                if not isinstance(update, ast.AugAssign) or not isinstance(update.target, ast.Name):
                    continue
                name = update.target.id
                uses = [n for n in self.names if n.id == name]
                if name in made and all(
                    self._stays_private(use) for use in uses if made[name] <= _position(use) <= end
                ):
                    found.append(update)
            if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
                target = statement.targets[0]
                if isinstance(target, ast.Name) and self._is_new(statement.value, ""):
                    made[target.id] = (statement.end_lineno or 0, statement.end_col_offset or 0)
        return found

    def _base(self, value: ast.expr, viewed: bool = False) -> str | None:
        """The variable that ``value`` is a view of."""
        if isinstance(value, ast.Subscript):
            parts = value.slice.elts if isinstance(value.slice, ast.Tuple) else [value.slice]
            certain = any(isinstance(part, ast.Slice | ast.Constant) for part in parts)
            named = any(isinstance(getattr(part, "value", None), str) for part in parts)
            return self._base(value.value, True) if certain and not named else None
        if (call := _method(value)) and (call[1] in _VIEWS or _writes(call[1])):
            return self._base(call[0], viewed or call[1] in _VIEWS)
        return value.id if viewed and isinstance(value, ast.Name) else None

    def writes_through_views(self) -> list[tuple[ast.stmt, str]]:
        """The writes into a view whose base is read afterwards, other than ``x[i].add_(y)``."""
        views: dict[str, str | None] = {}
        found = []
        statements = (n for n in ast.walk(self.node) if isinstance(n, ast.stmt))
        for statement in sorted(statements, key=_position):
            target: ast.expr | None = None
            if isinstance(statement, ast.Assign | ast.AugAssign):
                first = (
                    statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
                )
                if isinstance(first, ast.Subscript):
                    target = first.value
                elif isinstance(statement, ast.AugAssign):
                    target = first
                elif isinstance(first, ast.Name):
                    base = self._base(statement.value)
                    views[first.id] = base if base != first.id else None
            elif isinstance(statement, ast.Expr) and (call := _method(statement.value)):
                target = call[0] if _writes(call[1]) else None
                target = target.value if isinstance(target, ast.Subscript) else target
            if target is None:
                continue
            base = views.get(target.id) if isinstance(target, ast.Name) else self._base(target)
            if any(n.id == base and n.lineno > (statement.end_lineno or 0) for n in self.names):
                found.append((statement, str(base)))
        return found
