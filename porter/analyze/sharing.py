"""What a bound function needs of a tensor that a dense copy would not give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from porter.analyze.cpp_autograd.copies import returned_argument
from porter.analyze.library import Use
from porter.model import ir
from porter.model.source import Layout, Parameter


def with_sharing(
    parameter: Parameter,
    index: int,
    functions: Sequence[ir.Function],
    uses: set[Use],
    program: ir.Program,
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
        is_result={returned_argument(each, program) for each in functions} == {index},
    )
