"""Rewrites Python's own operators and functions where a tensor or its type may reach them."""

from __future__ import annotations

from typing import Any

import libcst as cst

from porter.emit.python.kinds import NO_TENSOR, dotted
from porter.emit.python.probes import ProbeRewriter
from porter.emit.python.rewrite import call, code, in_place_of
from porter.emit.python.spelling import fit_for_fstring
from porter.model.dtype import DTYPES

ARITHMETIC = {
    "Add": "add",
    "Subtract": "sub",
    "Multiply": "mul",
    "Divide": "div",
    "FloorDivide": "floor_divide",
    "Modulo": "remainder",
    "Power": "pow",
    "BitAnd": "bitwise_and",
    "BitOr": "bitwise_or",
    "BitXor": "bitwise_xor",
    "LeftShift": "bitwise_left_shift",
    "RightShift": "bitwise_right_shift",
    "MatrixMultiply": "matmul",
}
_COMPARISONS = {
    "LessThan": "lt",
    "LessThanEqual": "le",
    "GreaterThan": "gt",
    "GreaterThanEqual": "ge",
    "Equal": "eq",
    "NotEqual": "ne",
}
_REPORTING = ("print", "warnings.warn")


def _is_exact(helper: str, number: cst.BaseExpression) -> bool:
    """Whether Paddle's own operator gives torch's result for this literal and every tensor."""
    ordering = helper in ("lt", "le", "gt", "ge")
    return ordering and isinstance(number, cst.Integer) and number.evaluated_value in (0, 1)


def _lists_parameters(node: cst.BaseExpression) -> bool:
    """Whether a layer of Paddle's gives a list for it, where torch's gives an iterator."""
    method = node.func if isinstance(node, cst.Call) else None
    return isinstance(method, cst.Attribute) and method.attr.value in ("parameters", "buffers")


def _labelled(
    old: cst.BaseFormattedStringContent, new: cst.BaseFormattedStringContent
) -> list[cst.BaseFormattedStringContent]:
    """A field such as ``{x.sum()=}`` prints its source, which must stay the original's."""
    if not isinstance(old, cst.FormattedStringExpression) or not old.equal or new.deep_equals(old):
        return [new]
    parts = (old.whitespace_before_expression, old.expression, old.whitespace_after_expression)
    label = "".join(map(code, (*parts, old.equal))).replace("{", "{{").replace("}", "}}")
    conversion = old.conversion or (None if old.format_spec else "r")
    return [cst.FormattedStringText(label), new.with_changes(equal=None, conversion=conversion)]


