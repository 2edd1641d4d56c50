"""The ways in which projects build their extensions, and how much of a project a port takes."""

import json
import subprocess
import sys

import numpy as np
import pytest

import porter
from porter import Case, PorterError
from porter.read.project.find import read_project
from tests.marks import long, long_on_paddle2
from tests.test_project import HEADER, codes, make

X = np.array([[-2.0, 0.5, 3.0], [0.25, -0.75, 1.5]], "float32")
LOAD = "import os, torch\nfrom torch.utils.cpp_extension import load, load_inline\n"


def scaling(factor, function="scale", before=""):
    return f"""#include <torch/extension.h>
{before}
at::Tensor {function}(at::Tensor x) {{
  auto y = at::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i)
    y.data_ptr<float>()[i] = x.data_ptr<float>()[i] * {factor};
  return y;
}}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{ m.def("{function}", &{function}); }}
"""


def function(name, call):
    return f"""
class {name}(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return {call}(x.contiguous())

    @staticmethod
    def backward(ctx, grad):
        return {call}(grad.contiguous())


def {name.lower()}(x):
    return {name}.apply(x)
"""


def modules(manifest):
    return sorted(each.port_name.partition(".")[2] for each in manifest.modules if each.path)


def message(manifest, code):
    (found,) = (each for each in manifest.diagnostics if each.code == code)
    return found.message


def assert_parity(port, names, python=None):
    cases = [Case(name, (X,), grad=grad) for name, grad in names.items()]
    report = porter.verify(port, device="cpu", cases=cases, checks=["values"], paddle_python=python)
    assert report.passed, list(report.problems())
    assert len(report.cases) >= len(names)


def run_port(port, script, **options):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=port, capture_output=True, text=True, **options)


RESEARCH = {
    "kernels/scale.cpp": scaling("FACTOR"),
    "kernels/other.cpp": scaling(7, "other"),
    "lib/model.py": LOAD
    + """
import pytorch_lightning as pl

WIDTH = int(os.environ["NET_WIDTH"])
if os.environ["NET_KERNEL"] == "other":
    wide = load("other", ["kernels/other.cpp"])
else:
    wide = load("wide", ["kernels/scale.cpp"], extra_cflags=[f"-DFACTOR={WIDTH}", ""])
slim = load("narrow", ["kernels/scale.cpp"], extra_cflags=["-O3", "-DFACTOR=2"])
"""
    + function("Widen", "wide.scale")
    + function("Narrow", "slim.scale")
    + """

class Net(pl.LightningModule):
    def configure_optimizers(self):
        return torch.optim.SGD(widen(self.weight))
""",
    "train.py": """
        import argparse, os
        if __name__ == "__main__":
            parser = argparse.ArgumentParser()
            parser.add_argument("--net-width", default=5, type=int)
            os.environ["NET_WIDTH"] = str(parser.parse_args().net_width)
            os.environ["NET_KERNEL"] = ""
            from lib.model import Net
    """,
    "shifted.py": LOAD
    + '''
SHIFT = 3
KERNEL = f"""
__global__ void add(const float* x, float* y, int n) {{
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] + {SHIFT:.1f}f;
}}
torch::Tensor shift(torch::Tensor x) {{
  auto y = torch::empty_like(x);
  add<<<(x.numel() + 3) / 4, 4>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}}
"""
with open(os.path.join(os.path.dirname(__file__), "kernels", "shift.h")) as file:
    DECLARATION = file.read()
ext = load_inline("shifted", DECLARATION, cuda_sources=[KERNEL], functions=["shift"])


class Shift(torch.nn.Module):
    def forward(self, x):
        return ext.shift(x)


def shifted(x):
    return Shift()(x)


print(shifted(torch.ones(3)) / undefined)
''',
    "kernels/shift.h": "torch::Tensor shift(torch::Tensor x);\n",
}


@pytest.fixture(scope="module")
def research(tmp_path_factory):
    folder = tmp_path_factory.mktemp("research")
    return porter.convert(make(folder / "net", RESEARCH), folder / "port")


