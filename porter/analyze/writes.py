"""Finds the parameters whose elements a function may change.

Every expression is given the set of parameters whose memory it may lead to. An assignment is a
write when its target is a plain value (a number, or a struct of numbers) reached through such an
expression; a target that is itself a pointer or a tensor only passes the set on. Each function is
summarised once, and what cannot be followed counts as written unless it is ``const``. The same sets
tell which parameters are kept after the call, and whose layout is looked at.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeGuard

from porter.analyze.calls import CallGraph
from porter.analyze.handles import (
    holds_handles,
    is_read_only,
    points_to_open_const,
    refers_to_handle,
)
from porter.analyze.library import Library, Use, layout_uses, may_move
from porter.model import ir

_Field = tuple[str, str]  # (class, name)
_WHOLE: _Field = ("", "")
_Origin = tuple[int, _Field]  # a parameter, or one field of it
_Leads = frozenset[tuple[_Field, _Origin]]  # which field of a value leads to which origin
_NOTHING: _Leads = frozenset()
_RECEIVER = -1
_KNOWN_CLASSES = ("std::", "__gnu_cxx::", "at::", "torch::", "thrust::device_ptr")


@dataclass
class Summary:
    uses: set[tuple[Use, _Origin]] = field(default_factory=set)
    result: set[tuple[_Field, _Origin]] = field(default_factory=set)
    stored: dict[int, _Leads] = field(default_factory=dict)  # what a reference is left leading to

    def writes(self, position: int) -> bool:
        return "written" in self.uses_of(position)

    def resizes(self, position: int) -> bool:
        return "resized" in self.uses_of(position)

    def uses_of(self, position: int) -> set[Use]:
        uses = {use for use, (index, _) in self.uses if index == position}
        if any(index == position for _, (index, _) in self.result):
            uses.add("returned")
        return uses


class Writes:
    def __init__(self, graph: CallGraph, library: Library) -> None:
        self.graph = graph
        self.library = library
        self._done: dict[str, Summary] = {}
        self._open: dict[str, Summary] = {}  # the guesses for functions that are being analysed
        self._guessed: set[str] = set()

    def summary(self, function: ir.Function) -> Summary:
        key = function.key
        if key in self._done:
            return self._done[key]
        if key in self._open:
            self._guessed.add(key)
            return self._open[key]
        self._open[key] = Summary()
        try:
            while True:
                before = dict(self._done)
                summary = _Body(self, function).run()
                if key not in self._guessed or summary == self._open[key]:
                    break
                # Recursion: what was concluded from the guess is void.
                self._open[key], self._done = summary, before
        finally:
            del self._open[key]
        self._done[key] = summary
        return summary


class _Body:
    """One function, walked again and again until nothing new is learnt."""

    def __init__(self, writes: Writes, function: ir.Function) -> None:
        self._writes = writes
        self._library = writes.library
        self._function = function
        self._summary = Summary()
        self._leads: dict[tuple[str, int], _Leads] = defaultdict(frozenset)
        self._versions: dict[str, int] = {}
        self._aliases: dict[str, set[str]] = defaultdict(set)  # reference or pointer -> variables
        self._seen: dict[int, _Leads] = {}  # each expression is evaluated once in a walk
        self._lambdas: dict[str, ir.Lambda] = {}
        self._results: list[set[tuple[_Field, _Origin]]] = [self._summary.result]
        # A variable that others can see, or that a goto may reach again, keeps all its values.
        self._shared: set[str] = set()
        nodes = function.nodes
        self._statics = {n.variable.name for n in nodes if _is_static(n)}
        self._layouts = dict(layout_uses(function.body))
        self._jumps = any(isinstance(n, ir.Jump) and n.kind == "goto" for n in nodes)

    def run(self) -> Summary:
        given = {_RECEIVER: ir.THIS, **dict(enumerate(self._function.parameters))}
        for index, variable in given.items():
            if variable.type.handle or variable.type.reference:
                self._leads[variable.name, 0] = frozenset({(_WHOLE, (index, _WHOLE))})
        state = None
        while state != (state := (dict(self._leads), sum(map(len, self._aliases.values())))):
            self._versions.clear()
            self._seen.clear()
            for statement in self._function.body:
                self._outer_statement(statement)
        # In a template's own tree, a number read through a pointer may as well be a pointer.
        inputs = {index for index, each in given.items() if points_to_open_const(each.type)}
        uses = self._summary.uses
        uses -= {(use, origin) for use, origin in uses if use == "written" and origin[0] in inputs}
        for index, variable in given.items():
            if variable.type.reference or variable.type.category == "pointer":
                leads = self._leads[variable.name, 0]
                self._summary.stored[index] = frozenset(x for x in leads if x[1][0] != index)
        return self._summary

    def _outer_statement(self, statement: ir.Node) -> None:
        """An assignment that always runs replaces the old value: ``x = x.clone()``."""
        match statement:
            case ir.Operation(operator="=", operands=(ir.Variable(type_, name), value)) if (
                type_.handle and not (type_.reference or self._jumps or name in self._shared)
            ):
                leads = self._value(value)
                self._versions[name] = self._versions.get(name, 0) + 1
                self._add(name, leads)
            case _:
                self._block([statement])

    def _block(self, block: Iterable[ir.Node | None]) -> None:
        for node in block:
            match node:
                case None | ir.Jump():
                    pass
                case ir.Declare(variable, value):
                    if value:
                        self._bind(variable, value)
                case ir.Unpack(variables, value) | ir.ForEach(variables, value):
                    leads = _flatten(self._value(value) | self._place(value))
                    for variable in variables:
                        if variable.type.handle or variable.type.reference:
                            self._add(variable.name, leads)
                    self._block(getattr(node, "body", ()))
                case ir.Return(value):
                    if value:
                        self._results[-1] |= self._value(value)
                        if self._function.result.reference or len(self._results) > 1:
                            self._results[-1] |= self._place(value)
                case ir.If() | ir.Loop() | ir.Switch():
                    self._block(ir.parts(node))
                case _:
                    self._value(node)

    def _add(self, name: str, leads: _Leads) -> None:
        if name in self._statics:
            self._note("kept", leads)
        if leads:
            self._leads[name, self._versions.get(name, 0)] |= leads

    def _bind(self, variable: ir.Variable, value: ir.Expression) -> None:
        if isinstance(value, ir.Lambda):
            self._lambdas[variable.name] = value
            self._shared |= {n.name for n in ir.walk(value.body) if isinstance(n, ir.Variable)}
        self._add(variable.name, self._argument(value, variable.type))
        holder = ir.root(value)
        if isinstance(holder, ir.Variable) and refers_to_handle(variable.type):
            self._aliases[variable.name].add(holder.name)
            self._shared.add(holder.name)

    def _argument(self, value: ir.Expression, declared: ir.Type) -> _Leads:
        leads = self._value(value)
        return leads | self._place(value) if declared.reference else leads

    def _value(self, expression: ir.Expression) -> _Leads:
        """Where the expression's value may lead. Records the writes that evaluating it makes."""
        leads = self._evaluate(expression)
        type_ = expression.type
        if type_.category == "array":  # decays to a pointer to where it lies
            return (leads if type_.handle else _NOTHING) | self._place(expression)
        return leads if type_.handle else _NOTHING

    def _evaluate(self, expression: ir.Expression) -> _Leads:
        match expression:
            case ir.Variable(name=name):
                return self._leads.get((name, self._versions.get(name, 0)), _NOTHING)
            case ir.Member(base=base, name=name, owner=owner):
                return _project(self._value(base), (owner, name) if owner else _WHOLE)
            case ir.Operation() | ir.Call():
                if id(expression) not in self._seen:
                    self._seen[id(expression)] = _NOTHING  # for a lambda that calls itself
                    self._seen[id(expression)] = (
                        self._call(expression)
                        if isinstance(expression, ir.Call)
                        else self._operation(expression)
                    )
                return self._seen[id(expression)]
            case ir.Braces(type_, items):
                binds = type_.category == "record" and type_.handle  # a field may be a reference
                leads = [self._value(x) | (self._place(x) if binds else _NOTHING) for x in items]
                if type_.owner and len(items) <= len(type_.fields):
                    fields = ((type_.owner, name) for name in type_.fields)
                    return _union(map(_inside, leads, fields))
                return _flatten(_union(leads))
            case ir.Lambda():
                return self._run_lambda(expression)
            case ir.Opaque(type_, parts):
                self._block(parts)
                values = [part for part in parts if isinstance(part, ir.Expression)]
                if type_.category == "unknown":  # it may take them by reference
                    self._write(_union(self._place(x) for x in values if not x.type.const))
                return self._escape(values, ())
        return _NOTHING

    def _place(self, expression: ir.Expression) -> _Leads:
        """The memory that a plain value itself may lie in."""
        if expression.type.handle and expression.type.category != "unknown":
            return _NOTHING
        match expression:
            case ir.Variable(type_) | ir.Member(type_) if type_.reference:
                return self._evaluate(expression)
            case ir.Member(base=base):
                return self._place(base)
            case ir.Operation(operator="[]" | "*" | "->", operands=(base, *rest)) if (
                expression.operator == "[]" or not rest
            ):
                held = base.type.handle or base.type.category == "array"
                return self._value(base) if held else self._place(base)
            case ir.Operation(operator="?:" | ",", operands=(_, *choices)):
                return _union(map(self._place, choices))
            case ir.Operation(operator=operator, operands=(inner, *_)) if (
                operator == "cast" or operator in ir.ASSIGNMENTS or operator in ir.INCREMENTS
            ):
                return self._place(inner)
            case ir.Call(type_) if type_.reference or type_.category == "unknown":
                return self._evaluate(expression)
        return _NOTHING

    def _operation(self, operation: ir.Operation) -> _Leads:
        operator, operands = operation.operator, operation.operands
        if operator == "%" or (operator == "&" and len(operands) == 2):  # a test of alignment
            operands = tuple(_addressed(operand) or operand for operand in operands)
        values = [self._value(operand) for operand in operands]
        if operator in ir.ASSIGNMENTS or operator in ir.INCREMENTS:
            self._assign(operator, operands[0], operands[-1])
            return _union(values)
        if operator == "&" and len(operands) == 1:
            return values[0] | self._place(operands[0])
        if _addressed(operation) and not is_read_only(operands[0].type):
            self._write(values[0])
        if operator == "[]" and operation.overloaded:
            return values[0]
        if operation.type.category == "tensor" and operation.overloaded:
            unwraps = operator in ("*", "->") and len(operands) == 1
            return values[0] if unwraps else _NOTHING  # arithmetic makes a new tensor
        return _union(values[1:] if operator in ("?:", ",") else values)

    def _assign(self, operator: str, target: ir.Expression, value: ir.Expression) -> None:
        new = self._value(value)
        if target.type.category == "tensor" and (operator != "=" or _is_temporary(target)):
            self._write(self._value(target))
            return
        is_tie = isinstance(target, ir.Call) and target.name == "std::tie"
        for each in target.arguments if isinstance(target, ir.Call) and is_tie else [target]:
            self._write(self._place(each))
        if target.type.handle:
            self._store(target, new)
        elif isinstance(target, ir.Member) and target.type.reference:  # perhaps its initialiser
            self._store(target, new | self._place(value))

    def _store(self, target: ir.Expression, leads: _Leads) -> None:
        """The target, or what it points to, now leads here as well."""
        match target:
            case ir.Variable(name=name):
                names = [name]
                for name in names:
                    self._add(name, leads)
                    names += self._aliases.get(name, set()) - set(names)
                    leads = _flatten(leads)
            case ir.Member(base=base, name=name, owner=owner):
                self._store(base, _inside(leads, (owner, name) if owner else _WHOLE))
            case ir.Global(type_):
                self._note("kept", leads)
                self._write(_NOTHING if is_read_only(type_) else leads)
            case ir.Call(ir.Type(reference=True), arguments=(), receiver=None):  # registry()
                self._note("kept", leads)
            case ir.Operation(operator="?:", operands=(_, first, second)):
                self._store(first, leads)
                self._store(second, leads)
            case ir.Operation(operands=(inner, *_)):
                self._store(inner, leads)
            case ir.Call(receiver=receiver, arguments=arguments):  # v.at(0), std::tie(a, b)
                for part in [receiver] if receiver else arguments:
                    if part.type.handle:
                        self._store(part, _flatten(leads))

    def _write(self, leads: _Leads) -> None:
        self._note("written", leads)

    def _note(self, use: Use, leads: _Leads) -> None:
        self._summary.uses.update((use, origin) for _, origin in leads)

    def _run_lambda(self, tree: ir.Lambda) -> _Leads:
        self._results.append(set())
        self._block(tree.body)
        return frozenset(self._results.pop())

    def _named(self, value: ir.Expression) -> ir.Expression:
        """For a variable that was declared as a lambda, that lambda."""
        return self._lambdas.get(value.name, value) if isinstance(value, ir.Variable) else value

    def _call(self, call: ir.Call) -> _Leads:
        target = call.target
        if target and isinstance(tree := self._named(target), ir.Lambda):
            for parameter, argument in zip(tree.parameters, call.arguments, strict=False):
                self._bind(parameter, argument)
            return self._evaluate(target)
        graph = self._writes.graph
        callees = [graph.program.find(key) for key in graph.targets(self._function, call)]
        if callees and all(callees):
            return _union(self._apply(call, callee) for callee in callees if callee)
        self._feed_lambdas(call)
        if call.keys or target:
            if call.constructs:  # one that the compiler writes
                return _flatten(_union(map(self._value, call.arguments)))
            receiver = [call.receiver] if call.receiver else []
            if target and target.type.base_name == "opaque":  # it may take them by reference
                self._write(_union(self._place(x) for x in call.arguments if not x.type.const))
            given = self._escape(receiver, ()) | self._escape(call.arguments, call.parameters)
            return given | (self._value(target) if target else _NOTHING)
        return self._library_call(call)

    def _feed_lambdas(self, call: ir.Call) -> None:
        """A lambda that is handed on may be called with anything that goes with it."""
        for argument in call.arguments:
            if isinstance(tree := self._named(argument), ir.Lambda):
                others = _union(self._value(x) for x in call.arguments if x is not argument)
                for parameter in tree.parameters:
                    if parameter.type.handle or parameter.type.reference:
                        self._add(parameter.name, _flatten(others))

    def _apply(self, call: ir.Call, callee: ir.Function) -> _Leads:
        self._feed_lambdas(call)
        summary = self._writes.summary(callee)
        declared = [parameter.type for parameter in callee.parameters]
        given: dict[int, ir.Expression] = dict(enumerate(call.arguments))
        actual: dict[int, _Leads] = defaultdict(frozenset)
        for index, argument in given.items():
            if declared:
                position = min(index, len(declared) - 1)  # the last may be a parameter pack
                actual[position] |= self._argument(argument, declared[position])
            else:
                self._value(argument)
        if call.receiver:
            given[_RECEIVER] = call.receiver
            actual[_RECEIVER] = self._value(call.receiver) | self._place(call.receiver)

        def resolve(origin: _Origin) -> _Leads:
            return _project(actual[origin[0]], origin[1])

        def translate(leads: Iterable[tuple[_Field, _Origin]]) -> _Leads:
            return _union(_inside(resolve(x), s) if s != _WHOLE else resolve(x) for s, x in leads)

        if callee.kernel:
            self._note("launched", _union(actual.values()))
        for use, origin in summary.uses:
            self._note(use, resolve(origin))
        for index, leads in summary.stored.items():
            if leads and index in given:
                self._store(given[index], translate(leads))
        return translate(summary.stored[_RECEIVER] if call.constructs else summary.result)

    def _escape(self, values: Iterable[ir.Expression], declared: tuple[ir.Type, ...]) -> _Leads:
        """Hands values to code that cannot be seen."""
        result = _NOTHING
        for index, value in enumerate(values):
            type_ = declared[index] if index < len(declared) else value.type
            leads = self._argument(value, type_)
            if not is_read_only(type_):
                self._write(leads)
            result |= leads
        return _flatten(result)

    def _library_call(self, call: ir.Call) -> _Leads:
        effect = self._library.effect(call)
        operands = [call.receiver, *call.arguments] if call.receiver else list(call.arguments)
        declared = [ir.Type("unknown", reference=True)] * bool(call.receiver) + [*call.parameters]
        declared += [operand.type for operand in operands[len(declared) :]]
        values = list(map(self._argument, operands, declared))
        written = effect.writes
        if call.constructs and not call.name.startswith(_KNOWN_CLASSES):
            written = None  # nothing tells what the object will do with them
        if written is None:
            arguments = range(bool(call.receiver), len(values))
            written = tuple(index for index in arguments if not is_read_only(declared[index]))
            is_foreign = not (call.const or call.name.startswith(_KNOWN_CLASSES))
            if is_foreign and call.receiver and call.receiver.type.category == "record":
                self._write(self._place(call.receiver))
        if call.base_name == "memset" and operands and refers_to_handle(operands[0].type):
            written = ()  # it clears the pointers, not what they lead to
        self._write(_union(leads for index, leads in enumerate(values) if index in written))
        if effect.resizes:
            self._note("resized", values[0])
        if may_move(call):
            self._note("moved", values[0])
        if id(call) in self._layouts:
            self._note(self._layouts[id(call)], values[0])
        if effect.keeper is not None and holds_handles(operands[effect.keeper].type):
            self._store(operands[effect.keeper], _flatten(_union(values)))
        shared = values if effect.shares is None else [values[index] for index in effect.shares]
        return _union(shared)


