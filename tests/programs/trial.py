"""Ports many programs in one build, and says of each what became of it."""

import ast
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings

import porter
from porter import Case

from .grammar import PRELUDE, programs

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CppExtension

setup(name="programs", ext_modules=[CppExtension("programs_ext", ["kernels.cpp"])])
"""


@dataclass
class Outcome:
    text: str
    form: str  # native, pylayer or refused
    compared: int = 0  # calls; torch itself raises on the others
    problem: str = ""


def draw(count, number):
    """The first ``count`` distinct programs for the seed ``number``."""
    found = {}

    @seed(number)
    @settings(
        max_examples=count * 2,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs)
    def collect(text):
        found[text] = None

    collect()
    return list(found)[:count]


def cases(number):
    rng = np.random.default_rng(0)  # quarters, so that few results are rounded
    x, y, opt = (rng.integers(-6, 7, (3, 3)).astype("float32") / 4 + 0.125 for _ in range(3))
    name = f"run_{number}"
    yield Case(name, args=(x, y, opt, 0.75, 2, True, (3, 3), "a"), grad=(0, 1), rtol=1e-4)
    yield Case(name, args=(y, x, None, 3, 1, False, [3, 3], "b"), grad=(0,), rtol=1e-4)


def try_programs(texts, folder, pythons):
    """``pythons`` are the interpreters whose Paddle runs the port."""
    source, out = folder / "source", folder / "port"
    shutil.rmtree(folder, ignore_errors=True)
    source.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("kernels.cpp"), source)
    (source / "setup.py").write_text(SETUP)
    numbered = [re.sub(r"_N\b", f"_{number}", text) for number, text in enumerate(texts)]
    (source / "programs.py").write_text(PRELUDE + "".join(numbered))
    owners = [None] * PRELUDE.count("\n")
    owners += [number for number, text in enumerate(numbered) for _ in range(text.count("\n"))]

    port = porter.convert(source, out)
    forms = {each.name: each.form for each in port.manifest.autograd_functions}
    outcomes = [Outcome(text, forms[f"F_{number}"]) for number, text in enumerate(texts)]
    for each in port.diagnostics:
        if each.severity != "note" and each.location.file == "programs.py":
            owner = owners[each.location.line - 1]
            assert owner is not None, each
            if each.code == "P405":
                outcomes[owner].problem = each.message
            elif each.severity == "error":
                outcomes[owner].form = "refused"
    tried = [c for n, each in enumerate(outcomes) if each.form != "refused" for c in cases(n)]
    for python in pythons:
        report = porter.verify(
            out, device="cpu", paddle_python=python, cases=tried, checks=["values"]
        )
        assert not report.errors, report.errors
        for case in report.cases:
            outcome, check = outcomes[int(case.function.rpartition("_")[2])], case.checks[0]
            if check.status == "passed":
                outcome.compared += 1
            elif not check.message.startswith("the original refuses"):
                outcome.problem = outcome.problem or check.message
    return outcomes


def shrink(text, folder, pythons):
    """A smaller program that is still wrong. Each round tries every smaller one in one build."""
    while candidates := list(dict.fromkeys(_smaller(text))):
        wrong = [each.text for each in try_programs(candidates, folder, pythons) if each.problem]
        if not wrong:
            break
        text = min(wrong, key=len)
    return text


def _smaller(text):
    """The program without one statement, or with one branch in the place of an ``if``."""
    for place in range(len(list(ast.walk(ast.parse(text))))):
        tree = ast.parse(text)
        block = getattr(list(ast.walk(tree))[place], "body", None)
        if not isinstance(block, list) or block is tree.body:
            continue
        whole = list(block)
        for position, statement in enumerate(whole):
            if isinstance(statement, ast.FunctionDef | ast.Return | ast.Pass):
                continue
            sides = [statement.body, statement.orelse] if isinstance(statement, ast.If) else []
            for new in [[], *sides]:
                block[:] = [*whole[:position], *new, *whole[position + 1 :]] or [ast.Pass()]
                yield ast.unparse(tree) + "\n"
