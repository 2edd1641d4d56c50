"""Calls a function of the extension from lowered code."""

from __future__ import annotations

import ast
from dataclasses import replace

from porter.lower import coerce
from porter.lower.code import Line, bare
from porter.lower.operands import fill_formula, tensor_formulas
from porter.lower.trace import Trace, negate
from porter.lower.values import (
    CPP_TYPES,
    NONE,
    UNKNOWN,
    Choice,
    Const,
    Ints,
    NotLowerable,
    Open,
    Retype,
    Scalar,
    Seq,
    Tensor,
    Value,
)
from porter.model.names import cpp_string
from porter.model.source import Binding, Parameter, Result

Formulas = dict[str, str | None]


def call_binding(
    trace: Trace, binding: Binding, args: list[Value], keywords: dict[str, Value]
) -> Value:
    if binding.blockers or not binding.implementations:
        raise NotLowerable(f"it calls `{binding.name}`, which is not portable")
    names = [parameter.name for parameter in binding.parameters]
    given = dict(zip(names, args, strict=False)) | keywords
    for parameter in binding.parameters:
        if parameter.name not in given and parameter.default is not None:
            given[parameter.name] = _constant(ast.literal_eval(parameter.default))
    if len(args) > len(names) or set(given) != set(names):
        raise NotLowerable(f"a call does not match the parameters of `{binding.name}`")
    trace.bindings[binding] = None

    borrowed = _borrow(trace, binding, given)
    formulas: Formulas = {}
    texts = [_argument(trace, p, given[p.name], formulas) for p in binding.parameters]
    tensors = {p: _tensor_in(trace.resolve(given[p.name])) for p in binding.parameters}
    first = next((t for p, t in tensors.items() if t and not p.optional), None)
    code = _dispatch(binding, ", ".join(texts), first)
    for parameter, tensor in tensors.items():
        if tensor and parameter.resized and tensor not in borrowed:
            trace.reshape(tensor, fill_formula(parameter.shape, formulas))
        if tensor and parameter.written:
            trace.write(tensor)
    whole = trace.names.fresh("returned")
    trace.block.append(Line(f"auto {whole} = {code};", whole, effect=f"{code};"))
    for alias, tensor in borrowed.items():
        message = f"{binding.name} changed an argument's shape; convert with --autograd pylayer"
        trace.emit(
            f"PD_CHECK({alias.code}.shape() == {tensor.code}.shape(), {cpp_string(message)});"
        )
    if binding.returns == "none":
        return NONE
    access = {"value": "{0}", "tuple": "std::get<{1}>({0})", "list": "{0}.at({1})"}[binding.returns]
    results = [
        _result(trace, result, access.format(whole, position), formulas)
        for position, result in enumerate(binding.results)
    ]
    return results[0] if binding.returns == "value" else Seq(tuple(results))


def _borrow(trace: Trace, binding: Binding, given: dict[str, Value]) -> dict[Tensor, Tensor]:
    """Lends aliases of the operator's inputs to a function that may reshape them for a while."""
    borrowed = {}
    for parameter in binding.parameters:
        tensor = trace.resolve(given[parameter.name])
        if not parameter.resized or parameter.written or not isinstance(tensor, Tensor):
            continue
        if any(storage.owner for storage in tensor.storage):
            alias = trace.tensor(f"port::alias({tensor.code})", replace(tensor))
            given[parameter.name], borrowed[alias] = alias, tensor
    return borrowed


def _constant(value: object) -> Value:
    return Seq(tuple(map(_constant, value))) if isinstance(value, list | tuple) else Const(value)


def _tensor_in(value: Value) -> Tensor | None:
    if isinstance(value, Choice):
        return _tensor_in(value.then) or _tensor_in(value.otherwise)
    return value if isinstance(value, Tensor) else None


def _dispatch(binding: Binding, arguments: str, first: Tensor | None) -> str:
    calls = {each.device: f"::{each.name}({arguments})" for each in binding.implementations}
    gpu, cpu = (calls.get(device, calls.get("any")) for device in ("gpu", "cpu"))  # type: ignore[call-overload]
    if first is None or gpu == cpu:
        return next(iter(calls.values()))
    missing = f'glue::no_kernel<{binding.cpp_result}>("{binding.name}")'
    return f"{first.code}.is_gpu() ? {gpu or missing} : {cpu or missing}"


