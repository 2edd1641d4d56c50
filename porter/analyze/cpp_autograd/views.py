"""Restates writes through views so that their gradients survive.

torch's autograd sees a write to a view as a write to the whole tensor, and the reverse. Paddle's
does not. So where a tensor is written, each view of it becomes the whole tensor and the places of
the view's elements in it, and is read or updated through those.
"""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from porter.analyze.cpp_autograd.expressions import ExpressionWriter, Scope, is_list, listed
from porter.analyze.cpp_autograd.recorded import holds_tensor, operands_of, row_of
from porter.model import ir

_SAME_OR_COPY = frozenset({"to", "toType", "type_as", "cpu", "cuda"})
_VIEW_IF_DENSE = frozenset({"reshape", "reshape_as", "flatten", "contiguous"})
_TURNS = frozenset({"t", "transpose", "permute", "expand", "expand_as", "broadcast_to"})
_ALONG = frozenset({"select", "narrow"})
_METHODS = {
    "+=": "add_", "-=": "sub_", "*=": "mul_", "/=": "div_", "&=": "bitwise_and_",
    "|=": "bitwise_or_", "^=": "bitwise_xor_",
}  # fmt: skip


class _Is(enum.IntEnum):
    """What a value is to the variable that it is reached from."""

    WHOLE = 0  # the same object, or no relation
    DENSE = 1  # a view whose elements follow each other
    STRIDED = 2
    TURNED = 3  # a view that reshaping copies
    UNKNOWN = 4  # perhaps a view


class ViewWriter(ExpressionWriter):
    def __init__(
        self, function: ir.Function, scope: Scope, recorded: bool, runs_as_python: bool
    ) -> None:
        super().__init__(function, scope, recorded, runs_as_python)
        self._kinds: dict[str, _Is] = defaultdict(lambda: _Is.WHOLE)
        self._groups: dict[str, set[str]] = {}  # the variables that may share memory with each
        self._written: set[str] = set()
        if runs_as_python:
            self._find_views()

    def _find_views(self) -> None:
        nodes = list(ir.walk(self.function.body))
        definitions = [pair for node in nodes for pair in _definitions(node)]
        for variable, value, is_plain in definitions * 2:  # again, for a loop's next round
            kind, root = self._relation(value)
            if root is None or root.name == variable.name:
                continue
            group = self._groups.get(variable.name, {variable.name})
            group = group | self._groups.get(root.name, {root.name})
            self._groups |= dict.fromkeys(group, group)
            if kind and (not is_plain or variable in self.function.parameters):
                kind = _Is.UNKNOWN
            self._kinds[variable.name] = max(self._kinds[variable.name], kind)
        for target in (target for node in nodes for target in self._targets(node)):
            if root := self._relation(target)[1]:
                self._written |= self._groups.get(root.name, {root.name})
        for name in sorted(self._written):
            if self._kinds[name] == _Is.UNKNOWN:
                raise self.refuse(f"it writes to a tensor of which `{name}` may be a view")

    def _targets(self, node: ir.Node) -> list[ir.Expression]:
        """The tensors whose elements the node changes."""
        if row := row_of(node, self._scope.library):
            pairs = zip(row.operands, operands_of(node), strict=False)
            return [x for p, x in pairs if p.name in row.writes and x.type.category == "tensor"]
        if isinstance(node, ir.Call) and node.keys:
            return [x for i, x in enumerate(node.arguments) if self._scope.writes(node, i)]
        return []

    def _relation(self, value: ir.Expression) -> tuple[_Is, ir.Variable | None]:
        """How the value stands to a variable whose memory it may share."""
        if not holds_tensor(value.type):
            return _Is.WHOLE, None
        if isinstance(value, ir.Variable):
            return self._kinds[value.name], value
        operands, row = operands_of(value), row_of(value, self._scope.library)
        if isinstance(value, ir.Call) and value.keys:
            shared = [x for i, x in enumerate(value.arguments) if self._scope.shows(value, i)]
            root = next(filter(None, (self._relation(x)[1] for x in shared)), None)
            return _Is.UNKNOWN if root else _Is.WHOLE, root
        if row is None:
            found = [pair for pair in map(self._relation, operands) if pair[1]]
            kind, root = max(found, key=lambda pair: pair[0], default=(_Is.WHOLE, None))
            is_part = isinstance(value, ir.Operation) and value.operator in ("[]", "cast")
            return _Is.UNKNOWN if kind and not is_part else kind, root
        if not row.view or row.gradient == () or row.name == "data" or _picks(value):
            return _Is.WHOLE, None
        kind, root = self._relation(operands[0])
        if root is None or row.writes or kind == _Is.UNKNOWN:
            return kind, root
        if row.resizes or row.name in _SAME_OR_COPY or "requires_grad" in row.name:
            return _Is.UNKNOWN if kind else kind, root
        if row.name in _VIEW_IF_DENSE and kind > _Is.DENSE:
            return (_Is.WHOLE, None) if kind == _Is.TURNED else (_Is.UNKNOWN, root)
        if row.name == "contiguous":
            return kind, root
        leads = row.name in _ALONG and any(
            isinstance(node, ir.Constant) and node.value == 0 for node in operands[1:2]
        )
        is_dense = leads or row.layout == "kept" or row.name in ("operator[]", "reshape_as")
        step = _Is.TURNED if row.name in _TURNS else _Is.DENSE if is_dense else _Is.STRIDED
        return max(kind, step), root

    def is_view(self, value: ir.Expression) -> bool:
        """Whether it is a view of a tensor that the function writes."""
        kind, root = self._relation(value) if self._written else (_Is.WHOLE, None)
        if root is None or root.name not in self._written:
            return False
        if kind == _Is.UNKNOWN:
            raise self.refuse(f"it writes to `{root.name}`, and cannot tell what is a view of it")
        return kind != _Is.WHOLE

    def text(self, expression: ir.Expression) -> str:
        if not self._written:
            return super().text(expression)
        is_variable = isinstance(expression, ir.Variable) and self.is_view(expression)
        if is_variable or any(map(self.is_view, self._targets(expression))):
            if isinstance(expression, ir.Call) and expression.keys:
                raise self.refuse("it uses the result of a function that writes to a view")
            return self._helper("_read", *self._located(expression))
        row = row_of(expression, self._scope.library)
        if row and row.resizes and self.is_view(operands_of(expression)[0]):
            raise self.refuse("it changes the shape of a view in place")
        return super().text(expression)

    def view_statement(self, node: ir.Node) -> Iterator[str]:
        """The Python for a statement that makes or writes a view; nothing for any other."""
        for variable, value, _ in _definitions(node):
            if not self.is_view(variable):
                return
            whole, places = self._pair(variable)
            if self.is_view(value):
                yield f"{whole}, {places} = {', '.join(self._located(value))}"
            elif isinstance(value, ir.Call) and value.constructs and not value.arguments:
                yield f"{whole} = {places} = None"
            else:
                yield f"{whole} = {self.text(value)}"
                yield f"{places} = {self._helper('_places', whole)}"
            return
        if isinstance(node, ir.Call | ir.Operation) and self._written:
            indexed = isinstance(node, ir.Call) and node.base_name == "index_put_"
            targets = self._targets(node)
            if any(map(self.is_view, targets)) or (indexed and _stored_at(node)):
                yield self._update(node)[1]

    def _pair(self, variable: ir.Variable) -> tuple[str, str]:
        whole, places = (replace(variable, name=f"{variable.name}_{x}!") for x in ("of", "places"))
        return self.name(whole), self.name(places)

    def _located(self, view: ir.Expression) -> tuple[str, str]:
        """The whole tensor, and the places of the view's elements."""
        if not self.is_view(view):
            whole = self.text(view)
            if any(self._targets(node) for node in ir.walk([view])):
                raise self.refuse("it writes to a tensor and takes a view of it in one expression")
            return whole, self._helper("_places", whole)
        if isinstance(view, ir.Variable):
            return self._pair(view)
        assert isinstance(view, ir.Call | ir.Operation)
        if self._targets(view):
            return self._update(view)
        first = operands_of(view)[0]
        whole, places = self._located(first)
        return whole, self._with(view, first, places)

    def _update(self, write: ir.Call | ir.Operation) -> tuple[str, str]:
        target, *others = [x for x in self._targets(write) if self.is_view(x)] or operands_of(
            write
        )[:1]
        if others:
            raise self.refuse("it writes to several views in one call")
        whole, places = self._located(target)
        part, value = self.name(ir.Variable(target.type, "part!")), operands_of(write)[-1]
        if indices := _stored_at(write):
            places, change = f"{places}[{self.joined(indices)}]", self._filling(part, value)
        elif isinstance(write, ir.Call):
            change = self._with(write, target, part)
        elif write.operator == "=":
            change = self._filling(part, value)
        else:
            change = f"{part}.{_METHODS[write.operator]}({self.text(value)})"
        return whole, self._helper("_update", whole, places, f"lambda {part}: {change}")

    def _filling(self, part: str, value: ir.Expression) -> str:
        return (
            f"{part}.{'copy_' if value.type.category == 'tensor' else 'fill_'}({self.text(value)})"
        )

    def _with(self, node: ir.Call | ir.Operation, operand: ir.Expression, text: str) -> str:
        """The node's Python, with ``text`` in place of one operand."""
        stand_in = ir.Variable(operand.type, f"{len(self.names)}!")
        self.names[stand_in.name] = text

        def swapped(items: tuple[ir.Expression, ...]) -> tuple[ir.Expression, ...]:
            return tuple(stand_in if item is operand else item for item in items)

        if isinstance(node, ir.Operation):
            return super().text(replace(node, operands=swapped(node.operands)))
        receiver = stand_in if node.receiver is operand else node.receiver
        return super().text(replace(node, receiver=receiver, arguments=swapped(node.arguments)))


