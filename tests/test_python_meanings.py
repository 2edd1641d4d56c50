"""Autograd functions, writes and layers keep torch's meaning, eagerly and in a static graph."""

import re
import sys
from pathlib import Path

import pytest
from python_support import assert_same, port_module, run_samples

TEXT = (Path(__file__).parent / "fixtures" / "python_meanings" / "samples.py").read_text("utf-8")
NAMES = re.findall(r"^def (sample_\w+)", TEXT, re.MULTILINE)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meanings")
    lines = TEXT.splitlines()
    found = [
        (d.code, lines[d.location.line - 1].strip()) for d in port_module(folder, TEXT).diagnostics
    ]
    assert found == [("P510", "row += 1"), ("P510", "y.view(-1)[:2].copy_(x.detach()[0, :2])")]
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
