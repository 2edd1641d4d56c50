"""Tensor methods, operators and subscripts, through the rows that also port C++."""

from __future__ import annotations

import re

from porter.lower import coerce, operands, sequences
from porter.lower.trace import Trace
from porter.lower.values import (
    CPP_TYPES,
    Const,
    Global,
    Ints,
    Method,
    NotLowerable,
    Scalar,
    Seq,
    Tensor,
    Value,
    literal,
)
from porter.rules.cpp.table import CppRules, Rule, RuleParameter

DTYPES = {
    "float": "FLOAT32", "double": "FLOAT64", "half": "FLOAT16", "bfloat16": "BFLOAT16",
    "int": "INT32", "long": "INT64", "short": "INT16", "char": "INT8", "byte": "UINT8",
    "bool": "BOOL",
}  # fmt: skip
_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floor_divide", "%": "remainder",
    "**": "pow", "@": "matmul", "&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor",
    "==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge",
}  # fmt: skip
_MIRRORED = {"+": "+", "*": "*", "&": "&", "|": "|", "^": "^", "==": "==", "!=": "!="}
_MIRRORED |= {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SYNONYMS = {"ndimension": "dim", "nelement": "numel", "clip": "clamp", "concat": "cat"}
_SCALAR_RESULTS = {"int64_t": "int", "int": "int", "bool": "bool", "double": "float"}
_KEEPS_LAYOUT = ("to", "type_as", "view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze")
_SELF = RuleParameter("self", "Tensor")


def dtype_constant(name: str) -> Scalar:
    return Scalar("dtype", f"paddle::DataType::{name}", f"paddle::DataType::{name}")


def typed_tensor_options(kind: Value) -> dict[str, Value]:
    """The dtype and device of a class such as ``torch.cuda.IntTensor``; empty for anything else."""
    dotted = kind.origin.module if isinstance(kind, Global) else ""
    match = re.fullmatch(r"torch\.(cuda\.)?(\w*)Tensor", dotted)
    dtype = match and DTYPES.get(match[2].lower() or "float")
    if not match or not dtype:
        return {}
    return {"dtype": dtype_constant(dtype), "device": Const("cuda" if match[1] else "cpu")}


def legacy_sizes(args: list[Value]) -> list[Value]:
    """The sizes given to ``Tensor.new`` or a typed tensor class, to which a plain tuple is data."""
    if any(isinstance(arg, Seq) and arg.form != "size" for arg in args):
        raise NotLowerable("a tensor is made from a list of values")
    return args or [Const(0)]


class Tensors:
    def __init__(self, trace: Trace, rules: CppRules) -> None:
        self.trace, self.rules = trace, rules

    def attribute(self, tensor: Tensor, name: str) -> Value:
        if name == "shape":
            return self.shape(tensor)
        if name in ("ndim", "T"):
            return self.method(tensor, "dim" if name == "ndim" else "t", [], {})
        if name == "data":
            return tensor
        if name == "dtype":
            return Scalar("dtype", f"{tensor.code}.dtype()", tensor.dtype, tensor.replay)
        if name == "device":
            return Scalar("place", f"{tensor.code}.place()", None, tensor.replay)
        if name in ("is_cuda", "is_cpu"):
            code = f"{tensor.code}.{'is_gpu' if name == 'is_cuda' else name}()"
            return Scalar("bool", code, None, tensor.replay)
        if name == "requires_grad":
            return self.trace.needs_gradient(tensor)
        return Method(tensor, name)

    def rank(self, tensor: Tensor) -> int | None:
        return (
            len(tensor.dims) if tensor.dims is not None else self.trace.path.ranks.get(tensor.code)
        )

    def shape(self, tensor: Tensor) -> Seq | Ints:
        if tensor.dims is not None:
            return Seq(tensor.dims, "size")
        ints = Ints(f"{tensor.code}.shape()", tensor.shape, tensor.replay, tensor)
        rank = self.rank(tensor)
        if rank is None:
            return ints
        return Seq(tuple(coerce.item(ints, literal(axis)) for axis in range(rank)), "size")

    def method(
        self, tensor: Tensor, name: str, args: list[Value], keywords: dict[str, Value]
    ) -> Value:
        name = _SYNONYMS.get(name, name)
        if not args and not keywords:
            if name == "size":
                return self.shape(tensor)
            if name == "dim":
                return self._dim(tensor)
            if name in DTYPES:
                return self.method(tensor, "to", [dtype_constant(DTYPES[name])], {})
            if name == "detach" or (name == "contiguous" and tensor.dense):
                return tensor
            if name == "is_contiguous" and tensor.dense:
                return Const(True)
            if name == "item":
                return self._item(tensor)
        if name == "size" and tensor.dims and args and isinstance(args[0], Const):
            return sequences.subscript(self.trace, Seq(tensor.dims), args[0])
        if name == "type" and len(args) == 1 and (legacy := typed_tensor_options(args[0])):
            return self.call("to", [tensor], legacy, method=True)
        if name == "type" and args:
            name = "to"
        if name == "to" and args and isinstance(args[0], Const):
            args = [operands.as_place(self.trace, args[0]), *args[1:]]
        if name == "cuda" and args:
            name = "to"
        if name == "new":
            name, args = "new_empty", legacy_sizes(args)
        return self.call(name, [tensor, *args], keywords, method=True)

    def _dim(self, tensor: Tensor) -> Value:
        rank = self.rank(tensor)
        if rank is not None:
            return Const(rank)
        formula = tensor.shape and f"port::Dim({tensor.shape}.rank())"
        code = f"{tensor.code}.dims().size()"
        return Scalar("int", code, formula, tensor.replay, rank=(tensor.code, -1, True))

    def _item(self, tensor: Tensor) -> Value:
        name = (tensor.dtype or "").removeprefix("paddle::DataType::")
        guessed: frozenset[str] = frozenset()
        if name in DTYPES.values():
            kind = "bool" if name == "BOOL" else "float" if "FLOAT" in name else "int"
        else:  # like a parameter, it is taken for a float until a use needs an integer
            key = f"{self.trace.renames.get(tensor.code, tensor.code)}.item()"
            kind = self.trace.kinds.get(key, "float")
            guessed = frozenset([key] * (kind == "float"))
            if kind not in ("int", "float"):
                raise NotLowerable(f"the result of `item()` is used as a {kind}")
            if kind == "int":
                whole = Scalar("bool", f"!port::is_floating_point({tensor.code})")
                self.trace.check(whole, "expected a tensor of integers")
        code = f"port::item<{CPP_TYPES[kind]}>({tensor.code})"
        return self.trace.named("item", Scalar(kind, code, None, False, guessed))  # type: ignore[arg-type]

    def call(
        self, name: str, args: list[Value], keywords: dict[str, Value], method: bool = False
    ) -> Value:
        """``torch.<name>(...)``, or the method of that name on the first argument."""
        name = _SYNONYMS.get(name, name)
        keywords = {key: value for key, value in keywords.items() if not _is_neutral(key, value)}
        fitting = []
        for rule in self.rules.find(name):
            if (
                rule.template
                or rule.owner not in ("", "Tensor")
                or rule.kind not in ("method", "function")
            ):
                continue
            parameters = (_SELF, *rule.parameters) if rule.owner else rule.parameters
            given = operands.arrange(self.trace, parameters, args, keywords)
            if given is not None:
                fitting.append((rule, parameters, given))
        if not fitting:
            form = f"Tensor.{name}" if method else f"torch.{name}"
            raise NotLowerable(f"no rule gives `{form}` with these arguments a C++ form")
        # Where an argument may be a number or a tensor, it is tried as a number.
        fitting.sort(key=lambda fit: sum(p.type == "Tensor" for p in fit[1]))
        return self._apply(*fitting[0])

    def _apply(
        self,
        rule: Rule,
        parameters: tuple[RuleParameter, ...],
        given: dict[str, Value | operands.Options],
    ) -> Value:
        found = operands.convert(self.trace, rule, parameters, given)
        texts = [
            text if i == 0 else f" {text}" for i, text in enumerate(found.texts[bool(rule.owner) :])
        ]
        code = rule.render(texts, found.texts[0] if rule.owner else None)
        if code is None:
            raise NotLowerable(f"the rule for `{rule.name}` does not take these arguments")
        source = found.values.get("self")
        for value in found.values.values():
            if isinstance(value, Scalar) and value.guessed and isinstance(source, Tensor):
                self._guard_guess(source, value)
        for name in rule.writes:
            self.trace.write(coerce.as_tensor(self.trace, found.values[name]))
        if rule.result in _SCALAR_RESULTS:
            formula = operands.fill_formula(rule.value, found.formulas)
            formula = formula and (formula if formula.endswith("]") else f"port::Dim({formula})")
            return Scalar(_SCALAR_RESULTS[rule.result], code, formula, found.replay)  # type: ignore[arg-type]
        count = rule.result.count("Tensor")
        if not count or not rule.result.startswith(("Tensor", "std::tuple")):
            raise NotLowerable(f"`{rule.name}` returns a {rule.result}")
        results = [self._result(rule, found, position) for position in range(count)]
        if isinstance(source, Tensor) and ("self" in rule.writes or rule.resizes):
            self.trace.emit(f"{code};")
            if rule.resizes:
                self.trace.reshape(source, results[0].shape)
                source.dense = source.dense and "transpose" not in rule.name and rule.name != "t_"
            return source
        if count == 1:
            self.trace.tensor(code, results[0], pure=not rule.writes)
            if not rule.view:
                self.trace.allocated.add(results[0].code)
            return results[0]
        return Seq(self.trace.unpack(code, results, pure=not rule.writes))

    def _guard_guess(self, tensor: Tensor, number: Scalar) -> None:
        """An int that travels as a double would turn an integer tensor into a float one."""
        self.trace.scaled |= number.guessed
        floating = Scalar("bool", f"port::is_floating_point({tensor.code})")
        self.trace.check(floating, "convert with --autograd pylayer to use integer tensors here")

    def _result(self, rule: Rule, found: operands.Operands, position: int) -> Tensor:
        # InferDtype sees no shapes. Promotion asks only whether a tensor has dimensions.
        ranked = {
            key: text if text == "port::Shape{}" or not key.endswith(".shape") else "port::Shape{1}"
            for key, text in found.formulas.items()
        }
        shape, dtype = (
            operands.fill_formula(formulas[position], known) if formulas[position:] else None
            for formulas, known in ((rule.shape, found.formulas), (rule.dtype, ranked))
        )
        result = Tensor("", shape, dtype, dense=not rule.view or rule.name == "contiguous")
        source, size = found.values.get("self"), found.values.get("size")
        if rule.view and isinstance(source, Tensor):
            result.storage, result.repeatable = source.storage, found.replay
            result.dense |= source.dense and rule.name in _KEEPS_LAYOUT
        if rule.shape[position:] == ("${size}",) and isinstance(size, Seq):
            result.dims = tuple(coerce.as_int(self.trace, dim) for dim in size.items)
            result.repeatable |= found.replay and result.hollow
        elif rule.shape[position:] == ("${self.shape}",) and isinstance(source, Tensor):
            known = self.shape(source)
            if isinstance(known, Seq):
                result.dims = tuple(coerce.as_int(self.trace, dim) for dim in known.items)
        return result

    def binary(self, symbol: str, left: Value, right: Value, in_place: bool = False) -> Value:
        if symbol not in _OPERATORS:
            raise NotLowerable(f"the operator {symbol} is used on tensors")
        if symbol == "@":
            left, right = coerce.as_tensor(self.trace, left), coerce.as_tensor(self.trace, right)
        if not isinstance(left, Tensor):
            if symbol in _MIRRORED:
                return self.binary(_MIRRORED[symbol], right, left)
            if symbol == "-":  # unlike C++'s operator, Python's promotes the tensor
                return self.call("rsub", [right, left], {})
            for rule in self.rules.find("operator/" if symbol == "/" else _OPERATORS[symbol]):
                given = operands.arrange(self.trace, rule.parameters, [left, right], {})
                if given is not None and rule.parameters[0].type == "Scalar":
                    return self._apply(rule, rule.parameters, given)
            raise NotLowerable(f"a number is on the left of the tensor operator {symbol}")
        if in_place and not self.rules.find(f"{_OPERATORS[symbol]}_"):
            return self.call("copy_", [left, self.binary(symbol, left, right)], {})
        return self.call(_OPERATORS[symbol] + "_" * in_place, [left, right], {}, method=True)


def _is_neutral(keyword: str, value: Value) -> bool:
    """Whether a keyword leaves the result's values as they are."""
    return keyword in ("non_blocking", "stable") or (
        keyword in ("requires_grad", "pin_memory", "as_tuple") and value == Const(False)
    )
