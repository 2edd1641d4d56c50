"""Every C++ rule's sample, converted by porter, gives on Paddle what it gives on torch."""

from __future__ import annotations

import json
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from porter.analyze.bindings import analyze_bindings
from porter.build import builder
from porter.build.frameworks import probe
from porter.emit.cpp.helpers import emit_helpers
from porter.emit.cpp.sources import emit_cpp
from porter.model.source import Binding
from porter.read.cpp.native import read_native
from porter.read.project.find import read_project
from porter.rules.cpp.table import load_cpp_rules

FIXTURES = Path(__file__).parent / "fixtures" / "rule_samples"
RULES = load_cpp_rules()
INPUTS = {
    "x": ("2, 3, 4", "FLOAT32"),
    "y": ("2, 3, 4", "FLOAT32"),
    "m": ("3, 4", "FLOAT32"),
    "i": ("4", "INT64"),
    "b": ("3, 4", "BOOL"),
}
# InferDtype sees no shapes, so it cannot know that an operand of unknown rank is 0-dim.
DTYPE_DEPENDS_ON_RANK = {"i.to(at::kInt) + i[0]", "x * x.to(at::kDouble)[0][0][1]"}
PREAMBLE = """#include <torch/types.h>
at::Tensor result(at::Tensor t) { return t; }
at::Tensor result(double number) { return at::scalar_tensor(number, at::kDouble); }
at::Tensor result(at::IntArrayRef list) { return at::tensor(list.vec(), at::kLong); }
"""
WORKER = """
import ctypes, json, sys, zlib
__import__(sys.argv[1])
function = getattr(ctypes.CDLL(sys.argv[2]), sys.argv[3])
function.restype = ctypes.c_char_p
for number in range(int(sys.argv[4])):
    print("OUTCOME", json.dumps(function(number).decode()), flush=True)
"""


def view_chain(rng: random.Random) -> str:
    """A write through some views of x, then the view's own layout and x."""
    steps = [
        "transpose({a}, {b})",
        "slice({a}, 0, {end}, {step})",
        "slice({a}, -{end})",
        "unsqueeze({step} - 2)",
        "unsqueeze(1).select({a} + 1, -1)",
        "flatten({a})",
        "unsqueeze(0).flatten(-2)",
        "contiguous()",
    ]
    ranges = {"a": (-1, 0), "b": (-1, 0), "end": (2, 5), "step": (1, 2)}
    chain = ".".join(
        step.format(**{name: rng.randint(*bounds) for name, bounds in ranges.items()})
        for step in rng.choices(steps, k=4)
    )
    return f"auto v = x.{chain}; v.mul_(2); at::cat({{v.flatten(), x.flatten()}})"


def all_samples() -> list[str]:
    edges = (FIXTURES / "edges.txt").read_text().splitlines()
    rng = random.Random(0)
    return [
        *dict.fromkeys(rule.sample for rule in RULES.rules if rule.sample),
        *(line for line in edges if line and not line.startswith("#")),
        *(view_chain(rng) for _ in range(20)),
    ]


SAMPLES = all_samples()


def functions() -> str:
    parameters = ", ".join(f"at::Tensor {name}" for name in INPUTS)
    lines = []
    for number, sample in enumerate(SAMPLES):
        text = sample.removeprefix("!")
        ends = [m.end() for m in re.finditer(r"; (\} )?", text) if is_balanced(text[m.end() :])]
        cut = max(ends, default=0)
        lines.append(
            f"at::Tensor s{number}({parameters}) {{ {text[:cut]}return result({text[cut:]}); }}\n"
        )
    return PREAMBLE + "".join(lines)


def is_balanced(text: str) -> bool:
    return text.count("{") == text.count("}")


def program(driver: str, samples: str) -> str:
    names = ", ".join(f"s{number}" for number in range(len(SAMPLES)))
    table = f"\ndecltype(&s0) samples[] = {{{names}}};\n"
    return (FIXTURES / driver).read_text() + samples + table + (FIXTURES / "run.h").read_text()


def formulas(bindings: list[Binding]) -> str:
    """A function that evaluates what the analysis inferred for each sample's result."""

    def filled(formula: str) -> str:
        formula = re.sub(
            r"\$\{(\w)\.shape\}", lambda m: f"port::Shape{{{INPUTS[m[1]][0]}}}", formula
        )
        return re.sub(
            r"\$\{(\w)\.dtype\}", lambda m: f"paddle::DataType::{INPUTS[m[1]][1]}", formula
        )

    cases = []
    for binding in bindings:
        shape, dtype = binding.results[0].shape, binding.results[0].dtype
        sizes = f"listed(({filled(shape)}).sizes())" if shape else 'std::string("null")'
        name = f"dtype_name({filled(dtype)})" if dtype else '""'
        cases.append(f"case {binding.name[1:]}: text = {sizes} + {name}; break;\n")
    return (
        'extern "C" const char* infer(int number) { static std::string text;\n'
        f"switch (number) {{ {''.join(cases)} }} return text.c_str(); }}\n"
    )


