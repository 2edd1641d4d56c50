"""Decides which sources a port needs, and which of their declarations must go."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from porter.model.native import Declaration, Forwarder, Native, Unit
from porter.model.source import Binding


@dataclass
class Selection:
    units: list[Unit] = field(default_factory=list)
    forwarders: list[Forwarder] = field(default_factory=list)
    removed: set[Declaration] = field(default_factory=set)
    reached: set[str] = field(default_factory=set)  # keys


def select(native: Native, dropped: Collection[str], keep: Collection[Binding]) -> Selection:
    """Unused code stays, unless it cannot be compiled or linked without what is left out."""
    called = {i.name for binding in keep for i in binding.implementations}
    selection = Selection(forwarders=[f for f in native.forwarders if f.name in called])
    roots: dict[str, set[str]] = defaultdict(set)
    for binding in keep:
        roots[native.extension_of(binding)].update(i.key for i in binding.implementations)
    for forwarder in selection.forwarders:
        roots[forwarder.extension] |= forwarder.uses
    live: set[Declaration] = set()
    for extension, keys in roots.items():
        units = [unit for unit in native.units if unit.extension == extension]
        hosts = {f.path for f in selection.forwarders if f.extension == extension}
        graph = _Graph(units, dropped)
        needed = graph.needed_units(keys, hosts)
        selection.units += needed
        selection.reached |= graph.reached
        selection.removed |= graph.unusable(needed, native.flawed)
        live |= graph.live
    selection.removed -= live
    return selection


class _Graph:
    """The declarations of one extension, linked by the keys that they define and use."""

    def __init__(self, units: Sequence[Unit], dropped: Collection[str]) -> None:
        self._units = units
        self._all = {declaration for unit in units for declaration in unit.declarations}
        self._dropped = {
            d for d in self._all if d.is_binding_block or any(key in dropped for key in d.keys)
        }
        self._definers: dict[str, list[Declaration]] = defaultdict(list)
        for declaration in self._all - self._dropped:
            for key in declaration.keys:
                self._definers[key].append(declaration)
        self.live: set[Declaration] = set()
        self.reached: set[str] = set()

    def needed_units(self, roots: Iterable[str], hosts: Collection[str]) -> list[Unit]:
        """An object that registers a function at start-up is needed once the table is reached.

        If it files the function under another that ordinary code names, that one must be reached.
        """
        self._reach(roots)
        startup = {d for d in self._all - self._dropped if d.registers}
        named = {key for d in self._all - self._dropped - startup for key in d.uses}
        triggers = {
            d: d.registers if len(d.registers) > 1 and d.registers & named else d.uses
            for d in startup
        }
        while True:
            needed = [unit for unit in self._units if self._is_needed(unit, hosts)]
            present = {d for unit in needed for d in unit.declarations if "" in d.registers}
            waking = {d for d in startup - self.live if triggers[d] & self.reached or d in present}
            if not waking:
                return needed
            self.live |= waking
            self._reach(key for declaration in waking for key in declaration.uses)

    def _reach(self, keys: Iterable[str]) -> None:
        pending = list(keys)
        while pending:
            key = pending.pop()
            if key not in self.reached:
                self.reached.add(key)
                for declaration in self._definers.get(key, ()):
                    self.live.add(declaration)
                    pending += declaration.uses

    def _is_needed(self, unit: Unit, hosts: Collection[str]) -> bool:
        return any(
            (d in self.live and (d.path == unit.source or d.linkage == "strong"))
            or (d.is_binding_block and d.path in hosts)
            for d in unit.declarations
        )

    def unusable(
        self, needed: Sequence[Unit], flawed: Collection[tuple[str, int]]
    ) -> set[Declaration]:
        present = {declaration for unit in needed for declaration in unit.declarations}
        defined = {key for declaration in self._all for key in declaration.keys}
        removed = {
            d for d in present - self.live if d in self._dropped or (d.path, d.start) in flawed
        }
        while True:
            kept = present - removed
            missing = defined - {key for declaration in kept for key in declaration.keys}
            stranded = {d for d in kept - self.live if d.uses & missing}
            if not stranded:
                return removed
            removed |= stranded
