"""Reading C++ sources, and the text that a port gets for them."""

import importlib.util
import random
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from porter.diagnostics import Location, PorterError
from porter.emit.cpp.helpers.choose import emit_helpers
from porter.emit.cpp.prototypes import print_type
from porter.emit.cpp.rewrite import rewrite
from porter.emit.cpp.sources import CppOutput, emit_cpp
from porter.model.native import Native
from porter.model.source import Binding, Extension, Project, Variant
from porter.model.tokens import Tokens
from porter.read.cpp.native import read_native
from porter.rules.cpp.table import load_cpp_rules

TORCH = "#include <torch/extension.h>\n"


@dataclass
class Read:
    project: Project
    native: Native

    def binding(self, name: str) -> Binding:
        return next(binding for binding in self.native.bindings if binding.name == name)

    def emit(self, *names: str) -> CppOutput:
        keep = [self.binding(name) for name in names] or self.native.bindings
        return emit_cpp(self.project, self.native, (), keep)

    def problems(self) -> list[tuple[str, int]]:
        found = [*self.native.diagnostics, *(d for b in self.native.bindings for d in b.blockers)]
        found += [d for diagnostics in self.native.blocked.values() for d in diagnostics]
        return sorted({(diagnostic.code, diagnostic.location.line) for diagnostic in found})


Reader = Callable[..., Read]


def extension(name: str, *sources: str, defines: tuple[str, ...] = ()) -> Extension:
    host = Variant(tuple(source for source in sources if not source.endswith(".cu")))
    return Extension(name, Variant(sources, defines=defines), host, False, Location("setup.py"))


@pytest.fixture
def read(tmp_path: Path) -> Reader:
    def run(files: dict[str, str], *extensions: Extension) -> Read:
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        sources = [name for name in files if name.endswith((".cpp", ".cu"))]
        project = Project(tmp_path, tmp_path, "demo", extensions or (extension("demo", *sources),))
        return Read(project, read_native(project, load_cpp_rules(), rewrite))

    return run


def module(*names: str) -> str:
    lines = "".join(f'  m.def("{name}", &{name});\n' for name in names)
    return f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{lines}}}\n"


HOST = (
    TORCH
    + """
// 按类型决定 (by type, not by name)
using namespace at;
using torch::indexing::Slice;
namespace th = torch;

#define CHECK_DENSE(x) TORCH_CHECK(x.is_contiguous(), #x " must be dense")
#define ROWS(t) (t).size(0)
#ifndef AT_CHECK
#define AT_CHECK TORCH_CHECK
#endif

struct Holder {
  Tensor tensor;
  int size(int scale) const { return scale * tensor.numel(); }
};

template <typename Device, class T>
int64_t total(const T& t, Device unused) { return t.numel(); }

template <typename T>
T* never_instantiated(Tensor t) { return t.data_ptr<T>(); }

static Tensor mix(Tensor a, const Tensor* b, std::vector<int64_t> v) {
  CHECK_DENSE(a)
  AT_CHECK(v.size() > 0, "empty");
  Holder holder{a};
  auto out = th::zeros({ROWS(a), b->size(1)}, a.options());
  out[0] = -a[1] * 2 + 1;
  out[1] += holder.size(2) + total(a, 0);
  out.index({Slice(0, 1)}).zero_();
  return out.to(kDouble);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("mix", [](Tensor a, Tensor b) { return mix(a, &b, {1}).clone(); });
}
"""
)


def test_names_are_rewritten_by_type(read: Reader) -> None:
    result = read({"a.cpp": HOST})
    text = result.emit().files["a.cpp"]
    assert result.problems() == []
    for kept in ("// 按类型决定", "v.size() > 0", "holder.size(2)", "typename Device, class T"):
        assert kept in text
    for ported in (
        "PORT_CHECK(port::is_contiguous(x)",  # its use has no semicolon
        "#define ROWS(t) port::size((t), 0)",  # a struct's tensor may be undefined
        "port::size(*b, 1)",
        "port::data<T>(t)",
        "port::add(port::mul(port::neg(port::select(a, 0, 1)), 2), 1)",
        "port::copy_(port::select(out, 0, 0),",
        "paddle::Tensor mix_binding(paddle::Tensor a,",
        "{ return port::clone(mix(a, &b, {1})); }",
    ):
        assert ported in text
    assert not re.search(r"torch|TORCH|\bat::|\bAT_|namespace at|PYBIND", text)


