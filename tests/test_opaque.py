"""Valid CUDA and C++ pass through, whatever porter's declarations of them lack."""

import re
from pathlib import Path

import pytest

import porter
from porter.analyze.bindings import analyze_bindings
from porter.emit.cpp.rewrite import rewrite
from porter.emit.cpp.sources import emit_cpp
from porter.read.cpp.libraries import declarations_only
from porter.read.cpp.native import read_native
from porter.read.project.find import read_project
from porter.rules.cpp.table import load_cpp_rules
from tests.marks import long

FIXTURE = Path(__file__).parent / "fixtures" / "opaque"
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CUDAExtension
setup(name="k", ext_modules=[CUDAExtension("k_ext", ["k.cu"], include_dirs=["third_party/vec"])])
"""


class Port:
    def __init__(self, folder, source, names):
        bound = "".join(f'm.def("{name}", &{name});' for name in names.split())
        text = f"#include <torch/extension.h>\n{source}PYBIND11_MODULE(k_ext, m) {{ {bound} }}\n"
        (folder / "k.cu").write_text(text)
        (folder / "setup.py").write_text(SETUP)
        project, rules = read_project(folder), load_cpp_rules()
        native = read_native(project, rules, rewrite)
        self.bindings = {b.name: b for b in analyze_bindings(native, rules, {}).bindings}
        portable = [each for each in self.bindings.values() if not each.blockers]
        self.blocked = native.blocked
        self.files = emit_cpp(project, native, (), portable).files

    def written(self, name):
        assert self.bindings[name].blockers == ()
        return [each.name for each in self.bindings[name].parameters if each.written]

    def codes(self, name):
        binding = self.bindings[name]
        by_hand = (each for key in binding.unwritten for each in self.blocked[key])
        return {each.code for each in (*binding.blockers, *by_hand)}


LIBRARIES = """#include <cublas_v2.h>
#include <cuda/atomic>
#include <cuda_fp8.h>
#include <cusparse.h>
#include <mma.h>
#include <thrust/iterator/reverse_iterator.h>
using namespace nvcuda;
#define BLAS(call) { cublasStatus_t s = (call); if (s != CUBLAS_STATUS_SUCCESS) throw 1; }

void scale(at::Tensor x, at::Tensor by) {
  cublasHandle_t handle;
  BLAS(cublasCscal(handle, x.size(0), (const cuComplex*)by.data_ptr(),
                   (cuComplex*)x.data_ptr(), 1));
}
at::Tensor distinct(at::Tensor x) {
  auto copy = x.clone();
  auto end = thrust::make_reverse_iterator(copy.data_ptr<float>() + copy.size(0));
  auto kept = copy.narrow(0, 0, thrust::unique_count(end, end + copy.size(0)));
  return kept.view({kept.size(0), 1});
}
template <int K> __global__ void tile(const half* a, float* c, __nv_fp8_e4m3*) {
  wmma::fragment<wmma::accumulator, 16, 16, K, float> sum;
  for (int i = 0; i < sum.num_elements; ++i) sum.x[i] = a[i];
  wmma::store_matrix_sync(c, sum, 16, wmma::mem_row_major);
}
void product(at::Tensor a, at::Tensor c) {
  tile<16><<<a.size(0), 32>>>((half*)a.data_ptr(), c.data_ptr<float>(), (__nv_fp8_e4m3*)nullptr);
}
template <class T> __global__ void add(T* in, T* out) {
  cuda::atomic_ref<T, cuda::thread_scope_device> total(out[0]);
  total.fetch_add(T(__exp10f(in[0])));
}
void counted(at::Tensor x, at::Tensor out) {
  add<<<1, 1>>>(x.data_ptr<float>(), out.data_ptr<float>());
}

__global__ void odd(float* in, float* out) {
  float value = in[0];
  *static_cast<int2*>(out) = make_int2(value, 0);
}
void dropped(at::Tensor x, at::Tensor out) {
  odd<<<1, 1>>>(x.data_ptr<float>(), out.data_ptr<float>());
}
__global__ void pairs(cuComplex* in, cuComplex* out) { out[0] = cuConjf(in[0]); }
void conjugate(at::Tensor x, at::Tensor out) {
  pairs<<<1, 1>>>((cuComplex*)x.data_ptr(), reinterpret_cast<cuComplex*>(out.data_ptr()));
}

struct Parameters { const float* in; float* out; };
__global__ void copy(Parameters p) { p.out[0] = p.in[0]; }
void cleared(at::Tensor x, at::Tensor out) {
  Parameters p;
  memset(&p, 0, sizeof(p));
  p.in = x.data_ptr<float>();
  p.out = out.data_ptr<float>();
  copy<<<1, 1>>>(p);
}

