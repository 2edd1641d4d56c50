"""Rewrites code that asks what torch has, and knows the branches that the answers rule out."""

from __future__ import annotations

import operator
import re
from typing import Any, cast

import libcst as cst

from porter.emit.python.kinds import dotted
from porter.emit.python.rewrite import Rewriter, in_place_of, is_torch
from porter.rules.python.table import TORCH_VERSION, torch_has

_ORDERS = {
    cst.LessThan: operator.lt,
    cst.LessThanEqual: operator.le,
    cst.GreaterThan: operator.gt,
    cst.GreaterThanEqual: operator.ge,
}
_VERSION_PARSERS = ("parse", "parse_version", "Version", "LooseVersion")
_DEEPEST = 6  # variables that are followed to their values


def _only_traces(mark: cst.Decorator) -> bool:
    """Whether the function below it runs only while torch compiles."""
    return dotted(getattr(mark.decorator, "func", mark.decorator)).endswith("register_fake")


class ProbeRewriter(Rewriter):
    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.If | cst.IfExp) and (holds := self._truth(node.test)) is not None:
            self._ruled_out.add(node.orelse if holds else node.body)
        elif isinstance(node, cst.BooleanOperation):
            settled = self._truth(node.left) is isinstance(node.operator, cst.Or)
            self._ruled_out.update([node.right] * settled)
        elif isinstance(node, cst.FunctionDef) and any(map(_only_traces, node.decorators)):
            self._ruled_out.add(node.body)
        elif isinstance(node, cst.Call) and self.scope.qualified(node.func) == "torch.jit.annotate":
            self._ruled_out.update(node.args[:1])
        self._dead += node in self._ruled_out
        if self._asked(node):
            return False
        return super().on_visit(node)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if name := self._asked(original_node):
            result = in_place_of(updated_node, self._answer(original_node, name))
        else:
            result = super().on_leave(original_node, updated_node)
        self._dead -= original_node in self._ruled_out
        return result

    def _asked(self, node: cst.CSTNode) -> str:
        """The ``torch.x`` of ``hasattr(torch, "x")``, ``getattr`` and ``"x" in dir(torch)``."""
        match node:
            case (
                cst.Call(
                    func=cst.Name("hasattr" | "getattr"),
                    args=[cst.Arg(value=owner), cst.Arg(value=cst.SimpleString() as word), *_],
                )
                | cst.Comparison(
                    left=cst.SimpleString() as word,
                    comparisons=[
                        cst.ComparisonTarget(
                            operator=cst.In() | cst.NotIn(),
                            comparator=cst.Call(func=cst.Name("dir"), args=[cst.Arg(value=owner)]),
                        )
                    ],
                )
            ) if is_torch(name := self.scope.qualified(owner)):
                if name == "torch.Tensor" or name in self.rules.modules:
                    return f"{name}.{word.evaluated_value!s}"
        return ""

    def _has(self, name: str) -> bool:
        return name in self.rules.modules or bool(self._lookup(name) or torch_has(name))

    def _answer(self, node: cst.Call | cst.Comparison, name: str) -> cst.BaseExpression:
        fetches = isinstance(node, cst.Call) and dotted(node.func) == "getattr"
        rest = node.args[2:] if isinstance(node, cst.Call) else ()
        if fetches and (self._has(name) or not rest):
            return self._value(name, node)
        if not self._has(name) and torch_has(name) is None:
            self.report("P511", node, name=name)
        if fetches:
            return cast(cst.BaseExpression, rest[0].value.visit(self))
        return cst.Name(str(self._truth(node)))

    def _truth(self, node: cst.BaseExpression, depth: int = 0) -> bool | None:
        """What a condition is in every run of the port, if that is known."""
        match node:
            case cst.UnaryOperation(operator=cst.Not()):
                inner = self._truth(node.expression, depth)
                return None if inner is None else not inner
            case cst.BooleanOperation():
                sides = {self._truth(node.left, depth), self._truth(node.right, depth)}
                decisive = isinstance(node.operator, cst.Or)
                return decisive if decisive in sides else None if None in sides else not decisive
            case cst.Call(func=cst.Name("hasattr")) if name := self._asked(node):
                return self._has(name)
            case cst.Comparison(comparisons=[target]):
                return self._compared(node, target)
            case cst.Call() if self._becomes(node.func, "_compat.never"):
                return False
        if self._becomes(node, "None") or self.scope.qualified(node) == "typing.TYPE_CHECKING":
            return False
        value = self.scope.only_value(node) if depth < _DEEPEST else None
        return None if value is None else self._truth(value, depth + 1)

    def _becomes(self, node: cst.BaseExpression, text: str) -> bool:
        rule = self.rules.names.get(self.scope.qualified(node))
        return rule is not None and rule.paddle == text and not rule.ignored

    def _compared(self, node: cst.Comparison, target: cst.ComparisonTarget) -> bool | None:
        if name := self._asked(node):
            return self._has(name) == isinstance(target.operator, cst.In)
        if isinstance(target.operator, cst.Is | cst.IsNot) and dotted(target.comparator) == "None":
            is_none = self.scope.qualified(node.left) == "torch.version.hip"
            return isinstance(target.operator, cst.Is) if is_none else None
        order, sides = _ORDERS.get(type(target.operator)), (node.left, target.comparator)
        left, right = (self._version(side) for side in sides)
        ours = any(self._version(side, literals=False) for side in sides)
        if ours and isinstance(target.operator, cst.Equal | cst.NotEqual) and not (left and right):
            is_word = any(isinstance(side, cst.SimpleString) for side in sides)
            return isinstance(target.operator, cst.NotEqual) if is_word else None
        return order(left, right) if order and ours and left and right else None

    def _version(self, node: cst.BaseExpression, literals: bool = True) -> tuple[int, ...]:
        """The numbers of torch's version or of a written one; empty for anything else."""
        node = self.scope.only_value(node) or node
        if isinstance(node, cst.Call) and dotted(node.func).endswith(_VERSION_PARSERS):
            node = node.args[0].value if node.args else node
        text = TORCH_VERSION if self.scope.qualified(node) == "torch.__version__" else ""
        if literals and isinstance(node, cst.SimpleString):
            text = str(node.evaluated_value)
        found = re.match(r"\d+(\.\d+)*", text)
        return (*map(int, found[0].split(".")), 0, 0)[:3] if found else ()
