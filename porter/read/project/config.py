"""Reads and checks ``porter.toml``. Rule rows and shape hints are checked by their users."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from porter.diagnostics import PorterError, tomllib
from porter.model.names import Names
from porter.model.op import SCHEMA_TYPES
from porter.model.schema import Strings, Table, Tables
from porter.read.project.setup.recipes import Recipe
from porter.read.project.setup.values import Machine
from porter.read.text import read_source

FILE_NAME = "porter.toml"
FORMAT = 1
_Named = Annotated[dict[str, dict[str, Any]], Field(description="a table of tables")]
_Word = Annotated[str, Field(pattern=rf"^({'|'.join(map(re.escape, SCHEMA_TYPES))})\??$")]


def _identifiers(text: str) -> str:
    if not all(map(str.isidentifier, text.split("."))):
        raise ValueError
    return text


_Dotted = Annotated[str, AfterValidator(_identifiers)]


class _Config(Table):
    format: int = Field(FORMAT, description="a number")
    name: _Dotted = Field("", pattern=r"^[^.]*$", description="a Python identifier")
    extension: Tables = []
    cpp: Tables = []
    python: Tables = []
    shapes: _Named = {}
    operators: _Named = {}
    environment: dict[str, str] = Field({}, description="a table of strings")


class _Extension(Table):
    name: _Dotted = Field(description="the name that Python imports it by")
    sources: Strings = Field(min_length=1, description="a list of strings, and not empty")
    cpu_sources: Strings = []
    include_dirs: Strings = []
    defines: Strings = []
    cuda_defines: Strings = []
    cxx_flags: Strings = []
    nvcc_flags: Strings = []
    link_flags: Strings = []


def _registrable(name: str) -> str:
    """Paddle takes ``_grad`` for the mark of a gradient, and a closing ``_`` for in place."""
    if name != Names().fresh(name) or "_grad" in name:
        raise ValueError
    return name


class _Operator(Table):
    name: Annotated[str, AfterValidator(_registrable)] = Field(
        "", description="lower-case words joined by _, without _grad, and no keyword"
    )
    arguments: Strings = []
    types: dict[str, _Word] = Field(
        {}, description=f"a table of {', '.join(SCHEMA_TYPES)}, with a ? if it may be None"
    )
    autograd: Literal["auto", "pylayer"] = Field("auto", description='"auto" or "pylayer"')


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
    where = ""
    try:
        checked = _Config.checked(config)
        for row in checked.extension:
            where = f" [[extension]] {row.get('name', '')}".rstrip() + ":"
            _Extension.checked(row)
            if [each.get("name") for each in checked.extension].count(row["name"]) > 1:
                raise ValueError("it is listed twice")
        for name, row in checked.operators.items():
            where = f" [operators.{name}]:"
            _Operator.checked(row)
    except ValueError as problem:
        raise PorterError(f"{path}:{where} {problem}.", "See docs/configuration.md.") from None
    return config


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
        result.add_link_flags(row.get("link_flags", []), root)
        return result

    build = recipe("sources", row.get("defines", []) + row.get("cuda_defines", []))
    if "cpu_sources" in row:
        return build, recipe("cpu_sources", list(row.get("defines", [])))
    return build, None if build.needs_cuda else build
