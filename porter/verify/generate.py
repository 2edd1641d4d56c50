"""Makes cases where that is safe, and otherwise a skeleton for the user to fill in."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from porter.diagnostics import PorterError
from porter.model.manifest import OperatorEntry, ParameterEntry
from porter.read.tree import list_files
from porter.resources import render
from porter.verify import pylayers
from porter.verify.case import Case
from porter.verify.cases import CASES_FILE, Call, to_call
from porter.verify.compare import measure_leeway
from porter.verify.process import CallFailed
from porter.verify.target import Sides, Target

_NATIVE = (".cc", ".cpp", ".cxx", ".cu", ".cuh", ".h", ".hpp")
_INTEGER_DATA = re.compile(
    r"\b(data|data_ptr|\w*accessor\w*)\s*<\s*(const\s+)?"
    r"(u?int\w*|long|short|unsigned|char|bool|index_t|size_t)\b"
    r"|\(\s*(const\s+)?(u?int\w*|long|unsigned)[\w\s]*\*\s*\)[\s\w.]*data_ptr"
    r"|_cast\s*<\s*(const\s+)?(u?int\w*|long|unsigned)[\w\s]*\*\s*>[(\s\w.]*data_ptr"
)
# Square shapes come late: they suit more functions, but hide a swap of two axes.
_SHAPES = ((5, 37), (2, 5, 19), (2, 3, 6, 7), (8, 8), (2, 16, 3), (301,))
_SCALARS = {"float": 0.3, "double": 0.3, "bool": False}


def original_text(target: Target) -> str:
    """The original's C++ and CUDA: its listed sources, and the headers below its folder."""
    base = target.port / target.manifest.base
    files = {base / name for one in target.manifest.extensions for name in one.build.sources}
    files |= {path for path in list_files(target.source.resolve()) if path.suffix in _NATIVE}
    return "\n".join(path.read_bytes().decode("latin-1") for path in files if path.is_file())


def dispatched_dtypes(text: str) -> list[str]:
    """The dtypes worth trying. Without a dispatch, another dtype would be misread, not refused."""
    if "AT_DISPATCH_" not in text:
        return []
    half = ["float16"] if re.search(r"AND_HALF|\bk?Half\b", text) else []
    return ["float32", "float64", *half, *(["bfloat16"] if "BFloat16" in text else [])]


def subjects(target: Target) -> list[OperatorEntry]:
    """What cases are made for. In a port without C++, PyLayers take the place of operators."""
    if target.manifest.extensions:
        return target.operators
    return [
        OperatorEntry(each.owner.name, each.owner.name, each.owner.module, _required(each.node), ())
        for each in pylayers.methods(target, "forward")
    ]


def _required(forward: ast.FunctionDef) -> tuple[ParameterEntry, ...]:
    """A parameter counts as a tensor unless its annotation names a plain type."""
    given = [*forward.args.posonlyargs, *forward.args.args]
    found = []
    for one in given[: len(given) - len(forward.args.defaults)]:
        named = ast.unparse(one.annotation) if one.annotation else ""
        kind = named if named in ("float", "bool", "int", "str") else "tensor"
        found.append(ParameterEntry(one.arg, kind, differentiable=kind == "tensor"))
    skipped = 2 if any(ast.unparse(each) == "classmethod" for each in forward.decorator_list) else 1
    return tuple(found[skipped:])


def _callable_name(target: Target, operator: OperatorEntry) -> str:
    is_class = any(one.name == operator.function for one in target.manifest.autograd_functions)
    return f"{operator.module}.{operator.function}{'.apply' if is_class else ''}"


def obstacle(operator: OperatorEntry, text: str) -> str:
    """Why random inputs could be out of range for this operator, if they could."""
    for parameter in operator.parameters:
        if parameter.kind != "tensor" and parameter.kind not in _SCALARS and not parameter.optional:
            return f"{parameter.name} may be a size, an index or a mode"
    if _INTEGER_DATA.search(text):
        return "the sources read integer tensors, which may hold indices"
    if not any(parameter.kind == "tensor" for parameter in operator.parameters):
        return "it takes no tensor"
    return ""


def generate_calls(sides: Sides, text: str, seed: int) -> list[Call]:
    target, rng = sides.target, np.random.default_rng(seed)
    operators = [operator for operator in subjects(target) if not obstacle(operator, text)]
    # A wrapper may reach any operator, so it is tried only if all of them are safe.
    modules = target.manifest.modules if len(operators) >= len(target.manifest.operators) else ()
    wrappers = {name: one.name for one in modules if one.path for name in one.public}
    calls: list[Call] = []
    for operator in operators:
        candidates = _candidates(operator, _callable_name(target, operator), rng, seed)
        if not (call := next((call for call in candidates if is_safe(sides, call)), None)):
            continue
        calls.append(call)
        for name, module in list(wrappers.items()):
            similar = {**call, "function": f"{module}.{name}"}
            if name[0].islower() and is_safe(sides, similar):
                calls.append(similar)
                del wrappers[name]
    return calls


def _candidates(operator: OperatorEntry, name: str, rng: Any, seed: int) -> Iterator[Call]:
    grad = [index for index, one in enumerate(operator.parameters) if one.differentiable]
    for shape in _SHAPES:
        args = [
            rng.standard_normal(shape, "float32")
            if one.kind == "tensor"
            else _SCALARS.get(one.kind)
            for one in operator.parameters
        ]
        yield to_call(Case(name, args, grad=grad, name=f"generated {list(shape)}"), seed)


def is_safe(sides: Sides, call: Call) -> bool:
    """Whether the original accepts the call, and neither reads nor writes beside its inputs."""
    try:
        clean, poisoned = (
            sides.worker("torch", sides.mode_of(call)).ask(
                "run", call=call, guarded=True, poison=poison
            )
            for poison in (False, True)
        )
    except CallFailed:
        return False
    if clean["overran"] or poisoned["overran"]:
        return False
    return all(
        measure_leeway(value, [], poisoned["values"].get(label)).undefined is None
        for label, value in clean["values"].items()
    )


def write_skeleton(target: Target, operators: list[OperatorEntry], text: str) -> Path:
    path = target.port / CASES_FILE
    entries = [
        {
            "function": repr(_callable_name(target, operator)).replace("'", '"'),
            "reason": obstacle(operator, text) or "no simple shape suits it",
            "parameters": operator.parameters,
            "grad": tuple(i for i, one in enumerate(operator.parameters) if one.differentiable),
        }
        for operator in operators
    ]
    try:
        if not path.exists():
            path.write_text(render("report/porter_cases.py.j2", entries=entries), encoding="utf-8")
    except OSError as error:
        raise PorterError(f"{path} cannot be written: {error.strerror}.") from None
    return path