int64_t hidden(at::Tensor x) {
  cudaDeviceProp device;
  auto part = x * device.maxSurface1D;
  return part.size(0);
}
template <class T> struct Layout { char bytes[sizeof(thrust::complex<T>) - 2]; };
template <class T> int64_t rows(at::Tensor x) {
  Layout<T> layout;
  auto same = x.to(c10::CppTypeToScalarType<T>::value);
  return same.size(0);
}
int64_t instance(at::Tensor x) { return rows<float>(x); }
__global__ void unsized(float* p) { p[HEAD_SIZE] = 0; }
void undefined(at::Tensor x) { unsized<<<1, 1>>>(x.data_ptr<float>()); }
int64_t counted_rows(at::Tensor x) { return x.size(0).expect_int(); }
at::Tensor mistyped(at::Tensor x) { return x.narrow("first"); }
template <class T> __global__ void unported(T* p) { p[0] = at::native::no_such_function(p[1]); }
template <class T> void launch(T* p) { [&] { auto kernel = unported<T>; kernel<<<1, 1>>>(p); }(); }
void indirect(at::Tensor x) { launch(x.data_ptr<float>()); }
struct Pack { __device__ static float low(float* p) { return at::native::no_such_function(*p); } };
__global__ void measure(float* p) { p[0] = sizeof(Pack); }
void beside(at::Tensor x) { measure<<<1, 1>>>(x.data_ptr<float>()); }
"""


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    names = "scale distinct product counted dropped conjugate cleared"
    names += " hidden instance undefined counted_rows mistyped indirect beside"
    return Port(tmp_path_factory.mktemp("opaque"), LIBRARIES, names)


def test_tensor_calls_among_unknown_names_are_ported(port):
    text = " ".join(re.sub("//.*", "", port.files["k.cu"]).split())
    assert "BLAS(cublasCscal(handle, " in text
    assert "wmma::fragment<wmma::accumulator, 16, 16, K, float> sum;" in text
    assert "auto same = port::to(" in text
    assert "thrust::make_reverse_iterator(" in text
    for torchs in (".size(", ".data_ptr", ".narrow(", ".view(", "at::", "$"):
        assert torchs not in text


def test_what_unseen_code_may_change_counts_as_written(port):
    assert port.written("distinct") == []
    assert port.written("scale") == ["x"]
    assert port.written("product") == ["c"]
    for name in ("counted", "dropped", "conjugate", "cleared"):
        assert port.written(name) == ["out"]


def test_errors_that_involve_torch_stop_their_function(port):
    assert port.codes("hidden") == {"P206"}
    assert port.codes("mistyped") == {"P202"}
    assert port.codes("counted_rows") == {"P202"}
    assert port.codes("undefined") == {"P202"}
    assert port.codes("indirect") == {"P201"}


def test_device_code_that_is_not_ported_does_not_throw(port):
    assert port.written("beside") == ["x"]
    assert 'low(float* p) { assert(!"low is not ported");' in port.files["k.cu"]


VECTORS = """#pragma once
#include "detail.h"
namespace vec {
template <class T> struct View {
  T* first;
  View(T* p) : first(p) {}
  void fill(T v) { *first = v; }
};
constexpr int width() { return 4; }
}
"""


def test_a_header_library_is_copied_as_far_as_it_is_included(tmp_path):
    library = tmp_path / "third_party" / "vec"
    library.mkdir(parents=True)
    headers = {"vec.h": VECTORS, "detail.h": "inline void stop() { exit(1); }\n"}
    for name, text in {**headers, "unused.h": "// filler\n" * 40_000}.items():
        (library / name).write_text(text)
    source = """#include <vec.h>
void fill(at::Tensor x, at::Tensor out) {
  vec::View<float>(out.data_ptr<float>()).fill(x.data_ptr<float>()[vec::width()]);
}
"""
    port = Port(tmp_path, source, "fill")
    assert port.written("fill") == ["out"]
    copied = {Path(name).name: text for name, text in port.files.items() if name != "k.cu"}
    assert copied == headers


@pytest.mark.parametrize(
    "text",
    [
        "constexpr int f() { return 1; }",
        "auto f() { return 1; }",
        "struct alignas(16) { int x; } a;",
        "template <int N> struct A : B<sizeof(N)>, C(N) { int x; };",
        "void f() {\n#define USED_LATER 1\n}",
        "void f() {\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }}",
    ],
)
def test_bodies_that_a_library_needs_are_kept(text):
    emptied = declarations_only(text + "\nint g() const { return '}'; }")
    assert emptied.endswith("\nint g() const {}")
    assert text.partition("if (a)")[0] in emptied


@long
def test_the_port_gives_torchs_results(tmp_path, paddle_python):
    port = porter.convert(FIXTURE, tmp_path / "port")
    assert port.complete
    checks = ["values", "shapes"]
    report = porter.verify(port.folder, device="cpu", paddle_python=paddle_python, checks=checks)
    assert report.passed, list(report.problems())
