"""What calls of torch and of the standard library do to their operands."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from porter.model import ir
from porter.model.formula import Formula
from porter.model.op import Op
from porter.rules.cpp.table import CppRules

Use = Literal[
    "written", "resized", "kept", "returned", "launched", "moved",
    "pointed", "copied", "checked", "measured",
]  # fmt: skip
"""What a function does with a tensor. The last four depend on its layout."""

_LAYOUT_USES: dict[str, Use] = {
    **dict.fromkeys(("data", "data_ptr", "const_data_ptr", "mutable_data_ptr"), "pointed"),
    **dict.fromkeys(
        ("stride", "strides", "storage_offset", "as_strided", "is_contiguous"), "measured"
    ),
    "contiguous": "copied",
}
_TORCH = ("at::", "c10::", "torch::")
# Functions that take pointers, iterators or references to mutable data, and only read it.
_READERS = frozenset({
    "accumulate", "addressof", "all_of", "any_of", "begin", "binary_search", "cbegin", "cend",
    "count", "count_if", "device_pointer_cast", "distance", "end", "equal", "find", "find_if",
    "forward", "forward_as_tuple", "fprintf", "get", "inner_product", "is_sorted", "lower_bound",
    "make_optional", "make_pair", "make_tuple", "max", "max_element", "min", "min_element",
    "minmax_element", "move", "next", "none_of", "prev", "printf", "raw_pointer_cast", "reduce",
    "ref", "tie", "upper_bound",
})  # fmt: skip
# Those that write through one operand only, by its position.
_WRITERS = {
    **dict.fromkeys(("memcpy", "memmove", "cudaMemcpy", "cudaMemcpyAsync"), 0),
    **dict.fromkeys(("copy", "copy_n", "copy_backward", "reverse_copy"), -1),
}
_INSERTS = frozenset({
    "assign", "emplace", "emplace_back", "emplace_front", "insert", "push", "push_back",
    "push_front", "reset", "swap",
})  # fmt: skip
_NEVER_RETURN = frozenset({"fail", "exit", "_Exit", "abort", "terminate", "__assert_fail"})


@dataclass(frozen=True)
class Effect:
    """Positions count the receiver, if there is one, as 0."""

    writes: tuple[int, ...] | None = ()  # None: every argument that is not const
    shares: tuple[int, ...] | None = None  # what the result may alias; None: every operand
    resizes: bool = False
    keeper: int | None = None  # the operand that stores the others, or copies from them


class Library:
    def __init__(self, rules: CppRules) -> None:
        self._rules = rules
        self._rows = rules.declarations().rows

    def rule(self, call: ir.Call) -> Op | None:
        if call.keys or call.target or call.constructs:
            return None
        if call.declared_at:
            row = self._rows.get(call.declared_at) if call.name.startswith(_TORCH) else None
            return row if row and row.name.rpartition("::")[2] == call.base_name else None
        # In a template that nothing instantiates, only the name is known.
        if call.receiver is None:
            found = self._rules.find(call.name, "function", arity=len(call.arguments))
        elif call.receiver.type.category == "tensor":
            found = self._rules.find(call.name, "method", "Tensor", len(call.arguments))
        else:
            found = []
        return found[0] if found else None

    def operator(self, operation: ir.Operation) -> Op | None:
        """The row for an operator on tensors."""
        tensors = [operand.type.category == "tensor" for operand in operation.operands]
        for rule in self._rules.find("operator" + operation.operator, arity=len(tensors)):
            if tensors == [parameter.type.startswith("Tensor") for parameter in rule.parameters]:
                return rule
        return None

    def constant(self, name: str) -> Formula:
        return next((rule.value for rule in self._rules.find(name, "constant")), None)

    def effect(self, call: ir.Call) -> Effect:
        name, count = call.base_name, len(call.arguments) + bool(call.receiver)
        if rule := self.rule(call):
            writes = tuple(i for i, each in enumerate(rule.operands) if each.name in rule.writes)
            types = [operand.type for operand in (call.receiver, *call.arguments) if operand]
            pointers = tuple(i for i, type_ in enumerate(types) if type_.category == "pointer")
            functors = tuple(i for i, type_ in enumerate(types) if type_.fields)
            shares = None if rule.view is None else (0,) * rule.view + writes + pointers
            return Effect(writes + functors, shares, rule.resizes)
        if call.receiver is not None:
            if call.receiver.type.category in ("tensor", "unknown") and name.endswith("_"):
                return Effect((0,), resizes=name.startswith("resize"))
            is_container = call.receiver.type.name.startswith(("std::", *_TORCH))
            return Effect(() if is_container else None, keeper=0 if name in _INSERTS else None)
        if call.constructs or name in _READERS or call.name.startswith("at::detail::"):
            return Effect()
        if name in _WRITERS and count:
            return Effect((_WRITERS[name] % count,), keeper=_WRITERS[name] % count)
        return Effect(None)


def may_move(call: ir.Call) -> bool:
    """Whether its result may be a copy of its tensor on another device."""
    only_casts = [each.type.base_name for each in call.arguments] == ["ScalarType"]
    return call.receiver is not None and call.base_name in ("to", "cuda") and not only_casts


def never_returns(call: ir.Call) -> bool:
    return not call.keys and call.receiver is None and call.base_name in _NEVER_RETURN


def layout_uses(body: ir.Block) -> Iterator[tuple[int, Use]]:
    """The calls that depend on their tensor's layout, by identity. Some only insist on one."""
    checks = [node for node in ir.walk(body) if _is_check(node)]
    tested = set(map(id, ir.walk(next(filter(None, ir.parts(each)), None) for each in checks)))
    for node in ir.walk(body):
        if isinstance(node, ir.Call) and node.receiver and node.base_name in _LAYOUT_USES:
            use = _LAYOUT_USES[node.base_name]
            yield id(node), "checked" if use == "measured" and id(node) in tested else use


def _is_check(node: ir.Node) -> bool:
    def fails(part: ir.Node | None) -> bool:
        return part == ir.Jump("throw") or (isinstance(part, ir.Call) and never_returns(part))

    return isinstance(node, ir.If | ir.Operation) and any(map(fails, ir.parts(node)))


def only_reads(call: ir.Call) -> bool:
    return not call.keys and call.receiver is None and call.base_name in _READERS
