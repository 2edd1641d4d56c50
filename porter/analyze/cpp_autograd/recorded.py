"""Whether torch's autograd may link a function's result, or what it writes, to its arguments.

The order of statements is ignored, so loops, lists and views need no care: a tensor counts as
linked if any statement puts a linked tensor into it, or into one that shares its memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from porter.analyze.calls import CallGraph
from porter.analyze.cpp_autograd.terms import members
from porter.analyze.library import Library
from porter.model import ir
from porter.model.dtype import is_whole
from porter.model.op import Op

_OVERWRITES = ("zero_", "fill_", "copy_", "index_put_", "operator=", "resize_", "resize_as_")


@dataclass
class Links:
    """Of one function, by the positions of its parameters."""

    result: set[int] = field(default_factory=set)  # those that get a gradient from the result
    members: dict[int, set[int]] = field(default_factory=dict)  # from each part of the result
    shared: set[int] = field(default_factory=set)  # those that the result may be a view of
    stored: dict[int, set[int]] = field(default_factory=dict)  # what is written into each


def _operands_of(node: ir.Node) -> list[ir.Expression]:
    """A call's receiver and arguments, or an operator's operands."""
    if isinstance(node, ir.Call):
        return [node.receiver, *node.arguments] if node.receiver else list(node.arguments)
    return [part for part in ir.parts(node) if isinstance(part, ir.Expression)]


def row_of(node: ir.Node, library: Library) -> Op | None:
    if isinstance(node, ir.Call):
        return library.rule(node)
    if not isinstance(node, ir.Operation) or not node.overloaded:
        return None
    return None if node.operator == "=" and _is_variable(node) else library.operator(node)


def _is_variable(assignment: ir.Operation) -> bool:
    """Assigning to a tensor that is a temporary copies elements; to any other, the handle."""
    match assignment.operands[0]:
        case ir.Operation(operator="[]", operands=(base, _)):
            return base.type.category != "tensor"
        case ir.Call(type=type_):
            return type_.reference or type_.category != "tensor"
    return True


def _holds_tensor(type_: ir.Type) -> bool:
    if type_.category == "tensor" or (type_.fields and type_.handle):
        return True
    return any(map(_holds_tensor, type_.arguments))


class Recorded:
    def __init__(self, graph: CallGraph, library: Library) -> None:
        self.graph = graph
        self.library = library
        self._links: dict[str, Links] = {}

    def links(self, function: ir.Function) -> Links:
        if function.key not in self._links:
            self._links[function.key] = Links()  # for recursion
            if not function.kernel and not _turns_autograd_off(function):
                self._links[function.key] = _Function(self, function).solve()
        return self._links[function.key]


def _turns_autograd_off(function: ir.Function) -> bool:
    for node in function.body:
        if isinstance(node, ir.Declare) and node.variable.type.base_name == "NoGradGuard":
            return True
        if not isinstance(node, ir.If):  # such as a check
            break
    return False


class _Function:
    def __init__(self, recorded: Recorded, function: ir.Function) -> None:
        self._recorded = recorded
        self._function = function
        self._sources: dict[str, set[int]] = defaultdict(set)  # of each variable's gradient
        self._views: dict[str, set[str]] = defaultdict(set)  # the variables that each may show
        self._positions = {each.name: i for i, each in enumerate(function.parameters)}
        self._links = Links()
        for name, position in self._positions.items():
            self._sources[name].add(position)

    def solve(self) -> Links:
        nodes, size = list(self._function.nodes), -1
        while size != (size := self._size()):
            for node in nodes:
                self._visit(node)
        return self._links

    def _size(self) -> int:
        return sum(map(len, self._sources.values())) + sum(map(len, self._views.values()))

    def _visit(self, node: ir.Node) -> None:
        match node:
            case ir.Declare(variable, value) if value:
                self._assign([variable], value)
            case ir.Unpack(variables, value) | ir.ForEach(variables, value):
                self._assign(variables, value)
            case ir.Return(value) if value:
                self._links.result |= self._linked(value)
                for position, sources in self._parts(value):
                    self._links.members.setdefault(position, set()).update(sources)
                self._links.shared |= self._parameters(self._shown(value))
            case ir.Call() | ir.Operation() if row := row_of(node, self._recorded.library):
                given = dict(zip((x.name for x in row.operands), _operands_of(node), strict=False))
                for target in filter(None, map(given.get, row.writes)):
                    replaced = row.name in _OVERWRITES or row.name.endswith("_out")
                    self._write(target, self._through(row, node, skipped=int(replaced)))
            case ir.Operation(operator="=", operands=(target, value)):
                self._assign([target], value)
            case ir.Call(receiver=target, keys=()) if target and not node.const:
                for argument in node.arguments:  # push_back and the like
                    self._assign([target], argument)
            case ir.Call():
                for links in self._callees(node):
                    for position, sources in links.stored.items():
                        for argument in node.arguments[position : position + 1]:
                            self._write(argument, self._passed(node, sources))

    def _parts(self, result: ir.Expression) -> list[tuple[int, set[int]]]:
        if isinstance(result, ir.Call) and (callees := self._callees(result)):
            parts = (part for links in callees for part in links.members.items())
            return [(position, self._passed(result, sources)) for position, sources in parts]
        return list(enumerate(map(self._linked, members(result) or [result])))

    def _assign(self, targets: Sequence[ir.Expression], value: ir.Expression) -> None:
        if not _holds_tensor(value.type):
            return
        sources, shown = self._linked(value), self._shown(value)
        for variable in ir.walk(targets):
            if isinstance(variable, ir.Variable) and _holds_tensor(variable.type):
                self._sources[variable.name] |= sources
                self._views[variable.name] |= shown
                if variable.type.reference and sources:  # the caller's variable is assigned
                    self._store({variable.name}, sources - self._parameters({variable.name}))

    def _write(self, target: ir.Expression, sources: set[int]) -> None:
        shown = self._shown(target)
        self._store(shown, sources)
        for name in shown | {name for name, bases in self._views.items() if bases & shown}:
            self._sources[name] |= sources

    def _store(self, names: set[str], sources: set[int]) -> None:
        for position in self._parameters(names) if sources else ():
            self._links.stored.setdefault(position, set()).update(sources)

    def _parameters(self, names: Iterable[str]) -> set[int]:
        return {self._positions[name] for name in names if name in self._positions}

    def _callees(self, call: ir.Call) -> list[Links]:
        graph = self._recorded.graph
        found = map(graph.program.find, graph.targets(self._function, call))
        return [self._recorded.links(callee) for callee in found if callee]

    def _passed(self, call: ir.Call, positions: set[int]) -> set[int]:
        given = [x for i, x in enumerate(call.arguments) if i in positions]
        return set().union(*map(self._linked, given))

    def _linked(self, value: ir.Expression) -> set[int]:
        if not _holds_tensor(value.type):
            return set()
        if isinstance(value, ir.Variable):
            return set(self._sources[value.name])
        if row := row_of(value, self._recorded.library):
            return self._through(row, value)
        if isinstance(value, ir.Call) and (callees := self._callees(value)):
            return self._passed(value, {i for links in callees for i in links.result})
        if isinstance(value, ir.Call) and value.index is not None:  # std::get
            row = row_of(value.arguments[0], self._recorded.library)
            if row and any(map(is_whole, row.dtype[value.index :][:1])):
                return set()
        return set().union(*map(self._linked, _operands_of(value)))

    def _through(self, row: Op, call: ir.Expression, skipped: int = 0) -> set[int]:
        given = list(zip(row.operands, _operands_of(call), strict=False))[skipped:]
        dtypes = [self._recorded.library.constant(x.name) for _, x in given if type(x) is ir.Global]
        if (row.dtype and all(map(is_whole, row.dtype))) or any(map(is_whole, dtypes)):
            return set()
        wanted = [x for p, x in given if row.gradient is None or p.name in row.gradient]
        return set().union(*map(self._linked, wanted))

    def _shown(self, value: ir.Expression) -> set[str]:
        """The variables whose memory, and place in the graph, the value may share."""
        if not _holds_tensor(value.type):
            return set()
        if isinstance(value, ir.Variable):
            return {value.name, *self._views[value.name]}
        operands = _operands_of(value)
        if row := row_of(value, self._recorded.library):
            is_copy = row.name == "index" and any(
                isinstance(node, ir.Variable) and node.type.category == "tensor"
                for node in ir.walk(operands[1:])
            )
            operands = operands[: int(row.view is not False and row.gradient != () and not is_copy)]
        elif isinstance(value, ir.Call) and (callees := self._callees(value)):
            shared = {i for links in callees for i in links.shared}
            operands = [x for i, x in enumerate(value.arguments) if i in shared]
        return set().union(*map(self._shown, operands))
