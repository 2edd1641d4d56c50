"""A verdict says what was seen, also where every compared value is right."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import porter
from porter.verify import present, reaching
from porter.verify.cases import arrays_of, read_calls
from porter.verify.report import Skip, merge_reports, read_report
from tests.marks import long
from tests.mutation.trial import Port

FIXTURES = Path(__file__).parent / "fixtures"
QUICK = ["values", "memory", "subsets"]


@pytest.fixture
def source(tmp_path):
    return shutil.copytree(FIXTURES / "verdicts", tmp_path / "source")


def converted(source):
    return porter.convert(source, source.with_name("port")).folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def verify(port, checks=QUICK, **options):
    return porter.verify(port, device="cpu", checks=checks, **options)


@long
def test_porter_makes_the_missing_case_and_finds_the_gradients(source, paddle_python):
    report = verify(converted(source), strict=True, paddle_python=paddle_python)
    assert (report.verdict, report.passed) == ("PARITY", True), list(report.problems())
    assert report.cases[-1].name.startswith("made to reach rows/csrc/rows.cu:")
    assert any("launch scale_long" in label for label in report.cases[-1].sites)
    compared = {each.name for check in report.cases[0].checks for each in check.comparisons}
    assert {"grad of arg 0", "grad of arg 1"} <= compared


def test_what_no_case_ran_is_partial_in_every_report(source, tmp_path):
    edit(source / "rows.cu", "count > 512", "factor < 0")
    port = converted(source)
    edit(
        port / "rows/csrc/rows.cu",
        "  auto sums = ",
        "  if (x.numel() > 99999999)\n    return x;\n  auto sums = ",
    )
    edit(
        port / "rows/__init__.py",
        "def halved(x):\n",
        "def halved(x):\n    if x.ndim > 9:\n        return x\n",
    )
    report = verify(port, ["values"])
    assert (report.verdict, report.passed) == ("PARTIAL", True)
    unseen = [site for site in report.sites if not site.seen]
    assert [(site.kind, site.name) for site in unseen] == [
        ("edited line", ""),
        ("edited line", ""),
        ("gradient", "of Weighted"),
        ("launch", "scale_long"),
    ]
    for site, text in zip(unseen, ["return x", "return x;", "ctx.saved", "<<<"], strict=True):
        file, line = site.place.split(":")
        assert text in (port / file).read_text().splitlines()[int(line) - 1]
    assert "if (factor < 0)" in unseen[-1].hint
    for text in (present.to_html(report), present.to_junit(report), report.to_json()):
        assert "launch scale_long was not seen to run" in text
    report.strict = True
    (tmp_path / "report.json").write_text(report.to_json())
    assert json.loads(report.to_json())["verdict"] == "PARTIAL"
    again = merge_reports([read_report(tmp_path / "report.json")])
    assert (again.verdict, again.passed) == ("PARTIAL", False)


@pytest.mark.parametrize(
    ("old", "new", "size"),
    [
        pytest.param("kThreads - 1)", "kThreads - 2)", 1, marks=long),
        ("i < count; i += step", "i < std::min(count, step); i += step", 1049601),
        pytest.param("kMaxBlocks = 4096", "kMaxBlocks = 64", None, marks=long),
    ],
)
def test_an_edited_kernel_is_tried_at_the_edges_of_its_grid(tmp_path, old, new, size):
    port = porter.convert(FIXTURES.parents[1] / "examples/torch_tanh", tmp_path / "port").folder
    edit(port / "custom_ops/csrc/tanh_cuda.cu", old, new)
    report = verify(port, ["memory"])
    assert {case.name for case in report.cases if case.status != "passed"} == {
        f"made for the edits, with {size} in place of {axis}" for axis in (4, 10) if size
    }
    assert report.verdict == ("NO PARITY" if size else "PARITY")


@long
@pytest.mark.parametrize(
    ("old", "new", "size"),
    [
        ("count > 512", "count > 513", 513),
        ("i < count) y[i] = x[i]", "i <= count) y[i] = x[i]", 1025),
    ],
)
def test_an_edited_threshold_or_bound_gets_a_case(source, old, new, size):
    port = converted(source)
    edit(port / "rows/csrc/rows.cu", old, new)
    failed = [case.name for case in verify(port, ["memory"]).cases if case.status == "failed"]
    assert failed[0] == f"made for the edits, with {size} in place of 45"


@long
def test_stray_accesses_races_and_aliases_of_the_port_fail(source):
    port = converted(source)
    kernels = port / "rows/csrc/rows.cu"
    edit(kernels, "y[i] = factor * x[i];", "y[i] = factor * x[i] + (x[i - 900] == 12345);")
    edit(
        kernels,
        "own;\n  __syncthreads();",
        "own;\n  if (own == parts[threadIdx.x + 1] + 1e9) return;",
    )
    report = verify(port)
    failed = {
        (c.function, k.name): k.message
        for c in report.cases
        for k in c.checks
        if k.status == "failed"
    }
    assert report.verdict == "NO PARITY"
    assert set(failed) == {
        ("weighted_mean", "memory: thread order"),
        ("weighted_mean", "memory: bounds"),
        ("halved", "memory: bounds"),
    }
    for function, text in (("halved", "i - 900"), ("weighted_mean", "threadIdx.x + 1")):
        line = next(n for n, row in enumerate(kernels.read_text().splitlines(), 1) if text in row)
        assert failed[function, "memory: bounds"] == f"rows/csrc/rows.cu:{line} reads out of bounds"


@long
def test_a_fault_that_the_original_has_too_is_the_originals(source):
    edit(source / "rows.cu", "if (i < count) y[i] = factor", "if (i <= count) y[i] = factor")
    edit(source / "rows.cu", "  __syncthreads();", "")
    report = verify(converted(source))
    assert (report.verdict, report.passed) == ("PARTIAL", True), list(report.problems())
    shared = " ".join(text for reason, text, *_ in report.skips() if reason is Skip.SHARED_FAULT)
    assert "rows.cu:19 writes out of bounds" in shared and "order in which threads run" in shared


@long
def test_a_result_that_shares_memory_or_has_a_gradient_only_in_the_port_fails(source):
    edit(source / "rows.py", "scale(x, 0.5)", "scale(x, 0.5), x.detach().clone()")
    edit(source / "porter_cases.py", "args=(x,)", "args=(x,), grad=(0,)")
    port = converted(source)
    edit(port / "rows/__init__.py", "_compat.clone(x.detach())", "x")
    problems = " ".join(verify(port).problems())
    assert "out[1] and arg 0 share memory only in the port" in problems
    assert "subsets: constant results: grad of arg 0" in problems


def test_what_the_first_release_stored_still_serves(source):
    stored, port = FIXTURES.parent / "data" / "format_1", converted(source)
    [recorded] = verify(port, ["values"], cases=stored / "recording.npz").cases[:1]
    assert (recorded.function, recorded.status) == ("rows.halved", "passed")
    saved = verify(port, expected=stored / "saved.npz")
    assert saved.passed and [case.status for case in saved.cases] == ["passed"] * 2
    report = merge_reports([read_report(stored / "report.json")])
    assert (report.passed, len(report.cases)) == (True, 2)


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("rows.cu", "factor * x[i]", "x[i] * factor", "rows.cu"),
        ("rows.py", "def halved", "def half", "rows.py"),
        ("setup.py", '"32"', '"64"', "how its extensions are built"),
    ],
)
def test_a_port_of_an_earlier_original_is_stale(source, file, old, new, named):
    port = converted(source)
    edit(source / file, old, new)
    report = verify(port)
    assert report.verdict == "NO PARITY"
    assert f"converted: {named}. Run `porter convert " in report.errors[0]


def test_an_original_that_moved_or_was_saved_again_is_not_stale(source):
    port = converted(source)
    moved = source.rename(source.with_name("elsewhere"))
    (moved / "rows.py").write_bytes(
        b"\xef\xbb\xbf" + (moved / "rows.py").read_bytes().replace(b"\n", b"\r\n")
    )
    with pytest.raises(porter.PorterError, match="--source"):
        verify(port)
    assert verify(port, source=moved).verdict == "PARITY"


PROGRAM = """
import torch, sharing
x = torch.arange(12.0).reshape(3, 4)
sharing.ext.shift_into(x, x)
sharing.ext.diagonal(x[:2, 1:3], 4)
torch.ops.third.power(x.clone().requires_grad_())
"""


@long
def test_recordings_keep_strides_and_aliases_and_see_torch_ops(tmp_path, paddle_python):
    port = porter.convert(FIXTURES / "sharing", tmp_path / "port").folder
    command = [sys.executable, "-m", "porter", "record", port, "--build", "--", sys.executable]
    subprocess.run([*command, "-c", PROGRAM], check=True, cwd=tmp_path)
    calls = read_calls(port / "porter_recorded", 0)
    assert {call["function"]: [a.view for a in arrays_of(call).values()] for call in calls} == {
        "sharing_ext.diagonal": [(0, 0, (4, 1))],
        "sharing_ext.shift_into": [(0, 0, (4, 1))] * 2,
        "torch.ops.third.power": [None],
    }
    report = verify(port, ["values"], cases=port / "porter_recorded", paddle_python=paddle_python)
    assert [case.status for case in report.cases] == ["passed"] * 3, list(report.problems())
    assert [each.name for each in report.cases[2].checks[0].comparisons] == ["out", "grad of arg 0"]


def test_a_seeded_slice_of_mutants_loses_parity(tmp_path):
    port = Port("verdicts", tmp_path)
    assert port.clean.verdict == "PARITY"
    # Both kernels give the same at that threshold, and Paddle's default dtype is right here.
    harmless = ("count > 512", "SetInferDtypeFn")
    mutants = [m for m in port.sample(3, seed=1) if not any(text in m.before for text in harmless)]
    assert {port.outcome(mutant)[0] for mutant in mutants} == {"NO PARITY"}


@long
def test_a_name_means_one_function_though_the_original_lacks_a_module(source):
    edit(source / "setup.py", '["rows"]', '["older", "rows"]')
    (source / "older.py").write_text(
        "import sys\n\nimport rows_ext\n\nassert 'paddle' in sys.modules\n\n\n"
        "def halved(x):\n    return rows_ext.scale(x, 0.25)\n"
    )
    port = converted(source)
    assert list(port.glob("*/older.py"))
    assert list(verify(port, ["values"]).problems()) == []


@long
def test_a_variant_that_never_ends_is_given_up(source, monkeypatch):
    monkeypatch.setattr(reaching, "_PATIENCE", 3)
    edit(
        source / "rows.py",
        "def halved(x):\n",
        "def halved(x):\n    while x.numel() > 135:\n        pass\n",
    )
    report = verify(converted(source), ["values"], timeout=1e6)
    assert report.verdict == "PARTIAL"
    assert [site.name for site in report.sites if "scale" in site.name and not site.seen] == [
        "scale_long"
    ]
