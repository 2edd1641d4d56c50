"""Where the wrappers tell compiled code about a tensor's layout, which a dense copy would lose."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from porter.lower.scopes import Scopes
from porter.model.source import Binding

_LAYOUT = ("stride", "storage_offset", "data_ptr")
_SCATTERING = (  # the views whose elements are seldom side by side
    "t", "T", "mT", "transpose", "permute", "movedim", "swapaxes", "expand", "expand_as", "narrow",
    "select", "diagonal", "unfold", "as_strided",
)  # fmt: skip


def tells_strides(scopes: Scopes, callee: ast.ClassDef | Binding) -> bool:
    """Whether a module that uses it reads strides. A class's own reads are lowered with it."""
    own = set(ast.walk(callee)) if isinstance(callee, ast.ClassDef) else set()
    return any(
        isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _LAYOUT and node not in own
        for name, tree in scopes.trees.items()
        if callee.name in scopes.modules[name].text
        for node in ast.walk(tree)
    )


def passes_views(scopes: Scopes, binding: Binding) -> bool:
    """Whether some call of it is given a view that the caller made and did not make dense."""
    for name, tree in scopes.trees.items():
        module = scopes.modules[name]
        for function in ast.walk(tree) if binding.name in module.text else ():
            nodes = list(ast.walk(function)) if isinstance(function, ast.FunctionDef) else []
            views = set(_names_of_views(nodes))
            for call in nodes:
                if isinstance(call, ast.Call) and scopes.names(module, call.func, binding.name):
                    given = [*call.args, *(keyword.value for keyword in call.keywords)]
                    if any(_is_view(each) or getattr(each, "id", "") in views for each in given):
                        return True
    return False


def _names_of_views(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Assign) and _is_view(node.value):
            yield from (target.id for target in node.targets if isinstance(target, ast.Name))


def _is_view(node: ast.expr) -> bool:
    if isinstance(node, ast.Subscript):
        stepped = isinstance(node.slice, ast.Slice) and node.slice.step is not None
        return stepped or isinstance(node.slice, ast.Tuple) or _is_view(node.value)
    member = node.func if isinstance(node, ast.Call) else node
    return isinstance(member, ast.Attribute) and member.attr in _SCATTERING
