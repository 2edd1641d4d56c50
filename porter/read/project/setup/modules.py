"""Finds and parses a build script and the project's modules that it imports."""

from __future__ import annotations

import ast
import sys
from pathlib import Path

from porter.diagnostics import PorterError
from porter.read.python.source import parse
from porter.read.text import read_source

INSTALLED = {*sys.stdlib_module_names, "distutils", "numpy", "setuptools", "torch", "packaging"}


def parse_script(path: Path) -> ast.Module:
    try:
        return parse(read_source(path))
    except SyntaxError as error:
        raise PorterError(f"{path}:{error.lineno}: {error.msg}.", "Fix the syntax.") from None
    except (RecursionError, MemoryError):
        raise PorterError(f"{path} is nested too deeply.", "Simplify it.") from None


def find_module(name: str, level: int, script: Path, working: Path) -> Path | None:
    """A module beside the script, or in a package that the script lies in."""
    parents, head = script.parents, name.partition(".")[0]
    if not level and head in INSTALLED:
        return None
    folders = [parents[max(level - 1, 0)]]
    if not level:
        folders += [working, *(f.parent for f in parents if f.name == head)]
        folders += [f.parent for f in parents if (f / "__init__.py").is_file()][-1:]
    paths = (folder.joinpath(*name.split(".")).with_suffix(".py") for folder in folders)
    return next(filter(Path.is_file, paths), None)
