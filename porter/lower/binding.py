"""Builds the operator that stands for one bound function.

In a graph an operator may not change its inputs, so it works on a copy of each tensor that the
function writes and returns that copy, which its Python function stores in the caller's tensor. In
eager mode it borrows the caller's own tensors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from porter.lower.bound import call_binding
from porter.lower.parameters import Typing
from porter.lower.primitives import call, compute
from porter.lower.saving import Saved
from porter.lower.scopes import Scopes
from porter.lower.signature import declare
from porter.lower.strides import passed_views, tells_strides
from porter.lower.trace import Trace
from porter.lower.values import NONE, Choice, Scalar, Seq, Tensor, Value, literal
from porter.model.formula import Items
from porter.model.kernel import Expression, Kernel, Variable
from porter.model.op import Type
from porter.model.operator import Argument, Encoding, Entry, Input, Operator, Output
from porter.model.source import Binding, Parameter


def lower_binding(binding: Binding) -> Operator:
    """The operator, still to be named. Raises NotLowerable for a result that is no output."""
    kinds: dict[str, Type] = {
        p.name: "double" if p.type == "float" else p.type for p in binding.parameters
    }
    optional = {parameter.name for parameter in binding.parameters if parameter.optional}
    trace = Trace(kinds)
    signature = declare(trace, Typing(list(kinds), kinds, optional))
    copies = {
        parameter.name: _copy(trace, parameter)
        for parameter in binding.parameters
        if parameter.kind == "tensor" and (parameter.written or parameter.resized)
    }
    arguments = [
        replace(value, then=copies[name]) if name in copies and isinstance(value, Choice)
        else copies.get(name, value)
        for name, value in zip(kinds, signature.values, strict=True)
    ]  # fmt: skip
    result = call_binding(trace, binding, arguments, {})

    saved = Saved(trace)
    members = result.items if isinstance(result, Seq) else () if result == NONE else (result,)
    parts = [_returned(saved, member) for member in members]
    for position, type_ in enumerate(binding.cpp_result.members):
        if type_.is_uint64:
            parts[position] = f"_runtime.unsigned({parts[position]})"
    writes = {saved.output(copy).code.name: name for name, copy in copies.items()}
    is_idle = not saved.outputs
    if is_idle:  # a static graph aborts on an operator without outputs
        saved.numbers("done", literal(True))
    inputs = signature.inputs or [Input(trace.names.fresh("unused"), None)]
    singles = [Variable(each.name, "tensor") for each in inputs if not each.is_list]
    results: list[Expression] = [
        call(
            "result" if any(map(_is_shared, binding.parameters)) else "output",
            code,
            *[call("tensors", *singles)] * (not output.hidden and output.name not in writes),
        )
        for output, code in saved.outputs
    ]
    special: dict[str, Encoding] = {
        p.name: "float" for p in binding.parameters if p.kind == "float"
    }
    special |= {
        p.name: "uint64" for p in binding.parameters if p.kind == "int" and p.cpp_type.is_uint64
    }
    listed = ", ".join(parts)
    listed = next((each.name for each in binding.parameters if each.is_result), listed)
    forms = {"none": "None", "value": listed, "tuple": f"({listed},)", "list": f"[{listed}]"}
    return Operator(
        name="",
        python_name="",
        function=binding.name,
        module=binding.module,
        location=binding.location,
        arguments=tuple(
            Argument(p.name, p.kind, p.optional, p.default, p.name in copies)
            for p in binding.parameters
        ),
        inputs=tuple(inputs),
        attributes=tuple(
            replace(a, encoding=special[a.argument])
            if a.argument in special and a.role == "value"
            else a
            for a in signature.attributes
            if a.role in ("value", "given")
        ),
        outputs=tuple(
            _plain(output, writes.get(output.name), binding) for output, _ in saved.outputs
        ),
        body=trace.kernel(
            dict.fromkeys([*signature.variables, *singles]), tuple(trace.block), results
        ),
        result=forms[binding.returns],
        bindings=(binding,),
        doc=binding.doc,
        has_effects=binding.changes_state or (is_idle and not signature.inputs),
        only_checks=is_idle,
        stems=trace.names.stems,
        returns_numbers=any(output.hidden for output, _ in saved.outputs),
    )


def lower_eager(bindings: Sequence[Binding], scopes: Scopes) -> Operator:
    """One operator for the overloads of a function, or for the members of a class."""
    entries = []
    for binding in bindings:
        arguments = [
            Argument(p.name, p.kind, p.optional, p.default, p.written) for p in binding.parameters
        ]
        entries.append(Entry(binding, _lent(arguments, binding, scopes)))
    first = bindings[0]
    return Operator(
        name="",
        python_name="",
        function=first.name,
        module=first.module,
        location=first.location,
        arguments=entries[0].arguments if first.role == "function" else (),
        inputs=(),
        attributes=(),
        outputs=(),
        body=Kernel((), (), ()),
        result="",
        bindings=tuple(bindings),
        entries=tuple(entries),
    )


def _is_shared(parameter: Parameter) -> bool:
    return parameter.written or parameter.resized or parameter.kept or parameter.returned


def with_loans(operator: Operator, scopes: Scopes) -> Operator:
    return replace(operator, arguments=_lent(operator.arguments, operator.bindings[0], scopes))


def _lent(given: Sequence[Argument], binding: Binding, scopes: Scopes) -> tuple[Argument, ...]:
    """Says which arguments an eager call lends.

    One that is not dense still goes as a dense copy, unless its layout is meant to matter: Paddle's
    users expect every operator to take a transposed tensor.
    """
    numbers = any(each.kind in ("int", "ints") for each in binding.parameters)
    told, views = numbers and tells_strides(scopes, binding), passed_views(scopes, binding)
    arguments = []
    for argument, parameter in zip(given, binding.parameters, strict=True):
        meant = told or parameter.name in views
        strided = {"free": _is_shared(parameter), "measured": True}.get(parameter.layout, meant)
        is_unseen = parameter.kind == "other" or binding.role != "function"  # by the analysis
        is_unseen = is_unseen or bool(binding.unwritten and binding.eager)
        is_lost = bool(binding.eager) and _is_shared(parameter)  # nothing would store a copy
        strided = strided or parameter.kept or is_lost
        strided = strided or (is_unseen and parameter.cpp_type.holds_tensors)
        viewed = parameter.layout == "assumed" and parameter.name in views and not told
        shared = strided or _is_shared(parameter)
        arguments.append(
            replace(
                argument,
                shared=shared,
                strided=strided,
                kept=parameter.kept,
                viewed=viewed,
                count=parameter.count,
            )
        )
    return tuple(arguments)


def _plain(output: Output, writes: str | None, binding: Binding) -> Output:
    resizes = any(each.resized for each in binding.parameters if each.name == writes)
    return replace(output, differentiable=False, writes=writes, resizes=resizes)


def _copy(trace: Trace, parameter: Parameter) -> Tensor:
    given = trace.inputs[parameter.name]
    copy = trace.tensor(call("writable", given.code), given.shape, given.dtype, dense=True)
    trace.named(f"new_{parameter.name}", copy)
    return copy


def _returned(saved: Saved, value: Value) -> str:
    """Makes a result an output, and gives the Python that reads it back."""
    if isinstance(value, Tensor):
        name = saved.output(value).code.name
        [binding] = saved.trace.bindings
        given = [
            each.name for each in binding.parameters if each.returned and each.kind == "tensor"
        ]
        return f"_runtime.itself({name}, {', '.join(given)})" if given else name
    if isinstance(value, Choice):
        assert isinstance(value.then, Tensor)
        value.then.shape = value.then.shape and Items((None,))  # it may be the placeholder
        return f"({_returned(saved, value.then)} if {_returned(saved, value.condition)} else None)"
    assert isinstance(value, Scalar)
    if value.type in ("int_rows", "double_rows"):
        return f"_runtime.rows({_returned(saved, compute(f'pack_{value.type}', value))})"
    saved.numbers("result", value)
    box = saved.outputs[-1][0].name
    if value.type in ("ints", "doubles"):
        return f"{box}.tolist()"
    if value.type == "string":
        return f"bytes({box}.tolist()).decode()"
    return f"_runtime.number({box}, {'float' if value.type == 'double' else value.type})"
