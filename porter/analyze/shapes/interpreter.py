"""Derives formulas for the shapes and dtypes of a function's results.

The host code is run on symbols instead of numbers, following calls. Kernels, and whatever else
only computes elements, are stepped over; a size that comes from elements is therefore unknown.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from porter.analyze.calls import CallGraph
from porter.analyze.library import Library, never_returns, only_reads
from porter.analyze.shapes import library as containers
from porter.analyze.shapes import values as v
from porter.analyze.shapes.changes import Changes, holders, is_mutable
from porter.analyze.shapes.flow import Flow, Frame, GaveUp
from porter.analyze.shapes.values import Place, Value
from porter.model import ir
from porter.model.formula import Input, Items, apply, is_shape, is_size
from porter.model.op import SORTS
from porter.model.source import Parameter

_DEPTH = 14  # of calls
_QUERIES = frozenset({
    "at", "back", "begin", "capacity", "cbegin", "cend", "data", "empty", "end", "front",
    "has_value", "size", "value", "value_or",
})  # fmt: skip


def interpret(
    function: ir.Function,
    parameters: Sequence[Parameter],
    graph: CallGraph,
    library: Library,
    changes: Changes,
) -> tuple[Value, list[Value]]:
    """The function's result, and each argument as the caller finds it afterwards."""
    run = _Interpreter(changes, function, graph, library)
    symbols = [_symbol(parameter) for parameter in parameters]
    places = [Place(0, parameter.name) for parameter in parameters]
    for place, symbol in zip(places, symbols, strict=True):
        run.state.store(place, symbol)
    try:
        given = dict(zip(function.parameters, symbols, strict=False))
        result = run.run(Frame(function, 1), function.body, given)
    except (GaveUp, RecursionError):
        return None, [None] * len(places)
    return result, [run.state.load(place) for place in places]


def _symbol(parameter: Parameter) -> Value:
    name, sort = parameter.name, SORTS.get(parameter.kind)
    symbol: Value = sort and Input(name, sort)
    if parameter.kind == "tensor":
        symbol = containers.new_tensor(
            Input(name, "shape", "shape"), Input(name, "dtype", "dtype"), True
        )
    return v.Maybe(Input(name, "flag", "given"), symbol) if parameter.optional else symbol


