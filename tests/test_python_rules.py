"""Every row of the Python rules: its sample gives torch's values and gradients on Paddle."""

import re
import sys

import pytest
from python_support import PADDLES, assert_same, port_module, run_samples

from porter.rules.python import load_python_rules

ROWS = [row for row in load_python_rules().rows if row.sample]
HEADER = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n"


def function(index, sample):
    names = sorted(set(re.findall(r"(?<![\w.'])(x|y|v|d|n|i|m|e|img|same)\b(?!')", sample)))
    return f"\n\ndef sample_{index}({', '.join(names)}):\n    return {sample}\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    text = HEADER + "".join(function(index, row.sample) for index, row in enumerate(ROWS))
    assert port_module(folder, text).diagnostics == ()
    return folder


@pytest.fixture(scope="module")
def expected(folder):
    return run_samples(sys.executable, "torch", folder)


@pytest.fixture(scope="module", params=PADDLES)
def actual(request, folder):
    return run_samples(request.param, "paddle", folder)


@pytest.mark.parametrize("index", range(len(ROWS)), ids=[row.torch[0] for row in ROWS])
def test_sample(index, expected, actual):
    assert_same(actual[f"sample_{index}"], expected[f"sample_{index}"])
