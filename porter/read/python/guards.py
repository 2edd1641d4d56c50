"""``load`` compiles for the values that it gets. A port checks that they are still the same."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Iterator

from porter.model.source import Extension, Project
from porter.read.python.preparation import feeding, function_around, steps_of
from porter.read.python.source import Source, loaded

_DECIDING = ("name", "sources", "extra_cflags", "extra_cuda_cflags")
_INLINE = ("cpp_sources", "cuda_sources", "functions")


def declared_in(project: Project, source: Source) -> list[Extension]:
    places = ((e, os.path.normpath(project.root / e.location.file)) for e in project.extensions)
    return [each for each, file in places if each.jit and file == str(source.path)]


def environment_checks(project: Project, source: Source) -> str:
    """Statements that raise if a variable would have the original compile something else."""
    pinned: dict[str, str | None] = {}
    for extension in declared_in(project, source):
        pinned.update(project.pinned.get(extension.name, {}))
    text = "\n\nimport os\n" if pinned and source.absolute.get("os") != "os" else ""
    for name, value in sorted(pinned.items()):
        key, wanted = json.dumps(name), json.dumps(value)
        test, setting = f"os.environ.get({key}, {wanted}) != {wanted}", f"for {name}={value}"
        if value is None:
            test, setting = f"{key} in os.environ", f"without {name}"
        message = json.dumps(f"The operators were compiled {setting}.")
        text += f"\n\nif {test}:\n    raise RuntimeError({message})\n"
    return text


def environment_branches(source: Source) -> Iterator[list[ast.stmt]]:
    for node in source.nodes:
        if isinstance(node, ast.If) and re.search(r"\b(environ|getenv)\b", ast.unparse(node.test)):
            yield from (node.body, node.orelse)


def choices(project: Project, source: Source, call: ast.Call) -> tuple[str, dict[str, str]] | None:
    """For a call whose result varies: an expression to tell by, and its value by extension."""
    lines = range(call.lineno, (call.end_lineno or 0) + 1)
    built = [each for each in declared_in(project, source) if each.location.line in lines]
    deciding = [*call.args[:4], *(k.value for k in call.keywords if k.arg in _DECIDING + _INLINE)]
    name = next((k.value for k in call.keywords if k.arg == "name"), next(iter(call.args), None))
    given = [project.arguments.get(each.name, {}) for each in built]
    function = function_around(source, call)
    flowing = feeding(steps_of(function, call), loaded(deciding)) if function else set()
    varying = sorted(flowing.intersection(*given)) if given else []
    if varying:
        values = {e.name: [own[n] for n in varying] for e, own in zip(built, given, strict=True)}
        keys = {e: repr(tuple(own) if own[1:] else own[0]) for e, own in values.items()}
        if len(set(keys.values())) == len(keys):
            return f"({', '.join(varying)})" if varying[1:] else varying[0], keys
    if name is None or len(built) < 2:
        return None
    return ast.unparse(name), {e.name: repr(e.name.removeprefix("_built.")) for e in built}
