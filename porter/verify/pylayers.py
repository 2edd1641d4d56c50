"""The autograd functions that stayed Python, as the port's files define them."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from porter.model.manifest import AutogradEntry
from porter.read.python.source import parse
from porter.read.text import read_source
from porter.verify.target import Target


@dataclass(frozen=True)
class Method:
    owner: AutogradEntry
    file: str  # in the port's package
    node: ast.FunctionDef

    @property
    def gives_nothing(self) -> bool:
        """Whether it ends by raising, or only ever returns ``None`` for each input."""
        returned = [each.value for each in ast.walk(self.node) if isinstance(each, ast.Return)]
        parts = [part for value in returned if value for part in ast.walk(value)]
        plain = ast.Constant, ast.Tuple, ast.List, ast.BinOp, ast.operator, ast.expr_context
        ends = isinstance(self.node.body[-1], ast.Raise | ast.Pass)
        return ends or all(isinstance(part, plain) for part in parts)


def methods(target: Target, name: str) -> Iterator[Method]:
    """The method of that name, of each PyLayer that defines one."""
    manifest = target.manifest
    package = target.package
    for each in (each for each in manifest.autograd_functions if each.form == "pylayer"):
        for module in (one for one in manifest.modules if one.name == each.module):
            stem = Path(*module.port_name.split(".")[1:])
            for file in (f"{stem}.py", (stem / "__init__.py").as_posix()):
                for node in _body(package / file, each.name):
                    if isinstance(node, ast.FunctionDef) and node.name == name:
                        yield Method(each, file, node)


def _body(path: Path, name: str) -> Iterator[ast.stmt]:
    with contextlib.suppress(SyntaxError):  # which importing it reports
        for node in parse(read_source(path)).body if path.is_file() else ():
            if isinstance(node, ast.ClassDef) and node.name == name:
                yield from node.body
