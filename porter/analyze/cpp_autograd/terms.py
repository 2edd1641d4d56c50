"""What the writers of Python share: their scope, and the forms of C++ that they look for."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from porter.analyze.library import Library
from porter.diagnostics import Location
from porter.model import ir
from porter.model.op import Op

ANY_LENGTH = -1  # of the list that a forward returns
_LISTS = frozenset({"vector", "ArrayRef", "initializer_list", "array"})
_USED_NAMES = frozenset({
    "torch", "abs", "any", "len", "list", "math", "max", "min", "range", "slice", "str", "tuple",
    *keyword.kwlist,
})  # fmt: skip


class Untranslatable(Exception):
    def __init__(self, reason: str, location: Location | None = None) -> None:
        super().__init__(reason)
        self.location = location


class Scope(Protocol):
    """The module that the text goes into."""

    library: Library
    makes_undefined: bool  # the binding's code has a tensor that it leaves undefined

    def autograd_class(self, name: str) -> tuple[str, int | None, ir.Function]: ...

    def function(self, call: ir.Call, recorded: bool) -> str: ...

    def operator(self, name: str, recorded: bool) -> str:
        """What Python calls for ``namespace::name``, which C++ asks torch's dispatcher for."""

    def helper(self, name: str) -> str:
        """Defines one of the functions of ``templates/parse/derived.py``, or imports ``math``."""

    def has_helper(self, name: str) -> bool: ...

    def has_python_rule(self, rule: Op, name: str) -> bool:
        """Whether a port can call the method or function that Python knows by this name."""


def identifier(name: str) -> str:
    name = re.sub(r"\W", "_", name)
    return name + "_" if name in _USED_NAMES else name


def is_apply(call: ir.Call) -> bool:
    return call.name.endswith("autograd::Function::apply")


def is_dispatch(call: ir.Call) -> bool:
    return call.name.endswith("TypedOperatorHandle::call")


def is_list(type_: ir.Type) -> bool:
    return type_.base_name in _LISTS


def has_undefined(block: Iterable[ir.Node | None]) -> bool:
    calls = (node for node in ir.walk(block) if isinstance(node, ir.Call) and node.constructs)
    return any(call.type.category == "tensor" and not call.arguments for call in calls)


def listed(expression: ir.Expression) -> Sequence[ir.Expression] | None:
    """The items of a list that is written out."""
    if isinstance(expression, ir.Braces):
        return expression.items
    if isinstance(expression, ir.Operation) and expression.operator == "cast":
        return listed(expression.operands[0])
    if isinstance(expression, ir.Call) and expression.constructs and is_list(expression.type):
        return listed(expression.arguments[0]) if expression.arguments else ()
    return None


def members(expression: ir.Expression) -> Sequence[ir.Expression] | None:
    """The items of a list or a tuple that is written out."""
    if isinstance(expression, ir.Call) and not expression.keys:
        is_tuple = expression.constructs and expression.type.base_name in ("tuple", "pair")
        if is_tuple and len(expression.arguments) == 1:
            return members(expression.arguments[0])
        if is_tuple or expression.base_name in ("make_tuple", "make_pair"):
            return expression.arguments
    return listed(expression)
