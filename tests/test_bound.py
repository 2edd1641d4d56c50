"""Classes, overloads, submodules, torch's library and values of many types give torch's results."""

import subprocess
from pathlib import Path

import pytest

import porter
from porter.build.port import build_port
from tests.marks import long, long_on_paddle2

FIXTURE = Path(__file__).parent / "fixtures" / "bound"


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    return porter.convert(FIXTURE, tmp_path_factory.mktemp("bound") / "port")


def test_only_what_a_graph_cannot_hold_is_eager(port):
    assert port.complete
    in_graphs = {each.function for each in port.manifest.operators if each.infers_shapes}
    assert in_graphs == {"twice", "freed", "grid", "area", "keyed", "dispatched"}
    noted = {each.message.split("`")[1] for each in port.diagnostics if each.code == "P217"}
    assert noted == {each.function for each in port.manifest.operators} - in_graphs


@long
def test_calls_give_torchs_results(port, paddle_python):
    checks = ["values", "strides", "shapes"]
    report = porter.verify(port.folder, device="cpu", paddle_python=paddle_python, checks=checks)
    assert report.passed, list(report.problems())


@pytest.fixture(scope="module")
def dispatched(tmp_path_factory):
    return porter.convert(FIXTURE.with_name("dispatched"), tmp_path_factory.mktemp("ops") / "port")


@long
def test_a_function_that_asks_the_dispatcher_for_its_kernel_is_native(dispatched):
    assert {each.severity for each in dispatched.diagnostics} == {"note"}
    forms = {each.name: each.form for each in dispatched.manifest.autograd_functions}
    assert forms["Power"] == forms["PowerBackward"] == "native"


@long
def test_calls_through_the_dispatcher_give_torchs_gradients(dispatched, paddle_python):
    checks = ["values", "shapes", "static"]
    options = {"device": "cpu", "paddle_python": paddle_python, "checks": checks}
    report = porter.verify(dispatched.folder, **options)
    assert report.passed, list(report.problems())


SCRIPT = """
import sys, zlib
import paddle
sys.path.insert(0, sys.argv[1])
import bound

x = paddle.arange(4, dtype="float32").reshape([2, 2])
y, *seen = bound.with_objects(x)
print(y.tolist(), *seen)
print(*bound.by_name(x))
if paddle.__version__ >= "3":  # between two graphs
    assert paddle.jit.to_static(bound.by_value)(x) == bound.by_value(x)
try:
    paddle.jit.to_static(bound.by_value, full_graph=True)(x)
except NotImplementedError as error:
    print("Range.__init__ runs in eager mode only" in str(error))
"""


@long_on_paddle2
def test_objects_work_in_eager_mode_and_raise_in_a_graph(port, paddle_python):
    built = build_port(port.folder, port.manifest, "host", paddle_python)
    done = subprocess.run([paddle_python, "-c", SCRIPT, built.path], capture_output=True, text=True)
    assert done.stdout.splitlines() == [  # as torch prints them
        "[[4.0, 12.0], [20.0, 28.0]] None True [6.0, 1, 1, -1, [3.0, 4.5]] Right [0, 4.0] 1",
        "['int', 'float', 'tensor', 'float'] 8 0.10000000149011612 1.2",
        "True",
    ], done.stderr


SPECIALIZED = """#include <torch/extension.h>
#include <cub/cub.cuh>
template <class T> __device__ T flip(T x);
template <> __device__ float flip<float>(float x) { return -x; }
template <class T> __global__ void k(T* p) { cub::Unseen<T> u; p[0] = flip(p[0] * u.x); }
void f(at::Tensor x) { k<float><<<1, 1>>>(x.data_ptr<float>()); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }
"""


@long
def test_a_template_that_has_only_specializations_is_defined(tmp_path):
    setup = (FIXTURE / "setup.py").read_text().replace("CppExtension", "CUDAExtension")
    (tmp_path / "setup.py").write_text(setup.replace("bound.cpp", "a.cu"))
    (tmp_path / "a.cu").write_text(SPECIALIZED)
    assert porter.inspect(tmp_path).complete
