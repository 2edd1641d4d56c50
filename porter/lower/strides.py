"""Where the wrappers tell compiled code about a tensor's layout, which a dense copy would lose."""

from __future__ import annotations

import ast

from porter.lower.scopes import Scopes
from porter.model.source import Binding
from porter.read.python.source import bound

_LAYOUT = ("stride", "storage_offset", "data_ptr")
_SCATTERING = (  # the views whose elements are seldom side by side
    "t", "T", "mT", "transpose", "permute", "movedim", "swapaxes", "expand", "expand_as", "narrow",
    "select", "diagonal", "unfold", "as_strided",
)  # fmt: skip


def tells_strides(scopes: Scopes, callee: ast.ClassDef | Binding) -> bool:
    """Whether a module that uses it reads strides. A class's own reads are lowered with it."""
    reads = {use for name in _LAYOUT for use in scopes.uses[name] if _calls_method(use, name)}
    reads -= set(ast.walk(callee)) if isinstance(callee, ast.ClassDef) else set()
    return any(callee.name in scopes.modules[scopes.homes[read]].text for read in reads)


def _calls_method(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") == name


def passed_views(scopes: Scopes, binding: Binding) -> set[str]:
    """The parameters for which some call passes a view that it did not make dense."""
    found = set()
    for call in scopes.uses[binding.name]:
        if isinstance(call, ast.Call):
            views = _names_of_views(list(ast.walk(scopes.function_around(call) or call)))
            given = dict(zip((p.name for p in binding.parameters), call.args, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
            found |= {name for name, value in given.items() if _is_view(value, views)}
    return found


def _names_of_views(nodes: list[ast.AST]) -> set[str]:
    """Of a function's variables, those that are given a view and never made dense."""
    views: set[str] = set()
    dense = set()
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(_, "contiguous"))):
                dense.add(name)
            case ast.Assign([target], value) | ast.For(target, value) if _is_view(value, views):
                views.update(bound(target))
    return views - dense


def _is_view(node: ast.expr, views: set[str]) -> bool:
    """Whether it may be one, or hold one."""
    match node:
        case ast.Name(name):
            return name in views
        case ast.IfExp(_, a, b):
            return _is_view(a, views) or _is_view(b, views)
        case ast.Tuple(members) | ast.List(members):
            return any(_is_view(member, views) for member in members)
        case ast.Subscript(base, key):
            stepped = isinstance(key, ast.Slice) and key.step is not None
            return stepped or isinstance(key, ast.Tuple) or _is_view(base, views)
        case ast.Attribute(_, name) | ast.Call(ast.Attribute(_, name)):
            return name in _SCATTERING
    return False
