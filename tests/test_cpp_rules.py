"""The C++ rule table, its replacement patterns, and the choice of helpers."""

from __future__ import annotations

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import porter.rules
from porter.build import builder
from porter.build.frameworks import probe
from porter.diagnostics import PorterError
from porter.emit.cpp.helpers.choose import emit_helpers
from porter.emit.cpp.helpers.choose import includes as helper_includes
from porter.emit.cpp.words import qualified_names
from porter.model.formula import inputs
from porter.model.tokens import Tokens
from porter.rules.cpp.table import load_cpp_rules, primitives
from porter.rules.cpp_docs import support_page

RULES = load_cpp_rules()
FIXTURES = Path(__file__).parent / "fixtures" / "rule_samples"
NAMED = sorted(
    {
        name
        for path in Path(porter.rules.__file__).parent.rglob("*.toml")
        for name in re.findall(r"\bport::(?:shape::)?[a-z]\w+(?=[(<])", path.read_text("utf-8"))
    }
    | {
        name
        for rule in RULES.rules
        for name in re.findall(r"\bport::(?:shape::)?\w+|\bPORT_\w+", " ".join(rule.paddle))
    }
)
USES = {
    "x.size(0)": "x.dims().at(0)",
    "x.size(-1)": "port::size(x, -1)",
    "at::size(x, n)": "port::size(x, n)",
    "p->size(0)": "p->dims().at(0)",
    "p->dim()": "port::dim(*p)",
    "x.data_ptr<float>()": "port::data<float>(x)",
    "at::empty({n}, x.options())": "paddle::empty({n}, x.dtype(), x.place())",
    "at::empty(x.sizes(), x.options().dtype(at::kInt))": (
        "paddle::empty(x.shape(), paddle::DataType::INT32, x.place())"
    ),
    "at::empty({n}, x.t().options())": "port::empty({n}, port::options(port::t(x)))",
    "at::zeros({n},\n    x.options())": "port::zeros({n},\n    port::options(x))",
    "at::zeros({n}, at::kInt  // why\n)": "port::zeros({n}, paddle::DataType::INT32  // why\n)",
    "x.sizes().begin()": "x.dims().Get()",
    "x.sizes()[0]": "x.shape()[0]",
    "const auto& first = x.sizes()[0]": "const auto& first = port::span(x.dims())[0]",
    "x.sum(0)": "port::sum(x, 0)",
    "at::IntArrayRef one = n": "std::vector<int64_t> one = port::listed<int64_t>(n)",
    'AT_DISPATCH_FLOATING_TYPES(x.type(), "f", [&] {\n  g<int, int>();\n})': (
        'PD_DISPATCH_FLOATING_TYPES(x.dtype(), "f", [&] {\n'
        "  using scalar_t = data_t;\n  g<int, int>();\n})"
    ),
    'AT_DISPATCH_FLOATING_TYPES(type, "f", [&] { return 1; })': (
        'PORT_DISPATCH_FLOATING_TYPES(port::dtype(type), "f", [&] { return 1; })'
    ),
    # The row that the support page gives as an example.
    "at::celu(x)": "paddle::experimental::celu(port::dense(x), 1)",
    "x.celu(2)": "paddle::experimental::celu(port::dense(x), 2)",
}


@pytest.fixture(scope="module")
def rewritten(tmp_path_factory):
    source = tmp_path_factory.mktemp("uses")
    (source / "porter.toml").write_text(support_page().split("```toml")[1].split("```")[0])
    (source / "uses.cpp").write_text(
        "#include <torch/extension.h>\ntemplate <class A, class B> void g() {}\n"
        "void f(at::Tensor x, int n) {\nauto p = &x;\nauto type = x.scalar_type();\n"
        + "".join(f"{use};\n" for use in USES)
        + '}\nPYBIND11_MODULE(uses, m) { m.def("f", &f); }\n'
    )
    port = porter.convert(source, tmp_path_factory.mktemp("port"))
    return next(port.folder.rglob("uses.cpp")).read_text()


@pytest.mark.parametrize("use", USES)
def test_the_plainest_exact_spelling_is_chosen(rewritten, use):
    assert f"\n{USES[use]};\n" in rewritten


def test_every_call_that_runs_without_cuda_has_a_sample():
    calls = [rule for rule in RULES.rules if rule.kind in ("method", "function", "operator")]
    assert [rule.name for rule in calls if rule.paddle and not (rule.sample or rule.cuda)] == []


