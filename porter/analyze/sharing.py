"""What a bound function needs of a tensor that a dense copy would not give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from porter.analyze.library import Use
from porter.model import ir
from porter.model.source import Layout, Parameter


def with_sharing(
    parameter: Parameter, index: int, functions: Sequence[ir.Function], uses: set[Use]
) -> Parameter:
    """``functions`` are the binding's implementations, and ``uses`` what they do with it."""
    layout: Layout = "free"
    if "measured" in uses:
        layout = "measured"
    elif "checked" in uses:
        layout = "checked"
    elif "pointed" in uses and "copied" not in uses:
        layout = "assumed"
    return replace(
        parameter,
        layout=layout,
        kept="kept" in uses,
        launched="launched" in uses and "moved" not in uses,
        returned="returned" in uses,
        is_result=bool(functions) and all(_returns(function, index) for function in functions),
    )


def _returns(function: ir.Function, index: int) -> bool:
    """Whether the result is that argument itself, whichever way the call goes."""
    given, nodes = function.parameters[index : index + 1], list(ir.walk(function.body))
    results = [node.value for node in nodes if isinstance(node, ir.Return) and node.value]
    targets = [n.operands[0] for n in nodes if isinstance(n, ir.Operation) and n.operator == "="]
    names = {getattr(each, "name", "") if isinstance(each, ir.Variable) else "" for each in results}
    assigned = {each.name for each in targets if isinstance(each, ir.Variable)}
    return function.result.category == "tensor" and names == {p.name for p in given} - assigned
