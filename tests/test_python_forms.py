"""The spellings and constructs of real wrappers give torch's values and gradients."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest
from marks import long, long_on_paddle2
from python_support import assert_same, port_module, run_samples, write

import porter

FIXTURES = Path(__file__).parent / "fixtures" / "python_forms"
TEXT = (FIXTURES / "forms.py.txt").read_text("utf-8")
NAMES = re.findall(r"^def (sample_\w+)", TEXT, re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    output = port_module(folder, TEXT)
    assert [each for each in output.diagnostics if each.severity == "error"] == []
    assert {"P505", "P512", "P513"} <= {each.code for each in output.diagnostics}
    for text in output.files.values():
        ast.parse(text, feature_version=(3, 9))
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return run_samples(sys.executable, "torch", folder)


@pytest.fixture(scope="module")
def actual(paddle_python, folder):
    return run_samples(paddle_python, "paddle", folder)


@long_on_paddle2
@pytest.mark.parametrize("name", NAMES)
def test_sample(name, expected, actual):
    assert_same(actual[name], expected[name])
    if "_static_" in name:
        assert_same(actual[f"{name} static"], expected[name])


def test_a_missing_second_derivative_is_reported(tmp_path):
    text = "import torch\n\n\ndef f(x):\n    y = torch.linalg.pinv(x)\n    return y.det()\n"
    found = [each for each in port_module(tmp_path, text).diagnostics if each.code == "P513"]
    assert sorted(each.location.line for each in found) == [5, 6]


def test_only_a_branch_that_is_ruled_out_hides_an_error(tmp_path):
    text = """import torch
READY = hasattr(torch, "unheard_of")
READY = True
if READY:
    torch.first()
if torch.cuda.is_available() or torch.jit.is_scripting():
    torch.second()
if not torch.jit.is_scripting():
    torch.third()
else:
    torch.fourth()
def shown():
    return f"{torch.fifth}"
"""
    errors = [each for each in port_module(tmp_path, text).diagnostics if each.severity == "error"]
    assert [each.location.line for each in errors] == [2, 5, 7, 9, 13]


@long
def test_collectives(paddle_python, tmp_path):
    assert port_module(tmp_path, (FIXTURES / "collective.py").read_text("utf-8")).diagnostics == ()
    actual = run_samples(paddle_python, "paddle", tmp_path)
    assert_same(actual, run_samples(sys.executable, "torch", tmp_path))


@long
def test_a_file_that_porter_fails_on_leaves_the_others_ported(tmp_path):
    deep = "import torch\n\n\ndef total(x):\n    return " + " + ".join(["x"] * 400) + "\n"
    write(tmp_path / "original", {"deep.py": deep})
    text = "import deep\n\n\ndef sample_kept(x):\n    return x.max(1)\n"
    output = port_module(tmp_path, f"{text}\n\ndef sample_lost(x):\n    return deep.total(x)\n")
    assert [(each.code, each.location.file) for each in output.diagnostics] == [("P510", "deep.py")]
    write(tmp_path / "port" / "samples", {"__init__.py": "from .samples import *\n"})
    actual = run_samples(sys.executable, "paddle", tmp_path)
    assert actual["sample_lost"]["error"].startswith("NotImplementedError")
    assert actual["sample_kept"]["result"][0]["shape"] == [3]


@pytest.fixture(scope="module")
def lookups(tmp_path_factory):
    source = FIXTURES.with_name("python_lookups")
    return porter.convert(source, tmp_path_factory.mktemp("lookups") / "port")


def test_functions_with_a_table_or_under_a_condition_are_native(lookups):
    assert lookups.complete, lookups.diagnostics
    forms = {entry.name: entry.form for entry in lookups.manifest.autograd_functions}
    assert forms["ByDevice"] == forms["Halve"] == forms["Positive"] == "native"


@long
def test_lookups_verify(lookups, paddle_python):
    report = porter.verify(
        lookups.folder, device="cpu", paddle_python=paddle_python, checks=["values"]
    )
    assert report.passed, list(report.problems())


@long
def test_an_exported_model_with_a_nan_constant_loads(tmp_path):
    port_module(tmp_path, "def largest(x):\n    return x.amax(1)\n")
    script = """if True:
        import samples, paddle
        spec = [paddle.static.InputSpec([2, 2])]
        paddle.jit.save(paddle.jit.to_static(samples.largest, spec, full_graph=True), "model")
        print(paddle.jit.load("model")(paddle.to_tensor([[1, 2], [float("nan"), 0]])).tolist())
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "port")
    assert printed.splitlines()[-1] == b"[2.0, nan]"
