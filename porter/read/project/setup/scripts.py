"""Evaluates a script under several assumptions, to find the most that it builds."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from porter.read.project.setup.interpreter import Interpreter
from porter.read.project.setup.modules import parse_script
from porter.read.project.setup.objects import Declaration, Place
from porter.read.project.setup.recipes import Recipe, read_recipe
from porter.read.project.setup.values import UNKNOWN, Machine, OverLimit
from porter.read.python.source import strings

_MAX_TRIALS = 64
_SWITCH_VALUES = ("1", "True", "true", "TRUE", "ON")
_OFF_VALUES = ("0", "False", "false", "FALSE", "OFF")
_TIED_TO_TORCH = {"-lnccl": "NCCL"}  # its communicators come from torch.distributed


@dataclass
class Script:
    """The outcome of evaluating one file."""

    with_cuda: list[Recipe] = field(default_factory=list)
    without_cuda: list[Recipe] = field(default_factory=list)
    distribution: str = ""
    version: str = ""
    switches: dict[str, str] = field(default_factory=dict)  # environment variables taken as set
    guesses: dict[Place, tuple[bool, set[str]]] = field(default_factory=dict)
    """How each condition that changes the result was taken, and the extensions that it changes."""
    spared: dict[str, tuple[str, str]] = field(default_factory=dict)  # library -> its off switch
    over_limit: bool = False


def read_script(
    path: Path,
    folders: Sequence[Path] = (),
    environment: Mapping[str, str] | None = None,
    wanted: Collection[str] = (),
) -> Script:
    """Evaluates ``setup.py`` or a module that calls ``load``.

    Where the script's switches or undecidable conditions hide sources, or an extension that is
    ``wanted``, they are set so that the most is built. A module is taken to run in its own
    folder, or in the first of ``folders`` from which more of its sources are found.
    """
    tree = parse_script(path)
    try:
        trials = _Trials(path, tree, environment or {})
        trials.choose_folder(folders)
        trials.widen({word for word in strings(tree) if is_named(word, wanted)})
        trials.spare_libraries()
        return trials.finish()
    except (OverLimit, RecursionError):
        return Script(over_limit=True)


def is_named(extension: str, names: Collection[str]) -> bool:
    return extension in names or extension.rpartition(".")[2] in names


def _reach(recipes: list[Recipe]) -> int:
    return len({source for recipe in recipes for source in recipe.sources if recipe.has(source)})


def _meaning(recipe: Recipe) -> object:
    return recipe.sources, recipe.macros, recipe.generated


class _Trials:
    def __init__(self, path: Path, tree: ast.Module, environment: Mapping[str, str]) -> None:
        self.path, self.tree, self.environment = path, tree, dict(environment)
        self.folder = path.parent
        self.script, self.true = Script(), set[Place]()
        self.best, self.interpreter = self.run({})

    def run(
        self, more: Mapping[str, Any], true: Collection[Place] = (), cuda: bool = True
    ) -> tuple[list[Recipe], Interpreter]:
        switches = {k: v for k, v in self.script.switches.items() if cuda or not _is_for_gpu(k)}
        machine = Machine(self.folder, cuda, {**switches, **self.environment, **more})
        interpreter = Interpreter(machine, {*self.true, *true})
        interpreter.run(self.path, self.tree, as_main=self.path.name == "setup.py")
        declared = interpreter.declarations
        listed = interpreter.setup.get("ext_modules")
        if isinstance(listed, list) and all(isinstance(item, Declaration) for item in listed):
            declared = listed
        return [read_recipe(item, machine) for item in declared], interpreter

    def choose_folder(self, folders: Sequence[Path]) -> None:
        hiding = [] if self.best else list(self.interpreter.undecided)
        declared = self.run({}, hiding)[0] if hiding else self.best
        if not folders or all(r.sources and all(map(r.has, r.sources)) for r in declared):
            return

        def found_from(folder: Path) -> int:
            self.folder = folder
            return _reach(self.run({}, hiding)[0])

        self.folder = max([self.folder, *folders], key=found_from)
        self.best, self.interpreter = self.run({})

    def widen(self, wanted: set[str]) -> None:
        tried: set[object] = set(self.environment)
        for _ in range(_MAX_TRIALS):
            switches = [name for name in self.interpreter.machine.asked if name not in tried]
            missing = wanted - {recipe.name for recipe in self.best}
            if not missing and any(recipe.needs_cuda for recipe in self.best):
                switches = []
            elif not missing and self.best:
                switches = list(filter(_is_for_gpu, switches))
            places = [place for place in self.interpreter.undecided if place not in tried]
            if places:
                tried.add(places[0])
                self._try_condition(places[0])
            elif switches:
                tried.add(switches[0])
                self._try_switch(switches[0], missing)
            else:
                break

    def _try_condition(self, place: Place) -> None:
        recipes, interpreter = self.run({}, {place})
        is_more = _reach(recipes) > _reach(self.best)
        if _reach(changed := [recipe for recipe in recipes if recipe not in self.best]):
            self.script.guesses[place] = is_more, {recipe.name for recipe in changed}
        if is_more:
            self.best, self.interpreter = recipes, interpreter
            self.true.add(place)

    def _try_switch(self, name: str, missing: set[str]) -> None:
        for value in _SWITCH_VALUES:
            recipes, interpreter = self.run({name: value})
            helps = not missing or _is_for_gpu(name) or missing & {each.name for each in recipes}
            if _reach(recipes) > _reach(self.best) and (helps or not self.best):
                self.best, self.interpreter = recipes, interpreter
                self.script.switches[name] = value
                return

    def spare_libraries(self) -> None:
        """Takes the script's own way to build without a library that no port can use."""
        for flag, library in _TIED_TO_TORCH.items():
            if not any(flag in recipe.link_flags for recipe in self.best):
                continue
            names = [name for name in self.interpreter.machine.asked if library in str(name)]
            for name, value in ((name, value) for name in names for value in _OFF_VALUES):
                recipes, interpreter = self.run({name: value})
                is_spared = all(flag not in recipe.link_flags for recipe in recipes)
                if is_spared and len(recipes) == len(self.best) and name not in self.environment:
                    self.best, self.interpreter = recipes, interpreter
                    self.environment[name] = value
                    self.script.spared[library] = name, value
                    break

    def _pin(self) -> None:
        """Finds the variables without which a ``load`` call would compile something else."""
        loads = {recipe.name: recipe for recipe in self.best if recipe.is_jit}
        for name, value in self.interpreter.machine.asked.items() if loads else ():
            if value == UNKNOWN or name in ("CUDA_HOME", "CUDA_PATH"):
                continue
            for other in self.run({name: UNKNOWN})[0] + self.run({name: "1"})[0]:
                alike = (recipe for recipe in loads.values() if recipe.place == other.place)
                recipe = loads.get(other.name) or next(alike, None)
                if recipe and _meaning(other) != _meaning(recipe):
                    recipe.pinned[name] = None if value is None else str(value)

    def finish(self) -> Script:
        self._pin()
        self.script.with_cuda = self.best
        self.script.without_cuda = self.run({}, cuda=False)[0]
        if isinstance(name := self.interpreter.setup.get("name"), str):
            self.script.distribution = name
        if isinstance(version := self.interpreter.setup.get("version"), str):
            self.script.version = version
        return self.script


def _is_for_gpu(switch: object) -> bool:
    return bool(re.search("CUDA|GPU", str(switch)))
