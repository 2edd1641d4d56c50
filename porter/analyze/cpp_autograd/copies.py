"""Results that are an argument, or its copy, which only raw memory accesses then change.

torch does not see those, so it hands such a result's gradient straight to the argument.
"""

from __future__ import annotations

from porter.analyze.cpp_autograd.recorded import Recorded, row_of
from porter.analyze.cpp_autograd.terms import members
from porter.model import ir

_COPYING = ("clone", "contiguous")


def copied_arguments(function: ir.Function, recorded: Recorded) -> dict[int, int] | None:
    """The argument's position for each such result; None if torch records anything else."""
    reached = recorded.graph.reach([function.key])
    nodes = ir.walk(node for each in reached if not each.kernel for node in each.body)
    if any(row.writes for node in nodes if (row := row_of(node, recorded.library))):
        return None
    links, found = recorded.links(function), _Origins(recorded.graph.program).of(function)
    linked = {position: sources for position, sources in links.members.items() if sources}
    is_all = linked == {position: {source} for position, source in found.items()}
    return found if found and is_all and not links.stored else None


def returned_argument(function: ir.Function, program: ir.Program) -> int | None:
    """The position of the argument that is itself the result, whichever way the call goes."""
    is_tensor = function.result.category == "tensor"
    return _Origins(program, copying=()).of(function).get(0) if is_tensor else None


class _Origins:
    def __init__(self, program: ir.Program, copying: tuple[str, ...] = _COPYING) -> None:
        self._program = program
        self._copying = copying
        self._known: dict[str, dict[int, int]] = {}

    def of(self, function: ir.Function) -> dict[int, int]:
        if function.key not in self._known:
            self._known[function.key] = {}  # for recursion
            lambdas = (node for node in function.nodes if isinstance(node, ir.Lambda))
            inner = set(map(id, ir.walk(lambdas)))
            nodes = (node for node in function.nodes if id(node) not in inner)
            values = [node.value for node in nodes if isinstance(node, ir.Return) and node.value]
            first, *others = [self._results(function, value) for value in values] or [{}]
            self._known[function.key] = first if all(each == first for each in others) else {}
        return self._known[function.key]

    def _results(self, function: ir.Function, value: ir.Expression) -> dict[int, int]:
        given = dict(enumerate(members(value) or [value]))
        if isinstance(value, ir.Call) and len(value.keys) == 1 and not value.constructs:
            callee = self._program.find(value.keys[0])
            passed = self.of(callee).items() if callee and not value.virtual else ()
            given = {i: value.arguments[j] for i, j in passed if j < len(value.arguments)}
        sources = {position: self._source(function, each) for position, each in given.items()}
        return {position: source for position, source in sources.items() if source is not None}

    def _source(self, function: ir.Function, value: ir.Expression) -> int | None:
        if value.type.category != "tensor":
            return None
        if isinstance(value, ir.Call) and value.keys:
            return self._results(function, value).get(0) if len(value.keys) == 1 else None
        if isinstance(value, ir.Call) and value.receiver and value.base_name in self._copying:
            return self._source(function, value.receiver)
        if not isinstance(value, ir.Variable) or _may_be_assigned(function, value):
            return None
        names = [parameter.name for parameter in function.parameters]
        if value.name in names:
            return names.index(value.name)
        declared = (node for node in function.nodes if isinstance(node, ir.Declare))
        first = next((n.value for n in declared if n.variable.name == value.name), None)
        return self._source(function, first) if first else None


def _may_be_assigned(function: ir.Function, variable: ir.Variable) -> bool:
    def is_it(node: ir.Node | None) -> bool:
        return isinstance(node, ir.Variable) and node.name == variable.name

    for node in function.nodes:
        if isinstance(node, ir.Operation) and node.operator == "=" and is_it(node.operands[0]):
            return True
        is_binder = isinstance(node, ir.Call) and node.base_name in ("tie", "swap")
        if is_binder and any(map(is_it, ir.parts(node))):
            return True
    return False
