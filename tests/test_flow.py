"""What the analysis of C++ finds: writes, shapes, blockers and gradients."""

from __future__ import annotations

import random
import re
from pathlib import Path

import pytest

import porter
from porter.analyze.bindings import Facts, analyze_bindings
from porter.diagnostics import PorterError
from porter.emit.cpp.rewrite import rewrite
from porter.model.dtype import DType
from porter.model.formula import Input, Items, apply, walk
from porter.model.source import Binding
from porter.read.cpp.native import read_native
from porter.read.project.find import read_project
from porter.rules.cpp.table import load_cpp_rules
from tests.marks import long, long_on_paddle2

FIXTURES = Path(__file__).parent / "fixtures"
X, N = Input("x", "shape", "shape"), Input("n", "size")


def analyze(folder: Path) -> Facts:
    project = read_project(folder)
    rules = load_cpp_rules(project.config)
    return analyze_bindings(read_native(project, rules, rewrite), rules, project.config)


def analyze_text(folder: Path, code: str, config: str = "", names: str = "f") -> Facts:
    bound = "".join(f'm.def("{name}", &{name});' for name in names.split())
    (folder / "ext.cpp").write_text(
        f"#include <torch/extension.h>\nusing at::Tensor; using namespace torch::autograd;\n"
        f"{code}\nPYBIND11_MODULE(ext, m) {{ {bound} }}\n"
    )
    (folder / "porter.toml").write_text(f"format = 1\n{config}")
    return analyze(folder)


def codes(binding: Binding) -> list[tuple[str, int]]:
    return [(blocker.code, blocker.location.line) for blocker in binding.blockers]


def test_exactly_the_out_parameters_are_written():
    bindings = analyze(FIXTURES / "flow_writes").bindings
    assert len(bindings) == 36
    assert not any(binding.blockers for binding in bindings)
    found = {b.name: [p.name for p in b.parameters if p.written] for b in bindings}
    assert found == {b.name: [p.name for p in b.parameters if "out" in p.name] for b in bindings}


@pytest.mark.parametrize("seed", range(3))
def test_writes_are_followed_through_shuffled_calls(tmp_path, seed):
    rng = random.Random(seed)
    names, written = list("abcde"), set(rng.sample(range(5), 2))
    signature = ", ".join(f"float* {name}" for name in names)
    body = "".join(f"{names[i]}[0] = {'+'.join(f'*{n}' for n in names)};" for i in written)
    code = [f"void step0({signature}) {{ {body} }}"]
    for depth in range(1, 6):
        order = rng.sample(range(5), 5)
        forms = ["{}", "{} + 1", "&{}[2]", "(float*)(char*){}", "std::next({})"]
        given = ", ".join(rng.choice(forms).format(names[i]) for i in order)
        code.append(f"void step{depth}({signature}) {{ step{depth - 1}({given}); }}")
        written = {order[i] for i in written}
    tensors = ", ".join(f"Tensor {name}" for name in names)
    pointers = ", ".join(f"{name}.data_ptr<float>()" for name in names)
    code.append(f"void f({tensors}) {{ step5({pointers}); }}")
    (binding,) = analyze_text(tmp_path, "\n".join(code)).bindings
    assert {i for i, parameter in enumerate(binding.parameters) if parameter.written} == written


def test_unseen_code_writes_all_but_const(tmp_path):
    code = """void (*hook)(const float*, float*);
    void f(Tensor a, Tensor b) { hook(a.data_ptr<float>(), b.data_ptr<float>()); }"""
    (binding,) = analyze_text(tmp_path, code).bindings
    assert [parameter.written for parameter in binding.parameters] == [False, True]


def test_deeply_nested_code_is_assumed_to_write(tmp_path):
    total = "(p[0] = 1)" + " + p[1]" * 600
    code = f"void f(Tensor a, Tensor b) {{ float* p = a.data_ptr<float>(); float s = {total}; }}"
    (binding,) = analyze_text(tmp_path, code).bindings
    assert [parameter.written for parameter in binding.parameters] == [True, False]


