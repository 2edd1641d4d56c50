"""Calls a function of the extension from lowered code."""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import Any

from porter.lower import coerce
from porter.lower.primitives import aspect, call, compute, negate
from porter.lower.trace import Trace
from porter.lower.values import (
    NONE,
    Choice,
    Const,
    NotLowerable,
    Open,
    Operand,
    Retype,
    Scalar,
    Seq,
    Storage,
    Tensor,
    Value,
    literal,
    tensors_of,
)
from porter.model.dtype import DType
from porter.model.formula import Input, Items, evaluate
from porter.model.kernel import Call, Expression, Step, Variable
from porter.model.source import Binding, Parameter, Result

_ABSENT = {"shape": Items(()), "dtype": DType.FLOAT32}  # formulas evaluate untaken branches too


def call_binding(
    trace: Trace, binding: Binding, args: list[Value], keywords: dict[str, Value]
) -> Value:
    if binding.blockers or not binding.implementations:
        raise NotLowerable(f"it calls `{binding.name}`, which is not portable")
    if binding.eager:
        raise NotLowerable(f"it calls `{binding.name}`, which runs in eager mode only")
    names = [parameter.name for parameter in binding.parameters]
    given = dict(zip(names, args, strict=False)) | keywords
    for parameter in binding.parameters:
        if parameter.name not in given and parameter.default is not None:
            given[parameter.name] = _constant(ast.literal_eval(parameter.default))
    if len(args) > len(names) or set(given) != set(names):
        raise NotLowerable(f"a call does not match the parameters of `{binding.name}`")
    for parameter in (each for each in binding.parameters if each.count > 1):
        listed = trace.path.resolve(given[parameter.name])
        if not isinstance(listed, Seq) and getattr(listed, "type", "") != "ints":
            raise NotLowerable(f"`{parameter.name}` may be one number that stands for several")
    trace.bindings[binding] = None

    borrowed = _borrow(trace, binding, given)
    passed = {p.name: _argument(trace, p, given[p.name]) for p in binding.parameters}

    tensors = {name: tensors_of([value]) for name, (_, _, value) in passed.items()}

    def known(name: Input) -> Any:
        _, flag, value = passed[name.name]
        if name.aspect == "given":
            return flag.formula
        return aspect(value, name.aspect) if value else _ABSENT.get(name.aspect)

    results = [
        replace(r, shape=evaluate(r.shape, known), dtype=evaluate(r.dtype, known))
        for r in binding.results
    ]
    shapes = [evaluate(parameter.shape, known) for parameter in binding.parameters]
    for parameter, shape, (_, _, value) in zip(
        binding.parameters, shapes, passed.values(), strict=True
    ):
        if isinstance(value, Tensor) and parameter.resized and value not in borrowed:
            trace.reshape(value, shape)
            value.dense = False
        for tensor in tensors[parameter.name] if parameter.written else ():
            trace.write(tensor)
    is_tensor = (
        binding.returns == "value" and results[0].kind == "tensor" and not results[0].optional
    )
    code = Call(
        binding, tuple(each[0] for each in passed.values()), "tensor" if is_tensor else "other"
    )
    launched = [p.name for p in binding.parameters if p.launched and p.kind == "tensor"]
    together = [passed[name][0] for name in launched if passed[name][0].type == "tensor"]
    if len(together) > 1:
        check = call("check_together", literal(binding.name).code, call("tensors", *together))
        trace.block.append(Step(check))
    whole = trace.let("returned", code)
    for alias, tensor in borrowed.items():
        same = compute("operator==", compute("shape", alias), compute("shape", tensor))
        trace.check(
            same, f"{binding.name} changed an argument's shape; convert with --autograd pylayer"
        )
    shared = [tensor for p in binding.parameters if p.returned for tensor in tensors[p.name]]
    if binding.returns in ("none", "value"):
        return _result(trace, results[0], whole, shared) if results else NONE
    members = [
        _result(trace, result, call(binding.returns, whole, literal(position).code), shared)
        for position, result in enumerate(results)
    ]
    return trace.sequence(members, "list" if binding.returns == "list" else "tuple")


def _borrow(trace: Trace, binding: Binding, given: dict[str, Value]) -> dict[Tensor, Tensor]:
    """Lends aliases of the operator's inputs to a function that may reshape them for a while."""
    borrowed = {}
    for parameter in binding.parameters:
        tensor = trace.path.resolve(given[parameter.name])
        if not parameter.resized or parameter.written or not isinstance(tensor, Tensor):
            continue
        if any(storage.owner for storage in tensor.storage):
            code = trace.tensor(call("alias", tensor.code), repeatable=tensor.repeatable).code
            given[parameter.name] = alias = replace(tensor, code=code)
            borrowed[alias] = tensor
    return borrowed


def _constant(value: object) -> Value:
    return Seq(tuple(map(_constant, value))) if isinstance(value, list | tuple) else Const(value)


def _argument(
    trace: Trace, parameter: Parameter, value: Value
) -> tuple[Expression, Scalar, Operand | None]:
    """What is passed, whether that holds a value, and the value."""
    value, flag = trace.path.resolve(value), literal(True)
    if parameter.optional and isinstance(value, Open):
        raise Retype("optional", value.name)
    if parameter.optional and value == NONE:
        return trace.let(parameter.name, Call(parameter, (), "other")), literal(False), None
    if parameter.optional and isinstance(value, Choice) and NONE in (value.then, value.otherwise):
        flag = negate(value.condition) if value.then == NONE else value.condition
        value = value.otherwise if value.then == NONE else value.then
    if parameter.kind == "other":
        raise NotLowerable(f"`{parameter.name}` is a {parameter.cpp_type.spelling}")
    operand = coerce.as_type(trace, value, parameter.type)
    trace.prove(operand)
    if not parameter.optional:
        return operand.code, flag, operand
    operands = (operand.code,) if flag == literal(True) else (flag.code, operand.code)
    return trace.let(parameter.name, Call(parameter, operands, "other")), flag, operand


def _result(trace: Trace, result: Result, code: Variable | Call, shared: list[Tensor]) -> Value:
    """``shared`` are the arguments that it may be, or be a view of."""
    if result.kind == "tensor":
        storage = (Storage(opaque=True), *(each for tensor in shared for each in tensor.storage))
        facts: dict[str, Any] = {"storage": storage, "maybe_unset": result.optional}
        facts["twinned"] = bool(shared)
        for tensor in shared:
            tensor.twinned = True
        if isinstance(code, Variable) and not result.optional:
            trace.temporaries.add(code)
            return Tensor(code, result.shape, result.dtype, **facts)
        code = call("unwrapped", code) if result.optional else replace(code, type="tensor")
        tensor = trace.tensor(code, result.shape, result.dtype, **facts)
        return Choice(compute("defined", tensor), tensor, NONE) if result.optional else tensor
    if result.optional or result.kind in ("other", "tensors"):
        raise NotLowerable(f"a function of the extension returns a value of kind {result.kind}")
    if result.kind in ("int_rows", "double_rows"):
        return Scalar(call("as_rows", code, type=result.kind), replay=False)
    return Scalar(
        call("as_double" if result.kind == "float" else f"as_{result.kind}", code), replay=False
    )
