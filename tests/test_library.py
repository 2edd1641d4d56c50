"""An operator library: a device registry, a loader, enums, lists as results, and ``--only``."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import porter
from tests.marks import long

FIXTURE = Path(__file__).parent / "fixtures" / "library"


def verified(report):
    return {function.name for function in report.functions if function.status == "verified"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return porter.convert(FIXTURE, tmp_path_factory.mktemp("library") / "port")


def test_enums_and_version_tests_do_not_stop_lowering(whole):
    assert whole.complete
    assert [entry.form for entry in whole.manifest.autograd_functions] == ["native"]
    assert [each.code for each in whole.diagnostics if "some_framework" in each.message] == ["P503"]


@long
def test_every_function_verifies(whole, paddle_python):
    checks = ["values", "shapes"]
    report = porter.verify(whole.folder, device="cpu", paddle_python=paddle_python, checks=checks)
    assert report.passed, list(report.problems())
    assert len(verified(report)) == 7


def test_failures_in_an_operator_reach_python_as_exceptions(whole):
    script = """if True:
        import sys, paddle, porter
        port = porter.load(sys.argv[1], device="cpu")
        for fault in ("throw", "throw a number", "exit", "launch", "none"):
            try:
                print(port.square(paddle.to_tensor([3.0]), fault).item())
            except OSError as error:
                print(str(error).splitlines()[0])
    """
    printed = subprocess.check_output([sys.executable, "-c", script, whole.folder], text=True)
    assert printed.splitlines() == [
        "no such row",
        "The operator threw something other than a std::exception.",
        "the operator stopped with status 3",
        "CUDA error: invalid configuration argument",
        "9.0",
    ]


@long
def test_only_verifies_with_the_whole_librarys_cases(tmp_path):
    part = porter.convert(FIXTURE, tmp_path / "port", only=["groups"])
    assert not list(part.folder.rglob("power.cu"))
    report = porter.verify(part.folder, device="cpu", checks=["values"])
    assert report.passed, list(report.problems())
    assert verified(report) == {"group_signs"}
    assert any(note.endswith("left out: bend, shares, steps, square.") for note in report.notes)


@pytest.fixture(scope="module")
def with_thrust(tmp_path_factory):
    source = FIXTURE.with_name("cuda_libraries")
    return porter.convert(source, tmp_path_factory.mktemp("cuda_libraries") / "port")


def test_writes_are_followed_into_thrust_and_cub(with_thrust):
    assert with_thrust.complete, with_thrust.diagnostics
    parameters = [p for function in with_thrust.manifest.functions for p in function.parameters]
    assert [p.name for p in parameters if p.written] == ["in_out", "out_keys", "out_sums", "out"]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@long
def test_thrust_and_cub_compile_on_paddles_stream(with_thrust):
    (kernels,) = with_thrust.folder.rglob("kernels.cu")
    assert kernels.read_text().count("thrust::cuda::par.on(port::stream())") == 3
    command = ["nvcc", "-std=c++17", "-DPADDLE_WITH_CUDA", "-I.", "-c", kernels.name]
    done = subprocess.run(command, cwd=kernels.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@long
def test_a_wrapper_that_relies_on_being_installed(tmp_path):
    """It is built in place under no package's name, and asks pip for its own version."""
    source = shutil.copytree(FIXTURE.with_name("shift"), tmp_path / "source")
    setup = (source / "setup.py").read_text().replace('"shift._C"', '".._C"')
    (source / "setup.py").write_text(setup.replace('"shift",', '"Shift-Kit", version="2.5",', 1))
    (source / "shift" / "__init__.py").write_text(
        "from importlib.metadata import version\nimport pkg_resources\nfrom . import _C\n"
        "FACTOR = float(pkg_resources.get_distribution('shift_kit').version)\n"
        "def shifted(x):\n    return _C.shift(x) * FACTOR, version('Shift-Kit')\n"
    )
    port = porter.convert(source, tmp_path / "port")
    assert port.diagnostics == ()
    report = porter.verify(port.folder, device="cpu", checks=["values"])
    assert report.passed, list(report.problems())
