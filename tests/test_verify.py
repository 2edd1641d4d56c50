"""verify, record and bench from end to end, on a fixture of awkward operators."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import porter
from porter import Case, PorterError
from porter.verify import bench
from porter.verify.api import verify
from porter.verify.cases import arrays_of, read_calls
from porter.verify.report import CHECKS
from porter.verify.target import find_target
from tests.marks import long, long_on_paddle2

ROOT = Path(__file__).parent.parent
A, B = np.random.default_rng(0).standard_normal((2, 3, 5), dtype="float32")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    shutil.copytree(ROOT / "tests/fixtures/verify_ops", folder / "source")
    porter.convert(folder / "source", folder / "port")
    return folder


@pytest.fixture
def port(clean, tmp_path):
    return shutil.copytree(clean, tmp_path / "a copy") / "port"


def run(*words, folder):
    command = [sys.executable, "-m", "porter", *map(str, words)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def append(port, text):
    with (port / "toolbox/__init__.py").open("a") as file:
        file.write(text)


@long_on_paddle2
def test_every_check_runs_and_passes(port, paddle_python):
    report = verify(port, device="cpu", paddle_python=paddle_python)
    assert list(report.problems()) == []
    assert {item.status for item in report.operators + report.functions} == {"verified"}
    checks = [check for case in report.cases for check in case.checks]
    passed = {check.name.partition(":")[0] for check in checks if check.status == "passed"}
    assert passed == set(CHECKS) - {"stream", "pinned"}
    compared = {case.name: case.checks[0].comparisons for case in report.cases}
    assert [item.name for item in compared["in place"]] == ["arg 2"]
    assert "grad of weight" in [item.name for item in compared["module"]]
    assert 0 < compared["host"][0].undefined < 40
    assert report.cases[0].launches == 2
    assert "histogram" in report.exported


@long
def test_a_crash_and_a_hang_fail_only_their_cases(port):
    append(
        port,
        "\nimport ctypes, time\n"
        "def product_and_square(a, b):\n"
        "    ctypes.string_at(0) if a.ndim == 2 else time.sleep(999)\n",
    )
    cases = [
        Case("product_and_square", (A, B)),
        Case("product_and_square", (A[0], B[0])),
        Case("Product", (A, B)),
    ]
    report = verify(port, device="cpu", cases=cases, checks=[], timeout=10)
    assert [case.status for case in report.cases] == ["failed", "failed", "passed"]
    assert "SIGSEGV" in report.cases[0].checks[0].message
    assert "no answer within 10 s" in report.cases[1].checks[0].message


def test_a_mismatch_is_reported_everywhere_and_replays(port):
    append(
        port, "\ndef histogram(x, bins, count):\n    return BinSum.apply(x, bins, count) * 1.01\n"
    )
    files = ["--json", "out/r.json", "--junit", "out/r.xml", "--html", "out/r.html"]
    done = run("verify", "histogram", "--checks", "values", *files, folder=port.parent)
    assert done.returncode == 1 and "7 of 9 elements differ; the worst is [" in done.stdout
    (case,) = json.loads((port.parent / "out/r.json").read_text())["cases"]
    assert ElementTree.parse(port.parent / "out/r.xml").find(".//failure") is not None
    assert (port.parent / "out/r.html").read_text().count('<svg role="img"') == 2
    replayed = verify(port, cases=case["replay"], checks=[])
    assert replayed.cases[0].checks[0].message == case["checks"][0]["message"]


def test_saved_results_need_no_original_and_shards_merge(port):
    folder = port.parent
    assert run("verify", "port", "--save-expected", "torch.npz", folder=folder).returncode == 0
    shutil.rmtree(folder / "source")
    assert run("verify", "port", folder=folder).returncode == 2
    for shard in (1, 2):
        options = ["--shard", f"{shard}/2", "--json", f"{shard}.json", "--checks", "values"]
        options += ["--expected", "torch.npz", "--torch-python", "absent"]
        assert run("verify", "port", *options, folder=folder).returncode == 0
    merged = run("merge", "1.json", "2.json", folder=folder)
    assert merged.returncode == 0 and "8 of 8 cases passed, 4 of 4 operators" in merged.stdout
    assert run("merge", "1.json", folder=folder).returncode == 1


def test_indices_are_never_invented(port):
    (port.parent / "source/porter_cases.py").unlink()
    report = verify(port, checks=[])
    assert not report.passed and not report.cases
    assert {item.status for item in report.operators} == {"unverified"}
    skeleton = port / "porter_cases.py"
    assert "# bins: tensor" in skeleton.read_text() and str(skeleton) in " ".join(report.notes)
    assert read_calls(skeleton, 0) == []


def test_inputs_are_generated_where_that_is_safe(tmp_path):
    ignore = shutil.ignore_patterns("porter_cases.py")
    shutil.copytree(ROOT / "examples/torch_tanh", tmp_path / "source", ignore=ignore)
    porter.convert(tmp_path / "source", tmp_path / "port")
    report = verify(tmp_path / "port", checks=[])
    assert report.passed and "custom_ops.tanh_op" in [case.function for case in report.cases]


PROGRAM = """
import sys, torch, toolbox
for size in range(3, 30):
    x = torch.arange(size, dtype=torch.float32).cuda().requires_grad_()
    sums = toolbox.histogram(x, torch.arange(size, dtype=torch.int32).cuda() % 3, count=4)
    sums.sum().backward()