def test_formulas_name_only_parameters():
    for rule in RULES.rules:
        formulas = (*rule.shape, *rule.dtype, rule.value, rule.default_dtype)
        named = {each.name for formula in formulas for each in inputs(formula)}
        known = {parameter.name for parameter in rule.operands}
        assert {*named, *rule.writes, *(rule.gradient or ())} <= known, rule.name


def test_every_shipped_formula_is_a_tree():
    """A user's row may hold any C++, which porter then cannot compute with."""
    for rule in (*RULES.rules, *primitives().rules):
        formulas = (*rule.shape, *rule.dtype, rule.value, rule.default_dtype)
        assert not any(getattr(formula, "pieces", ()) for formula in formulas), rule.name


def test_declarations_map_lines_to_rules():
    declarations = RULES.declarations()
    lines = declarations.text.splitlines()
    assert len(declarations.rows) > 600
    for line, rule in declarations.rows.items():
        assert rule.name.rpartition("::")[2] in lines[line - 1]


def test_the_support_page_is_current():
    page = Path(__file__).parents[1] / "docs" / "supported-cpp.md"
    assert page.read_text(encoding="utf-8") == support_page()


def test_a_user_row_replaces_a_shipped_one():
    rules = load_cpp_rules(
        {"cpp": [{"function": "Tensor at::exp(const at::Tensor& self)", "paddle": "mine({0})"}]}
    )
    assert [rule.paddle for rule in rules.find("exp", "function")] == [("mine({0})",)]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"paddle": "x"}, "exactly one"),
        ({"function": "f"}, "not a signature"),
        ({"function": "Tensor f(Tensor)"}, "a type and a name"),
        ({"function": 3}, "must be text"),
        ({"function": "Tensor f()", "padle": "x"}, "unknown key"),
        ({"function": "Tensor f()", "view": "yes"}, "true or false"),
        ({"function": "Tensor f()", "paddle": "{0:bogus}"}, "spec"),
        ({"function": "Tensor f()", "names": 1}, "names"),
        ({"method": "int Other::f()"}, "cannot be added"),
        ({"type": "T"}, "replacement"),
    ],
)
def test_a_bad_user_row_is_refused(row, reason):
    with pytest.raises(PorterError, match=f"row 1 .*{reason}"):
        load_cpp_rules({"cpp": [row]})


def test_every_helper_that_a_rule_names_exists():
    assert [name for name in NAMED if not emit_helpers([name])] == []


def test_only_what_is_used_is_copied():
    assert emit_helpers(["int main() {}"]) == {}
    files = emit_helpers(["port::stream()"])
    assert sorted(files) == ["port/device.cc", "port/device.h"]
    assert "memset" not in files["port/device.h"]
    text = "".join(emit_helpers(["port::zeros(n); port::data<float>(x)"]).values())
    assert "zero_dense" in text and "launch_copy" not in text and "Float16" not in text


def test_kernel_files_include_no_paddle_header():
    def includes(text):
        return helper_includes(qualified_names(Tokens(text)))

    assert includes("k<<<1, 1, 0, port::stream()>>>(port::Half(1))") == ["port/device.h"]
    assert includes("port::zeros(1)") == includes("paddle::Tensor x;") == ["port/tensor.h"]
    assert includes('int x;  // port::zeros\nputs("paddle::");') == []


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize("seed", range(3))
def test_any_choice_of_helpers_compiles_without_warnings(seed, tmp_path):
    names = " ".join(random.Random(seed).sample(NAMED, 1 + 3 * seed))
    main = '#include "port/tensor.h"\n#include "port/shape.h"\n'
    write(tmp_path, {"main.cc": main, **emit_helpers([main, names])})
    flags = builder.Paddle.at(probe("paddle").root).compile_flags()
    command = [*builder.compiler(), *flags, "-I.", "-Wall", "-Wextra", "-fsyntax-only", "main.cc"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), names


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_nvcc_accepts_the_device_helpers(tmp_path):
    main = (FIXTURES / "device.cu").read_text() + '#include "port/copy.cu"\n'
    write(tmp_path, {"main.cu": main, **emit_helpers([main, "port::launch_copy"])})
    command = [
        "nvcc",
        "-std=c++17",
        "--expt-relaxed-constexpr",
        "-DPADDLE_WITH_CUDA",
        "-I.",
        "-c",
        "main.cu",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
