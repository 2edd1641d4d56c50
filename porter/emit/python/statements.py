"""Rewrites the statements of a wrapper that write into tensors."""

from __future__ import annotations

import re
from typing import TypeVar

import libcst as cst

from porter.emit.python.aliases import Writes, find_writes
from porter.emit.python.kinds import dotted, walk
from porter.emit.python.rewrite import ARITHMETIC, NO_TENSOR, Rewriter, bare, call

_Target = TypeVar("_Target", bound=cst.BaseExpression)


class StatementRewriter(Rewriter):
    _writes: Writes
    _place = -1  # of the current statement, as ``Writes`` counts

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.Module):
            self._writes = find_writes(node.code, frozenset(self.rules.members))
        elif isinstance(node, cst.Assign | cst.AugAssign | cst.Expr):
            self._place += 1
            base = self._writes.through_views.get(self._place)
            written = node.target if isinstance(node, cst.AugAssign) else cst.Name(base or "_")
            if base and not {self.scope.kind(cst.Name(base)), self.scope.kind(written)} & {
                *NO_TENSOR
            }:
                self.report("P510", node, name=base)
        return super().on_visit(node)

    def _is_basic_part(self, node: cst.BaseExpression) -> bool:
        """Whether it is a view such as ``x[:, 0]``, rather than a copy or an item of a list."""
        if not isinstance(node, cst.Subscript) or self.scope.kind(node.value) in NO_TENSOR:
            return False
        indices = [part.slice.value for part in node.slice if isinstance(part.slice, cst.Index)]
        basic = all(isinstance(i, cst.Ellipsis) or self.scope.kind(i) == "number" for i in indices)
        maybe_list = (
            len(indices) == len(node.slice) == 1 and self.scope.kind(node.value) != "tensor"
        )
        return basic and not maybe_list and not any(isinstance(n, cst.Call) for n in walk(node))

    def leave_AugAssign(
        self, original_node: cst.AugAssign, updated_node: cst.AugAssign
    ) -> cst.BaseSmallStatement:
        """Paddle's ``x += y`` makes a new tensor; torch's writes into ``x``."""
        helper = ARITHMETIC.get(type(original_node.operator).__name__.removesuffix("Assign"))
        target, value = original_node.target, original_node.value
        if not helper or self.scope.kind(target) in NO_TENSOR:
            return updated_node
        if self.scope.kind(value) in ("sizes", "plain"):
            return updated_node
        if any(isinstance(node, cst.Call) for node in walk(target)):
            return updated_node  # the target may be evaluated only once
        written = updated_node.target
        # A part is stored back by the assignment, so its view need not be written first.
        fresh = self._place in self._writes.unobserved or isinstance(target, cst.Subscript)
        listed = isinstance(target, cst.Subscript) and self.scope.kind(target.value) in NO_TENSOR
        function = "updated" if fresh and not listed else "update"
        result = call(f"_compat.{function}", written, cst.parse_expression(f"_compat.{helper}"))
        result = result.with_changes(args=[*result.args, cst.Arg(bare(updated_node.value))])
        if isinstance(written, cst.Attribute) and written.attr.value == "data":
            return cst.Expr(call("_compat.set_data", written.value, result))
        stored = cst.AssignTarget(self._store(target, written))
        return cst.Assign([stored], result, updated_node.semicolon)

    def _store(self, old: cst.BaseExpression, new: _Target) -> _Target:
        """The target of an assignment of what may be a tensor, perhaps through a mask."""
        if not isinstance(old, cst.Subscript) or not isinstance(new, cst.Subscript):
            return new
        parts = [part.slice.value for part in old.slice if isinstance(part.slice, cst.Index)]
        indices = {self.scope.kind(part) for part in parts if not isinstance(part, cst.Ellipsis)}
        if self.scope.kind(old.value) in NO_TENSOR or indices <= set(NO_TENSOR):
            return new
        return new.with_changes(value=call("_compat.indexed", new.value))

    def leave_Assign(
        self, original_node: cst.Assign, updated_node: cst.Assign
    ) -> cst.BaseSmallStatement:
        old, new = original_node.targets[0].target, updated_node.targets[0].target
        if len(original_node.targets) > 1:
            return updated_node
        if not isinstance(old, cst.Attribute):
            if self.scope.kind(original_node.value) in NO_TENSOR:
                return updated_node
            return updated_node.with_changes(targets=[cst.AssignTarget(self._store(old, new))])
        if isinstance(new, cst.Attribute) and self.scope.kind(old.value) not in NO_TENSOR:
            helper = {"data": "set_data", "requires_grad": "set_requires_grad"}.get(old.attr.value)
            if helper:
                return cst.Expr(call(f"_compat.{helper}", new.value, updated_node.value))
        return updated_node

    def leave_Expr(self, original_node: cst.Expr, updated_node: cst.Expr) -> cst.BaseSmallStatement:
        """Keeps the result of ``x.add_(y)``: a static graph has no other record of the write."""
        value = original_node.value
        while (
            isinstance(value, cst.Call)
            and isinstance(value.func, cst.Attribute)
            and re.fullmatch(r"[a-z]\w*[a-z]_", value.func.attr.value)
            and value.func.attr.value in self.rules.members
        ):
            value = value.func.value
        if value is not original_node.value and self._is_basic_part(value):
            # Only an assignment tells the base about the write, for its gradient.
            part = cst.ensure_type(updated_node.value, cst.Call).args[0].value
            while isinstance(part, cst.Call):
                part = part.args[0].value
            target = cst.AssignTarget(cst.ensure_type(part, cst.Subscript))
            copied = updated_node.value.deep_replace(part, call("_compat.clone", part))
            return cst.Assign([target], cst.ensure_type(copied, cst.Call), updated_node.semicolon)
        local = isinstance(value, cst.Name) and self.scope.is_local(value.value)
        if local and value is not original_node.value and self.scope.kind(value) == "tensor":
            target = cst.AssignTarget(cst.Name(dotted(value)))
            return cst.Assign([target], updated_node.value, updated_node.semicolon)
        return updated_node
