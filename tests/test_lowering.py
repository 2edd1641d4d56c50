"""Which autograd functions become native operators, and that they compute what torch does."""

import ast
import os
import random
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import porter
from porter.emit.layout import WIDTH, wrap_cpp, wrap_python
from porter.model.names import Names, cpp_string, operator_name
from porter.verify.report import Skip
from tests.marks import long, long_on_paddle2

FIXTURE = Path(__file__).parent / "fixtures" / "lowering"


def extension_in(folder):
    """The fixture's C++ without its Python."""
    folder.mkdir(exist_ok=True)
    for name in ("setup.py", "kernels.cpp"):
        (folder / name).write_text((FIXTURE / name).read_text())
    return folder


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    return porter.convert(FIXTURE, tmp_path_factory.mktemp("lowering") / "port")


def test_forms_and_their_reasons(port):
    entries = {entry.name: entry for entry in port.manifest.autograd_functions}
    native = {name for name, entry in entries.items() if entry.form == "native"}
    assert native == {"Exact", "Linear", "Subsample", "Above", "Pair", "Masked", "Sum", "Head"}
    assert "differentiated again" in entries["Square"].reason
    [note] = [each for each in port.diagnostics if "Halving" in each.message]
    line = (FIXTURE / note.location.file).read_text().splitlines()[note.location.line - 1]
    assert line.strip() == "while times > 0:"
    assert "cannot be trained through it" in note.message and "into C++" in note.remedy
    assert port.complete


@long_on_paddle2
def test_values_and_shapes(port, paddle_python):
    checks = ["values", "shapes"]
    report = porter.verify(port.folder, device="cpu", paddle_python=paddle_python, checks=checks)
    assert report.passed, list(report.problems())


AT_PADDLES_LIMITS = """
import torch
import lowering_ext as ext
class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, counts):
        ctx.save_for_backward(counts)
        return ext.product(x, counts.to(x.dtype))
    @staticmethod
    def backward(ctx, grad):
        (counts,) = ctx.saved_tensors
        return ext.product(grad, counts.to(grad.dtype)), torch.zeros_like(counts)
def projected(x, weight):
    return Scaled.apply(x, x.int()) + x @ weight
def columns(x):
    return Scaled.apply(x.float(), x.int()) + x.unsqueeze(-1).float()
"""


@pytest.fixture(scope="module")
def at_limits(tmp_path_factory):
    source = extension_in(tmp_path_factory.mktemp("limits"))
    (source / "lowering.py").write_text(AT_PADDLES_LIMITS)
    port = porter.convert(source, tmp_path_factory.mktemp("port"))
    assert [each.form for each in port.manifest.autograd_functions] == ["native"]

    def checks(case, names, python=None):
        options = {"cases": [case], "checks": ["values", *names], "paddle_python": python}
        report = porter.verify(port.folder, device="cpu", **options)
        return {check.name: check for check in report.cases[0].checks}

    return checks


@long
def test_a_gradient_for_integers_is_no_fault_of_shapes(at_limits, paddle_python):
    args = np.linspace(1, 2, 6, dtype="float32"), np.arange(6, dtype="int32")
    case = porter.Case("Scaled.apply", args, grad=(0,))
    checks = at_limits(case, ["shapes", "static"], paddle_python)
    assert {check.status for check in checks.values()} == {"passed"}


@long
def test_a_model_that_onednn_cannot_rewrite_is_skipped_if_right_without(at_limits):
    x = np.linspace(1, 4, 9).reshape(3, 3)
    checks = at_limits(porter.Case("projected", (x, x.T.copy())), ["export"])
    assert checks["export"].reason is Skip.FUSION


@long
def test_a_kernel_that_a_graph_lacks_is_skipped(at_limits):
    case = porter.Case("columns", (np.ones(4, "float32"),), grad=(0,))
    checks = at_limits(case, ["amp", "static"])
    assert checks["amp: float16 in a graph"].reason is Skip.NO_KERNEL