def test_a_resized_argument_gets_its_new_shape(tmp_path):
    code = """void grow(Tensor t, int n) { t.resize_({n, 2}); }
    void f(Tensor a, Tensor b, int n) { grow(a, n + 1); b = b.view({-1}); grow(b, n); }"""
    a, b, _ = analyze_text(tmp_path, code).bindings[0].parameters
    assert (a.resized, a.shape) == (True, Items((apply("+", N, 1), 2)))
    assert not b.resized  # only a view of it was


def test_sizes_are_unknown_only_where_they_cannot_be_known():
    for binding in analyze(FIXTURES / "flow_shapes").bindings:
        (result,) = binding.results
        assert result.shape and result.dtype, binding.name
        if binding.name.startswith("some_"):
            assert result.shape == Items((None, N)), binding.name
        else:
            assert None not in walk(result.shape), binding.name


def test_a_bitwise_or_of_two_tests_is_followed(tmp_path):
    code = """Tensor f(Tensor x) {
      if (x.size(0) == 0 %s x.size(1) == 0) return x.clone();
      return x.sum(1);
    }"""
    bitwise, logical = (analyze_text(tmp_path, code % word).bindings[0] for word in ("|", "||"))
    assert bitwise.results == logical.results and None not in walk(bitwise.results[0].shape)


def test_a_result_that_may_be_undefined_is_optional(tmp_path):
    code = """std::vector<Tensor> f(Tensor x, bool both) {
      Tensor second;
      if (both) second = at::ones({3}, at::kInt);
      return {x.clone(), second};
    }"""
    first, second = analyze_text(tmp_path, code).bindings[0].results
    assert (first.optional, first.shape) == (False, X)
    assert (second.optional, second.shape) == (True, Items((3,)))


def test_problems_block_only_the_bindings_that_reach_them(tmp_path):
    code = """void absent(Tensor x);
    void middle(Tensor x) { absent(x); }
    void f(Tensor x) { middle(x); }
    void odd(Tensor x) { x.no_such_method(); }
    void (*step)(Tensor) = odd;
    void g(Tensor x) { step(x); }
    void h(Tensor x) { x.zero_(); }"""
    f, g, h = analyze_text(tmp_path, code, names="f g h").bindings
    assert (codes(f), codes(g), codes(h)) == ([("P302", 4)], [], [])
    assert [len(each.unwritten) for each in (f, g, h)] == [0, 1, 0]


LIST = """std::vector<Tensor> f(Tensor x, int n) {
  std::vector<Tensor> parts;
  for (int i = 0; i < n; ++i) parts.push_back(x.clone());
  return parts;
}"""


def test_a_list_of_unknown_length_needs_a_hint_for_graphs(tmp_path):
    assert "length of the list" in analyze_text(tmp_path, LIST).bindings[0].eager
    hint = """[shapes.f]
    results = [{ shape = "[x.shape[0] * n, -1]", dtype = "int64" }, { dtype = "x.dtype" }]
    [shapes.misspelt]"""
    facts = analyze_text(tmp_path, LIST, hint)
    first, second = facts.bindings[0].results
    assert first.shape == Items((apply("*", apply("[]", X, 0), N), None))
    assert (first.dtype, second.dtype) == (DType.INT64, Input("x", "dtype", "dtype"))
    assert not facts.bindings[0].blockers
    assert [diagnostic.code for diagnostic in facts.diagnostics] == ["P304"]


@pytest.mark.parametrize(
    ("hint", "reason"),
    [
        ('shape = "[y.shape[0]]"', "not a formula"),
        ('shape = "[1"', "not a Python expression"),
        ('shape = "n"', "not a list"),
        ('dtype = "x.shape"', "not a dtype"),
        ('size = "[1]"', "unknown key"),
        ("results = 3", "list of tables"),
    ],
)
def test_a_bad_hint_is_refused(tmp_path, hint, reason):
    with pytest.raises(PorterError, match=reason):
        analyze_text(tmp_path, LIST, f"[shapes.f]\n{hint}")


