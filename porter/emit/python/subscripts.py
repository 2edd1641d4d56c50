"""Rewrites the subscripts of a wrapper for which Paddle's own are not torch's.

Those are an index with tensors or lists in it, and a view that a write may go through or reach.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

import libcst as cst

from porter.emit.python.aliases import ALIASING, unobserved_writes
from porter.emit.python.kinds import NO_TENSOR, children, dotted, walk
from porter.emit.python.operators import OperatorRewriter
from porter.emit.python.rewrite import call

WRITING_METHOD = re.compile(r"[a-z]\w*[a-z]_")
_STATEMENTS = (cst.Assign, cst.AugAssign, cst.Expr)
_READING_BUILTINS = ("int", "float", "bool", "len", "range", "min", "max", "isinstance", "print")


class SubscriptRewriter(OperatorRewriter):
    _unobserved: set[int]
    _place = -1  # of the current statement, as ``unobserved_writes`` counts
    _has_writes = False  # that something else can see
    _consumed: set[cst.CSTNode]  # read at once, so that no write can come between
    _deleted: set[cst.CSTNode]
    _awkward: set[cst.CSTNode]  # targets of a value that Paddle's assignment would mishandle

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Module):
            self._unobserved = unobserved_writes(node.code, frozenset(self.rules.members))
            self._consumed, self._deleted, self._awkward = set(), set(), set()
            self._has_writes = self._writes(node, itertools.count())
        self._place += isinstance(node, _STATEMENTS)
        self._consumed.update(self._operands(node))
        if isinstance(node, cst.Del):
            self._deleted.update(walk(node))
        elif isinstance(node, cst.Assign) and (
            self._may_be_huge(node.value) or self._may_change(node.value)
        ):
            self._awkward.add(node.targets[0].target)
        elif isinstance(node, cst.AugAssign) and isinstance(node.target, cst.Subscript):
            self._awkward.update([node.target] * (not self._is_tensor_part(node.target)))
        return super().on_visit(node)

    def _may_change(self, value: cst.BaseExpression) -> bool:
        """Paddle's gradient fails if the assigned tensor changes later, or lies in the target."""
        return isinstance(value, cst.Subscript) or (self._has_writes and bool(dotted(value)))

    def _may_be_huge(self, value: cst.BaseExpression) -> bool:
        if isinstance(value, cst.UnaryOperation):
            return self._may_be_huge(value.expression)
        if isinstance(value, cst.Integer):
            return value.evaluated_value > 2**53
        if isinstance(value, cst.Subscript):
            return not self._is_tensor_part(value)
        exact = isinstance(value, cst.Float) or dotted(value) in ("True", "False")
        return not exact and self.scope.kind(value) != "tensor"

    def _writes(self, node: cst.CSTNode, places: Iterator[int]) -> bool:
        """Whether the code may write into a tensor that has another name."""
        if isinstance(node, _STATEMENTS) and next(places) not in self._unobserved:
            targets = [t.target for t in node.targets] if isinstance(node, cst.Assign) else []
            parts = [part for t in targets for part in (t, *walk(t))]
            written = [t.value for t in parts if isinstance(t, cst.Subscript) and not _is_key(t)]
            written += [node.target] if isinstance(node, cst.AugAssign) else []
            if any(map(self._may_be_tensor, written)):
                return True
        if self._borrows(node):
            return True
        if isinstance(node, cst.Attribute):
            name = node.attr.value
            if name == "mark_dirty" or WRITING_METHOD.fullmatch(name) and name != "requires_grad_":
                return True
        if isinstance(node, cst.Arg) and dotted(node.keyword) in ("out", "inplace"):
            return True
        outer = self.scope
        if isinstance(node, cst.FunctionDef | cst.ClassDef | cst.Lambda):
            self.scope = outer.enter(node)
        found = any(self._writes(child, places) for child in children(node))
        self.scope = outer
        return found

    def _borrows(self, node: cst.CSTNode) -> bool:
        """Whether it names a binding that needs the caller's own memory, where to_static may run.

        A part of a tensor that comes out of a graph is a copy. Autograd functions run eagerly.
        """
        owner = self.scope.node
        if (
            isinstance(owner, cst.FunctionDef)
            and owner.name.value in ("forward", "backward")
            and any(dotted(each.decorator) == "staticmethod" for each in owner.decorators)
        ):
            return False
        origin = self.scope.origin(node) if isinstance(node, cst.Name) else None
        return ((origin and origin.attribute) or dotted(node).rpartition(".")[2]) in self.borrowers

    def _operands(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """The parts of a node whose values it uses without keeping a view of them."""
        if isinstance(node, cst.BinaryOperation):
            return [node.left, node.right]
        if isinstance(node, cst.Comparison):
            return [node.left, *(target.comparator for target in node.comparisons)]
        if isinstance(node, cst.UnaryOperation | cst.FormattedStringExpression):
            return [node.expression]
        if isinstance(node, cst.Index | cst.Slice | cst.AugAssign | cst.If | cst.Assert):
            return [c for c in children(node) if c is not getattr(node, "target", None)]
        if isinstance(node, cst.Tuple | cst.List) and node in self._consumed:
            return [element.value for element in node.elements]
        if isinstance(node, cst.Assign) and isinstance(node.targets[0].target, cst.Subscript):
            return [node.value] if self._is_tensor_part(node.targets[0].target) else []
        if isinstance(node, cst.Attribute):
            return [node.value] if self._computes(node.attr.value) else []
        if isinstance(node, cst.Call) and self._only_reads(node.func):
            return [a.value for a in node.args if dotted(a.keyword) != "out"]
        return []

    def _computes(self, name: str) -> bool:
        aliases = name in ALIASING or name.endswith("_") or name == "relu"
        return name in self.rules.members and not aliases

    def _only_reads(self, callee: cst.BaseExpression) -> bool:
        origin, name = self.scope.origin(callee), self.scope.qualified(callee)
        if origin and origin.kind == "extension":  # which gets the memory, not the gradient
            return not self._borrows(callee)
        if name.count(".") == 1 and name in self.rules.names:
            return name[6:] not in ALIASING and not name.endswith("_")
        if isinstance(callee, cst.Attribute):
            return not origin and callee.attr.value in self.rules.members
        return dotted(callee) in _READING_BUILTINS

    def _is_tensor_part(self, node: cst.Subscript) -> bool:
        """Whether it is certainly no item of a list or a dictionary."""
        sliced = len(node.slice) > 1 and any(isinstance(p.slice, cst.Slice) for p in node.slice)
        return sliced or self.scope.kind(node.value) == "tensor"

    def _is_basic(self, node: cst.Subscript) -> bool:
        """Whether the index holds only numbers, slices, ``None`` and ``...``."""
        indices = [part.slice.value for part in node.slice if isinstance(part.slice, cst.Index)]
        return all(
            isinstance(index, cst.Ellipsis)
            or dotted(index) == "None"
            or (self.scope.kind(index) == "number" and dotted(index) not in ("True", "False"))
            for index in indices
        )

    def _needs_indexed(self, node: cst.Subscript) -> bool:
        if self._deferred or node in self._deleted or _is_key(node):
            return False
        if self.scope.kind(node.value) in NO_TENSOR:
            return False
        if not self._is_basic(node):
            return True
        if node in self._untouched:  # a target
            return self._place not in self._unobserved or node in self._awkward
        return self._has_writes and node not in self._consumed

    def leave_Subscript(
        self, original_node: cst.Subscript, updated_node: cst.Subscript
    ) -> cst.BaseExpression:
        if self._deferred and dotted(updated_node.value) == "object":  # a generic type of torch's
            return updated_node.value
        if not self._needs_indexed(original_node):
            return updated_node
        return updated_node.with_changes(value=call("_compat.indexed", updated_node.value))


def _is_key(node: cst.Subscript) -> bool:
    indices = (part.slice.value for part in node.slice if isinstance(part.slice, cst.Index))
    return any(isinstance(index, cst.BaseString) for index in indices)