def compiled(folder: Path, files: dict[str, str], flags: list[str], links: list[str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    unit = builder.Unit("main.cc", (*builder.compiler(), "-fPIC", *flags, "-O0", "-w"), (".",))
    return builder.link(builder.compile_units(folder, [unit], " ".join(links), lambda _: ()), links)


def outcomes(python: str, framework: str, library: Path, function: str) -> list[str]:
    command = [python, "-c", WORKER, framework, str(library), function, str(len(SAMPLES))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    found = [json.loads(text) for text in re.findall(r"^OUTCOME (.*)", done.stdout, re.MULTILINE)]
    assert len(found) == len(SAMPLES), f"{SAMPLES[len(found)]} crashed: {done.stderr[-2000:]}"
    return found


@pytest.fixture(scope="module")
def expected(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    root = probe("torch").root
    flags = ["-std=c++20", f"-I{root}/include", f"-I{root}/include/torch/csrc/api/include"]
    links = [f"-L{root}/lib", f"-Wl,-rpath,{root}/lib", "-lc10", "-ltorch_cpu"]
    files = {"main.cc": program("torch_driver.h", functions())}
    library = compiled(tmp_path_factory.mktemp("torch"), files, flags, links)
    return outcomes(sys.executable, "torch", library, "run")


@pytest.fixture(scope="module")
def converted(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    folder = tmp_path_factory.mktemp("samples")
    definitions = "".join(f'm.def("s{n}", &s{n});\n' for n in range(len(SAMPLES)))
    (folder / "samples.cpp").write_text(
        f"{functions()}PYBIND11_MODULE(samples, m) {{\n{definitions}}}\n"
    )
    project = read_project(folder)
    native = read_native(project, RULES)
    problems = [*native.diagnostics, *(d for found in native.blocked.values() for d in found)]
    assert [(SAMPLES[d.location.line - 5], d.message) for d in problems] == []
    bindings = list(analyze_bindings(native, RULES, {}).bindings)
    samples = emit_cpp(project, native, (), bindings).files["samples.cpp"]
    main = program("paddle_driver.h", samples) + formulas(bindings)
    return {"main.cc": main, **emit_helpers([main])}


@pytest.fixture(scope="module")
def on_paddle(paddle_python, converted, tmp_path_factory) -> tuple[str, Path]:
    python = paddle_python
    paddle = builder.Paddle.at(probe("paddle", python).root)
    folder = tmp_path_factory.mktemp("paddle")
    return python, compiled(folder, converted, paddle.compile_flags(), paddle.link_flags())


def parsed(outcome: str) -> dict | None:
    return json.loads(outcome) if outcome.startswith('{"dtype"') else None


def agree(one: dict | None, other: dict | None) -> bool:
    if one is None or other is None:
        return one is other
    if (one["dtype"], one["shape"]) != (other["dtype"], other["shape"]):
        return False
    a, b = (np.array([float(value) for value in side["values"]]) for side in (one, other))
    tolerance = 1e-5 if one["dtype"] == "Float" else 1e-14
    return bool(np.allclose(a, b, rtol=tolerance, atol=tolerance / 10, equal_nan=True))


def test_samples_run_on_torch(expected):
    wrong = [
        f"{sample}: {outcome[:200]}"
        for sample, outcome in zip(SAMPLES, expected, strict=True)
        if (parsed(outcome) is None) != sample.startswith("!")
    ]
    assert not wrong, "\n".join(wrong)


def test_samples_agree(expected, on_paddle):
    python, library = on_paddle
    actual = outcomes(python, "paddle", library, "run")
    wrong = [
        f"{sample}\n  torch:  {want[:300]}\n  Paddle: {got[-300:]}"
        for sample, want, got in zip(SAMPLES, expected, actual, strict=True)
        if not agree(parsed(want), parsed(got))
    ]
    assert not wrong, "\n".join(wrong)


def test_formulas_match_real_results(expected, on_paddle):
    python, library = on_paddle
    wrong, exact = [], 0
    inferred = outcomes(python, "paddle", library, "infer")
    for sample, outcome, text in zip(SAMPLES, expected, inferred, strict=True):
        if (real := parsed(outcome)) is None:
            continue
        sizes, end = json.JSONDecoder().raw_decode(text)
        fits = sizes is None or (
            len(sizes) == len(real["shape"])
            and all(size in ("-1", other) for size, other in zip(sizes, real["shape"], strict=True))
        )
        exact += (sizes, text[end:]) == (real["shape"], real["dtype"])
        right = text[end:] in ("", real["dtype"]) or sample in DTYPE_DEPENDS_ON_RANK
        if not (fits and right):
            wrong.append(f"{sample}: inferred {text}, got {real['shape']} {real['dtype']}")
    assert not wrong, "\n".join(wrong)
    assert exact > 0.75 * len(SAMPLES)
