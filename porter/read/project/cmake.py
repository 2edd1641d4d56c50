"""A light reading of ``CMakeLists.txt``: which sources, folders and defines each library has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from porter.diagnostics import PorterError
from porter.read.limits import MAX_PARENT_FOLDERS, MAX_SOURCES
from porter.read.project.setup.recipes import Recipe
from porter.read.project.setup.values import Machine, OverLimit
from porter.read.text import read_source
from porter.read.tree import UNITS

FILE_NAME = "CMakeLists.txt"
_TOKEN = re.compile(r'#\[\[.*?\]\]|#[^\n]*|"(?:\\.|[^"\\])*"|[()]|[^\s()#"]+', re.DOTALL)
_VARIABLE = re.compile(r"\$\{([^${}]*)\}")
_FALSE = re.compile(r"|0|OFF|NO|FALSE|N|.*NOTFOUND", re.IGNORECASE)
_PRESENT = re.compile(r"UNIX|LINUX|CMAKE_CUDA_COMPILER|(CUDA\w*|Torch|TORCH|Python\w*)_FOUND")
_SCOPES = ("PUBLIC", "PRIVATE", "INTERFACE", "SYSTEM", "BEFORE", "AFTER")
# A project's own function that is given a name and sources is taken to make a library of them.
_MAKES_LIBRARY = re.compile(r"\w*(add|define|build|create)_\w*(library|module|extension)\w*")


def cmake_recipes(path: Path) -> list[Recipe]:
    """The libraries that no other one links, each with the sources of those that it links."""
    reader = _Reader(path.parent)
    try:
        reader.read(path, path.parent, 0)
    except (PorterError, OverLimit, RecursionError, OSError):
        return []  # the bare files may still tell
    linked = {name for names in reader.links.values() for name in names}
    return [reader.whole(name) for name in reader.targets if name not in linked]


def _commands(text: str) -> Iterator[tuple[str, list[str], int]]:
    depth, name, start = 0, "", 0
    words: list[str] = []
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0].startswith("#"):
            continue
        if depth > 0:
            words.append(token[0])
        elif token[0] == ")":
            yield name, words[1:], text.count("\n", 0, start) + 1
            words, depth = [], 0
        else:
            name, start = token[0].lower(), token.start()


class _Reader:
    def __init__(self, top: Path) -> None:
        self.variables = {"CMAKE_SOURCE_DIR": [str(top)], "PROJECT_SOURCE_DIR": [str(top)]}
        self.targets: dict[str, Recipe] = {}
        self.links: dict[str, list[str]] = {}
        self.common = Recipe("", (top, 0), [])

    def read(self, path: Path, folder: Path, depth: int) -> None:
        taken: list[list[bool]] = []  # of each open block: is this branch taken, and was any
        for command, words, line in _commands(read_source(path)):
            self.variables["CMAKE_CURRENT_SOURCE_DIR"] = [str(folder)]
            self.variables["CMAKE_CURRENT_LIST_DIR"] = [str(path.parent)]
            args = [item for word in words for item in self._expand(word)]
            if command in ("if", "function", "macro", "foreach", "while"):
                taken.append([command == "if" and self._holds(args)] * 2)
            elif command in ("elseif", "else") and taken:
                now = not taken[-1][1] and (command == "else" or self._holds(args))
                taken[-1] = [now, now or taken[-1][1]]
            elif command.startswith("end"):
                taken = taken[:-1]
            elif not args or not all(now for now, _ in taken):
                continue
            elif command in ("add_subdirectory", "include"):
                inner = folder / args[0] / (FILE_NAME if command != "include" else "")
                if os.path.isfile(inner) and depth < MAX_PARENT_FOLDERS and inner != path:
                    self.read(inner, folder if command == "include" else inner.parent, depth + 1)
            else:
                self._run(command, args, folder, (path, line))

    def _expand(self, word: str) -> list[str]:
        for _ in range(3):  # the name of a variable may hold another
            word = _VARIABLE.sub(lambda m: ";".join(self.variables.get(m[1], ())), word)
        items = word.strip('"').split(";")[:MAX_SOURCES]
        return [item for item in items if (item or word[:1] == '"') and len(item) < 4096]

    def _holds(self, args: list[str]) -> bool:
        """On Linux, with CUDA. A version is new enough, and so is what cannot be known."""
        if "OR" in args:
            cut = args.index("OR")
            return self._holds(args[:cut]) or self._holds(args[cut + 1 :])
        if "AND" in args:
            cut = args.index("AND")
            return self._holds(args[:cut]) and self._holds(args[cut + 1 :])
        args = [word for word in args if word not in "()"]
        values = [";".join(self.variables.get(word, [word])) for word in args]
        match args:
            case ["NOT", *rest]:
                return not self._holds(rest)
            case [_, "STREQUAL" | "EQUAL" | "MATCHES", _]:
                return values[0] == values[2]
            case ["DEFINED", name]:
                return name in self.variables
            case [name] if name in self.variables:
                return not _FALSE.fullmatch(values[0])
            case [name]:
                return bool(_PRESENT.fullmatch(name)) or name.upper() in ("1", "ON", "TRUE")
        return not any("LESS" in word for word in args)

    def _run(self, command: str, args: list[str], folder: Path, place: tuple[Path, int]) -> None:
        machine = Machine(folder, True, {})
        first, rest = args[0], [word for word in args[1:] if word and word not in _SCOPES]
        paths = [Path(machine.absolute(word)) for word in rest]
        sources = [path for path in paths if path.suffix in UNITS]
        target = self.targets.get(first) if command.startswith("target_") else self.common
        if command == "set":
            self.variables[first] = rest[: rest.index("CACHE")] if "CACHE" in rest else rest
        elif command == "project":
            self.variables["PROJECT_NAME"] = [first]
        elif command == "option":
            self.variables.setdefault(first, ["ON"] if re.search("CUDA|GPU", first) else args[2:])
        elif command == "list" and rest and first in ("APPEND", "REMOVE_ITEM"):
            old = self.variables.get(rest[0], [])
            kept = [item for item in old if item not in rest]
            self.variables[rest[0]] = old + rest[1:] if first == "APPEND" else kept
        elif command == "file" and rest and first.startswith("GLOB"):
            deep = "**" if first == "GLOB_RECURSE" else ""
            patterns = [str(path.parent / deep / path.name) for path in paths[1:]]
            found = (machine.call("glob.glob", [each], {"recursive": True}) for each in patterns)
            self.variables[rest[0]] = [match for matches in found for match in matches]
        elif _MAKES_LIBRARY.fullmatch(command) and (sources or command == "add_library"):
            self.targets[first] = Recipe(first, place, sources, kind="cmakeExtension")
        elif target is None:
            return
        elif command == "target_sources":
            target.sources += sources
        elif command == "target_link_libraries":
            self.links.setdefault(first, []).extend(rest)
        elif command.endswith("include_directories"):
            own = [Path(machine.absolute(first))] * (target is self.common and first not in _SCOPES)
            target.include_dirs += own + paths
        elif command.endswith("definitions"):
            words = [first] * (target is self.common) + rest
            target.defines += [word.removeprefix("-D") for word in words if "$" not in word]

    def whole(self, name: str) -> Recipe:
        names = [name]
        for each in names:
            names += [n for n in self.links.get(each, ()) if n in self.targets and n not in names]
        parts = [self.common, *(self.targets[each] for each in names)]
        sources = [source for part in parts for source in part.sources]
        recipe = Recipe(name, parts[1].place, list(dict.fromkeys(sources)), kind=parts[1].kind)
        recipe.include_dirs = [f for part in parts for f in part.include_dirs if os.path.isdir(f)]
        recipe.defines = [define for part in parts for define in part.defines]
        others = [n for each in names for n in self.links.get(each, ()) if n not in self.targets]
        plain = [n.removeprefix("-l") for n in others if re.fullmatch(r"(-l)?[a-z]\w*", n)]
        recipe.add_link_flags([f"-l{each}" for each in plain], parts[1].place[0].parent)
        return recipe
