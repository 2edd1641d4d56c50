"""The operators that Python itself defines through ``torch.library``."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from porter.read.python.loading import Relinker
from porter.read.python.source import Source, dotted

_DEFINERS = ("torch.library.custom_op", "torch.library.define")


def _first_text(call: ast.Call) -> str:
    first = next(iter([*call.args, *(keyword.value for keyword in call.keywords)]), None)
    return first.value if isinstance(first, ast.Constant) and isinstance(first.value, str) else ""


def _definitions(source: Source) -> set[str]:
    """Each as ``namespace::name``."""
    libraries = {
        dotted(node.targets[0]): _first_text(node.value)
        for node in source.nodes
        if isinstance(node, ast.Assign)
        and isinstance(node.value, ast.Call)
        and source.qualified(node.value.func) == "torch.library.Library"
    }
    names = set()
    for call in (node for node in source.nodes if isinstance(node, ast.Call)):
        owner, _, method = (dotted(call.func) or "").rpartition(".")
        if source.qualified(call.func) in _DEFINERS:
            names.add(_first_text(call))
        elif method == "define" and owner in libraries:
            names.add(f"{libraries[owner]}::{_first_text(call).partition('(')[0].strip()}")
    return names


def _looked_up(source: Source, node: ast.AST) -> str:
    """The ``namespace::name`` of ``torch.ops.namespace.name``."""
    full = source.qualified(node)
    return full.removeprefix("torch.ops.").replace(".", "::") if "torch.ops." in full else ""


def redirect_defined(files: Sequence[Relinker]) -> None:
    """Points the uses of these operators at the port's own list of them."""
    names = {name for file in files for name in _definitions(file.source)} - {""}
    for file in files if names else ():
        source = file.source
        for node in source.nodes:
            if isinstance(node, ast.Attribute) and (name := _looked_up(source, node)) in names:
                file.edits.expression(node, f'_compat.defined_operator("{name}")')
            if not isinstance(node, ast.Call) or not node.args:
                continue
            if source.qualified(node.func) == "torch.library.register_autograd":
                op = node.args[0]
                is_function = isinstance(op, ast.Name) and op.id in _decorated(source)
                if is_function or names & {_first_text(node), _looked_up(source, op)}:
                    file.edits.expression(node.func, "_compat.register_autograd")


def _decorated(source: Source) -> set[str]:
    return {
        node.name
        for node in source.nodes
        if isinstance(node, ast.FunctionDef)
        and any(source.qualified(getattr(d, "func", d)) in _DEFINERS for d in node.decorator_list)
    }
