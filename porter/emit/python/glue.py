"""Renders the Python that calls the operators: ``_ops.py`` and one module for each extension."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from porter.emit.layout import WIDTH, wrap_python
from porter.emit.python.extensions import docstring, emit_extensions
from porter.lower.plan import Plan
from porter.model.dtype import DType
from porter.model.operator import Argument, Attribute, ModuleVariable, Operator
from porter.model.source import Package
from porter.resources import render

_ENCODERS = {
    "bool": ("bool({})", "False"),
    "int": ("_runtime.integer({})", "0"),
    "uint64": ("_runtime.signed({})", "0"),
    "float": ("_runtime.real({})", "0.0"),
    "double": ("_runtime.exact({})", '"0"'),
    "number": ("_runtime.scalar({})", '"0"'),
    "string": ("_runtime.text({})", '""'),
    "ints": ("_runtime.integers({})", "[0]"),
    "int_or_ints": ("_runtime.integers({})", "[0]"),
    "doubles": ("[_runtime.exact(each) for each in {}]", '["0"]'),
}


def emit_python_glue(package: Package, plan: Plan) -> dict[str, str]:
    """The files, by their path in the port's package."""
    functions = []
    for operator in plan.operators:
        entries = [_entry(operator, position) for position in range(len(operator.entries))]
        functions += entries or [_function(operator)]
    files = {"_ops.py": render("glue/ops.py.j2", functions=functions)}
    return files | emit_extensions(package, plan)


def print_variable(variable: ModuleVariable) -> str:
    """The arguments of ``_runtime.holds``."""
    inner = "".join(variable.module.partition(".")[1:])
    return f'"{inner}", "{variable.name}", {_literal(variable.value)}'


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return _list(list(map(_literal, value)))
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if isinstance(value, set):
        return "{" + ", ".join(sorted(map(_literal, value))) + "}"
    if isinstance(value, DType):
        return f"_runtime.paddle.{value.python}"
    if isinstance(value, float) and math.isinf(value):
        return f'float("{value}")'
    return "..." if value is ... else repr(value)


def _function(operator: Operator) -> dict[str, object]:
    outputs = [output.name for output in operator.outputs]
    attributes = ", ".join(
        f'"{each.name}": {_encoded(each, operator)}' for each in operator.attributes
    )
    operands, keywords = _operands(operator)
    call = f'"{operator.name}", {operands}, {{{attributes}}}, {json.dumps(outputs)}{keywords}'
    body = [f"{_list(outputs)} = _runtime.call({call})"]
    if len(body[0].partition(" = ")[0]) > WIDTH // 3:
        body = [f"_outputs = _runtime.call({call})", f"{_list(outputs)} = _outputs"]
    if operator.borrows:
        body[:1] = [f"with _runtime.Loan({_loan(operator)}):", f"    {body[0]}"]
    if operator.has_effects:
        body.insert(0, f"_runtime.require_eager({json.dumps(operator.function)})")
    trained = [each.name for each in operator.outputs if each.differentiable]
    groups = {
        "constant": [name for name in outputs if name not in trained],
        "finish": [each.name for each in operator.outputs if operator.may_attach_integers(each)],
    }
    body += [f"_runtime.{name}({', '.join(names)})" for name, names in groups.items() if names]
    body += [
        f"_runtime.watch({_list(trained)}, {print_variable(each)})"
        for each in operator.variables
        if each.in_backward
    ]
    unread = operator.gradient.unread if operator.gradient else ()
    body += [f"_compat.unwatch({name})" for name in outputs if name in unread]
    body += [
        f"_runtime.store({out.writes}, {out.name}{', may_resize=True' * out.resizes})"
        for out in operator.outputs
        if out.writes
    ]
    if operator.only_checks and not operator.has_effects:
        body.append(f"_runtime.keep({outputs[0]})")
    body += [f"return {operator.result}"] * (operator.result != "None")
    doc = operator.doc or f"The operator for {operator.function.removeprefix('_cpp_')}."
    mark = "whole" if operator.fits_any_graph else "apart"
    return _definition(operator.python_name, operator.arguments, mark, doc, body)


