"""Runs torch's OpInfo samples through the C++ rules: python -m tests.opinfo.cpp_rules.

Each sample that a row accepts becomes a call of a bound C++ function. porter converts them all as
one extension, and the port runs on Paddle. What torch's Python gives is the expected result.
"""

import argparse
import json
import os
import pickle
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import porter
from porter.rules.cpp.table import load_cpp_rules
from tests.opinfo import cpp_calls, cpp_inputs, samples

ROOT = Path(__file__).parents[2]
PER_DTYPE = 40  # of a row's samples; a few OpInfos have hundreds
AWKWARD = 3  # of those get awkward variants
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import CppExtension

setup(name="opinfo", ext_modules=[CppExtension("opinfo_ext", ["ext.cpp"])])
"""


@dataclass(frozen=True)
class Check:
    row: str
    function: str  # its C++, with @ for the name
    sample: samples.Sample  # with the arguments of that function
    shown: str
    values: bool  # false for a random or uninitialised result
    gradient: bool = False


def rows():
    """The rows that compute with tensors. A function that is also a method is listed once."""
    return [
        op
        for op in load_cpp_rules().rules
        if op.kind in ("method", "function", "operator") and op.owner in ("", "Tensor")
        if not (op.cuda or op.template or op.self_first or op.result == "Scalar")
        if "::" not in op.name
        if "Tensor" in op.result.replace("TensorOptions", "") or op.owner
    ]


def checks_of(op):
    by_dtype = defaultdict(list)
    for sample in cpp_inputs.candidates(op):
        try:
            cpp_calls.written(op, sample)
        except cpp_calls.Unfit:
            continue
        by_dtype[sample.dtype].append(sample)
    rng = random.Random(op.name)
    for given in by_dtype.values():
        given = rng.sample(given, min(len(given), PER_DTYPE))
        full = [x for x in given if all(a.values.size > 1 for a in samples.leaves(x.args[:1]))]
        more = [y for x in full[:AWKWARD] for y in cpp_inputs.awkward(op, x, rng)]
        for sample in given + more:
            yield from _checks(op, sample)


def _checks(op, sample):
    """The sample without gradients, which runs the operator, and with them if it has any."""
    plain = samples.mapped(lambda x: replace(x, trainable=False), (sample.args, sample.kwargs))
    variants = {False: replace(sample, args=plain[0], kwargs=plain[1])}
    trainable = any(x.trainable for x in samples.leaves(sample.args))
    if trainable and sample.dtype != "float16" and not op.name.endswith("_out"):
        variants[True] = replace(sample, kwargs=plain[1])
    row = f"{op.name}({', '.join(parameter.type for parameter in op.operands)})"
    values = not op.name.startswith(cpp_inputs.UNSPECIFIED)
    for gradient, variant in variants.items():
        expected = samples.on_torch(cpp_inputs.reference(op), variant)
        if expected and (not gradient or any(x.trainable for x in samples.leaves(expected.result))):
            call = cpp_calls.written(op, variant)
            passed = replace(variant, args=tuple(call.values), kwargs={}, expected=expected)
            function, shown = call.function(op, expected.result), f"{sample.args} {sample.kwargs}"
            yield Check(row, function, passed, shown, values, gradient)


def convert(checks, folder):
    """Writes the port. Returns each check that it accepts, with the name of its function."""
    names = {text: f"f{i}" for i, text in enumerate(dict.fromkeys(c.function for c in checks))}
    functions = "".join(text.replace("@", name) + "\n" for text, name in names.items())
    bound = "".join(f'm.def("{name}", &{name});\n' for name in names.values())
    (folder / "source").mkdir(exist_ok=True)
    (folder / "source/setup.py").write_text(SETUP)
    (folder / "source/ext.cpp").write_text(
        f"{cpp_calls.PREAMBLE}{functions}PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{bound}}}\n"
    )
    manifest = porter.convert(folder / "source", folder / "port", force=True).manifest
    plan = json.loads((folder / "port/opinfo/build.json").read_text())
    for unit in plan["cpu"]:  # optimising some hundred operators would take many minutes
        unit["flags"].append("-O0")
    (folder / "port/opinfo/build.json").write_text(json.dumps(plan))
    portable = {entry.name for entry in manifest.functions if entry.portable}
    notes = [each.message for each in manifest.diagnostics if each.code == "P305"]
    constant = {name for note in notes for name in re.findall(r"`(f\d+)`", note)}
    return [
        (names[check.function], check)
        for check in checks
        if names[check.function] in (portable - constant if check.gradient else portable)
    ]


def verdicts(accepted, folder, python):
    """Right, wrong, raised or crashed for each check, with the details."""
    listed = [(name, check.sample, check.values) for name, check in accepted]
    (folder / "checks.pickle").write_bytes(pickle.dumps(listed))
    command = [python, "-m", "tests.opinfo.cpp_worker", folder]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"The port does not load:\n{done.stderr[-6000:]}")
    return json.loads((folder / "verdicts.json").read_text())


def failures(accepted, found, most):
    """Up to ``most`` lines for each row and verdict."""
    groups = defaultdict(list)
    for (_, check), (verdict, details) in zip(accepted, found, strict=True):
        if verdict != "right":
            heading = f"{check.row}{' with gradients' * check.gradient}: {verdict}"
            groups[heading].append(f"    {details} for {check.shown[:240]}")
    return [
        line for key, lines in groups.items() for line in (f"{key} {len(lines)}", *lines[:most])
    ]


def counted(counts):
    parts = (f"{counts[name]} {name}" for name in ("right", "wrong", "raised", "crashed"))
    return f"{counts.total()} accepted, {', '.join(parts)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these operators, such as fmod or operator+")
    parser.add_argument("--python", action="append", help="a Python with Paddle; may be repeated")
    parser.add_argument("--show", type=int, default=2, help="failures to print for each row")
    parser.add_argument("--keep", type=Path, help="a folder to leave the extension and its port in")
    options = parser.parse_args()
    pythons = options.python or filter(None, [sys.executable, os.getenv("PORTER_TEST_PADDLE2")])
    chosen = [op for op in rows() if op.name in options.names or not options.names]
    checks = [check for op in chosen if cpp_inputs.source(op) for check in checks_of(op)]
    covered = {check.row.rpartition("(")[0] for check in checks}
    print("No OpInfo sample fits:", *sorted({op.name for op in chosen} - covered))
    failed = not checks
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).absolute()
        folder.mkdir(exist_ok=True)
        accepted = convert(checks, folder)
        refused = Counter(c.row for c in checks) - Counter(c.row for _, c in accepted)
        print(
            f"{len(covered)} operators, {len(checks)} samples, {refused.total()} refused", *refused
        )
        for python in pythons:
            found = verdicts(accepted, folder, python)
            print(*failures(accepted, found, options.show), sep="\n")
            kinds = {False: Counter(), True: Counter()}
            for (_, check), (verdict, _) in zip(accepted, found, strict=True):
                kinds[check.gradient][verdict] += 1
            total = kinds[False] + kinds[True]
            print(
                f"{python}: {counted(total)}\n  with gradients: {counted(kinds[True])}", flush=True
            )
            failed |= bool(total["wrong"] or total["crashed"])
            failed |= total["raised"] >= total.total() / 100
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