def _union(sets: Iterable[_Leads]) -> _Leads:
    return _NOTHING.union(*sets)


def _is_static(node: ir.Node) -> TypeGuard[ir.Declare]:
    return isinstance(node, ir.Declare) and node.static


def _inside(leads: _Leads, slot: _Field) -> _Leads:
    return frozenset((slot, origin) for _, origin in leads)


def _flatten(leads: _Leads) -> _Leads:
    return _inside(leads, _WHOLE)


def _project(leads: _Leads, member: _Field) -> _Leads:
    """What one field of a value leads to."""
    if member == _WHOLE:
        return leads
    return frozenset(
        (_WHOLE, (index, member if slot == part == _WHOLE else part))
        for slot, (index, part) in leads
        if slot == member or slot[0] != member[0]
    )


def _addressed(expression: ir.Expression) -> ir.Expression | None:
    """The pointer, if the expression casts one to an integer."""
    match expression:
        case ir.Operation(ir.Type("int"), "cast", (pointer,)) if pointer.type.category == "pointer":
            return pointer
    return None


def _is_temporary(tensor: ir.Expression) -> bool:
    """Assigning to a temporary tensor, as in ``t[0] = x``, copies elements."""
    if isinstance(tensor, ir.Operation):
        return tensor.operator == "[]" and tensor.operands[0].type.category == "tensor"
    return isinstance(tensor, ir.Call) and not tensor.type.reference