def _entry(operator: Operator, position: int) -> dict[str, object]:
    entry = operator.entries[position]
    binding, values = entry.binding, _list([argument.name for argument in entry.arguments])
    roles = _roles(entry.arguments, "written", "strided")
    body = [
        f"_exchange = _runtime.Exchange({json.dumps(binding.title)}, {position}, {values}{roles})",
        "with _exchange:",
        f'    _runtime.call("{operator.name}", _exchange.inputs, _exchange.attributes, ["done"])',
        "return _exchange.result()",
    ]
    doc = binding.doc or f"Calls {binding.title}, in eager mode."
    return _definition(entry.python_name, entry.arguments, "apart", doc, body)


def _definition(
    name: str, arguments: Sequence[Argument], mark: str, doc: str, body: Sequence[str]
) -> dict[str, object]:
    counted = (each for each in arguments if each.count > 1)
    body = [*(f"{a.name} = _runtime.repeated({a.name}, {a.count})" for a in counted), *body]
    return {
        "mark": mark,
        "header": "\n".join(wrap_python(f"def {name}({', '.join(_signature(arguments))}):")),
        "doc": "\n    ".join(textwrap.wrap(docstring(doc), WIDTH - 10, break_long_words=False)),
        "body": [piece for line in body for piece in wrap_python(line, WIDTH - 4)],
    }


def _loan(operator: Operator) -> str:
    tensors = [each.argument for each in operator.inputs if each.argument]
    return _list(tensors) + _roles(operator.arguments, "written", "strided", "kept", "viewed")


def _roles(arguments: Sequence[Argument], *roles: str) -> str:
    groups = {role: [each.name for each in arguments if getattr(each, role)] for role in roles}
    return "".join(f", {role}={_list(names)}" for role, names in groups.items() if names)


def _list(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"


def _signature(arguments: Sequence[Argument]) -> list[str]:
    return keyword_only(
        [a.name if a.default is None else f"{a.name}={a.default}" for a in arguments]
    )


def keyword_only(parameters: Sequence[str]) -> list[str]:
    """With a ``*`` before the first one that lacks a default and follows one that has it."""
    for position in range(1, len(parameters)):
        if "=" in parameters[position - 1] and "=" not in parameters[position]:
            return [*parameters[:position], "*", *parameters[position:]]
    return list(parameters)


def _operands(operator: Operator) -> tuple[str, str]:
    """The inputs for ``_runtime.call``, and the keyword with which that prepares them itself."""
    entries = (
        f'"{each.name}{"@VECTOR" * each.is_list}": {each.argument}' for each in operator.inputs
    )
    tensors = f"{{{', '.join(entries)}}}"
    if operator.amp_dtype:
        tensors = f'_compat.autocast_inputs({tensors}, "{operator.amp_dtype}")'
    absent = [each.name for each in operator.inputs if each.optional or each.argument is None]
    tensors = f"_runtime.with_placeholders({tensors}, {json.dumps(absent)})" if absent else tensors
    trained = [each.name for each in operator.inputs if each.differentiable]
    keywords = f", differentiable={json.dumps(trained)}"
    is_random = any(binding.draws for binding in operator.bindings)
    if operator.prepares_inputs and not is_random:
        return tensors, keywords
    function = "listed_operands" if any(each.is_list for each in operator.inputs) else "operands"
    operands = f"_runtime.{function}({tensors}{keywords * bool(trained)})"
    return f"_runtime.unmerged({operands})" if is_random else operands, ""


def _encoded(attribute: Attribute, operator: Operator) -> str:
    argument = attribute.argument
    if attribute.role == "given":
        return f"{argument} is not None"
    if attribute.role == "autocast":
        return "False" if operator.amp_dtype else "_compat.is_autocast_enabled()"
    if attribute.role == "needs_grad":
        return f"_runtime.needs_grad({argument})"
    encoder, placeholder = _ENCODERS[attribute.encoding]
    text = encoder.format(argument)
    return f"{placeholder} if {argument} is None else {text}" if attribute.optional else text
