"""What the wrappers do with an autograd function's class, besides calling its ``apply``."""

from __future__ import annotations

import ast

from porter.lower.scopes import Scopes, methods_of
from porter.lower.values import NotLowerable
from porter.model.source import Wrapper
from porter.read.python.source import bound

_METHODS = ("forward", "backward", "setup_context")
_WRITE_OUT = "write `forward` and `backward` once each, in a direct subclass of `Function`"


def require_plain(scopes: Scopes, module: Wrapper, node: ast.ClassDef) -> None:
    """Raises NotLowerable unless the methods in the class's text are the ones that run."""
    members = [name for statement in node.body for name in bound(statement)]
    replaced = [m for m in _METHODS if members.count(m) != (m in methods_of(node))]
    replaced += [
        use.attr if isinstance(use, ast.Attribute) else "forward"
        for use in scopes.uses[node.name]
        if _sets_method(use)
    ]
    reasons = {
        "it inherits from another class than `Function`": node.bases[1:]
        or not scopes.is_direct(module, node),
        "it has no `forward` of its own": "forward" not in members,
        "a decorator or a metaclass may change it": node.decorator_list or node.keywords,
        "it has its own `apply`": "apply" in members,
        f"`{node.name}` is defined more than once": scopes.stores[module.name, node.name][1:],
        f"its `{min(replaced, default='')}` is replaced": replaced,
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), ""):
        raise NotLowerable(reason, _WRITE_OUT)


def is_built_upon(scopes: Scopes, node: ast.ClassDef) -> bool:
    """Whether other code may inherit or call its methods, so that they must stay."""
    inside = {
        part for name in _METHODS for part in ast.walk(methods_of(node).get(name, ast.Pass()))
    }
    return any(
        use.attr in _METHODS if isinstance(use, ast.Attribute) else True
        for use in scopes.uses[node.name]
        if use not in inside and not _instantiates(use, node.name)
    )


def _instantiates(use: ast.AST, name: str) -> bool:
    return isinstance(use, ast.Call) and ast.unparse(use.func).rpartition(".")[2] == name


def _sets_method(use: ast.AST) -> bool:
    if isinstance(use, ast.Attribute):
        return use.attr in (*_METHODS, "apply") and not isinstance(use.ctx, ast.Load)
    return isinstance(use, ast.Call) and getattr(use.func, "id", "") == "setattr"
