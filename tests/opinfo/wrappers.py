"""Writes an operator's samples as the Python that wrappers use: functions, methods, operators."""

import functools
import math
import zlib
from dataclasses import dataclass, replace

import numpy as np

from porter.rules.python.table import load_python_rules
from tests.opinfo.awkward import variations
from tests.opinfo.samples import DTYPES, Array, Sample, inputs, leaves, on_torch, operators

SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "true_divide": "/", "floor_divide": "//", "remainder": "%",
    "pow": "**", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "matmul": "@",
    "bitwise_left_shift": "<<", "bitwise_right_shift": ">>",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
PREFIXES = {"neg": "-{}", "bitwise_not": "~{}", "abs": "abs({})"}
NUMBERS = (0, 1, 2, -3, 300, 16777217, 2**53 + 1, 0.5, 2.0, 0.1, 1e-9, True)
# Random or uninitialised: only types and shapes can be compared.
ARBITRARY = {
    "empty", "empty_like", "new_empty", "randn", "randn_like", "rand_like", "randint", "uniform",
    "normal", "nn.functional.dropout", "resize_", "resize_as_", "randint_like", "bernoulli",
    "multinomial", "exponential", "nn.functional.dropout2d",
}  # fmt: skip
# In this type, torch's own gradient is less exact than the comparison.
INEXACT = {
    "nn.functional.hardsigmoid": "float64",
    "nn.functional.celu": "float64",
    "logcumsumexp": "float32",
}
# Only the values in these factorizations are unique; the signs of the vectors are not.
UNIQUE_PART = {"svd": 1, "linalg.svd": 1, "linalg.eigh": 0}
# torch does not say which of several equal elements these choose.
ANY_OF_EQUALS = {"topk", "median", "sort", "kthvalue"}
# The values of their inputs decide the size of the result, so they must stay small.
COUNTING = {"bincount", "nn.functional.one_hot", "repeat_interleave"}


@dataclass(frozen=True)
class Call:
    name: str
    body: tuple[str, ...]  # of a function of the sample's arguments, which are all tensors
    sample: Sample

    @property
    def source(self):
        parameters = ", ".join(f"a{i}" for i in range(len(self.sample.args)))
        return f"({parameters}):\n" + "".join(f"    {line}\n" for line in self.body)


@functools.cache
def _rules():
    return load_python_rules()


def names():
    """Every OpInfo name or alias that a Python rule or an operator covers."""
    members = _rules().members
    return sorted(
        name
        for name in operators()
        if name != "to_sparse"  # which gives no tensor
        if f"torch.{name}" in _rules().names
        or {name, f"{name}_"} & members.keys()
        or name in (*SYMBOLS, *PREFIXES, "__getitem__")
    )


def _text(value, arrays):
    """Source for a value. Its tensors become parameters, and are added to ``arrays``."""
    if isinstance(value, Array):
        arrays.append(value)
        return f"a{len(arrays) - 1}"
    if isinstance(value, tuple | list):
        items = "".join(f"{_text(item, arrays)}, " for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, slice):
        parts = (_text(part, arrays) for part in (value.start, value.stop, value.step))
        return f"slice({', '.join(parts)})"
    if isinstance(value, np.generic):
        return repr(value.item())
    infinite = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if infinite else "..." if value is ... else repr(value)


def _subscript(index):
    arrays, parts = [None], []
    for part in index if isinstance(index, tuple) else (index,):
        bounds = (part.start, part.stop, part.step) if isinstance(part, slice) else None
        parts.append(
            ":".join("" if n is None else str(n) for n in bounds) if bounds else _text(part, arrays)
        )
    return f"a0[{', '.join(parts) or '()'}]"


def _has_ties(sample):
    values = sample.args[0].values
    return len(np.unique(values)) < values.size and not sample.kwargs.get("stable")


def _is_standard(sample):
    """A port's new tensors are contiguous, where torch's may inherit or be given other strides."""
    return not sample.args[0].strided and "channels_last" not in str(sample.kwargs)


