"""porter installed outside its checkout, in an environment without torch or Paddle."""

import filecmp
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.marks import long

ROOT = Path(__file__).parent.parent
# Further interpreters to try, separated as in PATH.
PYTHONS = [sys.executable, *filter(None, os.environ.get("PORTER_TEST_PYTHONS", "").split(":"))]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in ("porter", "templates"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "all", cwd=folder)
    return folder


@pytest.mark.parametrize("python", PYTHONS)
@long
def test_converts_when_installed_from_a_wheel_and_from_git(repository, python, tmp_path):
    run(python, "-m", "venv", "env", cwd=tmp_path)
    pip, porter = tmp_path / "env/bin/pip", tmp_path / "env/bin/porter"
    run(pip, "wheel", "--no-deps", repository, cwd=tmp_path)
    [wheel] = tmp_path.glob("*.whl")
    shutil.copytree(ROOT / "examples/torch_tanh", tmp_path / "torch_tanh")
    for source in ([wheel], ["--force-reinstall", "--no-deps", f"git+{repository.as_uri()}"]):
        run(pip, "install", "--no-compile", *source, cwd=tmp_path)
        run(porter, "convert", "torch_tanh", "-o", "paddle_tanh", cwd=tmp_path)
        # The manifest holds every other file's digest.
        manifests = (folder / "paddle_tanh/porter.json" for folder in (tmp_path, ROOT / "examples"))
        assert filecmp.cmp(*manifests, shallow=False)
        shutil.rmtree(tmp_path / "paddle_tanh")

    frameworks = ("--torch-python", sys.executable, "--paddle-python", sys.executable)
    run(porter, "convert", "torch_tanh", "-o", "paddle_tanh", cwd=tmp_path)
    checks = ("--device", "cpu", "--checks", "values")
    assert "PARITY" in run(porter, "verify", "tanh_op", *checks, *frameworks, cwd=tmp_path)
