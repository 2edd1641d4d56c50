"""The C++ rule table, its replacement patterns, and the choice of helpers."""

from __future__ import annotations

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from porter.build import builder
from porter.build.frameworks import probe
from porter.diagnostics import PorterError, tomllib
from porter.emit.cpp.helpers import emit_helpers, includes
from porter.rules.cpp.render import split_arguments
from porter.rules.cpp.table import load_cpp_rules
from porter.rules.cpp_docs import support_page

RULES = load_cpp_rules()
FIXTURES = Path(__file__).parent / "fixtures" / "rule_samples"
NAMED = sorted(
    {
        name
        for rule in RULES.rules
        for text in (*rule.paddle, *rule.shape, *rule.dtype, rule.default_dtype)
        for name in re.findall(r"\bport::(?:shape::)?\w+|\bPORT_\w+", text or "")
    }
)


def rendered(name, args="", receiver=None, template="", rules=RULES):
    parts = split_arguments(args)
    kinds = ("method",) if receiver else ("function", "macro")
    rule = next(rule for rule in rules.find(name, arity=len(parts)) if rule.kind in kinds)
    return rule.render(parts, receiver, template)


@pytest.mark.parametrize(
    ("use", "text"),
    [
        (("size", "0", "x"), "x.dims().at(0)"),
        (("size", "-1", "x"), "port::size(x, -1)"),
        (("at::size", "x, d"), "port::size(x, d)"),
        (("data_ptr", "", "x", "float"), "port::data<float>(x)"),
        (("empty", "{n}, port::options(x)"), "paddle::empty({n}, x.dtype(), x.place())"),
        (("empty", "{n}, port::options(f())"), "port::empty({n}, port::options(f()))"),
        (("zeros", "{n},\n    options"), "port::zeros({n},\n    options)"),
        (("zeros", "{n}, o  // why\n"), "port::zeros({n}, o  // why\n)"),
        (("begin", "", "x.shape()"), "x.dims().Get()"),
        (
            ("AT_DISPATCH_FLOATING_TYPES", 'port::options(x), "f", [&] {\n  g<A, B>();\n}'),
            'PD_DISPATCH_FLOATING_TYPES(x.dtype(), "f", [&] {\n'
            "  using scalar_t = data_t;\n  g<A, B>();\n})",
        ),
        (
            ("AT_DISPATCH_FLOATING_TYPES", 'type, "f", [&] { return 1; }'),
            'PORT_DISPATCH_FLOATING_TYPES(port::dtype(type), "f", [&] { return 1; })',
        ),
    ],
)
def test_the_plainest_exact_spelling_is_chosen(use, text):
    assert rendered(*use) == text


def test_splitting_arguments_loses_nothing():
    rng = random.Random(0)
    pieces = ["a", " f(b, c)", '"x, (y"', "{1, 2}", "','", "v[i, j] ", "/* , */ 0", "\n  z"]
    for _ in range(200):
        args = rng.choices(pieces, k=rng.randint(1, 5))
        assert split_arguments(",".join(args)) == args


def test_every_call_that_runs_without_cuda_has_a_sample():
    calls = [rule for rule in RULES.rules if rule.kind in ("method", "function", "operator")]
    assert [rule.name for rule in calls if not rule.sample and not rule.cuda] == []


def test_formulas_name_only_parameters():
    for rule in RULES.rules:
        text = " ".join(filter(None, (*rule.shape, *rule.dtype, rule.value, rule.default_dtype)))
        known = {parameter.name for parameter in rule.parameters} | {"self"}
        assert {*re.findall(r"\$\{(\w+)", text), *rule.writes} <= known, rule.name


def test_declarations_map_lines_to_rules():
    declarations = RULES.declarations()
    lines = declarations.text.splitlines()
    assert len(declarations.rows) > 600
    for line, rule in declarations.rows.items():
        assert rule.name.rpartition("::")[2] in lines[line - 1]


def test_the_support_page_is_current():
    page = Path(__file__).parents[1] / "docs" / "supported-cpp.md"
    assert page.read_text(encoding="utf-8") == support_page()


def test_the_documented_user_row_works():
    rules = load_cpp_rules(tomllib.loads(support_page().split("```toml")[1].split("```")[0]))
    assert rendered("celu", "x", rules=rules) == "paddle::experimental::celu(port::dense(x), 1)"
    assert rendered("celu", "2", "x", rules=rules).endswith("(x), 2)")
    assert "celu(" in rules.declarations().text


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
    assert includes("k<<<1, 1, 0, port::stream()>>>(port::Half(1))") == ["port/device.h"]
    assert includes("port::zeros(1)") == includes("paddle::Tensor x;") == ["port/tensor.h"]
    assert includes("int x;") == []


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
