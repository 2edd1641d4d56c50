"""A seeded slice of what ``python -m tests.opinfo.cpp_rules`` checks."""

import random

import pytest

from tests.marks import long_on_paddle2
from tests.opinfo import cpp_inputs, cpp_rules

# Each of these takes a helper of its own to differ from Paddle's operator.
DELICATE = ("fmod", "floor_divide", "pow", "sqrt", "clamp_min", "mm", "logsumexp", "gather")
DELICATE += ("meshgrid",)  # Python takes its `indexing` only by name


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    rows = [op for op in cpp_rules.rows() if cpp_inputs.source(op)]
    chosen = [op for op in rows if op.name in DELICATE]
    chosen += random.Random(0).sample([op for op in rows if op not in chosen], 6)
    checks = [check for op in chosen for check in cpp_rules.checks_of(op)]
    folder = tmp_path_factory.mktemp("opinfo")
    return cpp_rules.convert(checks, folder), folder


@long_on_paddle2
def test_ported_calls_give_torchs_results(converted, paddle_python):
    accepted, folder = converted
    assert len(accepted) > 2000
    assert sum(check.gradient for _, check in accepted) > 200
    found = cpp_rules.verdicts(accepted, folder, paddle_python)
    verdicts = [verdict for verdict, _ in found]
    report = "\n".join(cpp_rules.failures(accepted, found, 2))
    assert set(verdicts) <= {"right", "raised"}, report
    assert verdicts.count("raised") < len(verdicts) / 100, report
