"""Oversized and broken sources end quickly and clearly, under a cap on memory and CPU time."""

import resource
import subprocess
import sys

import pytest

BINDING = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }\n'
GOOD = "torch::Tensor f(torch::Tensor x) { return x.clone(); }\n"
DEPTH = 20_000


def function(expression):
    return f"torch::Tensor f(torch::Tensor x) {{ return x * ({expression}); }}\n"


INPUTS = {
    "a huge file": lambda: {"ext.cpp": GOOD + "// padding\n" * 4_000_000},
    "nested brackets": lambda: {"ext.cpp": function("(" * DEPTH + "1" + ")" * DEPTH)},
    "a long sum": lambda: {"ext.cpp": function("1" + " + 1" * DEPTH)},
    "a sum just under the limit": lambda: {"ext.cpp": function("1" + " + 1" * 1900 + " +")},
    "a header that includes itself": lambda: {
        "ext.cpp": '#include "loop.h"\n' + GOOD,
        "loop.h": '#include "loop.h"\n',
    },
    "a missing header": lambda: {"ext.cpp": '#include "absent.h"\n' + GOOD},
    "a syntax error": lambda: {"ext.cpp": function("1 +")},
    "nested Python": lambda: {
        "ext.cpp": GOOD,
        "wrapper.py": "import torch, ext\ndef g(x):\n    return ext.f(x" + " + x" * DEPTH + ")\n",
    },
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize("name", INPUTS)
def test_is_refused_with_the_file_named(name, tmp_path):
    files = INPUTS[name]()
    (tmp_path / "src").mkdir()
    for path, text in files.items():
        whole = f"#include <torch/extension.h>\n{text}{BINDING}" if path == "ext.cpp" else text
        (tmp_path / "src" / path).write_text(whole)
    (tmp_path / "src" / "setup.py").write_text(
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension\n"
        "setup(name='pkg', ext_modules=[CppExtension('ext', ['ext.cpp'])])\n"
    )
    command = [sys.executable, "-m", "porter", "convert", "src", "-o", "port"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, preexec_fn=cap)
    output = done.stdout + done.stderr
    assert done.returncode in (1, 2), output[-500:]
    assert "Traceback" not in output and "unexpectedly" not in output, output[-500:]
    assert list(files)[-1] in output, output[-500:]
