"""Assembles a port's ``_compat.py`` from the helpers that its wrappers use."""

from __future__ import annotations

import ast
import functools
import re
import symtable
from collections.abc import Iterable
from dataclasses import dataclass

from porter.resources import TEMPLATES
from porter.rules.python.table import load_python_rules

_FILES = (
    "core",
    "absent",
    "writes",
    "objects",
    "creation",
    "shapes",
    "arithmetic",
    "elementwise",
    "matrices",
    "reductions",
    "ordering",
    "indexing",
    "functional",
    "images",
    "layers",
    "autograd",
)
_ALWAYS = ("is_gpu", "gpu_place", "gpu_available", "cuda_version")
_HEADER = '''"""Helpers that give Paddle tensors the behaviour that this package's code expects.

They take torch's arguments, and work alike on Paddle 2.6 and 3, eagerly and in a static graph.
"""
'''
_FOOTER = """# The helpers work on static graphs as they are, so to_static need not translate them.
paddle.jit.ignore_module([sys.modules[__name__]])
paddle.base.core.eval_frame_skip_file_prefix((__file__,))
"""


@dataclass(frozen=True)
class _Helper:
    text: str
    node: ast.stmt

    @functools.cached_property
    def uses(self) -> set[str]:
        return _globals_read(symtable.symtable(self.text, "helper", "exec"))


def _globals_read(scope: symtable.SymbolTable) -> set[str]:
    names = {s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()}
    return names.union(*map(_globals_read, scope.get_children()))


def _member_table(text: str) -> _Helper:
    """The body of ``_members``: the rules that ``text`` quotes; for ``any_member``, all."""
    quoted = set(re.findall(r"[\"'](\w+)[\"']", text))
    wanted = "_compat.any_member" in text
    rules = [(n, rule) for n, rule in load_python_rules().members.items() if wanted or n in quoted]
    lines = []
    for attribute in (False, True):
        lines.append("{")
        for name, rule in rules:
            if rule.attribute == attribute and re.fullmatch(r"_compat\.\w+", rule.paddle):
                lines.append(f'    "{name}": {rule.paddle.removeprefix("_compat.")},')
        lines.append("},")
    same = (name for name, rule in load_python_rules().members.items() if rule.paddle == "same")
    lines.append(f"{tuple(same)},")
    body = "".join(f"        {line}\n" for line in lines)
    source = f"@functools.cache\ndef _members():\n    return (\n{body}    )"
    return _Helper(source, ast.parse(source).body[0])


@functools.cache
def _library() -> tuple[dict[str, _Helper], frozenset[str]]:
    """Every helper by name, and the standard modules that the helpers import."""
    helpers, modules = {}, {"sys"}
    for file in _FILES:
        text = (TEMPLATES / "python" / "compat" / f"{file}.py").read_text(encoding="utf-8")
        lines = text.splitlines()
        end = 0
        for node in ast.parse(text).body:
            source, end = "\n".join(lines[end : node.end_lineno]).strip(), node.end_lineno or 0
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.Assign):
                helpers[ast.unparse(node.targets[0])] = _Helper(source, node)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                helpers[node.name] = _Helper(source, node)
    return helpers, frozenset(modules)


def _keywords(node: ast.stmt) -> frozenset[str] | None:
    if not isinstance(node, ast.FunctionDef) or node.args.kwarg:
        return None
    names = {argument.arg for argument in (*node.args.args, *node.args.kwonlyargs)}
    if any(ast.unparse(mark) in ("_method", "_function") for mark in node.decorator_list):
        names |= {"axis", "keepdims"}  # which the decorator handles
    elif node.decorator_list:
        return None
    return frozenset({*names, "out"})  # which ``with_out`` handles


def keywords(name: str) -> frozenset[str] | None:
    """The keywords that a helper takes; ``None`` if that is not known."""
    helper = _library()[0].get(name)
    return _keywords(helper.node) if helper else None


def emit_compat(texts: Iterable[str]) -> str:
    helpers, modules = _library()
    text = "\n".join(texts)
    helpers = {**helpers, "_members": _member_table(text)}
    pending = [*_ALWAYS, *re.findall(r"_compat\.(\w+)", text)]
    used = {"sys"}
    while pending:
        if (name := pending.pop()) not in used:
            used.add(name)
            pending += helpers[name].uses if name in helpers else ()
    standard = "".join(f"import {name}\n" for name in sorted(used & modules - {"numpy", "paddle"}))
    frameworks = "import numpy\n" * ("numpy" in used) + "import paddle"
    parts = [helper.text for name, helper in helpers.items() if name in used]
    gap = "\n" * parts[0].startswith(("def ", "class ", "@"))
    return f"{_HEADER}\n{standard}\n{frameworks}\n\n{gap}" + "\n\n\n".join([*parts, _FOOTER])
