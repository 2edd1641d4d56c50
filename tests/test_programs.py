"""A seeded slice of ``python -m tests.programs``."""

import os
import sys

from tests.programs.trial import draw, try_programs


def test_generated_programs_port_to_the_same_or_are_refused(tmp_path):
    pythons = [sys.executable, *filter(None, [os.environ.get("PORTER_TEST_PADDLE2")])]
    outcomes = try_programs(draw(12, 0), tmp_path / "batch", pythons)
    assert [(each.problem, each.text) for each in outcomes if each.problem] == []
    assert {each.form for each in outcomes if each.compared} == {"native", "pylayer"}


# A list whose length is known only at run time, with a member that is no integer.
MIXED_LIST = """
class F_N(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, flag):
        items = [1, 2]
        if flag:
            items.append(MEMBER)
        return ext.scale(x, 1.5) + len(items)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g):
        return g, None
def run_N(x, y, opt, s, n, flag, dims, mode):
    return F_N.apply(x + y, flag)
"""


def test_members_of_a_list_need_not_be_integers(tmp_path):
    texts = [MIXED_LIST.replace("MEMBER", each) for each in ("3", "max(-6, 0.5)", "x.sum()")]
    outcomes = try_programs(texts, tmp_path / "batch", [sys.executable])
    assert [(each.problem, each.compared) for each in outcomes] == [("", 2)] * 3
    assert outcomes[0].form == "native"
