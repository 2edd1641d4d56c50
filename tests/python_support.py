"""Ports a module of torch code and runs it on both frameworks."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from porter.diagnostics import Location
from porter.emit.python.wrappers import emit_python
from porter.model.source import Extension, Project, Variant
from porter.read.python.package import read_package


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def port_module(folder, text, config=None):
    """Writes ``original/samples.py`` and its port, ``port/samples``."""
    write(folder / "original", {"samples.py": f"{text}\n\n\ndef _load():\n    import native\n"})
    extension = Extension("native", Variant(("native.cpp",)), None, False, Location("setup.py"))
    project = Project(folder / "original", folder / "original", "samples", (extension,))
    output = emit_python(read_package(project, ()), {}, config)
    write(folder / "port" / "samples", output.files)
    return output


def run_samples(python, mode, folder):
    side = folder / ("original" if mode == "torch" else "port")
    worker = Path(__file__).with_name("python_worker.py")
    done = subprocess.run(
        [python, worker, mode, side, "samples"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def assert_same(actual, expected):
    if isinstance(expected, dict):
        assert isinstance(actual, dict), (actual, expected)
        assert "error" not in expected, f"on torch: {expected['error']}"
        assert "error" not in actual, actual["error"]
        assert actual.keys() == expected.keys()
        for key, value in expected.items():
            if key == "values":
                np.testing.assert_allclose(actual[key], value, rtol=1e-4, atol=2e-5)
            else:
                assert_same(actual[key], value)
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected), (actual, expected)
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected)