@long
def test_parity(port, paddle_python):
    report = porter.verify(port.folder, device="cpu", paddle_python=paddle_python)
    graphs = {(c.function, k.name): k for c in report.cases for k in c.checks}
    failed = [(c.function, k.name) for c in report.cases for k in c.checks if k.status == "failed"]
    if paddle_python == sys.executable:
        assert report.passed, list(report.problems())
        assert graphs["sum_and_reuse", "export"].reason is Skip.IN_PLACE
    else:  # Paddle 2.6 hands an operator float32 there, and this one's result depends on the dtype
        assert failed == [("widened", "amp: float16 in a graph")], list(report.problems())
    assert graphs["fill_rows", "static: defaults"].status == "passed"
    assert graphs["fill_number", "export"].status == "passed"
    assert graphs["Asking.apply", "static"].status == "passed"
    assert "made outside the branch" in graphs["fill_in_branch", "export"].message


def test_comments_move_into_the_operator(port):
    glue = (port.folder / "lowering" / "csrc" / "port_ops.cc").read_text()
    assert "// autograd sums it to the bias's shape" in glue


def test_registration_uses_only_attribute_types_that_paddle_exports(port):
    glue = (port.folder / "lowering" / "csrc" / "port_ops.cc").read_text()
    types = set(re.findall(r'"\w+: ([^"]+)"', glue))
    assert types == {"bool", "int64_t", "float", "std::string", "std::vector<int>"}


REFUSALS = {
    "changes `x` in place": "ext.affine(x, x, 2.0, 0.0)\nreturn x.clone()",
    "may be a number or a tensor": "return ext.product(x, x) * other",
    "a tensor or something else": (
        "if not torch.is_tensor(other):\n    other = x\nreturn ext.product(x, other)"
    ),
    "`STATE` has no single constant value": "return ext.product(x, x) * STATE['scale']",
    "can return None": "return ext.product(x, x), None",
    "`torch.fft.fft` has no C++ form": "return torch.fft.fft(ext.product(x, x))",
    "made from a list of values": "return ext.product(x, torch.FloatTensor((2, 3)))",
    "recursive": "return forever(x)",
    "indexed with a list": "return ext.product(x, x)[[0] + [1]]",
    "while a caller, a loop": "a = [x]\nfor b in a:\n    a[0] = b\nreturn ext.product(x, x)",
    "another name changes": "a = list(x.shape)\nb = a\na += [1]\nreturn ext.product(x, x).view(b)",
    "only once": "a = zip([x], [x])\nreturn ext.product(x, x) * len(list(a) + list(a))",
    "another name depends": "y = ext.product(x, x)\ny.detach().unsqueeze_(0)\nreturn y",
    "a shape changes": "y = ext.product(x, x)\ns = y.shape\ny.unsqueeze_(0)\nreturn y * len(s)",
    "lives on": "return ext.product(x, TOTAL)",
    "may be one tensor": "y = ext.product(x, x)\nreturn y, y",
    "a branch decides": (
        "y = ext.product(x, x)\nif other:\n    ctx.mark_non_differentiable(y)\nreturn y"
    ),
    "`del a[0]`": "a = [x, x]\ndel a[0]\nreturn ext.product(x, x) * len(a)",
}


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    source = extension_in(tmp_path_factory.mktemp("refusals"))
    text = "import torch\nimport lowering_ext as ext\nSTATE = {'scale': 1}\nSTATE['scale'] = 2\n"
    text += "TOTAL = torch.zeros(3)\ndef forever(x):\n    return forever(x)\n"
    for number, body in enumerate(REFUSALS.values()):
        text += (
            f"class F{number}(torch.autograd.Function):\n"
            "    @staticmethod\n    def forward(ctx, x, other):\n"
            f"{textwrap.indent(body, ' ' * 8)}\n"
            "    @staticmethod\n    def backward(ctx, grad):\n"
            "        return ext.product(grad, grad), None\n"
        )
    (source / "lowering.py").write_text(text)
    return {entry.name: entry for entry in porter.inspect(source).autograd_functions}