def test_a_training_module_gives_its_wrappers_and_a_note_names_the_rest(research):
    manifest = research.manifest
    assert research.complete, research.diagnostics
    assert modules(manifest) == ["lib.model", "shifted"]
    assert {"Widen", "widen", "narrow", "Shift"} <= {n for m in manifest.modules for n in m.public}
    assert "Net of lib/model.py, train.py." in message(manifest, "P112")
    assert "the extension other" in message(manifest, "P118")
    assert manifest.environment == {"NET_KERNEL": "", "NET_WIDTH": "5"}
    units = json.loads((research.folder / "net" / "build.json").read_text())["cuda"]
    assert {"FACTOR=2", "FACTOR=5"} <= {define for unit in units for define in unit["defines"]}


@long
def test_jit_builds_verify(research, paddle_python):
    names = {"model.widen": [0], "Narrow.apply": [0], "shifted.shifted": []}
    assert_parity(research.folder, names, paddle_python)


@long
@pytest.mark.parametrize(
    ("width", "kernel", "error"), [("6", "", "for NET_WIDTH=5"), ("5", "other", "not ported")]
)
def test_a_port_refuses_another_environment(research, monkeypatch, width, kernel, error):
    monkeypatch.setenv("NET_WIDTH", width)
    monkeypatch.setenv("NET_KERNEL", kernel)
    assert error in run_port(research.folder, "import net.lib.model").stderr


def test_porter_toml_chooses_the_environment(tmp_path):
    config = '[environment]\nNET_KERNEL = "other"\n'
    project = read_project(make(tmp_path, {**RESEARCH, "porter.toml": config}))
    assert [each.name for each in project.extensions] == ["_built.shifted", "narrow", "other"]


def test_a_fault_in_inline_code_is_shown_at_its_python_line(tmp_path):
    code = "at::Tensor f(at::Tensor x) {\n  auto y = x;\n  return at::no_such_function(y);\n}\n"
    module = f'{LOAD}\nCODE = """\n{code}"""\next = load_inline("m", CODE, functions="f")\n'
    manifest = porter.inspect(make(tmp_path, {"op.py": module}))
    errors = {(each.location.file, each.location.line) for each in manifest.diagnostics}
    assert ("op.py", 7) in errors and {file for file, _ in errors} == {"op.py"}


def test_a_builder_class_and_a_helper_in_the_package(tmp_path):
    base = f"""{LOAD}
class Builder:
    def __init__(self, name):
        self.name = name + "_op"

    @property
    def flags(self):
        return []

    def build(self):
        return load(self.name, self.sources(), extra_cflags=self.flags)
"""
    op = """
        from pkg.tools import base

        class Scale(base.Builder):
            flags = ["-DFACTOR=4"]

            def __init__(self):
                super().__init__("scale")

            def sources(self):
                return ["csrc/scale.cpp"]

        ext = Scale().build()
    """
    files = {"pkg/tools/base.py": base, "pkg/ops/op.py": op, "csrc/scale.cpp": scaling("FACTOR")}
    (extension,) = read_project(make(tmp_path, files)).extensions
    assert (extension.name, extension.build.defines) == ("scale_op", ("FACTOR=4",))


SIZED = {
    "k.cpp": scaling("FACTOR"),
    "op.py": LOAD
    + """
from pathlib import Path


def kernel(n):
    code = Path("k.cpp").read_text()
    return load_inline(f"k_{n}", code, extra_cflags=[f"-DFACTOR={n}"])


two, three = kernel(2), kernel(3)


def sixfold(x):
    return kernel(2).scale(three.scale(x))
""",
}


@long
def test_a_loader_with_a_parameter_gives_each_value_its_own_build(tmp_path):
    port = porter.convert(make(tmp_path / "src", SIZED), tmp_path / "port")
    assert_parity(port.folder, {"sixfold": []})
    assert "A build for these values" in run_port(port.folder, "import op; op.kernel(4)").stderr


