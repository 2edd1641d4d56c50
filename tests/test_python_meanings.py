"""Autograd functions, writes and layers keep torch's meaning, eagerly and in a static graph."""

import re
import sys
from pathlib import Path

import pytest
from python_support import assert_same, port_module, run_samples

FILES = sorted((Path(__file__).parent / "fixtures" / "python_meanings").glob("*.py"))
TEXT = "\n\n".join(path.read_text("utf-8") for path in FILES)
NAMES = re.findall(r"^def (sample_\w+)", TEXT, re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meanings")
    assert port_module(folder, TEXT).diagnostics == ()
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return run_samples(sys.executable, "torch", folder)


@pytest.fixture(scope="module")
def actual(paddle_python, folder):
    return run_samples(paddle_python, "paddle", folder)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "sample_second_backward"])
def test_eager(name, expected, actual):
    assert_same(actual[name], expected[name])


def test_second_backward_through_a_pylayer_raises_instead_of_crashing(actual):
    assert "error" in actual["sample_second_backward"]


@pytest.mark.parametrize("name", [name for name in NAMES if "_static_" in name])
def test_static(name, expected, actual):
    assert_same(actual[f"{name} static"], expected[name])
