"""Control flow for the shape analysis: branches join into formulas, and loops into what holds."""

from __future__ import annotations

import abc
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from porter.analyze.shapes import values as v
from porter.analyze.shapes.changes import Changes
from porter.analyze.shapes.state import State, join
from porter.analyze.shapes.values import Place, Value
from porter.model import ir
from porter.model.formula import Input, Items, apply, inputs, is_shape, is_size, of_sort

_STEPS = 300_000  # statements and expressions, for one binding
_UNROLLED = 16
_COUNTER = Input("@", "size")
_BREAK = ir.Jump("break")


class GaveUp(Exception):
    """The function is too long, or has a goto. Nothing is known of its results."""


@dataclass
class Frame:
    """One call. A lambda's shares the number, and so the variables, of the call that made it."""

    function: ir.Function
    number: int
    guard: Value = 1  # the conditions of the branches that enclose the current statement
    exits: list[tuple[Value, Value, State]] = field(default_factory=list)  # guard, result, state
    breaks: list[State] = field(default_factory=list)
    continues: list[State] = field(default_factory=list)


class Flow(abc.ABC):
    def __init__(self, changes: Changes, function: ir.Function) -> None:
        self.changes = changes
        self.state = State()
        self.frame = Frame(function, 0)
        self._steps = 0

    @abc.abstractmethod
    def evaluate(self, expression: ir.Expression) -> Value: ...

    @abc.abstractmethod
    def locate(self, expression: ir.Expression) -> Place | None: ...

    @abc.abstractmethod
    def argument(self, expression: ir.Expression, declared: ir.Type) -> Value: ...

    def step(self) -> None:
        self._steps += 1
        if self._steps > _STEPS:
            raise GaveUp

    def bind(self, variable: ir.Variable, value: Value) -> None:
        self.state.variables[self.frame.number, variable.name] = value

    def run(self, frame: Frame, body: ir.Block, given: dict[ir.Variable, Value]) -> Value:
        """Runs a function's or a lambda's body, and returns its result."""
        outer, self.frame = self.frame, frame
        for variable, value in given.items():
            self.bind(variable, value)
        self.block(body)
        self.frame = outer
        exits = frame.exits
        if self.state.alive and not any(isinstance(n, ir.Return) and n.value for n in _own(body)):
            exits.append((1, None, self.state))
        if not exits:
            self.state.alive = False
            return None
        _, result, self.state = exits[-1]
        for guard, value, state in reversed(exits[:-1]):
            result, self.state = v.pick(guard, value, result), join(guard, state, self.state)
        return result

    def branch(
        self, condition: Value, then: Callable[[], Value], other: Callable[[], Value]
    ) -> Value:
        if isinstance(condition, int):
            return then() if condition else other()
        guard, before = self.frame.guard, self.state.copy()
        self.frame.guard = apply("&&", guard, condition)
        first, taken, self.state = then(), self.state, before
        self.frame.guard = apply("&&", guard, apply("!", condition))
        second = other()
        self.frame.guard = guard
        if taken.alive and self.state.alive:
            first = v.pick(condition, first, second)
        self.state = join(condition, taken, self.state)
        return first if taken.alive else second

    def repeat(self, once: Callable[[], object]) -> None:
        """Runs something any number of times, none included."""
        frame = self.frame
        saved = frame.guard, frame.breaks, frame.continues
        frame.guard, frame.breaks = None, []
        while True:
            before, frame.continues = self.state.copy(), []
            once()
            after = join(None, before, self.state, widen=True)
            # Tensors made in the loop are new objects each time; that alone is no change.
            if all(_same(after.variables[key], old) for key, old in before.variables.items()):
                break
            self.state = after
        for state in frame.breaks:
            after = join(None, after, state, widen=True)
        self.state = after
        frame.guard, frame.breaks, frame.continues = saved

    def block(self, block: ir.Block) -> None:
        for node in block:
            if not self.state.alive:
                break
            self.step()
            self._statement(node)

    def _statement(self, node: ir.Node) -> None:
        match node:
            case ir.Declare(variable, value, static):
                given = self.argument(value, variable.type) if value else None
                self.bind(variable, None if static else given)
            case ir.Unpack(variables, value):
                items, function = self.evaluate(value), self.frame.function
                assigned = self.changes.variables(function, function.body)
                if any(variable.name in assigned for variable in variables):
                    self.state.forget(self.locate(value))  # they may be references
                for index, variable in enumerate(variables):
                    self.bind(variable, v.part(items, index))
            case ir.If(condition, then, otherwise):
                test = v.truth(self.evaluate(condition))
                self.branch(test, lambda: self.block(then), lambda: self.block(otherwise))
            case ir.Loop():
                self._loop(node)
            case ir.ForEach():
                self._for_each(node)
            case ir.Switch():
                self._switch(node)
            case ir.Return(value):
                result = self.evaluate(value) if value else None
                if self.state.alive:
                    self.frame.exits.append((self.frame.guard, result, self.state.copy()))
                self.state.alive = False
            case ir.Jump("goto"):
                raise GaveUp
            case ir.Jump(kind):
                if kind != "throw":
                    states = self.frame.breaks if kind == "break" else self.frame.continues
                    states.append(self.state.copy())
                self.state.alive = False
            case _:
                self.evaluate(node)

    def _loop(self, loop: ir.Loop) -> None:
        def test() -> Value:
            return v.truth(self.evaluate(loop.condition)) if loop.condition else 1

        def once() -> None:
            test()
            self._body(loop.body)
            self.block(loop.step)

        jumps = _jumps(loop.body)
        if loop.body_first and not jumps:
            self.block(loop.body)
        changed = self._changed((loop,))
        if not jumps and len(changed) > 1:  # more than its counter
            for _ in range(_UNROLLED):
                before = self.state.copy()
                going = test()
                if going == 0:
                    return
                if going != 1:
                    self.state = before
                    break
                self.block((*loop.body, *loop.step))
        if self._copies_sizes(loop):
            return
        if jumps or not loop.body_first or test() != 0:
            self._settle(loop, changed, once)

    def _copies_sizes(self, loop: ir.Loop) -> bool:
        """Runs ``for (...; i < n; ++i) sizes.push_back(x.size(i))`` for an unknown ``n``."""
        match loop:
            case ir.Loop(
                ir.Operation(operator="<", operands=(ir.Variable() as counter, bound)),
                (ir.Call(receiver=ir.Variable() as target, arguments=(size,)) as call,),
                (ir.Operation(operator="++" | "x++", operands=(stepped,)),),
            ) if stepped == counter and call.base_name in ("push_back", "emplace_back"):
                start, end = self.evaluate(counter), self.evaluate(bound)
                place = self.locate(target)
                self.bind(counter, _COUNTER)
                item = self.evaluate(size)
                self.bind(counter, start)
                shapes = [name for name in inputs(of_sort("size", item)) if is_shape(name)]
                if place and shapes and item == apply("[]", shapes[0], _COUNTER):
                    copied = v.between(shapes[0], start, apply("max", start, end))
                    self.state.store(place, v.joined(self.state.load(place), copied))
                    self.bind(counter, None)
                    return True
        return False

    def _for_each(self, loop: ir.ForEach) -> None:
        items = self.evaluate(loop.items)
        assigned = self.changes.variables(self.frame.function, loop.body)
        edits = any(each.name in assigned for each in loop.variables)
        edits = edits and (len(loop.variables) > 1 or loop.variables[0].type.reference)
        place = self.locate(loop.items) if edits else None

        def once(item: Value = None) -> None:
            for variable in loop.variables:
                self.bind(variable, item if len(loop.variables) == 1 else None)
            self._body(loop.body)

        if isinstance(items, Items) and len(items.items) <= _UNROLLED and not _jumps(loop.body):
            for index, item in enumerate(items.items):
                once(place.part(index) if place else item)
            if len(loop.variables) > 1:
                self.state.forget(place)
        else:
            self.state.forget(place)
            self._settle(loop, self._changed(loop.body), once)

    def _body(self, body: ir.Block) -> None:
        start = len(self.frame.continues)
        self.block(body)
        for state in self.frame.continues[start:]:
            self.state = join(None, self.state, state, widen=True)
        del self.frame.continues[start:]

    def _changed(self, block: ir.Block) -> list[Place]:
        """The variables that the block may assign and of which something is known."""
        names = sorted(self.changes.variables(self.frame.function, block))
        places = (Place(self.frame.number, name) for name in names)
        return [place for place in places if self.state.load(place) is not None]

    def _settle(self, loop: ir.Node, changed: list[Place], once: Callable[[], None]) -> None:
        """Most loops only compute elements; their counters are forgotten and nothing is run."""
        plain = all(
            is_size(value := self.state.load(p)) or isinstance(value, float) for p in changed
        )
        exits = any(isinstance(node, ir.Return) for node in _own((loop,)))
        closures = any(isinstance(node, ir.Call) and node.target for node in ir.walk([loop]))
        if plain and not (exits or closures or self.changes.resizes(self.frame.function, (loop,))):
            for place in changed:
                self.state.forget(place)
        else:
            self.repeat(once)

    def _switch(self, switch: ir.Switch) -> None:
        value, cases, frame = self.evaluate(switch.value), switch.cases, self.frame

        def enter(first: int) -> Value:
            body = tuple(node for _, block in cases[first:] for node in block)
            body = body[: body.index(_BREAK)] if _BREAK in body else body
            saved = frame.guard, frame.breaks
            frame.guard, frame.breaks = None if _BREAK in _own(body) else frame.guard, []
            self.block(body)
            for state in frame.breaks:
                self.state = join(None, self.state, state)
            frame.guard, frame.breaks = saved
            return None

        def choose(index: int) -> Value:
            if index == len(cases):
                return enter(next((i for i, case in enumerate(cases) if not case[0]), index))
            label = cases[index][0]
            matches = apply("==", value, self.evaluate(label)) if label else 0
            return self.branch(matches, lambda: enter(index), lambda: choose(index + 1))

        choose(0)


def _own(block: ir.Block) -> list[ir.Node]:
    """The statements of a block at any depth, leaving out those of its lambdas."""
    nodes = list(block)
    for node in nodes:
        if isinstance(node, ir.If | ir.Loop | ir.ForEach | ir.Switch):
            nodes += filter(None, ir.parts(node))
    return nodes


def _jumps(block: ir.Block) -> bool:
    return any(isinstance(node, ir.Jump) and node.kind != "throw" for node in _own(block))


def _same(a: Value, b: Value) -> bool:
    def anonymous(tensor: v.Tensor) -> v.Tensor:
        return replace(tensor, identities=frozenset())

    return a is b or v.map_tensors(a, anonymous) == v.map_tensors(b, anonymous)
