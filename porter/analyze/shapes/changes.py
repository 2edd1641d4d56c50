"""Which variables a block may assign, so that the shape analysis can step over the rest."""

from __future__ import annotations

from collections.abc import Iterator

from porter.analyze.calls import CallGraph
from porter.analyze.library import Library, only_reads
from porter.model import ir

_OBSERVERS = frozenset({
    "at", "back", "empty", "first", "front", "has_value", "size", "value", "value_or",
})  # fmt: skip


class Changes:
    def __init__(self, graph: CallGraph, library: Library) -> None:
        self._graph = graph
        self._library = library
        self._assigned: dict[str, frozenset[str] | None] = {}
        self._resizes: dict[str, bool] = {}

    def variables(self, function: ir.Function, block: ir.Block) -> set[str]:
        """The names of those assigned, directly or through a reference or a pointer."""
        targets = (target for node in ir.walk(block) for target in self._targets(function, node))
        return set().union(*map(holders, targets))

    def assigns(self, function: ir.Function, variable: ir.Variable) -> bool:
        """Whether the function may assign to a variable of its caller's through a parameter."""
        if not is_mutable(variable.type):
            return False
        if function.key not in self._assigned:
            self._assigned[function.key] = None  # recursion assumes the worst
            self._assigned[function.key] = frozenset(self.variables(function, function.body))
        names = self._assigned[function.key]
        return names is None or variable.name in names

    def resizes(self, function: ir.Function, block: ir.Block) -> bool:
        """Whether the block may change the shape of a tensor in place."""
        for call in ir.walk(block):
            if isinstance(call, ir.Call):
                keys = self._graph.targets(function, call)
                callees = filter(None, map(self._graph.program.find, keys))
                if any(map(self.function_resizes, callees)) or (
                    not keys and self._library.effect(call).resizes
                ):
                    return True
        return False

    def function_resizes(self, function: ir.Function) -> bool:
        if function.key not in self._resizes:
            self._resizes[function.key] = False
            if not function.kernel:
                self._resizes[function.key] = self.resizes(function, function.body)
        return self._resizes[function.key]

    def _targets(self, function: ir.Function, node: ir.Node) -> Iterator[ir.Expression]:
        match node:
            case ir.Operation(operator=symbol, operands=(target, *rest)):
                in_place = target.type.category == "tensor" and symbol != "="
                assigns = symbol in ir.ASSIGNMENTS | ir.INCREMENTS and not in_place
                if assigns or (symbol == "&" and not rest):
                    yield target
            case ir.Declare(variable, value) if value and is_mutable(variable.type):
                yield value
            case ir.ForEach(variables, value) | ir.Unpack(variables, value):
                if any(is_mutable(variable.type) for variable in variables):
                    yield value
            case ir.Call():
                yield from self._call_targets(function, node)

    def _call_targets(self, function: ir.Function, call: ir.Call) -> Iterator[ir.Expression]:
        if call.receiver and not call.const and (call.keys or call.base_name not in _OBSERVERS):
            yield call.receiver
        callees = [self._graph.program.find(key) for key in self._graph.targets(function, call)]
        for index, argument in enumerate(call.arguments):
            if callees and all(callees):
                changed = any(
                    self.assigns(callee, parameter)
                    for callee in filter(None, callees)
                    for parameter in callee.parameters[index : index + 1]
                )
            elif only_reads(call) or self._library.rule(call):
                changed = call.base_name in ("tie", "ref")
            else:
                changed = index >= len(call.parameters) or is_mutable(call.parameters[index])
            if changed:
                yield argument


def is_mutable(type_: ir.Type) -> bool:
    """Whether it is a reference or a pointer through which a variable can be assigned."""
    if type_.category in ("pointer", "array") and not type_.arguments[0].const:
        return True
    return type_.reference and not type_.const


def holders(target: ir.Expression) -> set[str]:
    """The variables that an assignment to the target changes. Elements of tensors are in none."""
    match target:
        case ir.Variable(name=name):
            return {name}
        case ir.Member(base=base):
            return holders(base)
        case ir.Operation(operator="?:", operands=(_, first, second)):
            return holders(first) | holders(second)
        case ir.Operation(operator="[]" | "*" | "&" | "+" | "-" | "cast", operands=(inner, *_)):
            return set() if _is_memory(inner.type) else holders(inner)
        case ir.Call(receiver=receiver) if receiver:
            return set() if _is_memory(receiver.type) else holders(receiver)
        case ir.Call(arguments=arguments) if target.type.reference:
            return set().union(*map(holders, arguments))
    return set()


def _is_memory(type_: ir.Type) -> bool:
    return type_.category == "tensor" or "Accessor" in type_.name
