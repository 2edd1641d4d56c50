"""The variables of all the calls that the shape analysis is in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from porter.analyze.shapes import values as v
from porter.analyze.shapes.values import Place, Value


@dataclass
class State:
    variables: dict[tuple[int, str], Value] = field(default_factory=dict)
    alive: bool = True  # false after a throw or a jump

    def copy(self) -> State:
        return State(dict(self.variables), self.alive)

    def load(self, place: Place | None) -> Value:
        if place is None:
            return None
        value = self.variables.get((place.frame, place.name))
        for step in place.path:
            value = v.part(value, step)
        return value

    def store(self, place: Place, value: Value) -> None:
        if place.path:
            outer = replace(place, path=place.path[:-1])
            self.store(outer, v.with_part(self.load(outer), place.path[-1], value))
        else:
            self.variables[place.frame, place.name] = value

    def forget(self, pointer: Value) -> None:
        """Drops what is known of the variable that a pointer or an iterator leads to."""
        if isinstance(pointer, Place):
            self.store(pointer, None)
        elif isinstance(pointer, v.Position) and pointer.place:
            self.store(pointer.place, v.blank(self.load(pointer.place)))

    def keep_only(self, earlier: Mapping[tuple[int, str], Value]) -> None:
        """Drops what is known of the variables that have changed since."""
        for key, value in earlier.items():
            if key in self.variables and self.variables[key] != value:
                self.variables[key] = None

    def track(self, tensor: v.Tensor) -> None:
        """Notes that an operation in place has put this tensor into torch's graph."""

        def change(other: v.Tensor) -> v.Tensor:
            return replace(other, tracked=True) if other.identities & tensor.identities else other

        self.variables = {key: v.map_tensors(old, change) for key, old in self.variables.items()}

    def resize(self, tensor: Value, shape: Value) -> None:
        """Gives a new shape to every variable that is, or may be, this tensor."""
        identities = tensor.identities if isinstance(tensor, v.Tensor) else None

        def change(other: v.Tensor) -> v.Tensor:
            if identities is not None and not identities & other.identities:
                return other
            if other == tensor or (other.identities == identities and len(other.identities) == 1):
                return replace(other, shape=shape)
            return replace(other, shape=v.pick(None, other.shape, shape, widen=True))

        self.variables = {key: v.map_tensors(old, change) for key, old in self.variables.items()}


def join(condition: Value, a: State, b: State, *, widen: bool = False) -> State:
    """The state that is ``a`` if the condition holds, and else ``b``."""
    if not a.alive or not b.alive:
        return (a if a.alive else b).copy()
    state = State({**b.variables, **a.variables})
    lost: list[Value] = []
    for key, first in a.variables.items():
        second = b.variables.get(key, first)
        if first is not second and first != second:
            state.variables[key] = v.pick(condition, first, second, widen=widen)
            lost += (first, second)
    for pointer in lost:  # a write through one that is no longer known would go unseen
        state.forget(pointer)
    return state
