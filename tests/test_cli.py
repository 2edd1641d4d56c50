"""The command line's output and exit status."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
TWO_FUNCTIONS = """#include <torch/extension.h>
torch::Tensor doubled(torch::Tensor x) { return x * 2; }
torch::Tensor spectrum(torch::Tensor x) {
  return at::linalg_eigvals(x);
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("doubled", &doubled);
  m.def("spectrum", &spectrum);
}
"""


def porter(*arguments, cwd=None):
    command = [sys.executable, "-m", "porter", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert "Traceback" not in done.stderr and "unexpectedly" not in done.stderr, done.stderr
    return done


@pytest.fixture
def source(tmp_path):
    (tmp_path / "ext").mkdir()
    (tmp_path / "ext" / "ext.cpp").write_text(TWO_FUNCTIONS)
    return tmp_path / "ext"


def test_inspect_and_convert_report_the_same_located_error(source, tmp_path, monkeypatch):
    monkeypatch.setenv("PORTER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    inspected = porter("inspect", source, cwd=tmp_path)
    assert [path.name for path in tmp_path.rglob("*")] == ["ext", "ext.cpp"]
    converted = porter("convert", source, "-o", tmp_path / "port")
    assert (inspected.returncode, converted.returncode) == (1, 1)
    assert converted.stdout.startswith(inspected.stdout)
    *names, first, remedy = inspected.stdout.splitlines()[:4]
    assert names == ["Portable: doubled", "Not portable: spectrum"]
    assert first.startswith("ext.cpp:4: error P2") and "linalg_eigvals" in first
    assert remedy.startswith("    remedy: ")


def test_many_errors_make_one_screen_and_verbose_keeps_them_all(source, tmp_path):
    names = ["frequent"] * 30 + [f"rare_{index}" for index in range(60)]
    lines = ["#include <torch/extension.h>"]
    lines += [
        f"at::Tensor f{i}(at::Tensor x) {{ return at::{n}(x); }}" for i, n in enumerate(names)
    ]
    bound = "".join(f'm.def("f{index}", &f{index});\n' for index in range(len(names)))
    (source / "ext.cpp").write_text("\n".join([*lines, f"PYBIND11_MODULE(ext, m) {{{bound}}}"]))
    short = porter("convert", source, "-o", tmp_path / "port").stdout.splitlines()
    assert sum(len(line) // 100 + 1 for line in short) <= 45
    [frequent] = [line for line in short if "at::frequent" in line]
    assert frequent.startswith("ext.cpp:2: error P201") and frequent.endswith("(30 places)")
    assert sum("remedy: " in line for line in short) == 1
    rare = sum("at::rare_" in line for line in short)
    assert f"--verbose shows: {60 - rare} of error P201" in short[-3]
    assert porter("inspect", source, "--verbose").stdout.count("error P201") == len(names)
    stored = json.loads((tmp_path / "port" / "porter.json").read_text())["diagnostics"]
    assert sum(each["code"] == "P201" for each in stored) == len(names)


def test_inspect_json_lists_each_bound_function(source):
    functions = json.loads(porter("inspect", source, "--json").stdout)["functions"]
    assert {each["name"]: each["portable"] for each in functions} == {
        "doubled": True,
        "spectrum": False,
    }


def test_only_leaves_the_unportable_function_out(source, tmp_path):
    assert porter("convert", source, "-o", tmp_path / "port", "--only", "doubled").returncode == 0
    assert not any("eigvals" in path.read_text() for path in tmp_path.rglob("port/**/*.cpp"))
    refused = porter("inspect", source, "--only", "dubled")
    assert refused.returncode == 2 and "doubled" in refused.stderr


def test_check_fails_on_a_stale_port_and_writes_nothing(tmp_path):
    source = shutil.copytree(EXAMPLES / "torch_tanh", tmp_path / "torch")
    arguments = ("convert", source, "-o", tmp_path / "port")
    assert porter(*arguments).returncode == 0
    assert porter(*arguments, "--check").returncode == 0
    [kernel] = source.rglob("*.cu")
    kernel.write_text(kernel.read_text().replace("256", "128"))
    stale = porter(*arguments, "--check")
    assert stale.returncode == 1 and kernel.name in stale.stdout
    assert "128" not in next((tmp_path / "port").rglob(kernel.name)).read_text()


def test_convert_runs_no_user_code(tmp_path):
    source = shutil.copytree(EXAMPLES / "torch_tanh", tmp_path / "torch")
    for path in source.glob("*.py"):
        path.write_text(f"{path.read_text()}\nopen({str(tmp_path / 'ran')!r}, 'w').close()\n")
    assert porter("convert", source, "-o", tmp_path / "port").returncode == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "out", "words"),
    [
        (None, "port", "ext"),
        ("int unbound() { return 1; }\n", "port", "PYBIND11_MODULE"),
        (TWO_FUNCTIONS, "ext/port", "inside the source"),
    ],
)
def test_a_job_that_cannot_start_exits_with_2(source, tmp_path, content, out, words):
    if content is None:
        shutil.rmtree(source)
    else:
        (source / "ext.cpp").write_text(content)
    done = porter("convert", source, "-o", tmp_path / out)
    assert done.returncode == 2 and words in done.stderr
    assert not (tmp_path / out).exists()
