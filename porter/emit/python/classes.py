"""Gives each autograd function its form in the port."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import libcst as cst

from porter.emit.python.glue import print_variable
from porter.emit.python.rewrite import Report, code
from porter.model.operator import Operator

_AUTOGRAD_METHODS = ("forward", "backward", "setup_context", "jvp", "vmap")
_BLOCKS = ("body", "orelse", "handlers", "finalbody")
_FOR_TORCH = {
    "symbolic": "the port exports with paddle.jit.save",
    "jvp": "the port has no forward-mode differentiation",
    "vmap": "the port has no vmap",
}


def shape_classes(
    module: cst.Module, lowered: Mapping[str, Operator], report: Report
) -> cst.Module:
    """A lowered class only calls its operator, and every class loses the hooks of torch's tools.

    Whatever stays is the same node as before, so its position can still be looked up.
    """

    def shaped(node: Any) -> Any:
        if isinstance(node, cst.ClassDef):
            return _shaped(node, lowered.get(node.name.value), report)
        if isinstance(node, tuple | list):
            parts = list(map(shaped, node))
            return node if all(a is b for a, b in zip(parts, node, strict=True)) else parts
        blocks = {name: getattr(node, name, None) for name in _BLOCKS}
        if isinstance(node, cst.FunctionDef | cst.SimpleStatementLine):
            return node
        changes = {n: new for n, old in blocks.items() if old and (new := shaped(old)) is not old}
        return node.with_changes(**changes) if changes else node

    return shaped(module)


def _shaped(node: cst.ClassDef, operator: Operator | None, report: Report) -> cst.ClassDef:
    """Its methods stay where some call may need them, behind an ``apply`` for the others."""
    methods = {s.name.value: s for s in node.body.body if isinstance(s, cst.FunctionDef)}
    if "forward" not in methods:
        return node
    replaced = operator is not None and not operator.keeps_class
    dropped = set(_AUTOGRAD_METHODS if replaced else ())
    for name, effect in _FOR_TORCH.items():
        is_hook = name == "symbolic" or "backward" in methods
        if is_hook and name in methods and methods[name].decorators:
            report("P505", methods[name].name, name=name, effect=effect)
            dropped.add(name)
    body: list[cst.CSTNode] = []
    for statement in node.body.body:
        name = statement.name.value if isinstance(statement, cst.FunctionDef) else ""
        if operator and name == "forward":
            body.append(_apply(methods[name], operator, "setup_context" not in methods))
            statement = statement.with_changes(leading_lines=[cst.EmptyLine(indent=False)])
        if name not in dropped:
            body.append(statement)
    node = _with_body(node, body)
    native = [cst.Arg(cst.parse_expression("_runtime.Native"))]
    return node.with_changes(bases=native) if replaced else node


def _guards(operator: Operator) -> list[str]:
    """What must hold of a call for the operator to compute what the Python does."""
    tests = [f'_compat.has_type({a.name}, "{word}")' for a in operator.guarded for word in a.guards]
    tests += [f"_runtime.holds({print_variable(each)})" for each in operator.variables]
    tests += ["paddle.in_dynamic_mode()"] * operator.eager_only
    tests += ["not _compat.is_autocast_enabled()"] * operator.autocasts
    if operator.dense_only:
        tests.append(f"_runtime.are_dense({', '.join(str(i.argument) for i in operator.inputs)})")
    return tests


def _with_body(node: cst.ClassDef, body: list[Any]) -> cst.ClassDef:
    if isinstance(body[0], cst.FunctionDef) and body[0] is not node.body.body[0]:
        comments = [line for line in body[0].leading_lines if line.comment]
        body[0] = body[0].with_changes(leading_lines=comments)
    return node.with_changes(body=node.body.with_changes(body=body))


def _apply(forward: cst.FunctionDef, operator: Operator, has_context: bool) -> cst.FunctionDef:
    parameters, function = forward.params, operator.python_name
    named = [*parameters.posonly_params, *parameters.params][has_context:]
    parameters = parameters.with_changes(posonly_params=(), posonly_ind=cst.MaybeSentinel.DEFAULT)
    arguments = [parameter.name.value for parameter in named]
    if isinstance(parameters.star_arg, cst.Param):
        arguments.append(f"*{parameters.star_arg.name.value}")
    arguments += [parameter.name.value for parameter in parameters.kwonly_params]
    joined = _laid_out(arguments, 76 - len(function))
    body = [cst.parse_statement(f"return _ops.{function}({joined})")]
    if tests := _guards(operator):
        general = f"super({operator.function}, {operator.function})"
        test = " and ".join(tests)
        test = test if len(test) <= 80 else "\n    " + "\n    and ".join(tests) + "\n"
        test = f"({test})" if tests[1:] else test
        call = _laid_out(arguments, 70 - len(general)).replace("\n", "\n    ")
        body.insert(0, cst.parse_statement(f"if not {test}:\n    return {general}.apply({call})"))
    if forward.get_docstring() is not None and isinstance(forward.body, cst.IndentedBlock):
        body.insert(0, forward.body.body[0])  # type: ignore[arg-type]
    texts = [code(p.with_changes(comma=cst.MaybeSentinel.DEFAULT)).strip() for p in named]
    if named and arguments == [p.name.value for p in named] and "#" not in code(parameters):
        header = cst.parse_statement(f"def apply({_laid_out(texts, 80)}): pass")
        header = cst.ensure_type(header, cst.FunctionDef)
        forward = forward.with_changes(whitespace_before_params=header.whitespace_before_params)
        named = list(header.params.params)
    decorator = "_runtime.shortcut" if operator.keeps_class else "staticmethod"
    return forward.with_changes(
        name=cst.Name("apply"),
        params=parameters.with_changes(params=named),
        decorators=[cst.Decorator(cst.parse_expression(decorator))],
        body=cst.IndentedBlock(body),
    )


def _laid_out(items: list[str], room: int) -> str:
    joined = ", ".join(items)
    return joined if len(joined) <= room else "".join(f"\n    {item}," for item in items) + "\n"
