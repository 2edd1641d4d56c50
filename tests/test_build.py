"""The cache, the compiler's errors, and a machine that cannot build."""

import ctypes
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from porter.build import builder, staging
from porter.build.builder import BuildError
from porter.build.doctor import examine
from porter.build.frameworks import choose_mode, probe
from porter.build.original import build_original
from porter.diagnostics import Location, PorterError
from porter.model.manifest import Manifest, ModuleEntry
from porter.model.source import Extension, Variant
from tests.marks import long

SOURCES = {
    "a.cc": b'#include "value.h"\nextern "C" int a() { return kValue; }\n',
    "b.cc": b'extern "C" int b() { return 7; }\n',
    "include/value.h": b"constexpr int kValue = 1;\n",
}


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PORTER_CACHE", str(tmp_path / "cache"))
    return builder.cache_folder()


def build(files, compiled=None):
    def starting(unit):
        if compiled is not None:
            compiled.append(unit.source)
        return ()

    command = (*builder.compiler(), "-fPIC")
    units = [builder.Unit(name, command, ("include",)) for name in ("a.cc", "b.cc")]
    return builder.link(builder.compile_units(staging.stage(files), units, "", starting), [])


@pytest.mark.parametrize("header", ["include/value.h", "value.h"])
def test_only_the_units_that_see_a_change_compile_again(cache, header):
    build(SOURCES)
    compiled = []
    library = build(SOURCES | {header: b"constexpr int kValue = 2;\n"}, compiled)
    assert (compiled, ctypes.CDLL(str(library)).a()) == (["a.cc"], 2)


def test_a_header_named_by_a_macro_is_tracked(cache):
    files = SOURCES | {"a.cc": SOURCES["a.cc"].replace(b'"value.h"', b"H")}
    files["a.cc"] = b'#define H "value.h"\n' + files["a.cc"]
    build(files)
    assert ctypes.CDLL(str(build(files | {"include/value.h": b"int kValue = 3;"}))).a() == 3


@pytest.mark.parametrize("pattern", ["*", "*.o", "*.so", "*.sum", "*.cc"])
def test_a_corrupt_cache_is_rebuilt(cache, pattern):
    good = build(SOURCES).read_bytes()
    for path in cache.rglob(pattern):
        if path.is_file():
            path.write_bytes(b"\xff garbage")
    assert build(SOURCES).read_bytes() == good


def test_builds_at_once_compile_each_unit_once(cache):
    compiled = []
    with ThreadPoolExecutor(4) as pool:
        libraries = set(pool.map(lambda _: build(SOURCES, compiled), range(4)))
    assert (len(libraries), sorted(compiled)) == (1, ["a.cc", "b.cc"])


def test_the_message_holds_only_the_first_error(cache):
    with pytest.raises(BuildError, match=r"b\.cc:2:\d+: error: 'first'") as caught:
        build(SOURCES | {"b.cc": b"#warning early\nint b = first;\nint c = second;\n"})
    assert "second" in caught.value.log
    assert "second" not in str(caught.value)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1, "cuda": [3]}', '{"format": 99}'])
def test_a_bad_build_plan_is_named(tmp_path, text):
    (tmp_path / "build.json").write_text(text)
    with pytest.raises(BuildError, match="build.json"):
        builder.read_plan(tmp_path)


def test_staging_never_writes_outside_the_cache(cache):
    with pytest.raises(PorterError, match="outside"):
        staging.stage({"../escaped": b""})


def old_extension():
    variant = Variant(("double.cu",))
    return Manifest(
        "old",
        ".",
        ".",
        extensions=(Extension("outer.old_ext", variant, None, False, Location("setup.py")),),
        modules=(ModuleEntry("outer.old", "old", "old.py"),),
    )


@long
def test_an_original_with_removed_apis_builds_and_runs(tmp_path):
    (tmp_path / "old.py").write_text("from .old_ext import twice\n")
    (tmp_path / "double.cu").write_text("""
        #include <torch/extension.h>
        #include <THC/THC.h>
        template <typename T> __global__ void kernel(T* x) { x[threadIdx.x] *= 2; }
        at::Tensor twice(at::Tensor x) {
          AT_CHECK(x.type().is_cuda(), "x must be a CUDA tensor");
          AT_DISPATCH_FLOATING_TYPES(x.type(), "twice", [&] {
            kernel<<<THCCeilDiv(1, 2), x.numel()>>>(x.data<scalar_t>());
          });
          THCudaCheck(cudaGetLastError());
          return x;
        }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
    """)
    built = build_original(tmp_path, old_extension(), "emulated")
    script = "import torch, outer.old; print(outer.old.twice(torch.ones(2)).tolist())"
    assert (
        subprocess.check_output([sys.executable, "-Bc", script], cwd=built.path) == b"[2.0, 2.0]\n"
    )
    assert "THC headers, dispatch on Tensor.type(), AT_CHECK" in built.notes[0]


@pytest.mark.parametrize(
    ("variables", "message"),
    [({}, "old.py is missing"), ({"CXX": "no-such-compiler"}, "no-such-compiler was not found")],
)
def test_a_build_that_cannot_start_says_why(tmp_path, monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(PorterError, match=message):
        build_original(tmp_path, old_extension(), "emulated")


@pytest.mark.parametrize("python", ["/no/such/python", "true", __file__])
def test_a_wrong_interpreter_is_refused(python):
    with pytest.raises(PorterError, match="--torch-python"):
        probe("torch", python)


@pytest.mark.skipif(bool(builder.gpus()), reason="needs a machine without a GPU")
def test_asking_for_an_absent_gpu_is_refused():
    assert choose_mode("auto") == "emulated"
    with pytest.raises(PorterError, match="No GPU"):
        choose_mode("gpu")


def test_doctor_gives_each_problem_a_fix(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("PORTER_CACHE", str(Path(__file__) / "cache"))
    findings = {finding.subject: finding for finding in examine(torch_python="true")}
    for subject in ("C++ compiler", "cache", "torch"):
        assert not findings[subject].ok and findings[subject].fix
    assert findings["Paddle"].ok