def test_ported_host_code_compiles(read: Reader, tmp_path: Path) -> None:
    paddle = importlib.util.find_spec("paddle")
    if paddle is None or paddle.origin is None:
        pytest.skip("Paddle is not installed")
    files = read({"a.cpp": HOST}).emit().files
    for name, text in {**files, **emit_helpers(files.values())}.items():
        (tmp_path / "csrc" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "csrc" / name).write_text(text, encoding="utf-8")
    headers = Path(paddle.origin).parent / "include"
    command = ["g++", "-std=c++17", "-fsyntax-only", "-w", "-I.", f"-I{headers}", "a.cpp"]
    command += [f"-I{headers}/third_party", "-DPADDLE_NO_PYTHON", "-DPADDLE_WITH_CUSTOM_KERNEL"]
    done = subprocess.run(command, cwd=tmp_path / "csrc", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_layout_does_not_change_the_meaning(read: Reader) -> None:
    def words(text: str) -> list[str]:
        ported = Tokens(read({"a.cpp": text}).emit().files["a.cpp"])
        return [token.text for token in ported.items]

    expected, tokens = words(HOST), Tokens(HOST)
    for seed in range(3):
        rng, text = random.Random(seed), HOST
        for token in reversed(tokens.items):
            if token.directive < 0 and rng.random() < 0.2:
                gap = rng.choice([" ", "\n", "\n\t", " /* 注, (a.b) */ ", " // x.size(\n"])
                text = text[: token.start] + gap + text[token.start :]
        assert words(text) == expected


KERNEL = """__global__ void fill(float* out, int n) {
  if (threadIdx.x < n)   out[threadIdx.x] = __half2float(__int2half_rn(min(n, 3)));  // odd spacing
}
"""


def test_cuda_work_moves_to_paddles_stream(read: Reader) -> None:
    launcher = """void launch(float* out, float* host, int n, cudaStream_t own) {
  fill<<<1, n>>>(out, n);
  fill<<<dim3(1, 1), n >> 1, 8>>>(out, n);
  fill<<<1, n, 0, 0>>>(out, n);
  fill<<<1, n, 0, own>>>(out, n);
  cudaMemsetAsync(out, 0, n);
  cudaMemcpy(host, out, n, cudaMemcpyDeviceToHost);
  if (cudaGetLastError() != cudaSuccess) exit(-1);
}
"""
    host = """#include <cuda_runtime.h>
void launch(float*, float*, int, cudaStream_t);
void run(at::Tensor x) { launch(x.data<float>(), nullptr, 1, nullptr); }
"""
    files = {"k.cu": KERNEL + launcher, "a.cpp": TORCH + host + module("run")}
    result = read(files)
    output = result.emit()
    text = output.files["k.cu"]
    assert result.problems() == []
    assert text.startswith('#include "port/device.h"\n')
    assert KERNEL in text
    assert re.findall("<<<(.*)>>>", text) == [
        "1, n, 0, port::stream()",
        "dim3(1, 1), n >> 1, 8, port::stream()",
        "1, n, 0, port::stream()",
        "1, n, 0, own",
    ]
    for call in ("cudaMemsetAsync(out, 0, n, port::stream())", "port::memcpy(", "port::exit(-1)"):
        assert call in text


def test_torch_names_in_kernels_and_spaced_launches(read: Reader) -> None:
    source = """template <class T> __global__ void k(T* out) {
  gpuAtomicAdd(out, at::acc_type<T, true>(out[1]));
}
void run(at::Tensor x) { k<float> << <1, x.size(0)>> > (x.data_ptr<float>()); }
"""
    result = read({"k.cu": TORCH + source + module("run")})
    text = result.emit().files["k.cu"]
    assert result.problems() == []
    assert re.search(r"port::\w+\(out, port::acc_type<T, true>\(out\[1\]\)\);", text)
    assert "<< <1, x.dims().at(0), 0, port::stream()>> >" in " ".join(text.split())


def test_pybind_keywords_defaults_and_results(read: Reader) -> None:
    source = """#include <omp.h>
using namespace pybind11::literals;
constexpr int kLimit = 1 << 4;
std::tuple<at::Tensor, int> f(const at::Tensor& in, c10::optional<at::Tensor> bias, double eps,
                              int n, bool on, std::string mode, at::IntArrayRef size) {
  return {in, n};
}
template <int N> at::Tensor scaled(at::Tensor x) { return x * N; }
extern "C" int plain(int) { return 1; }
void bind_more(py::module& m) { m.def("twice", &scaled<2>).def("plain", plain); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "demo";
  m.def("f", &f, "文档", py::arg("in"), "bias"_a = py::none(), py::arg("eps") = 1e-5,
        py::arg("n") = kLimit, py::arg("on") = true, py::arg("mode") = "sum",
        py::arg("size") = std::vector<int64_t>{1, 2});
  bind_more(m);
}
"""
    result = read({"a.cpp": TORCH + source})
    binding = result.binding("f")
    assert result.problems() == []
    assert [(p.name, p.kind, p.optional, p.default) for p in binding.parameters] == [
        ("in_", "tensor", False, None),
        ("bias", "tensor", True, "None"),
        ("eps", "double", False, "1e-05"),
        ("n", "int", False, "16"),
        ("on", "bool", False, "True"),
        ("mode", "string", False, "'sum'"),
        ("size", "ints", False, "[1, 2]"),
    ]
    assert (binding.doc, print_type(binding.cpp_result)) == (
        "文档",
        "std::tuple<paddle::Tensor, int>",
    )
    assert [part.kind for part in binding.results] == ["tensor", "int"]
    text = result.emit().files["a.cpp"]
    assert "return ::scaled<2>(x);" in text
    assert "int plain_binding(int arg0)" in text
    assert "py::" not in text


def test_operator_libraries(read: Reader) -> None:
    host = """namespace ops {
at::Tensor add_cpu(const at::Tensor& a, int64_t n) { return a + n; }
TORCH_LIBRARY(demo, m) { m.def("add(Tensor self, *, int count=2) -> Tensor"); }
TORCH_LIBRARY_IMPL(demo, CPU, m) { m.impl("add", TORCH_FN(add_cpu)); }
}
namespace {
int64_t version() { return 3; }
auto registry = torch::RegisterOperators().op("demo::version", &version);
}
"""
    device = """static at::Tensor add_cuda(const at::Tensor& a, int64_t n) { return a + n; }
TORCH_LIBRARY_IMPL(demo, CUDA, m) { m.impl("add", &add_cuda); }
"""
    result = read({"a.cpp": TORCH + host, "k.cu": TORCH + device})
    add = result.binding("add")
    assert (add.module, result.problems()) == ("torch.ops.demo", [])
    assert [(p.name, p.default) for p in add.parameters] == [("self", None), ("count", "2")]
    assert [(i.name, i.device, i.needs_cuda) for i in add.implementations] == [
        ("ops::add_cpu", "cpu", False),
        ("add_binding", "gpu", True),
    ]
    output = result.emit()
    assert "}  // namespace\n\nint64_t version_binding() {" in output.files["a.cpp"]
    assert [unit["source"] for unit in output.cpu or ()] == ["csrc/a.cpp"]
    assert [unit["source"] for unit in output.cuda or ()] == ["csrc/a.cpp", "csrc/k.cu"]


def test_branches_of_both_builds_are_ported(read: Reader) -> None:
    source = """int64_t f(at::Tensor x) {
#ifdef WITH_CUDA
  return x.size(0);
#else
  return x.size(1);
#endif
}
"""
    files = {"a.cpp": TORCH + source + module("f")}
    text = read(files, extension("demo", "a.cpp", defines=("WITH_CUDA",))).emit().files["a.cpp"]
    assert "x.dims().at(0)" in text
    assert "x.dims().at(1)" in text


def test_conditions_on_torch_keep_the_branch_that_was_read(read: Reader) -> None:
    source = "#if defined(TORCH_VERSION_MAJOR) && TORCH_VERSION_MAJOR > 1\n#ifdef TORCH_CHECK\n"
    source += "int f() { return 1; }\n#endif\n#endif\n"
    text = read({"a.cpp": TORCH + source + module("f")}).emit().files["a.cpp"]
    assert text.startswith("#if 1 && 2 > 1\n#if 1\nint f()")


def test_one_unportable_function_does_not_stop_the_rest(read: Reader) -> None:
    source = """at::Tensor odd(at::Tensor x) { return x.no_such_method(); }
at::Tensor caller(at::Tensor x) { return odd(x); }
at::Tensor fine(at::Tensor x) { return x.clone(); }
int nested(int* rows) { return 0; }
int missing(int);
#define FIRST(x) x.data()
int both(at::Tensor t, std::vector<int64_t> v) { return *FIRST(t.sizes()) + *FIRST(v); }
"""
    result = read({"a.cpp": TORCH + source + module("caller", "fine", "nested", "missing")})
    assert result.problems() == [("P201", 2), ("P205", 8), ("P210", 12), ("P211", 13)]
    output = result.emit("fine")
    assert "fine(" in output.files["a.cpp"]
    assert not re.search("odd|caller", output.files["a.cpp"])
    assert output.diagnostics == ()
    forced = result.emit("caller")
    assert 'throw std::runtime_error("(NotImplementedError) odd is not' in forced.files["a.cpp"]
    [stub] = forced.stubs.values()
    assert [diagnostic.code for diagnostic in stub.diagnostics] == ["P201", "P222"]


def test_a_file_without_torch_gets_the_header_that_newer_compilers_lack(read: Reader) -> None:
    files = {"a.cpp": TORCH + "int f();\n" + module("f")}
    files["b.cpp"] = "#include <vector>\nint f() { return sizeof(std::uintptr_t); }\n"
    text = read(files, extension("demo", "a.cpp", "b.cpp")).emit().files["b.cpp"]
    assert text.startswith("#include <vector>\n#include <cstdint>\n")


def test_bindings_that_cannot_be_operators_are_reported(read: Reader) -> None:
    source = """struct State {};
int f(int) { return 0; }
int f(float) { return 1; }
void warm_up() {}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  py::class_<State>(m, "State").def_buffer([](State&) { return 0; });
  m.def("f", py::overload_cast<int>(&f));
  m.def("f", static_cast<int (*)(float)>(&f));
  warm_up();
  int n = 2;
  m.def("g", [n] { return n; });
}
"""
    assert read({"a.cpp": TORCH + source}).problems() == [
        ("P211", 12),
        ("P213", 7),
        ("P214", 10),
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [('#include "gone.h"\n', "a.cpp:2: The header `gone.h`"), ("int f( {\n", "does not parse")],
)
def test_unreadable_source_is_refused(read: Reader, source: str, message: str) -> None:
    with pytest.raises(PorterError, match=message):
        read({"a.cpp": TORCH + source})


def test_only_the_needed_sources_are_kept(read: Reader) -> None:
    header = """#pragma once
#include <torch/extension.h>
using Function = int (*)(at::Tensor);
inline std::map<Function, Function>& table() { static std::map<Function, Function> t; return t; }
#define REGISTER(key, value) \\
  struct key##_entry { key##_entry() { table()[key] = value; } }; static key##_entry key##_object;
int one(at::Tensor), two(at::Tensor);
int one_cpu(at::Tensor);
int two_cpu(at::Tensor);
"""
    include = '#include "table.h"\n'
    files = {"table.h": header, "bind.cpp": include + module("one", "two")}
    files["register.cpp"] = include + "REGISTER(one, one_cpu)\nREGISTER(two, two_cpu)\n"
    for name in ("one", "two"):
        files[f"{name}.cpp"] = f"{include}int {name}(at::Tensor x) {{ return table()[{name}](x); }}"
        files[f"{name}_cpu.cpp"] = f"{include}int {name}_cpu(at::Tensor) {{ return 1; }}\n"
    output = read(files).emit("one")
    assert sorted(output.files) == ["one.cpp", "one_cpu.cpp", "register.cpp", "table.h"]
    assert output.files["register.cpp"] == include + "REGISTER(one, one_cpu)\n"
    assert output.cuda is None


def test_names_that_two_extensions_define_do_not_collide(read: Reader) -> None:
    def source(step: int) -> str:
        helper = f"template <class T> T bump(T n) {{ return n + {step}; }}\n"
        forward = "int forward(int n) { return bump(std::forward<int>(n)); }\n"
        return TORCH + helper + forward + module("forward")

    files = {"a.cpp": source(1), "b.cpp": source(2)}
    result = read(files, extension("first", "a.cpp"), extension("second", "b.cpp"))
    names = [binding.implementations[0].name for binding in result.native.bindings]
    assert names == ["forward", "forward_second"]
    text = result.emit().files["b.cpp"]
    assert "int forward_second(int n) { return bump(std::forward<int>(n)); }" in text
    assert re.search(r"namespace \{.*\ntemplate <class T> T bump.*\n\}", text)


def test_functions_that_differ_only_in_their_result_collide_too(read: Reader) -> None:
    files = {
        "a.cpp": TORCH + "int forward(int n) { return n; }\n" + module("forward"),
        "b.cpp": TORCH + "double forward(int n) { return n / 2.0; }\n" + module("forward"),
    }
    result = read(files, extension("first", "a.cpp"), extension("second", "b.cpp"))
    names = [binding.implementations[0].name for binding in result.native.bindings]
    assert names == ["forward", "forward_second"]


def test_a_damaged_cache_is_rebuilt(
    read: Reader, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("PORTER_CACHE", str(tmp_path / "cache"))
    files = {"a.cpp": TORCH + "int f() { return 1; }\n" + module("f")}
    expected = read(files).emit().files
    (compiled,) = (tmp_path / "cache").rglob("*.pch")
    compiled.write_bytes(compiled.read_bytes()[:4096])
    assert read(files).emit().files == expected
