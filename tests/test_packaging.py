"""Every way to install or load a port, on each Paddle."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import porter
from tests.marks import long

FIXTURE = Path(__file__).parent / "fixtures/shift"
USE = "import shift, paddle; print(shift.shifted(paddle.to_tensor([1.0, 2.0])).tolist())"
NO_COMPILER = {"CXX": "no-such-compiler"}


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    out = tmp_path_factory.mktemp("shift") / "port"
    porter.convert(FIXTURE, out)
    return out


@pytest.fixture
def port(converted, tmp_path):
    return shutil.copytree(converted, tmp_path / "a 端口")


def run(*command, cwd="/", **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def output(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().rpartition("\n")[2]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@long
def test_pip_compiles_on_first_import_when_isolated(paddle_python, port, tmp_path):
    site = tmp_path / "site"
    done = run(paddle_python, "-m", "pip", "install", "--retries=0", "--target", site, port)
    if "No matching distribution found for setuptools" in done.stdout + done.stderr:
        pytest.skip("pip cannot reach an index")
    assert done.returncode == 0, done.stderr
    shutil.rmtree(port)
    assert output(paddle_python, "-c", USE, PYTHONPATH=site) == "[2.0, 3.0]"


def test_pip_compiles_while_installing_when_it_sees_paddle(port, tmp_path):
    site = tmp_path / "site"
    output(sys.executable, "-m", "pip", "install", "--no-build-isolation", "--target", site, port)
    assert output(sys.executable, "-c", USE, PYTHONPATH=site, **NO_COMPILER) == "[2.0, 3.0]"


def test_setup_py_install(paddle_python, port, tmp_path):
    output(
        paddle_python, "setup.py", "install", "--root", tmp_path, "--install-lib", "/site", cwd=port
    )
    assert (
        output(paddle_python, "-c", USE, PYTHONPATH=tmp_path / "site", **NO_COMPILER)
        == "[2.0, 3.0]"
    )


def test_import_in_place_sees_an_edited_header(paddle_python, port):
    edit(port / "shift/csrc/offset.h", "= 1", "= 5")
    assert output(paddle_python, "-c", USE, PYTHONPATH=port) == "[6.0, 7.0]"


def test_a_missing_definition_fails_the_build(port):
    edit(port / "shift/csrc/offset.h", "constexpr float kOffset = 1", "extern float kOffset")
    done = run(sys.executable, "-m", "shift._build", cwd=port)
    assert done.returncode == 1
    assert "undefined reference to `kOffset'" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_second_version_is_refused_without_aborting(paddle_python, port, tmp_path):
    other = shutil.copytree(port, tmp_path / "other")
    edit(other / "shift/csrc/offset.h", "= 1", "= 5")
    again = "[sys.modules.pop(name) for name in list(sys.modules) if name.startswith('shift')]"
    script = f"import sys; {USE}; {again}; {USE}; {again}; sys.path.insert(0, sys.argv[1]); {USE}"
    done = run(paddle_python, "-c", script, other, PYTHONPATH=port)
    assert done.stdout.count("[2.0, 3.0]") == 2
    assert "ImportError: Paddle already has an operator named" in done.stderr


@long
def test_load_holds_two_versions_at_once(port, tmp_path):
    other = shutil.copytree(port, tmp_path / "other")
    edit(other / "shift/csrc/offset.h", "= 1", "= 5")
    script = """import sys, porter, paddle
print([porter.load(out).shifted(paddle.to_tensor([1.0])).item() for out in sys.argv[1:]])"""
    assert output(sys.executable, "-c", script, port, other, port) == "[2.0, 6.0, 2.0]"
