"""Resolves the global names of wrapper modules, without running them."""

from __future__ import annotations

import ast
import builtins
import io
import tokenize
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from porter.lower.state import PASS_IT
from porter.lower.values import Const, Definition, Global, NotLowerable
from porter.model.source import Binding, Origin, Package, Wrapper
from porter.read.python.source import bound, loaded, parse, same_scope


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
        self.uses: dict[str, list[ast.AST]] = defaultdict(list)  # the nodes that hold each name
        self.stores: dict[tuple[str, str], list[ast.stmt]] = defaultdict(list)  # of each global
        self.homes: dict[ast.AST, str] = {}  # the module of each node
        self._parents: dict[ast.AST, ast.AST] = {}
        self._changed: set[tuple[str, str]] = set()  # the globals that some function changes
        self._changed_members: set[str] = set()  # the attributes that are set or changed anywhere
        for module in package.wrappers:
            self._index(module)
        self._comments: dict[str, dict[int, str]] = {}

    def _index(self, module: Wrapper) -> None:
        for statement in self.trees[module.name].body:
            inner = (node for node in same_scope(statement) if isinstance(node, _DEFINITIONS))
            defined = {name: node for node in inner for name in bound(node)}  # under ``if``, too
            for name in bound(statement):
                self.stores[module.name, name].append(defined.get(name, statement))
        for node in ast.walk(self.trees[module.name]):
            self._changed.update((module.name, name) for name in _changes(node))
            self._changed_members.update(_changed_members(node))
            for child in ast.iter_child_nodes(node):
                self.homes[child], self._parents[child] = module.name, node
                if used := self.name_of(module, child):
                    self.uses[used].append(node)

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._parents.get(node)

    def function_around(self, node: ast.AST) -> ast.FunctionDef | None:
        parent = self.parent(node)
        if parent is None or isinstance(parent, ast.FunctionDef):
            return parent
        return self.function_around(parent)

    def classes(self) -> Iterator[tuple[Wrapper, ast.ClassDef]]:
        """The module-level subclasses of ``torch.autograd.Function``, and theirs."""
        every = [
            (self.modules[name], node)
            for name, tree in self.trees.items()
            for node in same_scope(tree)
            if isinstance(node, ast.ClassDef)
        ]
        found = [node for module, node in every if self.is_direct(module, node)]
        for base in found:
            found += [
                node
                for module, node in every
                if node not in found and base.name in (self.name_of(module, b) for b in node.bases)
            ]
        return (pair for pair in every if pair[1] in found)

    def is_direct(self, module: Wrapper, node: ast.ClassDef) -> bool:
        return any(self.dotted(module, base) in _FUNCTION_BASES for base in node.bases)

    def name_of(self, module: Wrapper, node: ast.AST) -> str | None:
        """What the global that an expression may stand for is called where it is defined."""
        if isinstance(node, ast.Name):
            origin = module.imports.get(node.id)
            return origin.attribute if origin else node.id
        return node.attr if isinstance(node, ast.Attribute) else None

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
        stores = self.stores[module.name, name]
        if not stores and hasattr(builtins, name):
            return Global(Origin("external", f"builtins.{name}"))
        match stores if (module.name, name) not in self._changed else []:
            case [ast.FunctionDef() | ast.ClassDef() as node]:
                return Definition(node, module)
            case [ast.Assign(targets, value)] if name in (getattr(x, "id", "") for x in targets):
                return Assigned(value, module)
            case [ast.AnnAssign(ast.Name(), _, value)] if value:
                return Assigned(value, module)
        raise NotLowerable(f"the global `{name}` has no single constant value", PASS_IT)

    def class_constant(self, owner: ast.ClassDef, name: str) -> ast.expr | None:
        """The value of a class's attribute, if the class's text sets it and nothing changes it."""
        own = [each for statement in owner.body for each in bound(statement)]
        if own.count(name) != 1 or name in self._changed_members:
            return None
        for statement in owner.body:
            match statement:
                case ast.Assign([ast.Name(target)], value) if target == name:
                    return None if loaded([value]) & set(own) else value
        return None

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


_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.Assign, ast.AnnAssign)
_FUNCTION_BASES = ("torch.autograd.Function", "torch.autograd.function.Function")
_MUTATORS = ("append", "extend", "update", "pop", "clear", "insert", "setdefault", "remove")


def _changes(node: ast.AST) -> list[str]:
    """The names whose values it may change."""
    if isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name):
        changes = not isinstance(node.ctx, ast.Load) or getattr(node, "attr", "") in _MUTATORS
        return [node.value.id] * changes
    return node.names if isinstance(node, ast.Global) else []


def _changed_members(node: ast.AST) -> list[str]:
    """The attributes, of any object, whose values it may change."""
    if not isinstance(node, ast.Subscript | ast.Attribute):
        return []
    stored, name = not isinstance(node.ctx, ast.Load), getattr(node, "attr", "")
    owner = getattr(node.value, "attr", "")
    return [name] * stored + [owner] * (stored or name in _MUTATORS)


def methods_of(node: ast.ClassDef) -> dict[str, ast.FunctionDef]:
    return {member.name: member for member in node.body if isinstance(member, ast.FunctionDef)}