LARGE = {
    "setup.py": HEADER
    + """
modules = [CppExtension("broken", ["csrc/absent.cpp"]), CppExtension("other", ["csrc/other.cpp"])]
if os.environ.get("WITH_NORM") == "1":
    linked = dict(libraries=["weights"], library_dirs=["lib"])
    modules += [CppExtension("norm", ["csrc/norm.cpp"], **linked)]
setup(name="big", ext_modules=modules)
""",
    "csrc/norm.cpp": scaling("weight()", before='extern "C" int weight();'),
    "csrc/other.cpp": "#include <no/such/header.h>\n" + scaling(2, "other"),
    "lib/weights.c": "int weight(void) { return 9; }\n",
    "big/__init__.py": """
        import absent_package
        from . import models, layers
        newest = absent_package.__version__.split(".")
        assert newest >= ["1", "5"], f"{absent_package.__version__} is too old"
    """,
    "big/common.py": """
        import torch
        from big import models
        SIGNS = {}

        def declare(name, sign):
            SIGNS[name] = sign

        declare("down", -1)

        def flipped(x):
            return x * SIGNS["down"]

        def gather(x):
            return torch.distributed.all_gather(x)
    """,
    "big/layers/__init__.py": "from .fused import normed, both\n",
    "big/layers/fused.py": "import torch\nimport norm\nfrom big.common import flipped\n"
    + function("Norm", "norm.scale").replace("def norm(", "def plain(")
    + """

def normed(x):
    return flipped(plain(x))


def both(x):
    import other
    return other.other(normed(x))
""",
    "big/models/__init__.py": "".join(f"from . import net{n}\n" for n in range(30)),
    **{f"big/models/net{n}.py": "from big.layers import normed\n" for n in range(30)},
}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return make(tmp_path_factory.mktemp("large") / "big", LARGE)


def test_only_takes_an_extension_and_what_its_wrappers_need(large):
    manifest = porter.inspect(large, only=["norm"])
    assert manifest.complete, manifest.diagnostics
    assert [each.name for each in manifest.extensions] == ["norm"]
    assert manifest.extensions[0].build.link_flags == ("-Llib", "-lweights")
    assert modules(manifest) == ["", "common", "layers", "layers.fused"]
    note = message(manifest, "P112")
    assert all(name in note for name in ("both of big/layers/fused.py", "big/models/"))


def test_a_large_project_is_not_copied(tmp_path):
    script = HEADER + 'setup(name="big", ext_modules=[CppExtension("norm", ["csrc/norm.cpp"])])'
    manifest = porter.inspect(make(tmp_path, {**LARGE, "setup.py": script}))
    assert modules(manifest) == ["", "common", "layers", "layers.fused"]


def test_a_folder_of_wrappers_finds_its_extensions_further_up(tmp_path):
    files = {**LARGE, "big/layers/fused.py": "import norm\nnormed = both = norm.scale\n"}
    project = read_project(make(tmp_path, files) / "big" / "layers")
    assert [each.name for each in project.extensions] == ["norm"]


@long
def test_one_extension_of_a_large_project_verifies_with_its_library(large, tmp_path, paddle_python):
    command = ["g++", "-shared", "-fPIC", "-xc", "weights.c", "-o", "libweights.so"]
    subprocess.run(command, cwd=large / "lib", check=True)
    port = porter.convert(large, tmp_path / "port", only=["norm"])
    assert_parity(port.folder, {"normed": [0]}, paddle_python)
    script = "import zlib, paddle, big; print(big.layers.normed(paddle.ones([1])).item())"
    assert run_port(port.folder, script).stdout == "-9.0\n"


