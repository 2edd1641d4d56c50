"""Formulas and kernels, as data."""

import operator
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from porter import inspect
from porter.emit.cpp.formulas import print_formula
from porter.lower import plan
from porter.lower.check import MalformedKernel, check
from porter.lower.primitives import call
from porter.model.dtype import DType
from porter.model.formula import Input, Items, apply, evaluate, without
from porter.model.kernel import Assign, Branch, Check, Constant, Kernel, Variable
from porter.rules.cpp.formulas import read_formula

ROOT = Path(__file__).parent.parent
FUNCTIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max}


@pytest.mark.parametrize("seed", range(5))
def test_a_formula_keeps_its_value_when_evaluated_printed_and_read(seed):
    rng = random.Random(seed)
    numbers = {name: rng.randint(-9, 9) for name in "abc"}

    def tree(depth):
        if depth == 0:
            name = rng.choice("abc01")
            return (Input(name, "size"), numbers[name]) if name in numbers else (int(name),) * 2
        (left, x), (right, y) = tree(depth - 1), tree(depth - 1)
        symbol = rng.choice(list(FUNCTIONS))
        return apply(symbol, left, right), FUNCTIONS[symbol](x, y)

    for _ in range(50):
        formula, expected = tree(4)
        assert evaluate(formula, lambda each: numbers[each.name]) == expected
        text = print_formula(formula, lambda each: f"${{{each.name}}}")
        assert read_formula(text, "size", dict.fromkeys(numbers, "int")) == formula


def test_what_a_stage_cannot_see_is_unknown_there():
    shape, dtype = Input("x", "shape", "shape"), Input("x", "dtype", "dtype")
    size = apply("pick", apply("==", dtype, DType.FLOAT32), 2, 3)
    assert without("dtype", Items((size, apply("[]", shape, 0)))) == Items(
        (None, apply("[]", shape, 0))
    )
    assert without("shape", size) == size
    assert without("shape", apply("permute", shape, Items((1, 0)))) is None


X, N, Y = Variable("x", "tensor"), Variable("n", "int"), Variable("y", "tensor")
COPY = Assign(call("clone", X), target=Y)
TRUE = Constant(True, "bool")


@pytest.mark.parametrize(
    ("steps", "problem"),
    [
        ((), "no known tensor"),
        ((Assign(Y, target=Y),), "unknown variable"),
        ((COPY, COPY), "not declared once"),
        ((Assign(N, target=Y),), "y gets a int"),
        ((COPY, Check(N, message="")), "tests no flag"),
        ((Branch(TRUE, then=(COPY,), otherwise=()),), "no known tensor"),
        ((replace(COPY, value=replace(COPY.value, operands=(N,))),), "does not take"),
    ],
)
def test_the_checker_refuses_a_malformed_kernel(steps, problem):
    check(Kernel((X, N), (COPY,), (Y,)))
    with pytest.raises(MalformedKernel, match=problem):
        check(Kernel((X, N), steps, (Y,)))


def test_the_architecture_page_shows_a_real_kernel(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    python, shown = re.search(
        r"```python\n(.*?)```.*?```\n(kernel.*?)\n```", page, re.DOTALL
    ).groups()
    for name in ("setup.py", "kernels.cpp"):
        (tmp_path / name).write_text((ROOT / "tests" / "fixtures" / "lowering" / name).read_text())
    (tmp_path / "lowering.py").write_text(f"{python}import torch, lowering_ext as ext\n")
    seen, lower = [], plan.lower
    monkeypatch.setattr(plan, "lower", lambda *args: seen.append(lower(*args)) or seen[-1])
    inspect(tmp_path)
    assert str(seen[0].body) == shown
