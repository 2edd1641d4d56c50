"""Calls of operations, with the formulas that their rows give."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from porter.lower.check import takes
from porter.lower.values import Operand, Scalar, Tensor, literal
from porter.model.dtype import OF_NUMBERS
from porter.model.formula import Input, Items
from porter.model.kernel import Call, Constant, Expression, operands_of
from porter.model.op import Op, Type
from porter.rules.cpp.table import primitives


def call(name: str, *operands: Expression, type: Type | None = None) -> Call:
    """A row of ``rules/primitives.toml``. ``type`` is for those whose result may have any."""
    types = [operand.type for operand in operands]
    [op, *_] = (op for op in primitives().find(name) if takes(op, types))
    return Call(op, operands, type or op.returns[0])


def compute(name: str, *operands: Operand | int, type: Type | None = None) -> Scalar:
    values = [literal(each) if isinstance(each, int) else each for each in operands]
    code = call(name, *(value.code for value in values), type=type)
    assert isinstance(code.op, Op)
    formula = code.op.infer(code.op.value, functools.partial(known, code.op, values))
    return Scalar(code, formula, all(value.replay for value in values))


def listed(type: Type, members: Sequence[Operand]) -> Scalar:
    formula = Items(tuple(getattr(member, "formula", None) for member in members))
    given = frozenset(part for member in members for part in member.given)
    return replace(compute(type, *members), formula=formula, given=given, members=tuple(members))


def known(op: Op, values: Sequence[Operand | None], name: Input) -> Any:
    """What a row's formula gets for one of its inputs. None is an argument that is left out."""
    for parameter, value in itertools.zip_longest(op.operands, values[: len(op.operands)]):
        if parameter.name == name.name:
            return parameter.value if value is None else aspect(value, name.aspect)
    return None


def aspect(value: Operand, name: str) -> Any:
    if name == "given":
        return 1
    if isinstance(value, Tensor):
        return getattr(value, name, None)
    if value.type == "tensors":
        return value.members and Items(tuple(aspect(member, name) for member in value.members))
    if name == "dtype":
        return OF_NUMBERS.get(value.type, value.formula)
    return Items(()) if name == "shape" else None if value.type == "number" else value.formula


def to_double(code: Expression) -> Expression:
    if inner := operands_of("like", code) or operands_of("to_number", code):
        return to_double(inner[0])
    if isinstance(code, Constant) and isinstance(code.value, int):
        return Constant(float(code.value), "double")
    return code if code.type == "double" else call("to_double", code)


def negate(flag: Scalar) -> Scalar:
    negated = compute("not", flag)
    rank = flag.rank and (*flag.rank[:2], not flag.rank[2])
    return replace(negated, code=[*operands_of("not", flag.code), negated.code][0], rank=rank)


def is_single(ints: Scalar) -> Scalar:
    """Whether a parameter that takes one integer or several was given one."""
    return compute("operator==", compute("len", ints), 1)