@pytest.mark.parametrize(("number", "reason"), list(enumerate(REFUSALS)))
def test_what_cannot_be_lowered_faithfully_stays_a_pylayer(refusals, number, reason):
    assert refusals[f"F{number}"].form == "pylayer"
    assert reason in refusals[f"F{number}"].reason


@long
def test_integer_arithmetic_keeps_pythons_meaning(tmp_path):
    """Random expressions with negative operands, in the kernel and in InferShape."""
    rng = random.Random(7)

    def expression(depth):
        if depth == 0:
            return rng.choice(["a", "b", "x.size(0)", "3", "-2"])
        left, right = expression(depth - 1), expression(depth - 1)
        forms = ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})"]
        forms += ["({} // ({} * 2 + 1))", "({} % ({} * 2 + 1))", "({0} if {0} < {1} else -{1})"]
        return rng.choice(forms).format(left, right)

    sizes = [f"{expression(3)} % 5 + 1" for _ in range(12)]
    source = extension_in(tmp_path / "source")
    (source / "lowering.py").write_text(
        "import torch\nimport lowering_ext as ext\n"
        "class Sizes(torch.autograd.Function):\n"
        "    @staticmethod\n    def forward(ctx, x, a, b):\n"
        "        y = ext.product(x, x).sum()\n"
        f"        outs = [y.expand(size).clone() for size in ({', '.join(sizes)})]\n"
        "        ctx.mark_non_differentiable(*outs)\n"
        "        return tuple(outs)\n"
    )
    result = porter.convert(source, tmp_path / "port", only=["Sizes"])
    assert [entry.form for entry in result.manifest.autograd_functions] == ["native"]
    x = np.arange(4, dtype="float32")
    cases = [
        porter.Case("Sizes.apply", args=(x, rng.randint(-9, 9), rng.randint(-9, 9)))
        for _ in range(8)
    ]
    report = porter.verify(result.folder, device="cpu", cases=cases, checks=["values", "shapes"])
    assert report.passed, report


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["in", "N", "n", "class", "_", "2d", "变量", "port"]) | st.text()))
def test_operand_names_are_distinct_identifiers(wanted):
    names = Names()
    given_names = [names.fresh(name) for name in wanted]
    assert len({name.lower() for name in given_names}) == len(wanted)
    compile(f"def f({', '.join(given_names)}): pass", "signature", "exec")
    assert all(re.fullmatch(r"[a-z][a-z0-9_]*", name) for name in given_names)


@pytest.mark.parametrize(
    ("package", "function"),
    [("roi", "align"), ("ops", "pool_grad"), ("ops", "add_"), ("3d", "iou")],
)
def test_operator_names_avoid_what_paddle_reserves(package, function):
    name = operator_name(package, function)
    assert name.isidentifier() and name.endswith("_op") and "_grad" not in name


def test_text_survives_as_a_cpp_literal(tmp_path):
    text = 'a "quoted" \\ back??/slash\n中文 */ 100%1'
    (tmp_path / "say.cc").write_text(
        f"#include <cstdio>\nint main() {{ std::fputs({cpp_string(text)}, stdout); }}\n"
    )
    subprocess.run([os.environ.get("CXX", "g++"), "say.cc", "-o", "say"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "say"]).decode() == text


CALLS = st.recursive(
    st.sampled_from(["x", "a_long_name", '"text, with (brackets"', "123"]),
    lambda inner: st.lists(inner, min_size=1, max_size=6).map(lambda a: f"call({', '.join(a)})"),
    max_leaves=40,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(CALLS)
def test_wrapping_changes_only_layout(call):
    for wrap in (wrap_cpp, wrap_python):
        lines = wrap(f"result = {call}")
        assert ast.dump(ast.parse("\n".join(lines))) == ast.dump(ast.parse(f"result = {call}"))
        assert all(len(line) <= WIDTH for line in lines)
