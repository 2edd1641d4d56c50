"""Tensor methods and operators, through the rows that also port C++."""

from __future__ import annotations

import functools
import re
from dataclasses import replace

from porter.lower import coerce, numbers, operands, sequences
from porter.lower.direct import direct, is_fresh
from porter.lower.primitives import call, compute, known
from porter.lower.trace import Trace
from porter.lower.values import (
    Const,
    Global,
    Method,
    NotLowerable,
    Operand,
    Scalar,
    Seq,
    Tensor,
    Value,
    literal,
    tensors_of,
)
from porter.model.dtype import DTYPES, DType
from porter.model.formula import Input
from porter.model.kernel import Call, Constant
from porter.model.op import Op
from porter.rules.cpp.table import CppRules

_OPERATORS = numbers.NAMES | {
    "/": "div", "//": "floor_divide", "%": "remainder", "@": "matmul", "&": "bitwise_and",
    "|": "bitwise_or", "^": "bitwise_xor",
}  # fmt: skip
_MIRRORED = {"+": "+", "*": "*", "&": "&", "|": "|", "^": "^", "==": "==", "!=": "!="}
_MIRRORED |= {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_SYNONYMS = {"ndimension": "dim", "nelement": "numel", "clip": "clamp", "concat": "cat"}
Operands = list[Operand | None]  # None is an argument that is left out
LEFT_OUT = Constant(None, "void")


def typed_tensor_options(kind: Value) -> dict[str, Value]:
    """The dtype and device of a class such as ``torch.cuda.IntTensor``; empty for anything else."""
    dotted = kind.origin.module if isinstance(kind, Global) else ""
    match = re.fullmatch(r"torch\.(cuda\.)?(\w*)Tensor", dotted)
    dtype = match and DTYPES.get(match[2].lower() or "float")
    if not match or not dtype:
        return {}
    return {"dtype": literal(dtype), "device": Const("cuda" if match[1] else "cpu")}


def legacy_sizes(args: list[Value]) -> list[Value]:
    """The sizes given to ``Tensor.new`` or a typed tensor class, to which a plain tuple is data."""
    if any(isinstance(arg, Seq) and arg.form != "size" for arg in args):
        raise NotLowerable("a tensor is made from a list of values")
    return args or [Const(0)]


class Tensors:
    def __init__(self, trace: Trace, rules: CppRules) -> None:
        self.trace, self.rules = trace, rules

    def attribute(self, tensor: Tensor, name: str) -> Value:
        self.trace.prove(tensor)
        if name == "shape":
            return self.shape(tensor)
        if name in ("ndim", "T"):
            return self.method(tensor, "dim" if name == "ndim" else "t", [], {})
        if name == "data":
            return self.method(tensor, "detach", [], {})
        if name in ("dtype", "device", "is_cuda", "is_cpu"):
            return compute(name, tensor)
        if name == "requires_grad":
            return self.trace.needs_gradient(tensor)
        return Method(tensor, name)

    def rank(self, tensor: Tensor) -> int | None:
        return self.trace.path.ranks.get(tensor.code) if tensor.dims is None else len(tensor.dims)

    def shape(self, tensor: Tensor) -> Seq | Scalar:
        if tensor.dims is not None:
            return Seq(tensor.dims, "size")
        ints, rank = compute("shape", tensor), self.rank(tensor)
        ints = replace(ints, shape_of=tensor, form="size")
        if rank is None:
            return ints
        return Seq(tuple(compute("at", ints, axis) for axis in range(rank)), "size")

    def method(
        self, tensor: Tensor, name: str, args: list[Value], keywords: dict[str, Value]
    ) -> Value:
        name = _SYNONYMS.get(name, name)
        if name == "where":  # as a function, it takes the condition first
            if len(args) != 2:
                raise NotLowerable("the method `where` is given keywords")
            return self.call(name, [args[0], tensor, args[1]], keywords)
        if not args and not keywords:
            if name == "size":
                return self.shape(tensor)
            if name == "dim" and (rank := self.rank(tensor)) is not None:
                return Const(rank)
            if name == "dim":
                return replace(compute("dim", tensor), rank=(tensor.code, -1, True))
            if name in DTYPES and name == DTYPES[name].short:
                return self.method(tensor, "to", [literal(DTYPES[name])], {})
            if name == "detach":  # another object in Python, and the same one in the kernel
                tensor.twinned = True
                return replace(tensor)
            if name == "contiguous" and tensor.dense:
                return tensor
            if name == "is_contiguous" and tensor.dense:
                return Const(True)
            if name == "item":
                kind = "number"
                if isinstance(dtype := tensor.dtype, DType):
                    if dtype.complex:
                        raise NotLowerable("`item` gives a complex number")
                    kind = "double" if dtype.floating else "bool" if dtype is DType.BOOL else "int"
                return coerce.read(self.trace, "item", tensor, kind)
        if name == "size" and tensor.dims and args and isinstance(args[0], Const):
            return sequences.subscript(self.trace, Seq(tensor.dims), args[0])
        if name == "type" and len(args) == 1 and (legacy := typed_tensor_options(args[0])):
            return self.call("to", [tensor], legacy, method=True)
        if name == "type" and args:
            name = "to"
        if name == "to" and args and isinstance(args[0], Const):
            args = [coerce.as_type(self.trace, args[0], "place"), *args[1:]]
        if name == "cuda" and args:
            name = "to"
        if name == "new":
            name, args = "new_empty", legacy_sizes(args)
        return self.call(name, [tensor, *args], keywords, method=True)

    def call(
        self, name: str, args: list[Value], keywords: dict[str, Value], method: bool = False
    ) -> Value:
        """``torch.<name>(...)``, or the method of that name on the first argument."""
        name = _SYNONYMS.get(name, name)
        keywords = {key: value for key, value in keywords.items() if not _is_neutral(key, value)}
        fitting = [
            (op, given)
            for op in self.rules.find(name)
            if not op.template and op.owner in ("", "Tensor") and op.kind in ("method", "function")
            if (given := operands.arrange(self.trace, op, args, keywords)) is not None
        ]
        if not fitting:
            form = f"Tensor.{name}" if method else f"torch.{name}"
            raise NotLowerable(f"no rule gives `{form}` with these arguments a C++ form")
        # Where an argument may be a number or a tensor, it is tried as a number.
        fitting.sort(key=lambda fit: sum(each.kind == "tensor" for each in fit[0].operands))
        return self._apply(*fitting[0], method)

    def _apply(self, op: Op, given: dict[str, Value], method: bool = False) -> Value:
        trace, values = self.trace, operands.convert(self.trace, op, given)
        named = {p.name: value for p, value in zip(op.operands, values, strict=False) if value}
        if not op.fits(len(values)):
            raise NotLowerable(f"the rule for `{op.name}` does not take these arguments")
        source = named.get("self")
        # Lists and numbers have subscripts and operators too, so a receiver proves nothing.
        others = [x for x in self.rules.find(op.name) if len(x.operands) == len(op.operands)]
        for position, (parameter, value) in enumerate(zip(op.operands, values, strict=False)):
            if value and parameter.kind == "number" and isinstance(source, Tensor):
                trace.scaled.update(trace.doubts(value))
            elif (
                value
                and position >= method
                and all(x.operands[position].kind != "number" for x in others)
            ):
                trace.prove(value)
        for name in op.writes:
            for written in tensors_of([named.get(name)]):
                trace.write(written)
        codes = tuple(value.code if value else LEFT_OUT for value in values)
        code = Call(op, codes, "other" if op.returns[1:] else op.returns[0])
        replay = all(value.replay for value in named.values())
        if op.returns in (("int",), ("bool",), ("double",)):
            value = Scalar(code, op.infer(op.value, functools.partial(known, op, values)), replay)
            if op.has_effects:
                return trace.named(op.name, replace(value, replay=False))
            return value if op.value is not None else trace.named(op.name, value)  # read it now
        if set(op.returns) != {"tensor"}:
            raise NotLowerable(f"`{op.name}` returns a {op.result}")
        plain = direct(op.name, named) if op.subject != "porter.toml" else None
        if isinstance(source, Tensor) and ("self" in op.writes or op.resizes):
            trace.do(plain or code)
            if op.resizes:
                trace.reshape(source, op.infer_tensor(0, functools.partial(known, op, values))[0])
                source.dense = source.dense and op.layout != "unknown"
            return source
        if len(op.returns) == 1:
            result = self._result(op, values, plain or code, 0, replay)
            result.dense |= bool(plain)
            if plain and is_fresh(plain):
                trace.fresh.add(result.code)
            if op.name == "argsort":
                trace.positions.add(result.code)
            return result
        whole, places = trace.let("results", code), range(len(op.returns))
        parts = [call("tuple", whole, literal(i).code, type="tensor") for i in places]
        return Seq(tuple(self._result(op, values, parts[i], i, False) for i in places))

    def _result(self, op: Op, values: Operands, code: Call, position: int, replay: bool) -> Tensor:
        shape, dtype = op.infer_tensor(position, functools.partial(known, op, values))
        tensors, dims = tensors_of(values), self._dims(op, values, position)
        shared = tensors if op.view is None else tensors[: op.view]
        storage = tuple(dict.fromkeys(each for tensor in shared for each in tensor.storage))
        kept = op.layout == "kept" and all(tensor.dense for tensor in shared or tensors)
        is_view, hollow = bool(op.view and shared), literal(0) in (dims or ())
        result = self.trace.tensor(code, shape, dtype, repeatable=replay and (is_view or hollow))
        result.storage = storage if is_view else storage + result.storage
        if is_view and op.layout != "unknown" or op.view is None:  # it may return its operand
            for tensor in (result, *shared):
                tensor.twinned = True
        result.dims, result.dense = dims, kept or op.layout == "dense"
        if op.view is False and len(op.returns) == 1:
            self.trace.allocated.add(result.code)
        return result

    def _dims(self, op: Op, values: Operands, position: int) -> tuple[Scalar, ...] | None:
        """The sizes of a result that takes them from a list or from ``self``, if each is known."""
        shape = op.shape[position] if op.shape[position:] else None
        if not isinstance(shape, Input) or shape.name not in ("size", "self"):
            return None
        like = dict(zip((each.name for each in op.operands), values, strict=False)).get(shape.name)
        if isinstance(like, Tensor) and isinstance(sizes := self.shape(like), Seq):
            return tuple(coerce.as_int(self.trace, size) for size in sizes.items)
        if isinstance(like, Scalar) and like.members is not None:
            return tuple(coerce.as_int(self.trace, size) for size in like.members)
        return None

    def binary(self, symbol: str, left: Value, right: Value, in_place: bool = False) -> Value:
        if symbol not in _OPERATORS:
            raise NotLowerable(f"the operator {symbol} is used on tensors")
        if symbol == "@":
            left, right = coerce.as_tensor(self.trace, left), coerce.as_tensor(self.trace, right)
        if not isinstance(left, Tensor):
            if symbol in _MIRRORED:
                return self.binary(_MIRRORED[symbol], right, left)
            if symbol == "-":  # unlike C++'s operator, Python's promotes the tensor
                return self.call("rsub", [right, left], {}, method=True)
            for op in self.rules.find("operator/" if symbol == "/" else _OPERATORS[symbol]):
                given = operands.arrange(self.trace, op, [left, right], {})
                if given is not None and op.operands[0].kind == "number":
                    return self._apply(op, given)
            raise NotLowerable(f"a number is on the left of the tensor operator {symbol}")
        if in_place and not self.rules.find(f"{_OPERATORS[symbol]}_"):
            return self.call("copy_", [left, self.binary(symbol, left, right)], {})
        return self.call(_OPERATORS[symbol] + "_" * in_place, [left, right], {}, method=True)


def _is_neutral(keyword: str, value: Value) -> bool:
    """Whether a keyword leaves the result's values as they are."""
    return keyword in ("non_blocking", "stable") or (
        keyword in ("requires_grad", "pin_memory", "as_tuple") and value == Const(False)
    )
