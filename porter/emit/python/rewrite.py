"""Rewrites the torch names, methods and calls of one wrapper."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import libcst as cst

from porter.emit.python.compat import defers, has_attribute, keywords
from porter.emit.python.kinds import Scope, dotted
from porter.model.source import Wrapper
from porter.rules.python.table import PythonRules, Rule

Report = Callable[..., None]
"""Takes a diagnostic's code, the original node, and the message's fields."""

_Node = TypeVar("_Node", bound=cst.BaseExpression)
# Where torch defines a name that it offers further up, as in torch.nn.modules.linear.Linear.
_DEFINING_MODULE = re.compile(
    r"\.(modules(\.[a-z_]+)?|autocast_mode|variable|memory|streams|distributed_c10d|adamw?|sgd)\."
)
_TYPE_TESTS = {
    "is_floating_point": "_compat.is_floating_type",
    "is_complex": "_compat.is_complex_type",
}


def code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def call(function: str, *values: cst.BaseExpression) -> cst.Call:
    return cst.Call(cst.parse_expression(function), [cst.Arg(bare(value)) for value in values])


def bare(node: _Node) -> _Node:
    """The node without parentheses that an argument does not need."""
    needed = isinstance(node, cst.Tuple | cst.GeneratorExp | cst.Yield | cst.NamedExpr)
    if needed:
        return node if node.lpar else _wrapped(node)
    commented = any("#" in code(each) for each in (*node.lpar, *node.rpar))
    return node if commented else node.with_changes(lpar=(), rpar=())


def _wrapped(node: _Node) -> _Node:
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def in_place_of(old: cst.BaseExpression, new: cst.BaseExpression) -> cst.BaseExpression:
    """``new``, keeping the parentheses of ``old`` if they span lines."""
    spans = "\n" in "".join(code(p) for p in (*old.lpar, *old.rpar))
    return new.with_changes(lpar=old.lpar, rpar=old.rpar) if spans else new


def is_torch(name: str) -> bool:
    return name.partition(".")[0] == "torch"


class Rewriter(cst.CSTTransformer):
    def __init__(
        self,
        wrapper: Wrapper,
        module: cst.Module,
        rules: PythonRules,
        defined: Collection[str],
        borrowers: Collection[str],
        report: Report,
    ) -> None:
        """``defined`` holds the names of the methods and attributes of the port's own classes.

        ``borrowers`` are the bound functions that need the caller's own memory.
        """
        self.borrowers = borrowers
        self.rules, self.defined, self._report = rules, defined, report
        self.scope = Scope(module, None, wrapper.imports)
        self._untouched: set[cst.CSTNode] = set()  # names that are not read as values
        self._callees: set[cst.CSTNode] = set()
        self._plain_shapes: set[cst.CSTNode] = set()
        self._deferred = 0  # above 0 in annotations
        self._literal = 0  # above 0 in f-strings and patterns, which cannot hold every call
        self._running = 0  # above 0 in code that does not run on import
        self._ruled_out: set[cst.CSTNode | None] = set()  # branches that no run takes
        self._dead = 0  # above 0 in these

    def report(self, number: str, node: cst.CSTNode, **fields: object) -> None:
        if not self._dead:
            self._report(number, node, **fields)

    def on_visit(self, node: cst.CSTNode) -> bool:
        starred = isinstance(node, cst.ImportFrom) and isinstance(node.names, cst.ImportStar)
        if starred and code(node).startswith(("from torch ", "from torch.")):
            self.report("P508", node, statement=code(node))
        if isinstance(node, cst.Import | cst.ImportFrom):
            return False
        self._literal += isinstance(node, cst.FormattedString | cst.MatchValue)
        if isinstance(node, cst.FunctionDef | cst.ClassDef | cst.Lambda):
            self.scope = self.scope.enter(node)
            self._running += self.scope.is_function
        if isinstance(node, cst.FunctionDef | cst.ClassDef | cst.Param):
            self._untouched.add(node.name)
        elif isinstance(node, cst.Attribute):
            self._untouched.add(node.attr)
            return not is_torch(self.scope.qualified(node))
        elif isinstance(node, cst.Arg) and node.keyword:
            self._untouched.add(node.keyword)
        elif isinstance(node, cst.Call):
            self._callees.add(node.func)
        elif isinstance(node, cst.Annotation):
            self._deferred += 1
        elif isinstance(node, cst.AssignTarget | cst.AugAssign | cst.AnnAssign | cst.Del | cst.For):
            self._targets(node.target)
        elif isinstance(node, cst.Subscript) and isinstance(node.slice[0].slice, cst.Index):
            self._plain_shapes.add(node.value)
        if isinstance(node, cst.Assign) and isinstance(node.targets[0].target, cst.Tuple):
            self._plain_shapes.add(node.value)
        return True

    def _targets(self, target: cst.CSTNode) -> None:
        self._untouched.add(target)
        for element in getattr(target, "elements", ()):
            self._targets(element.value)

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        result = super().on_leave(original_node, updated_node)
        if isinstance(original_node, cst.FunctionDef | cst.ClassDef | cst.Lambda):
            self._running -= self.scope.is_function
            self.scope = self.scope.parent or self.scope
        self._literal -= isinstance(original_node, cst.FormattedString | cst.MatchValue)
        self._deferred -= isinstance(original_node, cst.Annotation)
        return result

    # Names

    def _lookup(self, name: str) -> Rule | None:
        """``torch.Tensor.float`` is the method as a function, with its receiver first."""
        owner, _, last = name.rpartition(".")
        rule = self.rules.members.get(last) if owner == "torch.Tensor" else None
        if rule and rule.paddle == "same":
            return replace(rule, paddle=f"paddle.Tensor.{last}")
        public = _DEFINING_MODULE.sub(".", name)
        return rule or self.rules.names.get(name) or self.rules.names.get(public)

    def _rule(self, node: cst.CSTNode, name: str = "") -> Rule | None:
        name = name or self.scope.qualified(node)
        rule = self._lookup(name)
        if rule and rule.ignored:
            self.report("P505", node, name=name, effect=rule.ignored)
        if rule and rule.differs:
            self.report("P513", node, name=name, difference=rule.differs)
        return rule

    def _unsupported(self, name: str) -> cst.Call:
        return call("_compat.unsupported", cst.SimpleString(f'"{name}"'))

    def _name(self, node: cst.BaseExpression) -> cst.BaseExpression | None:
        """The replacement for an imported name that is used as a value."""
        name = self.scope.qualified(node)
        if node in self._callees or not (is_torch(name) or name in self.rules.names):
            return None
        if node in self._untouched:
            if not isinstance(node, cst.Attribute):
                return None
            self.report("P505", node, name=name, effect="torch's settings do not affect Paddle")
            return cst.Name("_")
        if self._deferred and re.fullmatch(r"torch\.(cuda\.)?\w*Tensor|.*\.Parameter", name):
            return cst.parse_expression("paddle.Tensor")
        return self._value(name, node)

    def _value(self, name: str, place: cst.CSTNode) -> cst.BaseExpression:
        if (rule := self._rule(place, name)) and "{" not in rule.paddle:
            return cst.parse_expression(rule.paddle)
        if self._deferred:
            return cst.Name("object")
        if name in self.rules.modules:
            self.report("P512", place, name=name)
            return call("_compat.Namespace", cst.SimpleString(f'"{name}"'))
        prefix, _, last = name.rpartition(".")
        owner = self.rules.names.get(prefix)
        if owner and (owner.attribute or has_attribute(owner.paddle, last)):
            return cst.parse_expression(f"{owner.paddle}.{last}")
        self.report("P502", place, name=name)
        return self._unsupported(name)

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        return self._name(original_node) or updated_node

    def _member(self, node: cst.Attribute) -> Rule | None:
        """The rule for ``x.name``, unless ``x`` is known to be no tensor."""
        if self.scope.kind(node.value) in ("sizes", "plain", "foreign") or node in self._untouched:
            return None
        if dotted(node.value) == "_ops":  # an operator may be named like a method
            return None
        name = node.attr.value
        rule = self.rules.members.get(name)
        foreign = self.scope.origin(node.value) or name in self.defined
        used = node in self._callees or name.startswith("is_")
        if rule is None and name in self.rules.torch_only and used and not foreign:
            certain = self.scope.kind(node.value) == "tensor"
            self.report("P502" if certain else "P506", node, name=f"Tensor.{name}")
            return Rule((name,), f'_compat.unported({{0}}, "{name}")', attribute=True)
        if rule and rule.differs and used and not foreign:
            self.report("P513", node, name=f"Tensor.{name}", difference=rule.differs)
        return rule if rule and rule.paddle != "same" else None

    def leave_Attribute(
        self, original_node: cst.Attribute, updated_node: cst.Attribute
    ) -> cst.BaseExpression:
        if is_torch(self.scope.qualified(original_node)):
            return self._name(original_node) or updated_node
        if replacement := self._name(original_node):
            return replacement
        rule = self._member(original_node)
        if rule is None:
            return self._type_attribute(original_node, updated_node)
        if not rule.attribute:
            return self._method_value(rule, original_node, updated_node)
        if original_node.attr.value == "shape" and original_node in self._plain_shapes:
            return updated_node
        value = cst.Call(cst.Name("f"), [cst.Arg(bare(updated_node.value))])
        return in_place_of(updated_node, self._apply(rule, original_node, value))

    def _type_attribute(self, old: cst.Attribute, new: cst.Attribute) -> cst.BaseExpression:
        """``x.dtype.is_floating_point``, which Paddle's types lack."""
        is_read = old not in self._untouched and old not in self._callees
        if is_read and old.attr.value in _TYPE_TESTS:
            return call(_TYPE_TESTS[old.attr.value], new.value)
        if is_read and old.attr.value == "itemsize" and self.scope.kind(old.value) != "foreign":
            return call("_compat.itemsize", new.value)
        return new

    def _method_value(
        self, rule: Rule, old: cst.Attribute, new: cst.Attribute
    ) -> cst.BaseExpression:
        """``x.max`` where it is not called at once."""
        name = old.attr.value
        if old in self._callees or self._literal or self.scope.kind(old.value) == "number":
            return new
        if self.scope.origin(old.value) and self.scope.kind(old.value) != "unknown":
            return new
        text = cst.SimpleString(f'"{name}"')
        if name in _TYPE_TESTS and self.scope.kind(old.value) != "tensor":
            return self._type_attribute(old, new)
        if "{" in rule.paddle:  # a pattern needs the arguments
            self.report("P506", old, name=f"Tensor.{name}")
            return call("_compat.unported", new.value, text)
        return call("_compat.bound", new.value, text, cst.parse_expression(rule.paddle))

    # Calls

    def leave_Call(self, original_node: cst.Call, updated_node: cst.Call) -> cst.BaseExpression:
        callee = original_node.func
        name = self.scope.qualified(callee)
        if dotted(callee) == "isinstance" and len(updated_node.args) == 2:
            subject, kinds = updated_node.args
            if code(kinds.value) == "paddle.Tensor":  # which a static graph's values are not
                return call("_compat.is_tensor", subject.value)
            text = re.sub(r"\bpaddle\.Tensor\b", "_compat.TENSOR_TYPES", code(kinds.value))
            text = re.sub(r"\b_compat\.Parameter\b", "_compat.PARAMETER_TYPE", text)
            return updated_node.with_deep_changes(kinds, value=cst.parse_expression(text))
        if name == "torch.Tensor":
            return updated_node.with_changes(func=cst.parse_expression("_compat.FloatTensor"))
        if rule := self._rule(callee):
            return in_place_of(updated_node, self._apply(rule, callee, updated_node))
        if is_torch(name):
            self._callees.discard(callee)
            function = self._name(callee) or callee
            if not self._running and code(function).startswith("_compat.unsupported"):
                return function  # the import must succeed; using the result raises
            return updated_node.with_changes(func=function)
        if isinstance(callee, cst.Attribute) and isinstance(updated_node.func, cst.Attribute):
            rule = self._member(callee)
            if rule and not rule.attribute and self._may_be_own(callee, rule):
                word = cst.SimpleString(f'"{callee.attr.value}"')
                helper = cst.parse_expression(rule.paddle)
                bound = call("_compat.bound", updated_node.func.value, word, helper)
                return updated_node.with_changes(func=bound)
            if rule and not rule.attribute:
                receiver = cst.Arg(bare(updated_node.func.value))
                opening = updated_node.whitespace_before_args
                if updated_node.args and "\n" in code(opening) and "#" not in code(opening):
                    receiver = receiver.with_changes(comma=cst.Comma(whitespace_after=opening))
                spread = [  # a lone generator borrows the call's parentheses
                    a.with_changes(value=bare(a.value)) if not a.value.lpar else a
                    for a in updated_node.args
                ]
                method = updated_node.with_changes(args=[receiver, *spread])
                return in_place_of(updated_node, self._apply(rule, callee, method))
        return updated_node

    def _may_be_own(self, callee: cst.Attribute, rule: Rule) -> bool:
        """Whether it may be a method of the package's own, which the helper would not call."""
        name = callee.attr.value
        if name not in self.defined or self.scope.kind(callee.value) == "tensor":
            return False
        return "{" not in rule.paddle and not defers(rule.paddle, name)

    def _apply(self, rule: Rule, place: cst.CSTNode, node: cst.Call) -> cst.BaseExpression:
        node = node.with_changes(lpar=(), rpar=())
        name = rule.torch[0]
        if not re.search(r"\{(\d+|args)\}", rule.paddle):
            # Another object's method of the same name may well take other arguments.
            receiver = place.value if isinstance(place, cst.Attribute) else None
            certain = (
                self.scope.qualified(place) or receiver and self.scope.kind(receiver) == "tensor"
            )
            if certain and (problem := _mismatch(rule.paddle, node.args)):
                self.report("P504", place, name=name, problem=problem)
                return node.with_changes(func=self._unsupported(f"{name} with {problem}"))
            function = rule.paddle
            if re.match(r"_compat\.[a-z]", function) and any(map(_may_be_out, node.args)):
                function = f"_compat.with_out({function})"
            return node.with_changes(func=cst.parse_expression(function))
        count = max((int(index) + 1 for index in re.findall(r"\{(\d+)\}", rule.paddle)), default=0)
        first, rest = node.args[:count], node.args[count:]
        loose = len(first) < count or any(a.keyword or a.star for a in first)
        if loose or (rest and "{args}" not in rule.paddle):
            self.report("P504", place, name=name, problem="these arguments")
            return node.with_changes(func=self._unsupported(name))
        others = ", ".join(code(a.with_changes(comma=cst.MaybeSentinel.DEFAULT)) for a in rest)

        def fill(match: re.Match[str]) -> str:
            if match[1] == "args":
                return others
            value = first[int(match[1])].value
            atom = isinstance(value, cst.Name | cst.Attribute | cst.Call | cst.Subscript)
            around = rule.paddle[match.start() - 1 : match.end() + 1]
            argument = around[:1] in "( " and around[-1:] in ",)" and match.start() > 0
            simple = argument or (atom and "\n" not in code(value)) or value.lpar
            return code(value if simple else _wrapped(value))

        result = cst.parse_expression("(" + re.sub(r"\{(\d+|args)\}", fill, rule.paddle) + ")")
        atomic = isinstance(result, cst.Name | cst.Attribute | cst.Call)
        return bare(result) if atomic else result

    def leave_Decorator(
        self, original_node: cst.Decorator, updated_node: cst.Decorator
    ) -> cst.Decorator | cst.RemovalSentinel:
        removable = code(updated_node.decorator) in ("_compat.unchanged", "_compat.unchanged()")
        return cst.RemoveFromParent() if removable else updated_node


def _may_be_out(argument: cst.Arg) -> bool:
    return argument.star == "**" or dotted(argument.keyword) == "out"


def _mismatch(replacement: str, arguments: Sequence[cst.Arg]) -> str:
    """What a helper would reject among these arguments; empty if nothing."""
    accepted = keywords(replacement.removeprefix("_compat."))
    given = [argument.keyword.value for argument in arguments if argument.keyword]
    unknown = [name for name in given if accepted is not None and name not in accepted]
    return f"the argument {unknown[0]}" if unknown else ""