NAMESAKES = {
    "setup.py": HEADER + 'setup(ext_modules=[CppExtension("fast", ["fast.cpp"])])',
    "fast.cpp": scaling(3),
    "__init__.py": "from .wrap import triple\n",
    "wrap.py": "import torch\nimport fast\n" + function("Triple", "fast.scale"),
}
NAMESPACE = {
    "audio/fused/__init__.py": "",
    "audio/fused/fast.cpp": scaling(3),
    "audio/fused/loader.py": LOAD
    + 'def get():\n    return load("fast", [os.path.dirname(__file__) + "/fast.cpp"])\n',
    "audio/fused/op.py": "import torch\nfrom audio.fused import loader\next = loader.get()\n"
    + function("Triple", "ext.scale"),
}
BINDING = """#include <torch/library.h>
#include <torch/all.h>
#include "registration.h"
void scale(at::Tensor& out, const at::Tensor& x);
TORCH_LIBRARY_EXPAND(TORCH_EXTENSION_NAME, ops) {
  ops.def("scale(Tensor! out, Tensor x) -> ()");
#if defined(CUDA_KERNEL)
  ops.impl("scale", torch::kCUDA, &scale);
#endif
}
REGISTER_EXTENSION(TORCH_EXTENSION_NAME)
"""
KERNEL = """#include <torch/all.h>
__global__ void times(float* y, const float* x) { y[threadIdx.x] = x[threadIdx.x] * FACTOR; }
void scale(at::Tensor& out, const at::Tensor& x) {
  times<<<1, x.numel()>>>(out.data_ptr<float>(), x.data_ptr<float>());
}
"""
TRIPLE = "def triple(x):\n    out = torch.empty_like(x)\n    {}.scale(out, x)\n    return out\n"
HUB = {
    "build.toml": """
        [general]
        name = "fast"
        [torch]
        src = ["torch-ext/binding.cpp"]
        [kernel.fast]
        backend = "cuda"
        cuda-flags = ["-DFACTOR=3"]
        src = ["cuda/scale.cu"]
        [kernel.fast_xpu]
        backend = "xpu"
        src = ["xpu/scale.cpp"]
    """,
    "torch-ext/binding.cpp": BINDING,
    "torch-ext/fast/__init__.py": "import torch\nfrom ._ops import ops\n" + TRIPLE.format("ops"),
    "cuda/scale.cu": KERNEL,
    "xpu/scale.cpp": "#include <sycl/sycl.hpp>\n",
}
CMAKE = {
    "CMakeLists.txt": """
        project(fast)  # a comment (with brackets)
        option(WITH_CUDA "kernels" OFF)
        add_subdirectory(csrc)
        if(WIN32 OR NOT WITH_CUDA)
          set(SOURCES csrc/windows.cpp)
        else()
          list(APPEND SOURCES "${PROJECT_SOURCE_DIR}/csrc/binding.cpp")
        endif()
        add_library(_C SHARED ${SOURCES})
        target_compile_definitions(_C PRIVATE CUDA_KERNEL)
        target_link_libraries(_C PRIVATE kernels ${TORCH_LIBRARIES})
    """,
    "csrc/CMakeLists.txt": """
        file(GLOB KERNELS *.cu)
        add_library(kernels STATIC ${KERNELS})
        add_definitions(-DFACTOR=3)
    """,
    "csrc/binding.cpp": BINDING,
    "csrc/registration.h": """
        #include <Python.h>
        #define TORCH_LIBRARY_EXPAND(name, m) TORCH_LIBRARY(name, m)
        #define REGISTER_EXTENSION(name) PyMODINIT_FUNC PyInit__C() { \\
          static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C"}; \\
          return PyModule_Create(&module); }
    """,
    "csrc/scale.cu": KERNEL,
    "csrc/windows.cpp": "#include <windows.h>\n",
    "fast/__init__.py": "import torch\nimport fast._C\n" + TRIPLE.format("torch.ops._C"),
}


