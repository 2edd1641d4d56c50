"""Cases whose arguments and results are objects, dtypes, devices and complex numbers."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import porter
from porter import Case, Made, Named, PorterError
from porter.verify.cases import to_call
from porter.verify.recording import record_calls
from porter.verify.report import CHECKS, CaseResult, CheckResult, Report, Subject
from porter.verify.workers import store
from tests.marks import long

LOW, HIGH = np.random.default_rng(0).standard_normal((2, 2, 3), dtype="float32")
BOX = Made("Box", LOW, high=HIGH).then("scale", 0.5).having(side=Named("Side.RIGHT"))
LOWS = "grad of arg 0[0][0][0]"
CASES = [
    Case(".grown", (BOX,), grad=(0,)),
    Case("ramp", (4, Named("torch.long"), Named("cpu"))),
    Case("rotated", (LOW + 1j * HIGH, 0.6 + 0.8j), grad=(0,)),
]
STEPS = """
import torch

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor: float, offset=1.0):
        ctx.factor = factor
        return x * factor + offset

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.factor, None, None

class Repeat(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, count: int):
        return torch.stack([x] * count)

    @staticmethod
    def backward(ctx, grad):
        return grad.sum(0), None

class Largest(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, axis: int):
        return x.argmax(axis)

    @staticmethod
    def backward(ctx, grad):
        return None, None
"""


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    shutil.copytree(Path(__file__).parent / "fixtures/verify_objects", folder / "source")
    porter.convert(folder / "source", folder / "port")
    return folder


def compared(case):
    return {item.name: item.passed for item in case.checks[0].comparisons}


def test_each_field_and_gradient_is_compared(clean, tmp_path):
    port = shutil.copytree(clean, tmp_path / "copy") / "port"
    module = port / "shapes/__init__.py"
    text = module.read_text().replace("(self.low, step)", "(self.low, -step)")
    module.write_text(text.replace("(z, z)", "(z, z.detach())"))
    report = porter.verify(port, cases=CASES, checks=[])
    box, ramp, rotated = map(compared, report.cases)
    assert [name for name, passed in box.items() if not passed] == ["out[low]", LOWS]
    assert {"out[high]", "out[side]"} < set(box) and sum("grad of" in name for name in box) == 2
    assert ramp == {"out[0]": True, "out[1]": True, "out[2]": True}
    assert rotated == {"out": True, "grad of arg 0": False}


@long
def test_every_check_takes_them(clean, paddle_python):
    checks = set(CHECKS) - {"second-order"}  # Paddle's is wrong for a complex product
    cases = [*CASES, Case(".peak", (BOX,), name="with an unused input")]
    report = porter.verify(clean / "port", cases=cases, checks=checks, paddle_python=paddle_python)
    assert list(report.problems()) == []


@pytest.mark.parametrize(
    ("function", "writes", "status"),
    [("reset", False, "verified"), ("reset", True, "unverified"), ("train", False, "unverified")],
)
def test_only_a_function_that_gives_nothing_need_only_be_called(function, writes, status):
    operator = Subject("reset_op", bindings=["reset"], writes=writes)
    case = CaseResult(
        function, "", [CheckResult("values", "passed")], operators={"reset_op": False}
    )
    Report("package", cases=[case], operators=[operator]).judge()
    assert operator.status == status


def test_they_are_stored(tmp_path):
    call = to_call(Case(".grown", (BOX, 1j), grad=(0,)), 0)
    store.save(tmp_path / "call.npz", call)
    assert repr(store.load(tmp_path / "call.npz")) == repr(call)


def test_other_objects_are_refused():
    with pytest.raises(PorterError, match="use NumPy arrays, Made or Named"):
        to_call(Case("f", (Made("Box", object()),)), 0)


@long
def test_they_are_recorded(clean, tmp_path):
    port = shutil.copytree(clean, tmp_path / "copy") / "port"
    script = (
        "import shapes, torch\n"
        "x = torch.rand(3, requires_grad=True)\n"
        "shapes.end(shapes.Span(x, x + 1), shapes.Side.RIGHT, torch.float64, x.device)\n"
    )
    assert record_calls(port, [sys.executable, "-c", script], build_on="cpu").new == 1
    (case,) = porter.verify(port, checks=[]).cases
    assert compared(case) == {"out": True, "grad of arg 0[low]": True, "grad of arg 0[high]": True}


@long
def test_a_port_without_cpp_gets_cases_or_a_skeleton(tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/steps.py").write_text(STEPS)
    porter.convert(tmp_path / "source", tmp_path / "port")
    report = porter.verify(tmp_path / "port", checks=[])
    assert [compared(case) for case in report.cases] == [{"out": True, "grad of arg 0": True}]
    assert [site.name for site in report.sites if not site.seen] == ["of Repeat"]
    assert "Repeat.apply" in (tmp_path / "port/porter_cases.py").read_text()


@long
def test_instances_of_bound_classes(tmp_path):
    port = porter.convert(Path(__file__).parent / "fixtures/bound", tmp_path / "port")
    scaler = Made("Scaler", 1.5).having(range=Made("Range", 0.75), side=Named("Side.Right"))
    stack = Made("torch.classes.bound_ext.Stack", [1, 2]).then("push", 3)
    cases = [Case(".__call__", (scaler, LOW)), Case("Scaler.doubling"), Case(".items", (stack,))]
    report = porter.verify(port.folder, cases=cases, checks=[])
    assert [case.status for case in report.cases[:3]] == ["passed"] * 3, list(report.problems())
    assert {"out[factor]", "out[range][low]", "out[side]"} < set(compared(report.cases[1]))