def _bodies(name, sample, given, thorough):
    """The ways to write one sample. Those that share a rule with the first need ``thorough``."""
    members, copy = _rules().members, "a0 = a0.clone()"
    first, rest, is_method = given[0], ", ".join(given[1:]), isinstance(sample.args[0], Array)
    forms = []
    if name == "argsort" and _has_ties(sample) and sample.args[0].values.size > 1000:
        return  # torch sorts long rows with an algorithm that is not stable
    if f"torch.{name}" in _rules().names:
        swapped = [given[1], first, *given[2:]] if name == "where" else given
        forms.append(f"torch.{name}({', '.join(swapped)})")
    if name in members and is_method:
        forms.append(f"a0.{name}" if members[name].attribute else f"a0.{name}({rest})")
    if name == "__getitem__":
        forms.append(part := _subscript(sample.args[1]))
        yield copy, f"{part} = 3", "return a0"
        yield "b = a0.clone()", f"b{part[2:]} = {part}.flip(-1)", "return b"
        yield "b = a0.clone()", f"b{part[2:]} += {part}", "return b"
        yield "b = a0.clone()", f"b{part[2:]} = a0.sum()", "return b"
    if name in PREFIXES:
        forms.insert(0, PREFIXES[name].format(first))
        yield from ((f"return {form}",) for form in forms[1:2])
    if name in ANY_OF_EQUALS and _has_ties(sample) and (len(given) > 1 or name == "sort"):
        forms = [f"{form}[0].detach()" for form in forms]
    if name in UNIQUE_PART:
        forms, thorough = [f"{form}[{UNIQUE_PART[name]}]" for form in forms], False
    yield from ((f"return {form}",) for form in forms[: None if thorough else 1])
    if thorough and is_method and f"{name}_" in members:
        yield copy, f"a0.{name}_({rest})", "return a0"
    if thorough and is_method and forms and name not in ARBITRARY and _is_standard(sample):
        yield copy, f"b = {forms[0]}", "b.zero_()", "return a0"  # is the result a view?
        yield copy, f"b = {forms[0]}", "a0.mul_(2)", "return b"
    if name in SYMBOLS and len(given) == 2 and not sample.kwargs:
        yield (f"return ({first}) {SYMBOLS[name]} ({rest})",)
        if thorough and is_method and len(name) > 2:
            yield copy, "b = a0", f"b {SYMBOLS[name]}= {rest}", "return a0"


def _with_numbers(name):
    symbol = SYMBOLS[name]
    for number in NUMBERS if name != "pow" else (0, 1, 2, 3, -1, 0.5, -0.5, 0.1):
        yield f"return a0 {symbol} {number}"
        yield f"return ({number}) {symbol} a0"
    yield f"return a0 {symbol} np.float32(0.5)"
    yield f"return a0 {symbol} np.int64(3)"


def _samples(name, dtypes, rng):
    """Pairs of a sample and whether to write it in every way."""
    from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

    info = operators()[name][0]
    elementwise = isinstance(info, UnaryUfuncInfo | BinaryUfuncInfo)
    elementwise |= name in ("clamp", "where", "lerp")
    for dtype in dtypes:
        given = list(inputs(name, [dtype], reference=12 * (name == info.name)))
        yield from ((sample, index % 3 == 0) for index, sample in enumerate(given))
        plain = [s for s in inputs(name, [dtype]) if sum(a.values.size for a in leaves(s.args)) > 4]
        if name not in ARBITRARY | COUNTING and "complex" not in dtype:
            for index in rng.permutation(len(plain))[: 2 if elementwise else 4]:
                varied = variations(plain[index], elementwise, rng)
                yield from ((sample, rng.random() < 0.3) for sample in varied)


def _unchecked(name, dtypes):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for sample, thorough in _samples(name, dtypes, rng):
        arrays = []
        given = [_text(value, arrays) for value in sample.args]
        given += [f"{key}={_text(value, arrays)}" for key, value in sample.kwargs.items()]
        for body in _bodies(name, sample, given, thorough):
            yield Call(name, body, replace(sample, args=tuple(arrays), kwargs={}))
    for dtype in dtypes if name in SYMBOLS and name != "matmul" else ():
        values = np.array(rng.uniform(0, 9, (4, 6)), dtype)
        base = Sample(name, dtype, (Array(values, dtype, "float" in dtype),), {})
        for sample in (base, *variations(base, True, rng)):
            for line in _with_numbers(name):
                if sample is base or rng.random() < 0.4:
                    yield Call(name, (line,), sample)


def calls(name, dtypes=DTYPES, most=None):
    """The operator's calls that torch computes, with its results; ``most`` draws so many."""
    import torch

    found, functions = [], {}
    candidates = list(_unchecked(name, dtypes))
    for index in np.random.default_rng(0).permutation(len(candidates)):
        call = candidates[index]
        if call.source not in functions:
            exec(f"def function{call.source}", space := {"torch": torch, "np": np})
            functions[call.source] = space["function"]
        expected = on_torch(functions[call.source], call.sample)
        if expected and not _is_undefined(call):
            found.append(replace(call, sample=replace(call.sample, expected=expected)))
        if len(found) == most:
            break
    return found


def _is_undefined(call):
    """Whether torch's result is one of several: random, say, or a float that no integer holds."""
    if "dropout_p=0.5" in call.source or INEXACT.get(call.name) == call.sample.dtype:
        return True
    if call.name not in ("byte", "char", "short", "int", "long"):
        return False
    values = call.sample.args[0].values
    low, high = {"byte": (0, 256), "char": (-128, 128)}.get(call.name, (-(2**15), 256))
    return values.dtype.kind == "f" and not ((values >= low) & (values < high)).all()