def _argument(trace: Trace, parameter: Parameter, value: Value, formulas: Formulas) -> str:
    value = trace.resolve(value)
    formulas[f"{parameter.name}.given"] = "port::Dim(1)"
    if not parameter.optional:
        return _required(trace, parameter, value, formulas)
    if isinstance(value, Open):
        raise Retype(frozenset([value.name]), "optional")
    if value == NONE:
        formulas[f"{parameter.name}.given"] = "port::Dim(0)"
        formulas[parameter.name] = UNKNOWN
        formulas[f"{parameter.name}.shape"] = "port::Shape{}"
        formulas[f"{parameter.name}.dtype"] = "paddle::DataType::FLOAT32"
        text = "std::nullopt"
    elif isinstance(value, Choice) and NONE in (value.then, value.otherwise):
        flag = negate(value.condition) if value.then == NONE else value.condition
        inner = value.otherwise if value.then == NONE else value.then
        text = _required(trace, parameter, inner, formulas)
        text = f"{flag.code} ? {_value_type(parameter)}({text}) : std::nullopt"
        formulas[f"{parameter.name}.given"] = flag.formula or UNKNOWN
    else:
        text = _required(trace, parameter, value, formulas)
    variable = trace.names.fresh(parameter.name)
    trace.emit(f"{_value_type(parameter)} {variable} = {text};")
    return variable


def _value_type(parameter: Parameter) -> str:
    return parameter.cpp_type.removeprefix("const ").rstrip("& ")


def _required(trace: Trace, parameter: Parameter, value: Value, formulas: Formulas) -> str:
    name, kind = parameter.name, parameter.kind
    if kind == "tensor":
        tensor = coerce.as_tensor(trace, value)
        formulas.update(tensor_formulas(name, tensor))
        if parameter.cpp_type.endswith("&") and not parameter.cpp_type.startswith("const"):
            return f"glue::handle(paddle::Tensor({tensor.code}))"
        return tensor.code
    if kind == "tensors" and isinstance(value, Scalar):
        return value.code
    if kind == "tensors":
        members = [coerce.as_tensor(trace, member) for member in coerce.as_items(trace, value)]
        for member in members if parameter.written else ():
            trace.write(member)
        return "{" + ", ".join(member.code for member in members) + "}"
    if kind == "ints":
        ints = coerce.as_ints(trace, value)
        formulas[name] = ints.formula
        wide = "<int64_t>" in parameter.cpp_type or "<long>" in parameter.cpp_type
        return ints.code if wide else f"glue::Converted<int64_t>{{{ints.code}}}"
    if kind == "doubles":
        return f"glue::Converted<double>{{{_doubles(trace, value)}}}"
    converters = {"int": coerce.as_int, "bool": coerce.as_flag, "string": coerce.as_string}
    if kind not in converters and kind not in ("float", "double"):
        raise NotLowerable(f"`{name}` is a {parameter.cpp_type}")
    scalar = converters.get(kind, coerce.as_number)(trace, value)
    if kind == "float":
        trace.narrowed.append(scalar.code)
    formulas[name] = scalar.formula or (UNKNOWN if kind in ("int", "bool") else None)
    return bare(scalar.code)


def _doubles(trace: Trace, value: Value) -> str:
    if isinstance(value, Open):
        raise Retype(frozenset([value.name]), "doubles")
    if isinstance(value, Scalar) and value.kind == "doubles":
        return value.code
    numbers = (coerce.as_number(trace, member) for member in coerce.as_items(trace, value))
    return "{" + ", ".join(f"double({bare(number.code)})" for number in numbers) + "}"


def _result(trace: Trace, result: Result, code: str, formulas: Formulas) -> Value:
    if result.kind == "tensor":
        tensor = Tensor(
            code, fill_formula(result.shape, formulas), fill_formula(result.dtype, formulas)
        )
        tensor.storage[0].opaque = True
        if not result.optional and code.isidentifier():
            trace.temporaries.add(code)
            return tensor
        if not result.optional:
            return trace.tensor(code, tensor)
        tensor.maybe_unset = True
        trace.tensor(f"glue::unwrapped({code})", tensor)
        return Choice(Scalar("bool", f"{tensor.code}.defined()", None, False), tensor, NONE)
    kind = "float" if result.kind == "double" else result.kind
    if kind == "ints" and not result.optional:
        return Ints(f"std::vector<int64_t>({code}.begin(), {code}.end())", replay=False)
    if kind in ("int_rows", "double_rows") and not result.optional:
        return Scalar(kind, code, None, replay=False)  # type: ignore[arg-type]
    if kind == "doubles" and not result.optional:
        return Scalar("doubles", f"std::vector<double>({code}.begin(), {code}.end())", None, False)
    if kind not in ("bool", "int", "float", "string") or result.optional:
        raise NotLowerable(f"a function of the extension returns a value of kind {result.kind}")
    return Scalar(kind, f"{CPP_TYPES[kind]}({code})", None, replay=False)  # type: ignore[arg-type]