class OperatorRewriter(ProbeRewriter):
    _messages = 0  # above 0 in what is only shown to people
    _quotes: tuple[str, ...] = ()  # of the f-strings around the current node

    def _is_message(self, node: cst.CSTNode) -> bool:
        shown = isinstance(node, cst.Call) and dotted(node.func) in _REPORTING
        return shown or isinstance(node, cst.Raise)

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._messages += self._is_message(node)
        if isinstance(node, cst.FormattedString):
            self._quotes += (node.end,)
        return super().on_visit(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        result = super().on_leave(original_node, updated_node)
        self._messages -= self._is_message(original_node)
        return result

    def _may_be_tensor(self, node: cst.BaseExpression) -> bool:
        return self.scope.kind(node) not in NO_TENSOR

    def _needs_helper(
        self, helper: str, left: cst.BaseExpression, right: cst.BaseExpression
    ) -> bool:
        """Paddle's operators promote types otherwise, and round or compare numbers otherwise."""
        kinds = {self.scope.kind(left), self.scope.kind(right)}
        if self._deferred or kinds <= {*NO_TENSOR} or kinds & {"plain", "sizes"}:
            return False
        return not (_is_exact(helper, right) or _is_exact(helper, left))

    def leave_BinaryOperation(
        self, original_node: cst.BinaryOperation, updated_node: cst.BinaryOperation
    ) -> cst.BaseExpression:
        helper = ARITHMETIC[type(original_node.operator).__name__]
        left, right = original_node.left, original_node.right
        if helper == "remainder" and isinstance(left, cst.BaseString):
            return updated_node.with_changes(right=self._printable(right, updated_node.right))
        if not self._needs_helper(helper, left, right):
            return updated_node
        return self._binary(helper, updated_node, updated_node.right, updated_node.operator)

    def leave_Comparison(
        self, original_node: cst.Comparison, updated_node: cst.Comparison
    ) -> cst.BaseExpression:
        if len(original_node.comparisons) > 1:
            return updated_node
        target, changed = original_node.comparisons[0], updated_node.comparisons[0]
        sides = (original_node.left, target.comparator)
        if isinstance(target.operator, cst.Is | cst.IsNot) and all(map(self._may_be_type, sides)):
            same = self._binary("identical", updated_node, changed.comparator, changed.operator)
            if isinstance(target.operator, cst.Is):
                return same
            return cst.UnaryOperation(cst.Not(), same, updated_node.lpar, updated_node.rpar)
        helper = _COMPARISONS.get(type(target.operator).__name__)
        if not helper or not self._needs_helper(helper, *sides):
            return updated_node
        return self._binary(helper, updated_node, changed.comparator, changed.operator)

    def _binary(
        self,
        helper: str,
        node: cst.BinaryOperation | cst.Comparison,
        right: cst.BaseExpression,
        operator: cst.BaseBinaryOp | cst.BaseCompOp,
    ) -> cst.BaseExpression:
        result = call(f"_compat.{helper}", node.left, right)
        for space in operator.children:
            if isinstance(space, cst.ParenthesizedWhitespace):  # a line break, perhaps a comment
                comma = cst.Comma(whitespace_after=space)
                result = result.with_deep_changes(result.args[0], comma=comma)
        return in_place_of(node, result)

    # Element types as objects

    def _may_be_type(self, node: cst.BaseExpression, depth: int = 0) -> bool:
        """Whether it may be an element type, such as ``x.dtype``."""
        if name := self.scope.qualified(node):
            return name.startswith("torch.") and name.removeprefix("torch.") in DTYPES
        if isinstance(node, cst.Attribute) and node.attr.value == "dtype":
            return True
        if isinstance(node, cst.IfExp):
            return self._may_be_type(node.body, depth) or self._may_be_type(node.orelse, depth)
        if self.scope.kind(node) == "plain" and dotted(node) and depth < 4:
            return any(self._may_be_type(value, depth + 1) for value in self.scope.sources(node))
        computed = isinstance(node, cst.BinaryOperation | cst.Comparison | cst.UnaryOperation)
        return self.scope.kind(node) == "unknown" and not computed

    def _printable(self, old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
        """A value that becomes text, which code may go on to compare or to look up."""
        if isinstance(old, cst.Tuple) and isinstance(new, cst.Tuple):
            pairs = zip(old.elements, new.elements, strict=True)
            parts = [b.with_changes(value=self._printable(a.value, b.value)) for a, b in pairs]
            return new.with_changes(elements=parts)
        return (
            call("_compat.printable", new) if not self._messages and self._may_be_type(old) else new
        )

    def leave_FormattedString(
        self, original_node: cst.FormattedString, updated_node: cst.FormattedString
    ) -> cst.FormattedString:
        self._quotes = self._quotes[:-1]
        pairs = zip(original_node.parts, updated_node.parts, strict=True)
        return updated_node.with_changes(parts=[p for pair in pairs for p in _labelled(*pair)])

    def leave_FormattedStringExpression(
        self,
        original_node: cst.FormattedStringExpression,
        updated_node: cst.FormattedStringExpression,
    ) -> cst.FormattedStringExpression:
        value = updated_node.expression
        if not original_node.equal:
            value = self._printable(original_node.expression, value)
        return updated_node.with_changes(expression=fit_for_fstring(value, self._quotes))

    # Built-in functions

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        callee, values = original_node.func, [argument.value for argument in original_node.args]
        name = (
            callee.value if isinstance(callee, cst.Name) and self.scope.is_builtin(callee) else ""
        )
        formats = isinstance(callee, cst.Attribute) and callee.attr.value == "format"
        if name in ("str", "repr", "format") or formats:
            pairs = zip(values, updated_node.args, strict=True)
            shown = [
                new if new.star else new.with_changes(value=self._printable(old, new.value))
                for old, new in pairs
            ]
            return updated_node.with_changes(args=shown)
        if name == "next" and values and _lists_parameters(values[0]):
            first = updated_node.args[0]
            return updated_node.with_deep_changes(first, value=call("iter", first.value))
        if values and (helper := self._builtin(name, values)):
            return updated_node.with_changes(func=cst.parse_expression(f"_compat.{helper}"))
        return super().leave_Call(original_node, updated_node)

    def _builtin(self, name: str, values: list[cst.BaseExpression]) -> str:
        """The helper that replaces a call of a built-in function; empty if it needs none."""
        first = values[0]
        if name == "sum":
            terms = first.elt if isinstance(first, cst.GeneratorExp | cst.ListComp) else first
            kind = self.scope.kind(terms)
            return "" if kind in ("number", "sizes", "foreign") else "total"
        if not name or not self._may_be_tensor(first):
            return ""
        if name in ("getattr", "hasattr") and len(values) > 1:
            text = values[1].evaluated_value if isinstance(values[1], cst.SimpleString) else None
            if name == "hasattr":
                return "has_member" if text in self.rules.members else ""
            if text is None and len(values) == 2 and not isinstance(first, cst.Attribute):
                return "any_member"
            known = text is None or text in self.rules.members or text in self.rules.torch_only
            return "member" if known else ""
        return name if name == "abs" else ""
