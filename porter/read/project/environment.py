"""The values that a project's own scripts give to the environment variables of its modules."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from porter.diagnostics import PorterError
from porter.read.project.setup.interpreter import Interpreter
from porter.read.project.setup.modules import parse_script
from porter.read.project.setup.values import Machine, OverLimit
from porter.read.text import read_source

_SHELL = re.compile(r"""^\s*(?:export\s+)?(\w+)=(["']?)([\w.@/-]*)\2(?=\s|$)""", re.MULTILINE)


def expected_settings(module: Path, files: Sequence[Path]) -> dict[str, tuple[str, Path]]:
    """For each ``os.environ[NAME]`` that the module reads: a value, and the script that sets it.

    The script that sets the most of them decides, as it would when run with no arguments.
    """
    needed = {
        str(node.slice.value)
        for node in ast.walk(parse_script(module))
        if isinstance(node, ast.Subscript)
        and isinstance(node.ctx, ast.Load)
        and isinstance(node.slice, ast.Constant)
        and ast.unparse(node.value).endswith("environ")
    }
    scripts = [path for path in files if needed and path.suffix in (".py", ".sh")]
    scripts = [path for path in scripts if path != module]
    found = [(path, _settings(path, needed)) for path in scripts]
    found.sort(key=lambda each: (len(each[1]), each[0].stem.startswith(("train", "main"))))
    return {name: (value, path) for path, settings in found for name, value in settings.items()}


def _settings(script: Path, names: set[str]) -> dict[str, str]:
    machine = Machine(script.parent, True, {})
    with contextlib.suppress(PorterError, OverLimit, RecursionError):
        if script.suffix == ".sh":
            machine.stored = {name: value for name, _, value in _SHELL.findall(read_source(script))}
        elif names & set(re.findall(r"""environ\[['"](\w+)['"]\]\s*=(?!=)""", read_source(script))):
            Interpreter(machine).run(script, parse_script(script), as_main=True)
    return {k: value for k, value in machine.stored.items() if k in names and type(value) is str}
