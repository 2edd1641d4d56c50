"""Resolves the global names of wrapper modules, without running them."""

from __future__ import annotations

import ast
import builtins
import io
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass

from porter.lower.state import PASS_IT
from porter.lower.values import Const, Definition, Global, NotLowerable
from porter.model.source import Binding, Origin, Package, Wrapper
from porter.read.python.source import bound, parse


@dataclass(frozen=True)
class Assigned:
    """A global that holds the value of an expression."""

    node: ast.expr
    module: Wrapper


Found = Global | Definition | Assigned


class Scopes:
    def __init__(self, package: Package, bindings: tuple[Binding, ...]) -> None:
        self.modules = {wrapper.name: wrapper for wrapper in package.wrappers}
        self.bindings = {(binding.module, binding.name): binding for binding in bindings}
        self.trees = {wrapper.name: parse(wrapper.text) for wrapper in package.wrappers}
        self.constants = {  # the members of enums, by module and dotted name
            (each.module, f"{prefix}{word}"): Const(number)
            for each in package.enumerations
            for word, number in each.members
            for prefix in [f"{each.name}.", *[""] * each.exported]
        }
        self._comments: dict[str, dict[int, str]] = {}

    def classes(self) -> Iterator[tuple[Wrapper, ast.ClassDef]]:
        """The top-level subclasses of ``torch.autograd.Function``, and theirs."""
        every = [
            (self.modules[name], node)
            for name, tree in self.trees.items()
            for node in tree.body
            if isinstance(node, ast.ClassDef)
        ]
        found = [node for module, node in every if self.is_direct(module, node)]
        for base in found:
            found += [
                node
                for module, node in every
                if node not in found and any(self.names(module, b, base.name) for b in node.bases)
            ]
        return (pair for pair in every if pair[1] in found)

    def is_direct(self, module: Wrapper, node: ast.ClassDef) -> bool:
        return any(self.dotted(module, base) in _FUNCTION_BASES for base in node.bases)

    def names(self, module: Wrapper, node: ast.AST, name: str) -> bool:
        """Whether an expression may stand for the global that some wrapper calls ``name``."""
        if isinstance(node, ast.Name):
            origin = module.imports.get(node.id)
            return name == (origin.attribute if origin else node.id)
        return isinstance(node, ast.Attribute) and node.attr == name

    def dotted(self, module: Wrapper, node: ast.expr) -> str:
        """The full name of an imported object, or else what the expression's last part says."""
        if isinstance(node, ast.Call):
            return self.dotted(module, node.func)
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(module, node.value)}.{node.attr}"
        if not isinstance(node, ast.Name):
            return ""
        origin = module.imports.get(node.id)
        return origin.module if origin and origin.kind == "external" else node.id

    def lookup(self, module: Wrapper, name: str) -> Found:
        origin = module.imports.get(name)
        if origin is not None and (origin.module, origin.attribute) != (module.name, name):
            return Global(origin)
        tree = self.trees[module.name]
        stores = [statement for statement in tree.body for each in bound(statement) if each == name]
        if not stores and hasattr(builtins, name):
            return Global(Origin("external", f"builtins.{name}"))
        match stores if not _is_changed(tree, name) else []:
            case [ast.FunctionDef() | ast.ClassDef() as node]:
                return Definition(node, module)
            case [ast.Assign(targets, value)] if name in (getattr(x, "id", "") for x in targets):
                return Assigned(value, module)
            case [ast.AnnAssign(ast.Name(), _, value)] if value:
                return Assigned(value, module)
        raise NotLowerable(f"the global `{name}` has no single constant value", PASS_IT)

    def followed(self, found: Found) -> Found:
        """What an import from another wrapper leads to."""
        origin = found.origin if isinstance(found, Global) else None
        if (
            origin
            and origin.kind == "wrapper"
            and origin.attribute
            and origin.module in self.modules
        ):
            return self.followed(self.lookup(self.modules[origin.module], origin.attribute))
        return found

    def member(self, origin: Origin, name: str) -> Global:
        if origin.kind == "external":
            dotted = f"{origin.module}.{name}"
            if any(module == dotted for module, _ in self.bindings):
                return Global(Origin("extension", dotted))
            return Global(Origin("external", dotted))
        if origin.attribute is None:
            if origin.kind == "wrapper" and f"{origin.module}.{name}" in self.modules:
                return Global(Origin("wrapper", f"{origin.module}.{name}"))
            return Global(Origin(origin.kind, origin.module, name))
        if (origin.module, f"{origin.attribute}.{name}") in self.constants:
            return Global(Origin(origin.kind, origin.module, f"{origin.attribute}.{name}"))
        if name == "default":  # torch.ops.<namespace>.<name>.default
            return Global(origin)
        raise NotLowerable(f"`{origin.attribute}.{name}` is used")

    def comments(self, module: Wrapper) -> dict[int, str]:
        if module.name not in self._comments:
            tokens = tokenize.generate_tokens(io.StringIO(module.text).readline)
            self._comments[module.name] = {
                token.start[0]: token.string.lstrip("# ")
                for token in tokens
                if token.type == tokenize.COMMENT
            }
        return self._comments[module.name]


_FUNCTION_BASES = ("torch.autograd.Function", "torch.autograd.function.Function")
_MUTATORS = ("append", "extend", "update", "pop", "clear", "insert", "setdefault", "remove")


def _is_changed(tree: ast.Module, name: str) -> bool:
    for node in ast.walk(tree):
        if isinstance(node, ast.Global) and name in node.names:
            return True
        if (
            isinstance(node, ast.Subscript | ast.Attribute)
            and getattr(node.value, "id", "") == name
            and (not isinstance(node.ctx, ast.Load) or getattr(node, "attr", "") in _MUTATORS)
        ):
            return True
    return False


def methods_of(node: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    return {member.name: member for member in node.body if isinstance(member, ast.FunctionDef)}
