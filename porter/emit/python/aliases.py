"""Who can see a write into a tensor.

Paddle's views carry no gradient back to their base, and a static graph has no views at all. The
helpers make up for both, at a price. A write that nothing else can see need not pay it.
"""

from __future__ import annotations

import ast

_VIEWS = {
    "view", "view_as", "reshape", "reshape_as", "flatten", "unflatten", "squeeze", "unsqueeze",
    "transpose", "permute", "t", "T", "movedim", "expand", "expand_as", "narrow", "select", "split",
    "chunk", "unbind", "diagonal", "broadcast_tensors", "meshgrid", "einsum", "ravel", "swapaxes",
    "swapdims", "moveaxis", "mT", "mH", "unfold", "tensor_split", "split_with_sizes", "real",
    "imag", "view_as_real", "view_as_complex", "atleast_1d", "atleast_2d", "atleast_3d",
}  # fmt: skip
_MAY_RETURN_SELF = {
    "contiguous", "detach", "data", "to", "type", "type_as", "float", "double", "half", "int",
    "long", "bool", "cpu", "cuda", "numpy", "as_tensor", "from_numpy", "broadcast_to",
    "requires_grad_", "bfloat16", "short", "byte", "new", "Tensor", "char", "cfloat", "cdouble",
    "conj", "conj_physical", "resolve_conj", "to_dense", "sum_to_size", "pin_memory", "frombuffer",
    "cartesian_prod",
}  # fmt: skip
ALIASING = frozenset(_VIEWS | _MAY_RETURN_SELF)


def unobserved_writes(text: str, methods: frozenset[str]) -> set[int]:
    """Statements, each given by its place among the assignments and expression statements.

    ``methods`` are the tensor methods that have a rule.
    """
    tree = ast.parse(text)
    simple = [n for n in ast.walk(tree) if isinstance(n, ast.Assign | ast.AugAssign | ast.Expr)]
    places = {id(node): index for index, node in enumerate(sorted(simple, key=_position))}
    applies = {
        ast.unparse(target)
        for node in tree.body
        if isinstance(node, ast.Assign) and ast.unparse(node.value).endswith(".apply")
        for target in node.targets
    }
    functions = (
        _Function(node, methods, None if "mark_dirty" in text else applies)
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    )
    return {places[id(s)] for function in functions for s in function.unobserved_updates()}


def _position(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _method(node: ast.AST | None) -> tuple[ast.expr, str] | None:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.value, node.func.attr
    return None


def _written(node: ast.AST) -> str:
    """The variable that a statement updates, or assigns to a part of."""
    target: ast.expr | None = node.target if isinstance(node, ast.AugAssign) else None
    if isinstance(node, ast.Assign) and isinstance(node.targets[-1], ast.Subscript):
        target = node.targets[0] if len(node.targets) == 1 else None
    target = target.value if isinstance(target, ast.Subscript) else target
    return target.id if isinstance(target, ast.Name) else ""


def _writes(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_") and name != "requires_grad_"


class _Function:
    def __init__(
        self, node: ast.FunctionDef, methods: frozenset[str], applies: set[str] | None
    ) -> None:
        self.node = node
        # The globals that stand for an autograd function; None if one may return its input.
        self.applies = applies
        self.computing = {m for m in methods - ALIASING if not m.endswith("_")}
        self.parents = {
            c: parent for parent in ast.walk(node) for c in ast.iter_child_nodes(parent)
        }
        self.names = sorted((n for n in ast.walk(node) if isinstance(n, ast.Name)), key=_position)

    def _is_new(self, value: ast.expr, name: str) -> bool:
        """Whether the value shares memory with nothing but ``name``, which it replaces."""
        callee = ast.unparse(value.func) if isinstance(value, ast.Call) else ""
        if self.applies is not None and (callee in self.applies or callee.endswith(".apply")):
            return True
        if isinstance(value, ast.Call) and any(k.arg in (None, "out") for k in value.keywords):
            return False
        if callee.endswith(".relu") and ast.unparse(value).endswith("True)"):  # in place
            return False
        if call := _method(value):
            receiver, method = call
            if isinstance(receiver, ast.Name) and receiver.id == "torch":
                return method not in ALIASING and not _writes(method)
            return method in self.computing or (
                (method in ALIASING or _writes(method)) and self._is_new(receiver, name)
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

    def unobserved_updates(self) -> list[ast.AST]:
        """Each ``x += y`` and ``x[i] = y`` whose ``x`` has had no other name since it was made."""
        found = []
        made: dict[str, tuple[int, int]] = {}
        shared = any(isinstance(n, ast.Global | ast.Nonlocal) for n in ast.walk(self.node))
        for statement in () if shared else self.node.body:
            end = (statement.end_lineno or 0, statement.end_col_offset or 0)
            for update in ast.walk(statement):
                name = _written(update)
                uses = (n for n in self.names if n.id == name)
                if name in made and all(
                    self._stays_private(use) for use in uses if made[name] <= _position(use) <= end
                ):
                    found.append(update)
            if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
                target = statement.targets[0]
                if isinstance(target, ast.Name) and self._is_new(statement.value, ""):
                    made[target.id] = end
        return found
