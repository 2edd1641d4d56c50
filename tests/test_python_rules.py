"""Every row of the Python rules: its sample gives torch's values and gradients on Paddle."""

import ast
import re
import sys
from pathlib import Path

import pytest
from python_support import assert_same, port_module, run_samples

from porter.emit.python.compat import emit_compat
from porter.rules.python.table import load_python_rules
from porter.rules.python_docs import support_page

ROWS = [row for row in load_python_rules().rows if row.sample]
HEADER = """import operator
import numpy
import torch
import torch.nn.functional as F
from torch import nn
"""


def function(index, sample):
    names = sorted(set(re.findall(r"(?<![\w.'])(x|y|v|d|n|i|m|e|img|same)\b(?!')", sample)))
    return f"\n\ndef sample_{index}({', '.join(names)}):\n    return {sample}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    text = HEADER + "".join(function(index, row.sample) for index, row in enumerate(ROWS))
    assert {each.code for each in port_module(folder, text).diagnostics} <= {"P513"}
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return run_samples(sys.executable, "torch", folder)


@pytest.fixture(scope="module")
def actual(paddle_python, folder):
    return run_samples(paddle_python, "paddle", folder)


@pytest.mark.parametrize("index", range(len(ROWS)), ids=[row.torch[0] for row in ROWS])
def test_sample(index, expected, actual):
    assert_same(actual[f"sample_{index}"], expected[f"sample_{index}"])


def test_every_helper_that_a_row_names_exists():
    replacements = [row.paddle for row in load_python_rules().rows]
    defined = {
        node.targets[0].id if isinstance(node, ast.Assign) else getattr(node, "name", "")
        for node in ast.parse(emit_compat(replacements)).body
    }
    assert set(re.findall(r"_compat\.(\w+)", " ".join(replacements))) <= defined


def test_the_support_page_is_current():
    page = Path(__file__).parents[1] / "docs" / "supported-python.md"
    assert page.read_text(encoding="utf-8") == support_page()
