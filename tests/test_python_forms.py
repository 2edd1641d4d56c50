"""The spellings and constructs of real wrappers give torch's values and gradients."""

import ast
import re
import sys
from pathlib import Path

import pytest
from marks import long
from python_support import assert_same, port_module, run_samples

FIXTURES = Path(__file__).parent / "fixtures" / "python_forms"
TEXT = (FIXTURES / "forms.py.txt").read_text("utf-8")
NAMES = re.findall(r"^def (sample_\w+)", TEXT, re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    output = port_module(folder, TEXT)
    assert [each for each in output.diagnostics if each.severity == "error"] == []
    assert {"P505", "P511", "P512", "P513"} <= {each.code for each in output.diagnostics}
    for text in output.files.values():
        ast.parse(text, feature_version=(3, 9))
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return run_samples(sys.executable, "torch", folder)


@pytest.fixture(scope="module")
def actual(paddle_python, folder):
    return run_samples(paddle_python, "paddle", folder)


@pytest.mark.parametrize("name", NAMES)
def test_sample(name, expected, actual):
    assert_same(actual[name], expected[name])
    if "_static_" in name:
        assert_same(actual[f"{name} static"], expected[name])


def test_only_a_branch_that_is_ruled_out_hides_an_error(tmp_path):
    text = """import torch
READY = hasattr(torch, "first")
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
    errors = [each for each in port_module(tmp_path, text).diagnostics if each.code == "P502"]
    assert [each.location.line for each in errors] == [5, 7, 9, 13]


@long
def test_collectives(paddle_python, tmp_path):
    assert port_module(tmp_path, (FIXTURES / "collective.py").read_text("utf-8")).diagnostics == ()
    actual = run_samples(paddle_python, "paddle", tmp_path)
    assert_same(actual, run_samples(sys.executable, "torch", tmp_path))
