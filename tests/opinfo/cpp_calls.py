"""Writes an OpInfo sample as a bound C++ function that calls a row, and the arguments for it."""

from dataclasses import dataclass, field

import numpy as np

from porter.model.dtype import DType
from tests.opinfo.samples import Array, Constant, leaves

# An operator's inputs are dense, so a view is made inside it.
PREAMBLE = """#include <torch/extension.h>
using at::Tensor;
static Tensor laid_out(const Tensor& t, bool strided) {
  if (strided) return at::stack({t, t}, -1).select(-1, 1);
  return t.clone();
}
"""
_FORMATS = {"contiguous_format": "Contiguous", "preserve_format": "Preserve"}
_NUMBERS = {"int64_t": (int,), "bool": (bool,), "double": (int, float)}
_NUMBERS["Scalar"] = (bool, int, float)
_ALIASES = {"end": "stop", "dims": "dim", "size": "shape", "p": "ord", "values": "value"}
_ABSENT = object()


class Unfit(Exception):
    """The row has no parameters for these arguments."""


@dataclass
class Call:
    parameters: list = field(default_factory=list)  # of the bound function
    values: list = field(default_factory=list)  # one for each
    statements: list = field(default_factory=list)
    expression: str = ""

    def passed(self, type_, value):
        self.parameters.append(f"{type_} a{len(self.values)}")
        self.values.append(value)
        return f"a{len(self.values) - 1}"

    def tensor(self, array):
        dense = Array(array.values, array.dtype, array.trainable and array.dtype != "float16")
        given = f"{self.passed('Tensor', dense)}, {self.passed('bool', array.strided)}"
        self.statements.append(f"auto t{len(self.statements)} = laid_out({given});")
        return f"t{len(self.statements) - 1}"

    def dtype(self, constant):
        """A dtype cannot cross a binding, but a tensor that has it can."""
        if constant.name.upper() not in DType.__members__:
            raise Unfit
        if constant.name == "bfloat16":
            return "at::kBFloat16"
        like = Array(np.zeros(1, constant.name), constant.name)
        return f"{self.passed('Tensor', like)}.scalar_type()"

    def function(self, op, result):
        """The definition, with @ for its name. ``result`` is what torch returns."""
        type_, lines = op.result, [*self.statements, f"return {self.expression};"]
        if type_ == "std::vector<Tensor>":  # an operator has a fixed number of results
            parts = ", ".join(f"parts[{i}]" for i in range(len(result)))
            lines[-1:] = [
                f"auto parts = {self.expression};",
                f"TORCH_CHECK(parts.size() == {len(result)});",
                f"return {{{parts}}};",
            ]
        return f"{type_} @({', '.join(self.parameters)}) {{ {' '.join(lines)} }}"


def written(op, sample):
    """The Call. Raises Unfit."""
    call, given = Call(), _bound(op, sample)
    while given and given[-1][1] is _ABSENT:
        given.pop()
    texts = [
        parameter.default if value is _ABSENT else _argument(call, parameter.type, value)
        for parameter, value in given
    ]
    symbol = op.name.removeprefix("operator")
    if op.name in ("_unique", "unique_dim"):
        texts += ["true"] * (len(op.parameters) - len(texts))
    if op.kind == "method":
        call.expression = f"{texts[0]}.{op.name}({', '.join(texts[1:])})"
    elif op.kind == "function":
        call.expression = f"at::{op.name}({', '.join(texts)})"
    elif op.writes:
        call.statements.append(f"{texts[0]} {symbol} {texts[1]};")
        call.expression = texts[0]
    elif symbol == "[]":
        call.expression = f"{texts[0]}[{texts[1]}]"
    else:
        call.expression = f" {symbol} ".join(texts) if texts[1:] else symbol + texts[0]
    return call


def _bound(op, sample):
    args, kwargs = list(sample.args), dict(sample.kwargs)
    if kwargs.pop("device", "cpu") != "cpu" or kwargs.pop("requires_grad", False):
        raise Unfit
    given = []
    for parameter in op.operands:
        names = [n for n in (parameter.name, _ALIASES.get(parameter.name)) if n in kwargs]
        if parameter.type == "TensorOptions":
            value = kwargs.pop("dtype", _ABSENT)
        elif names:
            value = kwargs.pop(names[0])
        else:
            value = args.pop(0) if args else _ABSENT
        if value is _ABSENT and parameter.type == "std::nullopt_t":
            value = None
        if value is _ABSENT and parameter.default is None:
            raise Unfit
        given.append((parameter, value))
    if args or kwargs:
        raise Unfit
    return given


def _argument(call, type_, value):
    if value is None and ("optional" in type_ or "nullopt" in type_):
        return "c10::nullopt"
    type_ = type_.removeprefix("optional<").removesuffix(">").removeprefix("Sym")
    items = list(value) if isinstance(value, tuple | list) else None
    if type_ == "Tensor" and isinstance(value, Array):
        return call.tensor(value)
    if type(value) in _NUMBERS.get(type_, ()):
        return call.passed(type_.replace("Scalar", "at::Scalar"), value)
    if type_ == "IntArrayRef" and all(
        type(x) is int for x in ([value] if items is None else items)
    ):
        return call.passed("std::vector<int64_t>", [value] if items is None else items)
    if type_ == "TensorList" and items and len(leaves(items)) == len(items):
        return "{" + ", ".join(map(call.tensor, items)) + "}"
    if type_ == "Indices" and items is not None:
        return "{" + ", ".join(_index(call, item) for item in items) + "}"
    if type_ in ("ScalarType", "TensorOptions") and isinstance(value, Constant):
        return call.dtype(value)
    if type_ == "MemoryFormat" and getattr(value, "name", "") in _FORMATS:
        return f"at::MemoryFormat::{_FORMATS[value.name]}"
    if type_ in ("Device", "DeviceType") and value == "cpu":
        return "at::Device(at::kCPU)" if type_ == "Device" else "at::kCPU"
    if type_ in ("const char*", "string_view") and isinstance(value, str):
        return f'"{value}"'
    raise Unfit


def _index(call, item):
    if isinstance(item, slice):
        bounds = (item.start, item.stop, item.step)
        listed = ", ".join("at::indexing::None" if x is None else str(x) for x in bounds)
        return f"at::indexing::Slice({listed})"
    if item is None or item is Ellipsis:
        return f"at::indexing::{item}"
    if isinstance(item, list):
        item = Array(np.array(item, "int64"), "int64")
    return _argument(call, "Tensor" if isinstance(item, Array) else "int64_t", item)
