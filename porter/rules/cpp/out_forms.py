"""Derives ``add_out(out, a, b)`` and its like from the rows of the plain functions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from porter.model.formula import Input, evaluate
from porter.model.op import FIELD, Op, OpParameter

_SAMPLE = (
    "auto o = at::empty({0}, at::kDouble); at::sub_out(o, x, m, 2); auto r = o[1];"
    " at::gt_out(r, m, y[0]); r = o[0]; at::cumsum_out(i, b[2], 0, at::kLong);"
    " at::max_out(r, m, y[1]); o + i"
)


def out_forms(rows: Sequence[Op]) -> Iterator[Op]:
    """One for each function that computes a new tensor, unless the table has its own."""
    names = {op.name for op in rows if "tuple" not in op.result}
    for op in rows:
        computes = op.kind == "function" and op.result == "Tensor" and not (op.view or op.writes)
        is_plain = not (op.template or "::" in op.name or f"{op.name}_out" in names)
        if not (computes and is_plain):
            continue
        if all(each.kind != "options" for each in op.parameters):
            yield _out_form(op)
        elif op.paddle == (f"port::{op.name}({{args}})",):  # the given tensor has the options
            form = _out_form(replace(op, parameters=op.parameters[:-1]))
            call = f"port::{op.name}({{1+}}, port::options({{0}}))"
            yield replace(form, paddle=(f"port::into({{0}}, {call})",))


def _out_form(op: Op) -> Op:
    """Other stages know the tensor that a call writes and resizes as ``self``."""

    def renamed(name: str) -> str:
        return "input" if name == "self" else name

    def given(name: Input) -> Input:
        return replace(name, name=renamed(name.name))

    def shifted(field: re.Match[str]) -> str:
        comma, name, spec = field.groups("")
        name = "0+" if name == "args" else name
        position = 1 if name == "self" else int(name.rstrip("+")) + 1 + op.self_first
        return f"{comma}{{{position}{'+' * name.endswith('+')}{spec and ':' + spec}}}"

    parameters = [replace(each, name=renamed(each.name)) for each in op.parameters]
    return Op(
        "function",
        f"{op.name}_out",
        tuple(f"port::into({{0}}, {FIELD.sub(shifted, pattern)})" for pattern in op.paddle),
        result="Tensor",
        returns=("tensor",),
        parameters=(OpParameter("self", "Tensor", kind="tensor"), *parameters),
        shape=tuple(evaluate(shape, given) for shape in op.shape),
        dtype=(Input("self", "dtype", "dtype"),),
        view=True,
        writes=("self",),
        resizes=True,
        layout="kept",
        gradient=(),  # torch raises where an operand needs one
        sample=_SAMPLE,
        subject=op.subject,
        derived=True,
    )
