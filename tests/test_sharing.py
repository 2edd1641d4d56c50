"""A port shares what its original shares: memory, lists, module state and methods."""

import subprocess
from pathlib import Path

import pytest

import porter
from porter.build.port import build_port
from tests.marks import long_on_paddle2

FIXTURE = Path(__file__).parent / "fixtures" / "sharing"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    return porter.convert(FIXTURE, tmp_path_factory.mktemp("sharing") / "port")


@long_on_paddle2
def test_eager_calls_give_torchs_results(port, paddle_python):
    assert port.complete
    checks = ["values", "shapes"]
    report = porter.verify(port.folder, device="cpu", paddle_python=paddle_python, checks=checks)
    assert report.passed, list(report.problems())
    ran = {(case.function, case.name): case.operators for case in report.cases}
    assert set(ran["rated", "as converted"]) == {"sharing_rated_op"}
    assert set(ran["rated", "another rate"]) == {"sharing_times_op"}
    assert {op for (f, _), ops in ran.items() if f == "Base.apply" for op in ops} == {
        "sharing_base_op"
    }


SCRIPT = """
import sys, warnings, zlib
import paddle
sys.path.insert(0, sys.argv[1])
from sharing import settings, sharing

def show(run):
    try:
        print(run())
    except Exception as error:
        print(next(line for line in str(error).splitlines() if "cannot" in line))

x = paddle.arange(9, dtype="float32").reshape([3, 3])
for name in ("shift_in_place", "shift_overlapping", "remembered", "corner_diagonal"):
    show(lambda: paddle.jit.to_static(getattr(sharing, name), full_graph=True)(x))
show(lambda: paddle.jit.to_static(sharing.ByShape.apply, full_graph=True)(x).dtype == x.dtype)
show(lambda: type("Other", (sharing.Sealed,), {"backward": None}))
show(lambda: sharing.ext.times(x.t(), 1.0).tolist() == x.t().tolist())

x.stop_gradient = False
y = sharing.Rated.apply(x)
settings.RATE = 3.0
with warnings.catch_warnings(record=True) as caught:
    try:
        y.sum().backward()
    except Exception:
        print(caught[0].message)
"""


@long_on_paddle2
def test_what_cannot_be_faithful_raises_with_the_reason(port, paddle_python):
    built = build_port(port.folder, port.manifest, "host", paddle_python)
    done = subprocess.run([paddle_python, "-c", SCRIPT, built.path], capture_output=True, text=True)
    expected = [
        "gets twice",
        "gets twice",
        "keep a tensor",
        "memory around a view",
        "True",
        "backward cannot be replaced",
        "True",
        "RATE changed between forward and backward",
    ]
    lines = done.stdout.splitlines()
    assert len(lines) == len(expected), done.stdout + done.stderr
    assert all(part in line for part, line in zip(expected, lines, strict=True)), lines
