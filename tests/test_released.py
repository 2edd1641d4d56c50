"""A port, its porter.toml and a model, as commit 6d36cff left them, with two edits by hand."""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import porter
from tests.marks import long

ARCHIVE = Path(__file__).parent / "data/format_1/port.tar.xz"
SERVE = """
import sys
sys.path.insert(0, "port")
import paddle, picking
from picking import _build
_build.load_library()
config = paddle.inference.Config("model.json", "model.pdiparams")
predictor = paddle.inference.create_predictor(config)
[out] = predictor.run([paddle.to_tensor([0.5, 1.5])])
assert picking.doubled(out).tolist() == [6, 45], out
"""


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_it_updates_keeps_the_edits_and_serves_the_old_model(folder):
    result = porter.convert(folder / "source", folder / "port")
    assert result.edited == ("picking/__init__.py", "picking/csrc/picking.cpp")
    assert "checked by hand" in (folder / "port/picking/csrc/picking.cpp").read_text()
    assert not (folder / "port/picking/csrc/port/core.h").exists()
    done = subprocess.run([sys.executable, "-c", SERVE], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


@long
def test_it_verifies_as_it_is(folder):
    report = porter.verify(folder / "port", checks=["values", "memory", "static"])
    assert list(report.problems()) == []
