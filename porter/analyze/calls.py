"""Who calls whom, through function pointers and registries too.

A function that is used as a value is followed through variables, fields, arguments and results.
Each field of each class is one place, whatever the object, so a registry that is a template over
its key keeps its entries apart.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from porter.model import ir

_Place = tuple[str, str]  # (function key, variable); ("", global); (class, field); ("fn", key)
_RESULT = "return"


class CallGraph:
    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self._feeds: dict[_Place, set[_Place]] = defaultdict(
            set
        )  # place -> where it is filled from
        self._callees: dict[str, tuple[ir.Function, ...]] = {}
        self._connect("", ir.walk(program.startup))
        for function in program.functions.values():
            self._connect(function.key, function.nodes)

    def targets(self, caller: ir.Function, call: ir.Call) -> tuple[str, ...]:
        """The keys that a call may reach; none for a library's function or an unknown value."""
        if call.virtual:
            functions = self.program.functions.values()
            suffix = "::" + call.base_name
            overrides = (f.key for f in functions if f.bases and f.name.endswith(suffix))
            return tuple(dict.fromkeys((*call.keys, *overrides)))
        if call.target is None:
            return call.keys
        return self._held(self._places(caller.key, call.target))

    def bound(self, name: str, key: str) -> list[ir.Function]:
        """What a binding runs. For a template, that is the instantiation registered as ``name``."""
        keys = [each for each, origin in self.program.origins.items() if origin == key]
        registered = self._registered if keys else ()
        named = [each for names, each in registered if each in keys and name in names]
        return list(filter(None, map(self.program.find, named or keys or [key])))

    @functools.cached_property
    def _registered(self) -> list[tuple[set[str], str]]:
        """Each function that is handed to a call, with the names that its first argument spells."""
        calls = [node for node in ir.walk(self.program.startup) if isinstance(node, ir.Call)]
        calls += (call for function in self.program.functions.values() for call in function.calls)
        return [
            (names, node.key)
            for call in calls
            if (names := _spelled(call.arguments[:1]))
            for node in ir.walk(call.arguments)
            if isinstance(node, ir.FunctionName)
        ]

    def callees(self, function: ir.Function) -> tuple[ir.Function, ...]:
        """The functions that this one calls or hands to others."""
        if function.key not in self._callees:
            found = (self.program.find(key) for key in dict.fromkeys(self.mentions(function)))
            self._callees[function.key] = tuple(callee for callee in found if callee)
        return self._callees[function.key]

    def mentions(self, function: ir.Function) -> Iterator[str]:
        for node in function.nodes:
            if isinstance(node, ir.Call):
                yield from self.targets(function, node)
            elif isinstance(node, ir.FunctionName):
                yield node.key

    def reach(self, keys: Iterable[str]) -> list[ir.Function]:
        """These functions and all that they may run, nearest first."""
        order = [function for key in keys if (function := self.program.find(key))]
        seen = {function.key for function in order}
        for function in order:
            fresh = [callee for callee in self.callees(function) if callee.key not in seen]
            seen.update(callee.key for callee in fresh)
            order += fresh
        return order

    def _connect(self, scope: str, nodes: Iterable[ir.Node]) -> None:
        for node in nodes:
            match node:
                case ir.Declare(variable, value) if value:
                    self._flow(scope, value, [(scope, variable.name)])
                case ir.Operation(operator="=", operands=(target, value)):
                    self._flow(scope, value, self._places(scope, target))
                case ir.Return(value) if value:
                    self._flow(scope, value, [(scope, _RESULT)])
                case ir.Call():
                    self._connect_call(scope, node)

    def _connect_call(self, scope: str, call: ir.Call) -> None:
        for callee in filter(None, map(self.program.find, call.keys)):
            for parameter, argument in zip(callee.parameters, call.arguments, strict=False):
                self._flow(scope, argument, [(callee.key, parameter.name)])
        if not call.keys and call.receiver:  # a container's insert, emplace or push_back
            for argument in call.arguments:
                self._flow(scope, argument, self._places(scope, call.receiver))

    def _flow(self, scope: str, value: ir.Expression, targets: Iterable[_Place]) -> None:
        if _may_hold_function(value.type):
            sources = set(self._places(scope, value))
            for target in targets:
                self._feeds[target] |= sources

    def _places(self, scope: str, expression: ir.Expression) -> Iterator[_Place]:
        match expression:
            case ir.FunctionName(key=key):
                yield ("fn", key)
            case ir.Variable(name=name):
                yield (scope, name)
            case ir.Global(name=name):
                yield ("", name)
            case ir.Member(base=base, name=name, owner=owner):
                yield from [(owner, name)] if base.type.fields else self._places(scope, base)
            case ir.Call(keys=keys, constructs=False) if keys:
                for callee in filter(None, map(self.program.find, keys)):
                    yield (callee.key, _RESULT)
            case ir.Lambda() | ir.Opaque():
                yield ("fn", "")  # not one that can be followed
            case _:
                for part in ir.parts(expression):
                    if isinstance(part, ir.Expression) and _may_hold_function(part.type):
                        yield from self._places(scope, part)

    def _held(self, places: Iterable[_Place]) -> tuple[str, ...]:
        pending = list(places)
        seen = set(pending)
        while pending:
            fresh = self._feeds.get(pending.pop(), set()) - seen
            seen |= fresh
            pending += fresh
        return tuple(sorted(key for scope, key in seen if scope == "fn"))


def _spelled(arguments: Iterable[ir.Expression]) -> set[str]:
    """The names that they hold, also as a schema or a qualified name."""
    texts = (node.value for node in ir.walk(arguments) if isinstance(node, ir.Constant))
    return {text.partition("(")[0].rpartition("::")[2] for text in texts if isinstance(text, str)}


def _may_hold_function(type_: ir.Type) -> bool:
    return type_.category in ("function", "unknown") or any(
        map(_may_hold_function, type_.arguments)
    )
