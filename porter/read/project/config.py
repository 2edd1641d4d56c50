"""Reads and checks ``porter.toml``. Rule rows and shape hints are checked by their users."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from porter.diagnostics import PorterError, tomllib
from porter.read.project.setup.recipes import Recipe
from porter.read.project.setup.values import Machine
from porter.read.text import read_source

FILE_NAME = "porter.toml"
FORMAT = 1
_KEYS = {"format": int, "name": str, "extension": list, "cpp": list, "python": list, "shapes": dict}
_LISTS = ("sources", "cpu_sources", "include_dirs", "defines", "cuda_defines")
_LISTS_AND_FLAGS = (*_LISTS, "cxx_flags", "nvcc_flags")
_SHAPES = {int: "a number", str: "a string", list: "a list of tables", dict: "a table of tables"}


def read_config(root: Path) -> dict[str, Any]:
    path = root / FILE_NAME
    if not os.path.lexists(path):
        return {}
    try:
        config: dict[str, Any] = tomllib.loads(read_source(path))
    except (ValueError, RecursionError) as error:
        raise PorterError(f"{path} is not valid TOML: {error}.", "Fix the syntax.") from None
    version = config.get("format", FORMAT)
    if isinstance(version, int) and version > FORMAT:
        raise PorterError(
            f"{path} has format {version}; this porter reads up to {FORMAT}.", "Upgrade porter."
        )
    if problem := _problem(config):
        raise PorterError(f"{path}: {problem}.", "See docs/configuration.md.")
    return config


def _problem(config: dict[str, Any]) -> str:
    for key, value in config.items():
        if key not in _KEYS:
            return f"unknown key {key!r}; the keys are {', '.join(_KEYS)}"
        rows = value.values() if type(value) is dict else value if type(value) is list else []
        if type(value) is not _KEYS[key] or not all(isinstance(row, dict) for row in rows):
            return f"{key} must be {_SHAPES[_KEYS[key]]}"
    if not config.get("name", "name").isidentifier():
        return "name must be a Python identifier"
    names = [row.get("name") for row in config.get("extension", [])]
    for name, row in zip(names, config.get("extension", []), strict=True):
        if not isinstance(name, str) or not all(map(str.isidentifier, name.split("."))):
            return "each [[extension]] needs a name, the one that Python imports it by"
        if names.count(name) > 1:
            return f"extension {name} is listed twice"
        for key, value in row.items():
            if key not in ("name", *_LISTS_AND_FLAGS):
                return f"unknown key {key!r} in {name}; the keys are {', '.join(_LISTS_AND_FLAGS)}"
            strings = isinstance(value, list) and all(isinstance(item, str) for item in value)
            if key != "name" and (not strings or "\0" in "".join(value)):
                return f"{key} of {name} must be a list of strings"
        if not row.get("sources"):
            return f"extension {name} needs sources"
    return ""


def configured_recipes(root: Path, row: dict[str, Any]) -> tuple[Recipe, Recipe | None]:
    """An ``[[extension]]`` table as its builds with and without CUDA."""
    machine = Machine(root, True, {})

    def paths(key: str) -> list[Path]:
        found = []
        for pattern in row.get(key, []):
            matches = machine.call("glob.glob", [pattern], {"recursive": True}) or [pattern]
            found += [Path(machine.absolute(match)) for match in matches]
        return list(dict.fromkeys(found))

    def recipe(sources: str, defines: list[str]) -> Recipe:
        place = (root / FILE_NAME, 0)
        result = Recipe(row["name"], place, paths(sources), paths("include_dirs"), defines)
        result.add_flags(row.get("cxx_flags", []), row.get("nvcc_flags", []), root)
        return result

    build = recipe("sources", row.get("defines", []) + row.get("cuda_defines", []))
    if "cpu_sources" in row:
        return build, recipe("cpu_sources", list(row.get("defines", [])))
    return build, None if build.needs_cuda else build
