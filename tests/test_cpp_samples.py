"""Every C++ rule's sample, converted by porter, gives on Paddle what it gives on torch."""

from __future__ import annotations

import json
import random
import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pytest

from porter.analyze.bindings import analyze_bindings
from porter.analyze.calls import CallGraph
from porter.analyze.cpp_autograd.module import DerivedModule
from porter.analyze.library import Library
from porter.build import builder
from porter.build.frameworks import probe
from porter.emit.cpp.formulas import print_formula
from porter.emit.cpp.helpers.choose import emit_helpers
from porter.emit.cpp.kernel import print_steps, print_value
from porter.emit.cpp.rewrite import rewrite
from porter.emit.cpp.sources import emit_cpp
from porter.lower.coerce import as_tensor
from porter.lower.parameters import Typing
from porter.lower.scopes import Scopes
from porter.lower.signature import declare
from porter.lower.statements import Interpreter
from porter.lower.tensors import Tensors
from porter.lower.trace import Trace
from porter.lower.values import NotLowerable, Raised
from porter.model.kernel import Kernel
from porter.model.native import Native
from porter.model.source import Binding, Origin, Package, Wrapper
from porter.read.cpp.native import read_native
from porter.read.project.find import read_project
from porter.resources import TEMPLATES
from porter.rules.cpp.table import load_cpp_rules
from porter.rules.python.table import load_python_rules
from tests.marks import long_on_paddle2

FIXTURES = Path(__file__).parent / "fixtures" / "rule_samples"
RULES, PYTHON_RULES = load_cpp_rules(), load_python_rules()
INPUTS = {
    "x": ("2, 3, 4", "FLOAT32"),
    "y": ("2, 3, 4", "FLOAT32"),
    "m": ("3, 4", "FLOAT32"),
    "i": ("4", "INT64"),
    "b": ("3, 4", "BOOL"),
}
# InferDtype sees no shapes, so it cannot know that an operand of unknown rank is 0-dim.
DTYPE_DEPENDS_ON_RANK = {"i.to(at::kInt) + i[0]", "x * x.to(at::kDouble)[0][0][1]"}
# Has no Python form.
ONLY_CPP = re.compile(r"strides\(|data(_ptr)?[(<]|sizeof|is_same\(|<< 60|stable::|ChannelsLast")
PREAMBLE = """#include <torch/types.h>
at::Tensor result(at::Tensor t) { return t; }
at::Tensor result(double number) { return at::scalar_tensor(number, at::kDouble); }
at::Tensor result(at::IntArrayRef list) { return at::tensor(list.vec(), at::kLong); }
#ifndef stable_of
#define stable_of(t) (t)
#define unstable(t) (t)
#endif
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


def program(driver: str, samples: str, lowered: Iterable[int] = ()) -> str:
    names = ", ".join([*(f"s{n}" for n in range(len(SAMPLES))), *(f"k{n}" for n in lowered)])
    table = f"\ndecltype(&s0) samples[] = {{{names}}};\n"
    return (FIXTURES / driver).read_text() + samples + table + (FIXTURES / "run.h").read_text()


def formulas(bindings: list[Binding]) -> str:
    """A function that evaluates what the analysis inferred for each sample's result."""

    def given(name) -> str:
        sizes, dtype = INPUTS[name.name]
        return f"port::Shape{{{sizes}}}" if name.aspect == "shape" else f"paddle::DataType::{dtype}"

    def filled(formula) -> str:
        return print_formula(formula, given)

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


def kernel_of(binding: Binding, native: Native, graph: CallGraph) -> Kernel | None:
    """The sample as torch's Python would say it, lowered. None if either step refuses it."""
    derived = DerivedModule(native, Library(RULES), PYTHON_RULES)
    listed, helpers = derived.add(binding, graph)
    if listed.blockers or helpers or ONLY_CPP.search(SAMPLES[int(binding.name[1:])]):
        return None
    imports = {"torch": Origin("external", "torch")}
    module = Wrapper("m", "m", "", binding.location, derived.text(), imports=imports)
    scopes = Scopes(Package("m", (module,), {}), ())
    typing = Typing(list(INPUTS), dict.fromkeys(INPUTS, "tensor"))
    trace = Trace(typing.kinds)
    signature = declare(trace, typing)
    trace.parameters.clear()  # none is None
    interpreter = Interpreter(trace, Tensors(trace, RULES), scopes, module)
    try:
        result = interpreter.invoke(scopes.lookup(module, binding.name), signature.values, {})
        return trace.kernel(
            signature.variables, tuple(trace.block), [as_tensor(trace, result).code]
        )
    except (NotLowerable, Raised):
        return None


