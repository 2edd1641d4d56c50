"""Rewrites one wrapper, or stands in for it where porter fails."""

from __future__ import annotations

import ast
import os
from collections.abc import Collection, Mapping

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider

from porter.diagnostics import Diagnostic, Location, diagnose
from porter.emit.python.classes import shape_classes
from porter.emit.python.spelling import spaced
from porter.emit.python.statements import StatementRewriter
from porter.model.operator import Operator
from porter.model.source import Wrapper
from porter.read.python.source import bound
from porter.rules.python.table import PythonRules


def line_in(wrapper: Wrapper, line: int) -> Location:
    return Location(wrapper.location.file, line) if wrapper.path else wrapper.location


def rewritten(
    wrapper: Wrapper,
    lowered: Mapping[str, Operator],
    rules: PythonRules,
    defined: set[str],
    borrowers: Collection[str],
    diagnostics: list[Diagnostic],
) -> cst.Module:
    original = cst.parse_module(spaced(wrapper.text))
    found: list[tuple[str, cst.CSTNode, dict[str, object]]] = []

    def report(code: str, node: cst.CSTNode, **fields: object) -> None:
        found.append((code, node, fields))

    module = shape_classes(original, lowered, report)
    module = module.visit(StatementRewriter(wrapper, module, rules, defined, borrowers, report))
    if found:  # positions are slow to compute
        positions = MetadataWrapper(original, unsafe_skip_copy=True).resolve(PositionProvider)
        for code, node, fields in found:
            line = positions[node].start.line if node in positions else 0
            diagnostics.append(diagnose(code, line_in(wrapper, line), **fields))
    return module


def stand_in(wrapper: Wrapper, error: Exception, diagnostics: list[Diagnostic]) -> cst.Module:
    """A module with the same globals, each of which raises when it is used."""
    if os.environ.get("PORTER_DEBUG"):
        raise error
    diagnostics.append(diagnose("P510", wrapper.location, error=f"{error!r:.120}"))
    names = dict.fromkeys(name for each in ast.parse(wrapper.text).body for name in bound(each))
    lines = [
        f'{name} = _compat.unsupported("{wrapper.port_name}.{name}")\n'
        for name in names
        if name.isidentifier() and not name.startswith("__") and name not in ("_compat", "_ops")
    ]
    return cst.parse_module("".join(lines))