class _Interpreter(Flow):
    def __init__(
        self, changes: Changes, function: ir.Function, graph: CallGraph, library: Library
    ) -> None:
        super().__init__(changes, function)
        self._graph = graph
        self._library = library
        self._numbers = itertools.count(2)
        self._calls: list[str] = []

    def evaluate(self, expression: ir.Expression) -> Value:
        self.step()
        match expression:
            case ir.Constant(type_, value):
                return None if type_.name.startswith("at::") else value
            case ir.Global(type_, name, value):
                if type_.name.startswith("at::"):  # the declarations' numbers mean nothing
                    return self._library.constant(name) if type_.base_name == "ScalarType" else None
                return value
            case ir.Variable():
                return self.state.load(self.locate(expression))
            case ir.Member(base=base):
                return v.part(self.evaluate(base), _step(expression))
            case ir.Operation():
                return self._operation(expression)
            case ir.Call():
                return self._call(expression)
            case ir.Braces():
                return self._braces(expression)
            case ir.Lambda():
                number, known = self.frame.number, self.state.variables.items()
                copied = {k: x for k, x in known if k[0] == number} if expression.copies else {}
                return v.Closure(expression, number, self.frame.function, copied)
            case ir.Opaque(parts=parts):
                self.block(parts)
        return None

    def locate(self, expression: ir.Expression) -> Place | None:
        """The variable, or the part of one, that the expression names."""
        match expression:
            case ir.Variable(type_, name):
                place = Place(self.frame.number, name)
                bound = self.state.load(place)
                return bound if type_.reference and isinstance(bound, Place) else place
            case ir.Member(base=base) if outer := self.locate(base):
                return outer.part(_step(expression))
            case ir.Operation(operator="cast", operands=(inner,)) if not _converts(expression):
                return self.locate(inner)
            case ir.Operation(operator="[]" | "*", operands=(base, *index)) if (
                base.type.category != "tensor" and bool(index) == (expression.operator == "[]")
            ):
                return self._element(base, index[0] if index else None)
            case ir.Call(receiver=None, arguments=(inner,), keys=()) if only_reads(expression):
                if expression.base_name in ("forward", "move"):
                    return self.locate(inner)
                if expression.index is not None and (outer := self.locate(inner)):
                    return outer.part(expression.index)
            case ir.Call(receiver=base, keys=()) if base and (outer := self.locate(base)):
                if expression.base_name == "at" and expression.arguments:
                    return outer.part(self._peek(expression.arguments[0]))
                if expression.base_name in ("front", "back"):
                    last = apply("-", v.rank(self.state.load(outer)), 1)
                    return outer.part(last if expression.base_name == "back" else 0)
        return None

    def argument(self, expression: ir.Expression, declared: ir.Type) -> Value:
        if expression.type.category == "array" and declared.category == "pointer":
            items = self.evaluate(expression)
            if isinstance(items, str):
                return items
            return v.Position(items, 0, self.locate(expression))
        value = self.evaluate(expression)
        return (self.locate(expression) if is_mutable_reference(declared) else None) or value

    def _peek(self, expression: ir.Expression) -> Value:
        """The value, where the expression's effects have been or will be run elsewhere."""
        if isinstance(expression, ir.Constant | ir.Variable | ir.Global):
            return self.evaluate(expression)
        for node in ir.walk([expression]):
            if isinstance(node, ir.Operation) and node.operator in ir.ASSIGNMENTS | ir.INCREMENTS:
                return None
        before = self.state.copy()
        value, self.state = self.evaluate(expression), before
        return value

    def _element(self, base: ir.Expression, index: ir.Expression | None) -> Place | None:
        value = self._peek(base)
        step = self._peek(index) if index else 0
        if isinstance(value, Place):
            return value
        if isinstance(value, v.Position):
            return value.place.part(apply("+", value.index, step)) if value.place else None
        outer = self.locate(base) if isinstance(value, Items) or is_shape(value) else None
        return outer.part(step) if outer else None

    def _braces(self, braces: ir.Braces) -> Value:
        type_, values = braces.type, [self.evaluate(item) for item in braces.items]
        if type_.fields:
            return v.Record(tuple(sorted(zip(type_.fields, values, strict=False))))
        if type_.category in ("bool", "int", "float"):
            return values[0] if values else None if type_.name.startswith("at::") else 0
        if type_.category == "array" and type_.length:
            zero = 0 if type_.arguments[0].category == "int" else None
            values += [zero] * min(type_.length - len(values), 64)
        if type_.base_name == "array" and len(values) == 1 and isinstance(values[0], Items):
            return values[0]
        return None if type_.category == "pointer" else Items(tuple(values))

    def _operation(self, operation: ir.Operation) -> Value:
        symbol, operands = operation.operator, operation.operands
        if len(operands) < {"?:": 3, "[]": 2, **dict.fromkeys(ir.ASSIGNMENTS, 2)}.get(symbol, 1):
            return None  # in code that does not parse
        first, last = operands[0], operands[-1]
        if symbol == "?:":
            test = v.truth(self.evaluate(first))
            return self.branch(
                test, lambda: self.evaluate(operands[1]), lambda: self.evaluate(last)
            )
        if symbol in ("&&", "||") and not operation.overloaded:
            left = v.truth(self.evaluate(first))
            goes_on = left if symbol == "&&" else apply("!", left)
            right: list[Value] = [None]

            def go_on() -> None:
                right[0] = v.truth(self.evaluate(last))

            self.branch(goes_on, go_on, lambda: None)
            return apply(symbol, left, right[0])
        if symbol == "&" and len(operands) == 1:
            return self.locate(first)
        values = [self.evaluate(operand) for operand in operands]
        if symbol in ("&", "|") and all(map(_is_test, operands)):
            return apply(symbol * 2, *map(v.truth, values))
        if symbol == "=":
            self._assign(first, values[1], last.type)
            return values[1]
        if any(x.type.category == "tensor" for x in operands) and operation.overloaded:
            if symbol in ir.ASSIGNMENTS:
                if isinstance(values[0], v.Tensor) and v.is_tracked(values[1]):
                    self.state.track(values[0])
                return values[0]
            if rule := self._library.operator(operation):
                return containers.RuleCall(rule, operands, values).result(operation.type)
            return None
        if symbol in ir.ASSIGNMENTS or symbol in ir.INCREMENTS:
            amount = values[1] if symbol in ir.ASSIGNMENTS else 1
            new = _arithmetic(symbol[:-1].lstrip("x"), values[0], amount)
            new = None if "float" in (first.type.category, last.type.category) else new
            self._assign(first, new, first.type)
            return values[0] if symbol.startswith("x") else new
        return self._pure(operation, values)

    def _pure(self, operation: ir.Operation, values: list[Value]) -> Value:
        symbol, value = operation.operator, values[0]
        if symbol == "cast":
            return _cast(value, operation.operands[0].type, operation.type)
        if symbol == "[]" or (symbol in ("*", "->") and len(values) == 1):
            index = values[1] if symbol == "[]" else 0
            if isinstance(value, v.Position):
                items = self.state.load(value.place) if value.place else value.items
                return v.part(items, apply("+", value.index, index))
            if isinstance(value, v.Maybe):
                return value.value
            if isinstance(value, Place):
                return self.state.load(value)
            if symbol == "[]":
                return v.part(value, index)
            # ``*optional->`` is one step in the source and two here.
            return value if isinstance(value, v.Tensor) else None
        if symbol == ",":
            return values[-1]
        if len(values) == 2:
            return _arithmetic(symbol, value, values[1])
        if symbol == "!":
            return apply("!", v.truth(value))
        return {"-": apply("-", 0, value), "+": value}.get(symbol)

    def _assign(self, target: ir.Expression, value: Value, given: ir.Type) -> None:
        if isinstance(target, ir.Call) and target.name == "std::tie":
            for index, each in enumerate(target.arguments):
                self._assign(each, v.part(value, index), each.type)
            return
        if target.type.base_name == "optional" and given.base_name != "optional":
            value = v.ABSENT if given.base_name == "nullopt_t" else v.Maybe(1, value)
        if place := self.locate(target):
            self.state.store(place, value)
        else:  # a part that cannot be named here
            for name in holders(target):
                variable = Place(self.frame.number, name)
                held = self.state.load(variable)
                self.state.forget(held if isinstance(held, Place | v.Position) else variable)

    def _call(self, call: ir.Call) -> Value:
        if never_returns(call):
            self.state.alive = False
            return None
        target = self.evaluate(call.target) if call.target else None
        if isinstance(target, v.Closure):
            declared = [parameter.type for parameter in target.tree.parameters]
            return self._run_closure(target, list(map(self.argument, call.arguments, declared)))
        keys = self._graph.targets(self.frame.function, call)
        callees = [self._graph.program.find(key) for key in keys]
        if callees and all(callees):
            return self._call_any(call, list(filter(None, callees)))
        if call.keys or call.target:
            self._hand_over(call)
            copies = call.constructs and not call.arguments and call.type.fields
            return v.Record() if copies else None
        return self._library_call(call)

    def _run_closure(self, closure: v.Closure, values: Sequence[Value]) -> Value:
        parameters = closure.tree.parameters
        given = dict(zip(parameters, [*values, *[None] * len(parameters)], strict=False))
        # Which variables are copies is not recorded, so any that changes becomes unknown.
        self.state.keep_only(closure.copied)
        result = self.run(Frame(closure.function, closure.frame), closure.tree.body, given)
        self.state.keep_only(closure.copied)
        return result

    def _call_any(self, call: ir.Call, callees: Sequence[ir.Function]) -> Value:
        if len(callees) == 1:
            return self._call_function(call, callees[0])
        return self.branch(
            None,
            lambda: self._call_function(call, callees[0]),
            lambda: self._call_any(call, callees[1:]),
        )

    def _call_function(self, call: ir.Call, callee: ir.Function) -> Value:
        if callee.kernel:
            return None
        given = {
            parameter: self.argument(argument, parameter.type)
            for parameter, argument in zip(callee.parameters, call.arguments, strict=False)
        }
        number = next(self._numbers)
        this = self.locate(call.receiver) if call.receiver else None
        if this is None and (call.receiver or call.constructs):
            this = Place(number, "*this")
            self.state.store(this, self.evaluate(call.receiver) if call.receiver else v.Record())
        changed = [
            value for parameter, value in given.items() if self.changes.assigns(callee, parameter)
        ] + [this] * (not call.const)
        changed = [value for value in changed if isinstance(value, Place | v.Position)]
        closures = [value for value in given.values() if isinstance(value, v.Closure)]
        resizes = self.changes.function_resizes(callee)
        if callee.result.category in ("void", "float") and not (changed or closures or resizes):
            return None
        if callee.key in self._calls or len(self._calls) >= _DEPTH:
            self._lose([*changed, *closures])
            if resizes:
                self.state.resize(None, None)
            return None
        self._calls.append(callee.key)
        result = self.run(Frame(callee, number), callee.body, {**given, ir.THIS: this})
        self._calls.pop()
        if call.constructs:
            result = self.state.load(this)
        elif is_mutable_reference(callee.result):  # the caller may assign through it
            self._lose([x for x in (this, *given.values()) if not _holds_tensor(self, x)])
        self.state.variables = {k: x for k, x in self.state.variables.items() if k[0] != number}
        return result

    def _hand_over(self, call: ir.Call) -> list[Value]:
        """Evaluates the arguments of code that is not followed, which may change what it can."""
        declared = [*call.parameters, *(x.type for x in call.arguments[len(call.parameters) :])]
        values = list(map(self.argument, call.arguments, declared))
        self._lose(
            [x for x, type_ in zip(values, declared, strict=False) if not _is_const_pointer(type_)]
        )
        if call.receiver and not call.const:
            self.state.forget(self.locate(call.receiver))
        return values

    def _lose(self, values: Sequence[Value]) -> None:
        for value in values:
            if isinstance(value, v.Closure):
                self.repeat(functools.partial(self._run_closure, value, ()))
            else:
                self.state.forget(value)

    def _library_call(self, call: ir.Call) -> Value:
        rule, name = self._library.rule(call), call.base_name
        operands = [call.receiver, *call.arguments] if call.receiver else list(call.arguments)
        is_container = call.receiver is not None and call.receiver.type.category == "record"
        if not (rule or is_container or call.constructs or only_reads(call)):
            values = self._hand_over(call)
            return apply(name, *values) if name == "abs" and len(values) == 1 else None
        values = [self.evaluate(operand) for operand in operands]
        if not call.constructs:
            self._lose([value for value in values if isinstance(value, v.Closure)])
        if rule:
            result = containers.RuleCall(rule, operands, values).result(call.type)
            if rule.writes and isinstance(result, v.Tensor) and result.tracked:
                self.state.track(result)
            if rule.resizes and values:
                self.state.resize(v.present(values[0]), getattr(result, "shape", None))
            return result
        if call.constructs:
            return containers.construct(call, values)
        if call.receiver:
            place = self.locate(call.receiver)
            if place and not call.const and name not in _QUERIES:
                self.state.store(place, containers.container_update(name, values[0], values[1:]))
            return containers.container_query(name, values[0], values[1:], place)
        return _standard_function(call, values)


