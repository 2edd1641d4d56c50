"""A seeded slice of ``python -m tests.opinfo.python_rules``."""

import random
from collections import Counter

import pytest

from tests.marks import long
from tests.opinfo import python_rules, wrappers

# Operators for which Paddle's own counterpart is known to differ. Others are drawn to join them.
DELICATE = ("__getitem__", "eq", "fmod", "log_softmax", "max", "nn.functional.max_pool1d", "sqrt")
DTYPES = ("float32", "int64")


@pytest.fixture(scope="session")
def ported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opinfo")
    names = sorted({*DELICATE, *random.Random(0).sample(wrappers.names(), 12)})
    calls = [call for name in names for call in wrappers.calls(name, DTYPES, most=30)]
    accepted = python_rules.convert(calls, folder)
    assert len(accepted) > 0.9 * len(calls) > 400
    return folder, accepted


def test_samples_give_torchs_results(paddle_python, ported):
    folder, accepted = ported
    verdicts = python_rules.run(paddle_python, folder)
    counts = Counter(verdict for verdict, _ in verdicts)
    assert python_rules.passes(counts), "\n".join(python_rules.failures(accepted, verdicts, 3))


@long
def test_rules_that_differ_only_at_rare_samples(paddle_python, tmp_path):
    losses = ("binary_cross_entropy", "binary_cross_entropy_with_logits", "margin_ranking_loss")
    names = ["logaddexp", "logcumsumexp", "scatter_reduce", "sum_to_size"]
    names += [f"nn.functional.{name}" for name in losses]
    calls = [call for name in names for call in wrappers.calls(name) if "prod" not in call.source]
    accepted = python_rules.convert(calls, tmp_path)
    verdicts = python_rules.run(paddle_python, tmp_path)
    assert len(accepted) > 1000
    assert list(python_rules.failures(accepted, verdicts, 3)) == []
