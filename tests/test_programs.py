"""A seeded slice of ``python -m tests.programs``."""

import os
import sys

from tests.programs.trial import draw, try_programs


def test_generated_programs_port_to_the_same_or_are_refused(tmp_path):
    pythons = [sys.executable, *filter(None, [os.environ.get("PORTER_TEST_PADDLE2")])]
    outcomes = try_programs(draw(12, 0), tmp_path / "batch", pythons)
    assert [(each.problem, each.text) for each in outcomes if each.problem] == []
    assert {each.form for each in outcomes if each.compared} == {"native", "pylayer"}