def test_autograd_code_with_no_python_form_is_reported(tmp_path):
    code = """struct F : Function<F> {
      static Tensor forward(AutogradContext*, Tensor x) {
        return x * x.data_ptr<float>()[0];
      }
      static variable_list backward(AutogradContext*, variable_list g) { return {g[0]}; }
    };
    Tensor f(Tensor x) { return F::apply(x); }"""
    facts = analyze_text(tmp_path, code)
    assert codes(facts.bindings[0]) == [("P303", 5)]
    assert not facts.derived


def test_a_gradient_that_would_be_lost_is_reported(tmp_path):
    code = """Tensor f(Tensor x) { auto y = x * 2; y.data_ptr<float>()[0] = 0; return y; }
    Tensor g(Tensor x) { auto y = at::zeros_like(x); y.data_ptr<float>()[0] = 0; return y; }"""
    facts = analyze_text(tmp_path, code, names="f g")
    assert facts.differentiable == {("ext", "f")}
    warnings = [each for each in porter.inspect(tmp_path).diagnostics if each.code == "P305"]
    assert [re.findall("`(.*?)`", each.message) for each in warnings] == [["f"]]


def test_a_function_gets_all_of_its_gradient_or_none(tmp_path):
    code = """Tensor poked(Tensor x) { auto y = x * 2; y.data_ptr<float>()[0] = 0; return y; }
    Tensor f(Tensor x) { return x + poked(x); }"""
    analyze_text(tmp_path, code)
    manifest = porter.inspect(tmp_path)
    assert "P305" in [diagnostic.code for diagnostic in manifest.diagnostics]
    assert [operator.function for operator in manifest.operators] == ["f"]


def test_gradients_are_followed_through_writes_lists_and_helpers(tmp_path):
    bodies = {
        "by_view": "auto y = at::zeros_like(x); y.t()[0].copy_(x[0]); return y;",
        "by_loop": "auto y = at::zeros_like(x); for (int i = 0; i < 2; ++i) y[i] = x[i]; return y;",
        "by_helper": "auto y = at::zeros_like(x); put(y[0], x); return y;",
        "by_list": "return x.unbind()[1];",
        "constant": "auto y = at::zeros_like(x); y[0] = 1; put(y, at::ones_like(x)); return y;",
        "whole": "auto y = at::zeros_like(x, at::kLong); y[0] = x[0]; return y;",
        "order": "auto y = at::zeros_like(x); y.copy_(std::get<1>(x.sort())); return y;",
    }
    code = "void put(Tensor to, Tensor from) { to.copy_(from); }\n" + "\n".join(
        f"Tensor {name}(Tensor x) {{ {body} }}" for name, body in bodies.items()
    )
    facts = analyze_text(tmp_path, code, names=" ".join([*bodies, "put"]))
    linked = {name for _, name in facts.differentiable}
    assert linked == {"by_view", "by_loop", "by_helper", "by_list", "put"}


def test_sizes_and_saved_numbers_are_not_wrapped(tmp_path):
    code = """struct F : Function<F> {
      static Tensor forward(AutogradContext* ctx, Tensor x, int k) {
        const int rows = x.size(0), last = x.sizes().size() - 1;
        ctx->saved_data["k"] = k;
        return x * (rows / 2 + last);
      }
      static variable_list backward(AutogradContext* ctx, variable_list g) {
        const int k = ctx->saved_data["k"].toInt();
        return {g[0] * k, Tensor()};
      }
    };
    Tensor f(Tensor x, int k) { return F::apply(x, k); }"""
    text = analyze_text(tmp_path, code).derived["ext"]
    assert re.findall(r"^(?:def|class) (\w+)", text, re.MULTILINE) == ["F", "f"]


@long
def test_inferred_shapes_are_the_real_ones(tmp_path):
    porter.convert(FIXTURES / "flow_shapes", tmp_path / "port")
    assert porter.verify(tmp_path / "port", device="cpu", checks=["shapes"], strict=True).passed


@long_on_paddle2
def test_gradients_from_cpp_are_torchs(tmp_path, paddle_python):
    port = porter.convert(FIXTURES / "flow_autograd", tmp_path / "port")
    assert "P305" not in [diagnostic.code for diagnostic in port.diagnostics]
    assert porter.verify(port.folder, device="cpu", checks=[], paddle_python=paddle_python).passed
