"""Rewrites the statements of a wrapper that write into tensors."""

from __future__ import annotations

from typing import Any

import libcst as cst

from porter.emit.python.kinds import dotted, walk
from porter.emit.python.operators import ARITHMETIC
from porter.emit.python.rewrite import bare, call
from porter.emit.python.subscripts import WRITING_METHOD, SubscriptRewriter

_BRANCHES = (cst.If, cst.For, cst.While)
_LAYOUT = {
    cst.SimpleWhitespace, cst.ParenthesizedWhitespace, cst.TrailingWhitespace, cst.EmptyLine,
    cst.Comma, cst.Dot, cst.AssignEqual, cst.LeftSquareBracket, cst.RightSquareBracket,
}  # fmt: skip


class StatementRewriter(SubscriptRewriter):
    _branches = 0  # above 0 in a branch or a loop

    def on_visit(self, node: cst.CSTNode) -> bool:
        if type(node) in _LAYOUT:
            return False
        self._branches += isinstance(node, _BRANCHES)
        return super().on_visit(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if type(original_node) in _LAYOUT:
            return updated_node
        self._branches -= isinstance(original_node, _BRANCHES)
        return super().on_leave(original_node, updated_node)

    def leave_AugAssign(
        self, original_node: cst.AugAssign, updated_node: cst.AugAssign
    ) -> cst.BaseSmallStatement:
        """Paddle's ``x += y`` makes a new tensor; torch's writes into ``x``."""
        helper = ARITHMETIC[type(original_node.operator).__name__.removesuffix("Assign")]
        target, value, written = original_node.target, original_node.value, updated_node.target
        kinds = self.scope.kind(target), self.scope.kind(value)
        if {"sizes", "plain"} & {*kinds} or not any(map(self._may_be_tensor, (target, value))):
            return updated_node
        if any(isinstance(node, cst.Call) for node in walk(target)):  # to be evaluated only once
            if not isinstance(target, cst.Subscript) or not isinstance(written, cst.Subscript):
                return updated_node
            owner = written.value
            if self._needs_indexed(target):
                owner = cst.ensure_type(owner, cst.Call).args[0].value
            part = written.with_changes(value=call("_compat.updating", owner))
            return updated_node.with_changes(target=part)
        # A part is stored back by the assignment, so its view need not be written first.
        if isinstance(target, cst.Subscript):
            fresh = self._is_tensor_part(target)
        else:
            fresh = self._place in self._unobserved
        function = "_compat.updated" if fresh else "_compat.update"
        if isinstance(written, cst.Attribute) and written.attr.value == "data":
            data = call("_compat.data", written.value)
            return cst.Expr(_update(function, data, helper, updated_node.value))
        result = _update(function, written, helper, updated_node.value)
        return cst.Assign([cst.AssignTarget(written)], result, updated_node.semicolon)

    def leave_Assign(
        self, original_node: cst.Assign, updated_node: cst.Assign
    ) -> cst.BaseSmallStatement:
        old, new = original_node.targets[0].target, updated_node.targets[0].target
        if isinstance(self.scope.node, cst.ClassDef):
            return updated_node.with_changes(
                value=self._unbound(original_node.value, updated_node.value)
            )
        if len(original_node.targets) > 1 or not isinstance(old, cst.Attribute):
            return updated_node
        name = old.attr.value if self._may_be_tensor(old.value) else ""
        if isinstance(new, cst.Attribute) and name in ("data", "grad", "requires_grad"):
            return cst.Expr(call(f"_compat.set_{name}", new.value, updated_node.value))
        return updated_node

    def _unbound(self, old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
        """A class's attribute. Unlike a compiled function, the port's would become a method."""
        if isinstance(old, cst.Tuple) and isinstance(new, cst.Tuple):
            pairs = zip(old.elements, new.elements, strict=True)
            parts = [b.with_changes(value=self._unbound(a.value, b.value)) for a, b in pairs]
            return new.with_changes(elements=parts)
        origin = self.scope.origin(old)
        member = origin and (dotted(old).partition(".")[2] or origin.attribute)
        is_function = origin and origin.kind == "extension" and member and member[0].islower()
        return call("staticmethod", new) if is_function else new

    def leave_SimpleStatementLine(
        self, original_node: cst.SimpleStatementLine, updated_node: cst.SimpleStatementLine
    ) -> cst.SimpleStatementLine | cst.FlattenSentinel[cst.BaseStatement]:
        """A graph's branch or loop hands on only the variables that it is seen to assign."""
        last = original_node.body[-1]
        target: cst.CSTNode | None = (
            last.targets[0].target if isinstance(last, cst.Assign) else None
        )
        target = last.target if isinstance(last, cst.AugAssign) else target
        if isinstance(last, cst.Expr) and self._written(last.value) is not last.value:
            target = self._written(last.value)
        if not (self._branches and isinstance(target, cst.Subscript)):
            return updated_node
        base, hidden = target.value, self._needs_indexed(target)
        while isinstance(base, cst.Subscript):
            hidden = hidden or self._needs_indexed(base)
            base = base.value
        if not (hidden and isinstance(base, cst.Name) and self.scope.is_local(base.value)):
            return updated_node
        if not (self._is_basic(target) or self._is_tensor_part(target)):
            return updated_node
        kept = cst.parse_statement(f"{base.value} = _compat.latest({base.value})")
        return cst.FlattenSentinel([updated_node, kept])

    def _written(self, value: cst.BaseExpression) -> cst.BaseExpression:
        """The ``x`` of ``x.add_(y).neg_()``; for anything else, the value itself."""
        while (
            isinstance(value, cst.Call)
            and isinstance(value.func, cst.Attribute)
            and WRITING_METHOD.fullmatch(value.func.attr.value)
            and value.func.attr.value in self.rules.members
        ):
            value = value.func.value
        return value

    def leave_Expr(self, original_node: cst.Expr, updated_node: cst.Expr) -> cst.BaseSmallStatement:
        """Keeps the result of ``x.add_(y)``, so that a static graph sees that ``x`` changes."""
        value = self._written(original_node.value)
        local = isinstance(value, cst.Name) and self.scope.is_local(value.value)
        if local and value is not original_node.value and self.scope.kind(value) == "tensor":
            target = cst.AssignTarget(cst.Name(dotted(value)))
            return cst.Assign([target], updated_node.value, updated_node.semicolon)
        return updated_node


def _update(
    function: str, target: cst.BaseExpression, helper: str, value: cst.BaseExpression
) -> cst.Call:
    return call(function, target, cst.parse_expression(f"_compat.{helper}"), bare(value))