print(sums.tolist(), x.grad.sum().item())
toolbox.Gain(size).cuda()(x).sum().backward()
toolbox.histogram(torch.ones(2**18).cuda(), torch.zeros(2**18).int().cuda(), 1)
sys.exit(7)
"""


def test_recorded_calls_are_bounded_and_verify(port):
    (port.parent / "source/train.py").write_text(PROGRAM)
    options = ["--build", "--megabytes", "1", "--", sys.executable, "source/train.py"]
    done = run("record", "port", *options, folder=port.parent)
    assert (done.returncode, done.stdout) == (7, "[135.0, 145.0, 126.0, 0.0] 29.0\n"), done.stderr
    calls = read_calls(port / "porter_recorded", 0)
    names = [call["function"] for call in calls]
    assert names == ["toolbox.Product", "toolbox.histogram", "toolbox.histogram"]
    assert calls[1]["kwargs"] == {"count": 4} and arrays_of(calls[1])["arg 0"].grad
    (port.parent / "source/porter_cases.py").unlink()
    report = verify(port, checks=[])
    assert [case.status for case in report.cases] == ["passed"] * 3
    assert not report.passed
    assert [item.name for item in report.functions if item.status == "unverified"] == ["positives"]


@long
def test_bench_gives_a_ratio_only_for_real_times(port):
    (port / "few.py").write_text(
        "import numpy as np\nfrom porter import Case\ndef cases(rng):\n"
        "    x = rng.random(9, 'float32')\n"
        "    return [Case('Product', (x, x), grad=(0,)), Case('positives', (x,), device='cpu')]\n"
    )
    rows = bench.measure(port, device="cpu", cases=port / "few.py", seconds=0.01).rows
    assert [row.work for row in rows] == ["forward", "forward + backward", "forward"]
    assert [row.ratio is None for row in rows] == [True, True, False]
    assert rows[2].ratio == rows[2].port.median / rows[2].original.median


def test_wrappers_copy_and_fill_no_more_than_torch_does(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "wrappers.py").write_text(
        "import torch\n"
        "class Twice(torch.autograd.Function):\n"
        "    @staticmethod\n    def forward(ctx, x): return x * 2\n"
        "    @staticmethod\n    def backward(ctx, grad): return grad * 2\n"
        "def dense(x): return x.t().contiguous()\n"
        "def copied(x): return x.t().clone()\n"
        "def filled(x): return x.new_empty(3).zero_(), x.new_empty(3).int().fill_(-1)\n"
    )
    (source / "porter_cases.py").write_text(
        "from porter import Case\ndef cases(rng):\n    x = rng.random((3, 4), 'float32')\n"
        "    return [Case(name, (x,), grad=(0,)) for name in ('dense', 'copied', 'filled')]\n"
    )
    rows = bench.measure(porter.convert(source, tmp_path / "port").folder, seconds=0.01).rows
    assert [row.port.allocations for row in rows] == [1, 2, 1, 2, 3]
    assert [row.original.allocations for row in rows] == [1, 2, 1, 2, 3]


def test_names_find_their_port(port, monkeypatch):
    monkeypatch.chdir(port.parent.parent)
    assert [one.function for one in find_target("positives").operators] == ["positives"]
    assert len(find_target("toolbox").operators) == 4
    with pytest.raises(PorterError, match="neither a port's folder nor a name"):
        find_target("absent")
    shutil.copytree(port, port.with_name("second"))
    with pytest.raises(PorterError, match="Several ports"):
        find_target("positives")


@pytest.mark.parametrize(
    "words",
    [
        ["verify", "port", "--checks", "valeus"],
        ["verify", "port", "--shard", "3/2"],
        ["verify", "port", "--seed", "-1"],
        ["verify", "port", "--timeout", "0"],
        ["verify", "port", "--cases", "absent.py"],
        ["verify", "port", "--expected", "port/porter.json"],
        ["verify", "port", "--paddle-python", "absent"],
        ["verify", "port", "--html", "source"],
        ["merge", "port/porter.json"],
        ["record", "port", "--", "./absent"],
    ],
    ids=" ".join,
)
def test_bad_input_is_refused(clean, words):
    done = run(*words, folder=clean)
    assert done.returncode == 2 and done.stderr.startswith("error: "), done.stderr