def kernel_functions(kernels: dict[int, Kernel]) -> str:
    parameters = ", ".join(f"Tensor {name}" for name in INPUTS)
    helpers = (TEMPLATES / "glue" / "python.h").read_text()
    return f"namespace glue {{\n{helpers}}}\n" + "".join(
        f"Tensor k{number}({parameters}) {{\n{' '.join(print_steps(kernel.steps))}"
        f"return {print_value(kernel.results[0])}; }}\n"
        for number, kernel in kernels.items()
    )


def compiled(folder: Path, files: dict[str, str], flags: list[str], links: list[str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    unit = builder.Unit("main.cc", (*builder.compiler(), "-fPIC", *flags, "-O0", "-w"), (".",))
    return builder.link(builder.compile_units(folder, [unit], " ".join(links), lambda _: ()), links)


def outcomes(
    python: str, framework: str, library: Path, function: str, samples=SAMPLES
) -> list[str]:
    command = [python, "-c", WORKER, framework, str(library), function, str(len(samples))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    found = [json.loads(text) for text in re.findall(r"^OUTCOME (.*)", done.stdout, re.MULTILINE)]
    assert len(found) == len(samples), f"{samples[len(found)]} crashed: {done.stderr[-2000:]}"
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
def converted(tmp_path_factory: pytest.TempPathFactory) -> tuple[dict[str, str], list[int]]:
    folder = tmp_path_factory.mktemp("samples")
    definitions = "".join(f'm.def("s{n}", &s{n});\n' for n in range(len(SAMPLES)))
    (folder / "samples.cpp").write_text(
        f"{functions()}PYBIND11_MODULE(samples, m) {{\n{definitions}}}\n"
    )
    project = read_project(folder)
    native = read_native(project, RULES, rewrite)
    problems = [*native.diagnostics, *(d for found in native.blocked.values() for d in found)]
    assert [
        (SAMPLES[d.location.line - PREAMBLE.count("\n") - 1], d.message) for d in problems
    ] == []
    bindings = list(analyze_bindings(native, RULES, {}).bindings)
    samples = emit_cpp(project, native, (), bindings).files["samples.cpp"]
    graph = CallGraph(*native.programs.values())
    kernels = {int(b.name[1:]): k for b in bindings if (k := kernel_of(b, native, graph))}
    main = program("paddle_driver.h", samples + kernel_functions(kernels), kernels) + formulas(
        bindings
    )
    return {"main.cc": main, **emit_helpers([main])}, list(kernels)


@pytest.fixture(scope="module")
def on_paddle(paddle_python, converted, tmp_path_factory) -> tuple[str, Path]:
    python = paddle_python
    paddle = builder.Paddle.at(probe("paddle", python).root)
    folder = tmp_path_factory.mktemp("paddle")
    return python, compiled(folder, converted[0], paddle.compile_flags(), paddle.link_flags())


def parsed(outcome: str) -> dict | None:
    return json.loads(outcome) if outcome.startswith('{"dtype"') else None


def agree(one: dict | None, other: dict | None) -> bool:
    if one is None or other is None:
        return one is other
    if (one["dtype"], one["shape"]) != (other["dtype"], other["shape"]):
        return False
    a, b = (np.array([float(value) for value in side["values"]]) for side in (one, other))
    tolerance = 1e-5 if one["dtype"].endswith("Float") else 1e-14
    return bool(np.allclose(a, b, rtol=tolerance, atol=tolerance / 10, equal_nan=True))


def test_samples_run_on_torch(expected):
    wrong = [
        f"{sample}: {outcome[:200]}"
        for sample, outcome in zip(SAMPLES, expected, strict=True)
        if (parsed(outcome) is None) != sample.startswith("!")
    ]
    assert not wrong, "\n".join(wrong)


@long_on_paddle2
def test_samples_agree(expected, converted, on_paddle):
    """Each through the C++ rewriter, and then those that lowering takes through that too."""
    python, library = on_paddle
    samples = [*SAMPLES, *(f"lowered: {SAMPLES[number]}" for number in converted[1])]
    expected = [*expected, *(expected[number] for number in converted[1])]
    actual = outcomes(python, "paddle", library, "run", samples)
    wrong = [
        f"{sample}\n  torch:  {want[:300]}\n  Paddle: {got[-300:]}"
        for sample, want, got in zip(samples, expected, actual, strict=True)
        if not agree(parsed(want), parsed(got))
    ]
    assert not wrong, "\n".join(wrong)


def test_lowering_takes_the_sample_of_every_row_that_python_can_call(converted):
    lowered = {SAMPLES[number] for number in converted[1]}
    refused = {
        op.sample
        for op in RULES.rules
        if op.kind in ("method", "function")
        and op.sample
        and not op.template
        and not ONLY_CPP.search(op.sample)
        if set(op.returns) == {"tensor"}
        and all(p.kind != "other" or p.default for p in op.operands)
    } - lowered
    assert not refused, "\n".join(sorted(refused))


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