def _definitions(node: ir.Node) -> Iterator[tuple[ir.Variable, ir.Expression, bool]]:
    """Each variable that gets tensors, the value, and whether that becomes its whole value."""
    match node:
        case ir.Declare(variable, value) if value:
            yield variable, value, True
        case ir.Unpack(variables, value) | ir.ForEach(variables, value):
            yield from ((variable, value, False) for variable in variables)
        case ir.Operation(operator="=", operands=(ir.Variable() as variable, value)):
            yield variable, value, True
        case ir.Operation(_, "=", (ir.Operation(_, "[]", (ir.Variable() as items, _)), value)) if (
            is_list(items.type)
        ):
            yield items, value, False
        case ir.Call(receiver=ir.Variable() as items, const=False) if is_list(items.type):
            yield from ((items, argument, False) for argument in node.arguments)


def _picks(call: ir.Expression) -> bool:
    """Whether it is an ``index`` with tensors, which copies."""
    is_index = isinstance(call, ir.Call) and call.base_name == "index"
    return is_index and any(
        isinstance(item, ir.Call) and any(x.type.category == "tensor" for x in item.arguments)
        for item in listed(operands_of(call)[-1]) or ()
    )


def _stored_at(node: ir.Node) -> list[ir.Expression]:
    """The indices of an ``index_put_`` that does not accumulate."""
    if not isinstance(node, ir.Call) or node.base_name != "index_put_" or len(node.arguments) != 2:
        return []
    return list(listed(node.arguments[0]) or ())