def test_build_toml_and_cmake_give_the_sources(tmp_path):
    hub, cmake = (read_project(make(tmp_path / n, f)) for n, f in (("a", HUB), ("b", CMAKE)))
    assert hub.extensions[0].build.sources == ("torch-ext/binding.cpp", "cuda/scale.cu")
    assert cmake.extensions[0].build.sources == ("csrc/binding.cpp", "csrc/scale.cu")
    assert (cmake.extensions[0].name, codes(hub), codes(cmake)) == ("_C", ["P115"], ["P117"])
    with pytest.raises(PorterError, match="not a build file"):
        read_project(make(tmp_path / "c", {"build.toml": "torch = 1\n[kernel.k]\n"}))


@long
@pytest.mark.parametrize(
    ("files", "folder"),
    [(NAMESAKES, ""), (NAMESPACE, ""), (NAMESPACE, "audio/fused"), (HUB, ""), (CMAKE, "")],
    ids=["namesakes", "namespace", "inside a namespace", "hub", "cmake"],
)
def test_other_ways_verify(tmp_path, files, folder):
    port = porter.convert(make(tmp_path / "fast", files) / folder, tmp_path / "port")
    assert port.complete, port.diagnostics
    assert_parity(port.folder, {"triple": [] if files in (HUB, CMAKE) else [0]})


def test_a_build_without_nccl_is_taken_and_reported(tmp_path):
    script = """
linked = ["nccl"] if os.environ.get("USE_NCCL", "1") == "1" else []
setup(ext_modules=[CppExtension("m", ["m.cpp"], libraries=linked)])
"""
    files = {"setup.py": HEADER + script, "m.cpp": scaling(2)}
    project = read_project(make(tmp_path, files))
    assert (codes(project), project.extensions[0].build.link_flags) == (["P113"], ())
    accepted = make(tmp_path, {"porter.toml": '[environment]\nUSE_NCCL = "0"\n'})
    assert codes(read_project(accepted)) == []


CLIPPED = """
import torch


class Sign(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sign()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * (x.abs() <= 1).to(grad.dtype)


def sign(x):
    return Sign.apply(x)


for step in range(10**9):
    sign(torch.ones(3))
"""
TRITON = """
import torch
import triton
import triton.language as tl


@triton.jit
def _kernel(x, y):
    tl.store(y, tl.load(x))


def _copy(x):
    y = torch.empty_like(x)
    _kernel[(triton.cdiv(x.numel(), 64),)](x, y)
    return y
""" + function("Copy", "_copy")


@long_on_paddle2
def test_a_folder_without_cpp_ports_and_verifies(tmp_path, paddle_python):
    port = porter.convert(make(tmp_path / "src", {"clipped.py": CLIPPED}), tmp_path / "port")
    assert port.complete and not (port.folder / "clipped" / "csrc").exists()
    assert [entry.form for entry in port.manifest.autograd_functions] == ["pylayer"]
    assert_parity(port.folder, {"sign": [0]}, paddle_python)


@long
def test_an_import_inside_a_function_works_in_a_graph(tmp_path):
    files = {
        "lazy/__init__.py": "from . import signs\ndef f(x):\n from .sums import g\n return g(x)",
        "lazy/signs.py": CLIPPED.partition("\nfor ")[0],
        "lazy/sums.py": "def g(x):\n    return x + x\n",
    }
    port = porter.convert(make(tmp_path / "src", files), tmp_path / "port")
    script = "import lazy, paddle\nf = paddle.jit.to_static(lazy.f, full_graph=True)\n"
    assert run_port(port.folder, f"{script}print(f(paddle.ones([1])).item())").stdout == "2.0\n"


def test_triton_gets_one_message(tmp_path):
    with pytest.raises(PorterError, match=r"copying.py:8: .* in Triton"):
        porter.inspect(make(tmp_path / "alone", {"copying.py": TRITON}))
    mixed = {**NAMESAKES, "__init__.py": "from . import wrap, copying", "copying.py": TRITON}
    manifest = porter.inspect(make(tmp_path / "mixed", mixed))
    assert [each.code for each in manifest.diagnostics if "riton" in each.message] == ["P119"]
    assert [function.portable for function in manifest.functions] == [True]