def _standard_function(call: ir.Call, values: list[Value]) -> Value:
    match call.base_name, values:
        case "make_tuple" | "make_pair" | "tie" | "forward_as_tuple", _:
            return Items(tuple(values))
        case "min" | "max" as name, [a, b] if call.type.category == "int":
            return apply(name, a, b)
        case "accumulate", [v.Position() as first, v.Position() as last, start, _]:
            if call.arguments[-1].type.base_name == "multiplies":
                factors = v.between(first.items, first.index, last.index)
                return apply("*", start, apply(".numel", factors))
        case "get", [items, *_]:
            return v.part(items, call.index)
        case "make_optional", [value, *_]:
            return v.Maybe(1, value)
        case "forward" | "move", [value]:
            return value
    return None


def _arithmetic(symbol: str, left: Value, right: Value) -> Value:
    if isinstance(left, v.Position) and symbol in ("+", "-") and not isinstance(right, v.Position):
        return v.Position(left.items, apply(symbol, left.index, right), left.place)
    return apply(symbol, left, right)


def _cast(value: Value, before: ir.Type, after: ir.Type) -> Value:
    if after.category == "bool":
        return v.truth(value)
    if after.category == "float":
        return float(value) if isinstance(value, int | float) else None
    if after.category == "int" and before.name != after.name:
        narrow = "char" in after.name or "short" in after.name
        if narrow or after.name.startswith("at::") or not is_size(value):
            return int(value) if isinstance(value, float) and abs(value) < 2**31 else None
    return value


def _step(member: ir.Member) -> Value:
    """A pair is held as a list of two."""
    return int(member.name == "second") if member.base.type.name == "std::pair" else member.name


def _converts(cast: ir.Operation) -> bool:
    return cast.type.name != cast.operands[0].type.name


def is_mutable_reference(type_: ir.Type) -> bool:
    return type_.reference and is_mutable(type_)


def _is_const_pointer(type_: ir.Type) -> bool:
    return type_.category == "pointer" and not is_mutable(type_)


def _holds_tensor(run: Flow, value: Value) -> bool:
    return isinstance(value, Place) and isinstance(v.present(run.state.load(value)), v.Tensor)


def _is_test(operand: ir.Expression) -> bool:
    """Whether it is a bool, or one that was promoted."""
    match operand:
        case ir.Operation(operator="cast" | "&" | "|", operands=inner):
            return operand.type.category == "bool" or all(map(_is_test, inner))
    return operand.type.category == "bool"
